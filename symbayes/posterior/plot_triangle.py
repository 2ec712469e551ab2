"""Three probabilities that sum to 1, on their triangle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import normal
from symbayes.posterior.events.changes import absorbed
from symbayes.posterior.events.conditions import is_multiaffine, variables_of
from symbayes.posterior.events.views import charted
from symbayes.posterior.plot_values import Source

CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])

_CELLS, _DOTS = 240, 3000
_REACH = 7


def frame(ax: Any, labels: Sequence[str]) -> None:
    for share in (0.2, 0.4, 0.6, 0.8):
        for k in range(3):
            ends = share * CORNERS[k] + (1 - share) * np.delete(CORNERS, k, axis=0)
            ax.plot(*ends.T, color="0.88", linewidth=0.6, zorder=0)
    ax.plot(*CORNERS[[0, 1, 2, 0]].T, color="0.3", linewidth=1)
    for label, corner, up in zip(labels, CORNERS, (-1, -1, 1), strict=True):
        ax.annotate(
            label,
            corner,
            (0, 5 * up),
            textcoords="offset points",
            ha="center",
            va="bottom" if up > 0 else "top",
            parse_math=False,
        )
    ax.set(aspect="equal", xlim=(-0.08, 1.08), ylim=(-0.09, 0.95))
    ax.set_axis_off()


def draw_mass(ax: Any, source: Source, forms: Sequence[Polynomial], level: float) -> Any:
    """Regions of highest density, or else draws. Returns the shares at the mean."""
    try:
        grid = _grid(source, forms)
    except (TooExpensiveError, NoExactFormError):
        grid = None
    if grid is None:
        shares = source.draws.values(list(forms))
        dots = shares[:: len(shares) // _DOTS] @ CORNERS
        ax.plot(*dots.T, ".", color="C0", alpha=0.3, markersize=2.5, label="draws")
        return shares.mean(axis=0)
    shares, density, mass = grid
    order = np.argsort(density, axis=None)[::-1]
    held = np.cumsum(mass.ravel()[order])
    x, y = np.moveaxis(shares @ CORNERS, -1, 0)
    if density.min() > 1 - 1e-9:
        ax.fill(*shares[[0, 0, -1], [0, -1, 0]].dot(CORNERS).T, color="C0", alpha=0.3, label="flat")
    else:
        for layer, share in enumerate(sorted({level, 0.5}, reverse=True)):
            height = density.ravel()[order[np.searchsorted(held, share).clip(0, held.size - 1)]]
            style = {"alpha": 0.3 + 0.4 * layer}
            ax.contourf(x, y, density, [height, 2], colors="C0", **style)
            ax.fill([], [], color="C0", label=f"densest {100 * share:g}%", **style)
    return np.tensordot(mass, shares, 2)


def _grid(source: Source, forms: Sequence[Polynomial]) -> tuple[Any, Any, Any] | None:
    """Shares, density and mass on a grid, if the shares are a linear image of one triangle."""
    piece, *others = charted(source.distribution, variables_of(forms))
    integrand = absorbed(piece.integrand)
    inner = [form.substitute(piece.variables) for form in forms]
    if others or [len(block) for block in integrand.blocks] != [3]:
        return None
    (block,) = integrand.blocks
    if min(map(float, block.values())) < 1 or not all(is_multiaffine([block], f) for f in inner):
        return None
    corners = dict(zip(block, np.eye(3), strict=True))
    image = np.array([f.evaluate(corners, float) + np.zeros(3) for f in inner]).T
    if abs(np.linalg.det(image)) < 1e-9:
        return None
    low, high = _window(source, piece, list(block))
    steps = np.linspace(1e-6, 1 - 1e-6, _CELLS)
    first = (low[0] + (high[0] - low[0]) * steps)[:, None]
    # The second variable as a share of what the first leaves, so the grid fills a triangle.
    least, most = low[1] / (1 - low[0]), min(high[1] / max(1 - high[0], 1e-300), 1)
    second = (1 - first) * (least + (most - least) * steps)
    point = np.stack(np.broadcast_arrays(first, second, 1 - first - second), axis=-1)
    point = point.clip(1e-300)
    values = dict(zip(block, np.moveaxis(point, -1, 0), strict=True))
    log: Any = sum(float(normal(b - 1)) * np.log(values[name]) for name, b in block.items())
    for f, power in integrand.factors:
        log = log + float(power) * np.log(np.maximum(abs(f.evaluate(values, float)), 1e-300))
    density = np.exp(log - log.max())
    mass = density * (1 - first)
    # A peak that falls between the grid's lines would be drawn wrongly.
    if mass.max() > mass.sum() / 50:
        return None
    return point @ image, density, mass / mass.sum()


def _window(source: Source, piece: Any, names: list[str]) -> tuple[Any, Any]:
    """Bounds for each hidden variable, some standard deviations from its mean."""
    products = [((Polynomial.variable(name), normal(n)),) for n in (1, 2) for name in names]
    values = piece.integral.moments(products, source.request.at(50))
    mean, square = np.array(list(map(float, values))).reshape(2, 3)
    reach = _REACH * np.sqrt(np.maximum(square - mean**2, 1e-14))
    return (mean - reach).clip(0, 1), (mean + reach).clip(0, 1)
