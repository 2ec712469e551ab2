"""The bell that fits the integrand at a peak, in doubles. Only prices depend on it."""

from __future__ import annotations

from math import exp, expm1, lgamma, log, log1p, pi, sqrt

import numpy as np

from symbayes.engine.proven.grid import Grid
from symbayes.engine.proven.lattices import Lattice
from symbayes.engine.proven.problem import Problem
from symbayes.engine.proven.survey import rounding
from symbayes.numbers.balls import to_ball

# The fit is dense. With more axes than this, their differences average out.
_MOST_AXES = 150
# A proven bound cannot be trimmed as closely as the bell itself.
_LOOSENESS = 1.05
_MOST_STEPS = 60
_LONGEST_STEP = 2.0
_FARTHEST = 200.0
# In nats. On a curved ridge, the curvature is right only very near the crest.
_NEGLIGIBLE_GAIN = 1e-2


def bell_sizes(grid: Grid) -> tuple[list[int], np.ndarray]:
    """How many nodes the bell covers on each axis, and the correlations of the axes."""
    axes = grid.problem.axes
    if len(axes) > _MOST_AXES:
        return [min(size, int(1.3 * grid.nats)) for size in grid.sizes(grid.box)], np.eye(len(axes))
    centre, covariance = _fit(grid.problem)
    sds, box = np.sqrt(np.diag(covariance)), []
    # At huge counts a survey's rounding matters. It widens the bound, and lowers the threshold.
    nats = _LOOSENESS * grid.nats + 3 * rounding(grid.problem, (centre, centre), 0, [])
    for axis, rule, (first, last), t, sd in zip(
        axes, grid.rules, grid.box, centre.tolist(), sds.tolist(), strict=True
    ):
        if isinstance(rule, Lattice):
            # A Gamma variable is like a share that is very small.
            odds = -_FARTHEST if axis.total is None else t
            low, high = (rule.index(t + _extent(odds, sd, nats, side)) for side in (-1, 1))
            first, last = (min(max(k, first), last) for k in (low - 1, high + 1))
        box.append((first, last))
    return grid.sizes(tuple(box)), covariance / np.outer(sds, sds)


def kept_share(sides: np.ndarray, correlations: np.ndarray) -> float:
    """Of the boxes that tile the bell's own, with such a part of its sides, those that meet it."""
    cut = sides < 1
    blur, count = np.diag(sides[cut] ** 2), int(cut.sum())
    thin, full = (
        np.linalg.slogdet(m + blur)[1] for m in (correlations[cut][:, cut], np.eye(count))
    )
    # In many dimensions most of a cube lies in its corners. In few, the bounds are too loose there.
    ball = count / 2 * log(pi / 4) - lgamma(count / 2 + 1)
    corners = min(0, ball + 1) * (1 - sides[cut]).sum() / max(count, 1)
    return exp((thin - full) / 2 + corners)


def _extent(log_odds: float, sd: float, nats: float, side: int) -> float:
    """The step in t over which the Beta density of this mode and curvature falls by ``nats``."""
    if log_odds > 0:
        return -_extent(-log_odds, sd, nats, -side)
    share = 1 / (1 + exp(min(-log_odds, _FARTHEST)))
    fall = nats * sd**2 * share * (1 - share)
    near, far = 1e-12, _FARTHEST
    while far > 1.01 * near:
        step = side * sqrt(near * far)
        if log1p(share * expm1(step)) - share * step < fall:
            near = abs(step)
        else:
            far = abs(step)
    return side * far


class _Logarithm:
    """Of the integrand in t. The density of a share counts as a power of 1 + x."""

    def __init__(self, problem: Problem) -> None:
        unit = np.eye(len(problem.axes))
        powers = [(p.n, p.logs, p.exponents @ unit[list(p.axes)]) for p in problem.powers]
        powers += [
            (-float(to_ball(axis.total)), np.zeros(2), np.outer([0, 1], row))
            for axis, row in zip(problem.axes, unit, strict=True)
            if axis.total is not None
        ]
        n, logs, exponents = zip(*powers, strict=True)
        self.n, self.logs, self.exponents = np.array(n), np.hstack(logs), np.vstack(exponents)
        self.owner = np.repeat(range(len(n)), list(map(len, logs)))
        self.starts = np.searchsorted(self.owner, range(len(n)))
        self.low = np.array([float(to_ball(axis.low)) for axis in problem.axes])
        self.is_gamma = np.array([axis.total is None for axis in problem.axes])

    def at(self, t: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, the gradient, and minus the Hessian."""
        terms = self.logs + self.exponents @ t
        sums = np.logaddexp.reduceat(terms, self.starts)
        shares, x = np.exp(terms - sums[self.owner]), np.exp(t * self.is_gamma) * self.is_gamma
        means = np.add.reduceat(shares[:, None] * self.exponents, self.starts)
        apart = self.exponents - means[self.owner]
        curvature = np.diag(x) - apart.T * (self.n[self.owner] * shares) @ apart
        return self.n @ sums + self.low @ t - x.sum(), self.n @ means + self.low - x, curvature


def _fit(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """A peak and its covariance, by Newton's method with every curvature taken as downward."""
    logarithm = _Logarithm(problem)
    degrees = np.array([float(to_ball(axis.degree)) for axis in problem.axes])
    t = np.log(np.where(logarithm.is_gamma, logarithm.low + degrees / 2, 1))
    # A symmetric start would stay on the saddle between the peaks of a mixture.
    t += np.sin(np.arange(len(t)) + 1) / 4
    value, slope, curvature = logarithm.at(t)
    reach = _LONGEST_STEP
    for _ in range(_MOST_STEPS):
        sizes, directions = np.linalg.eigh(curvature)
        sizes = np.maximum(abs(sizes), 1e-3)
        pull = slope @ directions
        if pull @ (pull / sizes) < _NEGLIGIBLE_GAIN:
            break
        step = directions @ np.clip(pull / sizes, -reach, reach)
        found = logarithm.at(t + step)
        if found[0] >= value:
            t, (value, slope, curvature) = t + step, found
            reach = min(2 * reach, _LONGEST_STEP)
        else:
            reach = min(reach, float(np.linalg.norm(step))) / 4
    return t, directions / sizes @ directions.T
