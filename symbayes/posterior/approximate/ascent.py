"""The search for maxima, in floating point: Newton's method with a vanishing log barrier."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from symbayes.posterior.approximate.density import Array, Density
from symbayes.posterior.approximate.region import Region
from symbayes.posterior.approximate.surface import Surface

_VANISHED = 1e-60


class Summit(NamedTuple):
    """``pushes`` maps each variable that is heading for zero to the barrier's force on it."""

    point: dict[str, float]
    pushes: dict[str, float]


def climb(surface: Surface, starts: int) -> list[Summit]:
    """Where the climbs that came out about highest ended, the best first."""
    names = surface.names
    region, density = Region(names, surface.constraints), Density(names, surface.factors)
    x = region.scattered(starts, np.random.default_rng(0))
    density.check_sign(np.log(x))
    scale = np.abs(density.powers).sum() or 1.0
    barrier = scale / region.size * np.r_[1, np.geomspace(1e-1, 1e-4, x.shape[1] - 1)]
    last = scale * 1e-13
    while barrier.max() > 10 * last:
        barrier = np.maximum(barrier / 20, 10 * last)
        x = _centre(x, barrier, region, density, scale)
    earlier, x = x, _centre(x, barrier / 10, region, density, scale)
    heights = np.nan_to_num(density(np.log(x)), nan=-np.inf)
    vanishing = (x < 0.6 * earlier) & (x < 1e-3) | (x < _VANISHED**0.5)
    return [
        Summit(
            dict(zip(names, x[:, k].tolist(), strict=True)),
            {names[j]: last / x[j, k] for j in np.flatnonzero(vanishing[:, k])},
        )
        for k in np.argsort(-heights, kind="stable")
        if heights[k] >= heights.max() - 1e-9 * scale
    ]


def _centre(x: Array, barrier: Array, region: Region, density: Density, scale: float) -> Array:
    """Maximise log density + barrier * sum(log x), from each column. Steps are relative to x."""
    x, identity = x.copy(), np.eye(region.size)
    active = np.flatnonzero(x.min(axis=0) > _VANISHED)
    for _ in range(60):
        if not len(active):
            break
        here, weight = x[:, active], barrier[active]
        logs = np.log(here)
        value, gradient = density.with_gradient(logs)
        value, gradient = value + weight * logs.sum(axis=0), (gradient + weight).T
        normals = (region.matrix * here.T[:, None, :]).mT
        tangents = np.linalg.qr(normals, mode="complete")[0][:, :, len(region.matrix) :]
        curvature = gradient[:, :, None] * identity - density.hessians(logs)
        bends, axes = np.linalg.eigh(np.nan_to_num(tangents.mT @ curvature @ tangents))
        axes = tangents @ axes
        slopes = (gradient[:, None, :] @ axes)[:, 0]
        # Taking the bends' sizes turns Newton's step uphill where the density is not concave.
        amounts = slopes / np.maximum(np.abs(bends), weight[:, None] / 10)
        step, gain = (axes @ amounts[..., None])[..., 0].T, (amounts * slopes).sum(axis=1)
        length = 0.95 / np.maximum(0.95, -step.min(axis=0))
        for _ in range(40):
            trial = logs + np.log1p(length * step)
            better = density(trial) + weight * trial.sum(axis=0) >= (
                value + 0.1 * length * gain - 3e-15 * (scale + np.abs(value))
            )
            if better.all():
                break
            length = np.where(better, length, length / 2)
        x[:, active] = np.where(better, np.exp(trial), here)
        active = active[better & (gain > 1e-3 * weight) & (x[:, active].min(axis=0) > _VANISHED)]
    return x
