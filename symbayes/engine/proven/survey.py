"""A coarse upper bound on the sum over a box, and on the part of it near each face.

Along each axis the log of the integrand is convex but for a few terms, so within a cell it lies
below its chord plus a known gap. The sum is then at most a sum over the cells' corners. All of
this is in logs, since the bound may begin e^1000000 above the truth.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import expm1, inf, log1p

import numpy as np

from symbayes.engine.proven.grid import Grid
from symbayes.engine.proven.lattices import Lattice
from symbayes.engine.proven.problem import Box, Power, Problem, log_sum
from symbayes.numbers.balls import to_ball

SAFE_RANGE = 600
"""Doubles neither overflow nor underflow within this many nats of one."""


@dataclass(frozen=True)
class Survey:
    """Logs throughout. Only ``estimate``, of the smallest key's sum over its top, is unproven."""

    bound: float
    estimate: float
    cuts: list[list[int]]
    below: list[np.ndarray]
    above: list[np.ndarray]

    def trim(self, threshold: float) -> tuple[Box, list[float]]:
        """Drop from each face as much as is below the threshold, and give those bounds."""
        spans, dropped = [], []
        for cuts, below, above in zip(self.cuts, self.below, self.above, strict=True):
            first = int(np.flatnonzero(below <= threshold)[-1])
            last = max(first, int(np.flatnonzero(above <= threshold)[0]))
            spans.append((cuts[first], cuts[last]))
            dropped += [float(below[first]), float(above[last])]
        return tuple(spans), dropped


def survey(grid: Grid, box: Box, cells: int) -> Survey:
    problem, corners = grid.problem, grid.corners(box)
    cuts = [cut_axis(grid, box, i, cells, corners) for i in range(len(box))]
    points, uppers, guesses, parts = [], [], [], []
    for i, axis in enumerate(problem.axes):
        t, own = np.array(
            [(float(t), float(w.log())) for t, w in map(grid.rules[i].node, cuts[i])]
        ).T
        inside = grid.between(i, cuts[i], t)
        gapped = inside + _gaps(problem, i, t, corners)
        left, right = np.append(-inf, gapped), np.append(gapped, -inf)
        weight = np.logaddexp(own, np.logaddexp(left, right))
        density = float(to_ball(axis.low)) * t
        density -= (
            np.exp(t) if axis.total is None else float(to_ball(axis.total)) * np.logaddexp(0, t)
        )
        points.append(t)
        uppers.append(density + weight)
        # No peak is narrower than a few nodes.
        guesses.append(density + np.minimum(weight, own + 1))
        parts.append((left - weight, right - weight))
    tables = {each: _log_table(each, points) for each in problem.powers}
    slack = rounding(problem, corners, cells, uppers)
    bound, marginals = _marginals(problem, tables, uppers)
    below, above = [], []
    for marginal, (left, right) in zip(marginals, parts, strict=True):
        marginal = marginal + bound + slack
        before = np.append(-inf, np.logaddexp.accumulate(marginal)[:-1])
        after = np.append(np.logaddexp.accumulate(marginal[::-1])[-2::-1], -inf)
        below.append(np.logaddexp(before, marginal + left))
        above.append(np.logaddexp(after, marginal + right))
    estimate, marginals = _marginals(problem, tables, guesses)
    estimate += _smallest(grid, points, marginals)
    return Survey(bound + slack, estimate - slack, cuts, below, above)


def cut_axis(grid: Grid, box: Box, i: int, cells: int, corners: tuple) -> list[int]:
    """Nodes at even spacing, except that cells grow geometrically into a flat end."""
    (first, last), axis, rule = box[i], grid.problem.axes[i], grid.rules[i]
    if last - first <= cells:
        return list(range(first, last + 1))
    edges, scale = [first, last], 1.0
    if isinstance(rule, Lattice):
        scale = 3 / rule.far_step
        for side in axis.sides:
            edge = grid.flat(i, side, axis.negative, lambda: corners)
            edges[side > 0] = min(max(edge, first), last)
    start, end = edges[0], max(edges)
    head, tail = (scale * log1p(length / scale) for length in (start - first, last - end))
    cuts = {first, last}
    for at in np.linspace(-head, end - start + tail, cells + 1)[1:-1].tolist():
        if at < 0:
            at = -scale * expm1(-at / scale)
        elif at > end - start:
            at = end - start + scale * expm1((at - (end - start)) / scale)
        cuts.add(min(max(start + round(at), first), last))
    return sorted(cuts)


def _gaps(problem: Problem, i: int, t: np.ndarray, corners: tuple) -> np.ndarray:
    """How far the concave terms of the log rise above their chords, in each cell."""
    axis, widths = problem.axes[i], np.diff(t) + 1e-15 * np.abs(t).max()
    if axis.total is None:
        return np.exp(t[1:]) * np.minimum(widths**2 / 8, 1)
    poles = [(max(float(to_ball(axis.total)), 0), 1, np.minimum(t[1:], -t[:-1]))]
    for each in axis.negative:
        ends = []
        for side, at in ((-1, t[1:]), (1, t[:-1])):
            logs, slopes = each.shares(i, side, *corners)
            ends.append(log_sum(logs[:, None] - side * slopes[:, None] * at))
        poles.append((-each.n, each.degrees[i], np.minimum(*ends)))
    gaps = np.zeros(len(widths))
    for n, degree, logs in poles:
        share, reach = np.exp(np.minimum(logs, SAFE_RANGE)), degree * widths
        curved = np.minimum(share, 0.25) * reach**2 / 8
        gaps += n * np.minimum(np.minimum(curved, reach / 4), np.logaddexp(0, logs))
    return gaps * 1.001


def _log_table(power: Power, points: list[np.ndarray]) -> np.ndarray:
    t = [power.along(depth, points[axis]) for depth, axis in enumerate(power.axes)]
    tops = power.logs + power.exponents @ [each.max() for each in t]
    top = tops.max()
    if (power.logs + power.exponents @ [each.min() for each in t]).max() < top - SAFE_RANGE:
        return power.n * power.evaluate(power.logs, lambda i, e, v: v + e * t[i], np.logaddexp)
    table = power.evaluate(
        np.exp(tops - top), lambda i, e, v: v * np.exp(e * (t[i] - t[i].max())), np.add
    )
    return power.n * (np.log(table) + top)


def rounding(problem: Problem, corners: tuple, cells: int, weights: list[np.ndarray]) -> float:
    """Each step errs by at most 2^-49 of the sum of all sizes, and none magnifies an error."""
    reach = 1 + np.maximum(*map(np.abs, corners))
    size = sum(float(np.abs(each).max()) + cells for each in weights)
    for i, axis in enumerate(problem.axes):
        size += (abs(float(to_ball(axis.low))) + axis.rate) * reach[i]
        size += np.exp(corners[1][i]) * reach[i] if axis.total is None else 0
    for each in problem.powers:
        terms = np.abs(each.logs) + each.exponents @ reach[list(each.axes)]
        size += abs(each.n) * terms.max()
    longest = max((sum(each.degrees.values()) for each in problem.powers), default=0)
    steps = 8 + 3 * longest + 4 * len(problem.powers) + 12 * len(problem.axes)
    return float(2.0**-49 * steps * size + 0.01)


def _marginals(
    problem: Problem, tables: dict[Power, np.ndarray], weights: list[np.ndarray]
) -> tuple[float, list[np.ndarray]]:
    """The log of the sum, and of the part of it at each node of each axis."""
    buckets = problem.buckets
    given, messages = [], list[np.ndarray]()
    for bucket, weight in zip(buckets, weights, strict=True):
        inputs = [bucket.place(tables[each], each.axes) for each in bucket.powers]
        inputs += [bucket.place(messages[c], buckets[c].scope[1:]) for c in bucket.children]
        table = sum(sorted(inputs, key=np.size), bucket.place(weight, bucket.scope[:1]))
        messages.append(log_sum(table))
        given.append(table - messages[-1])
    marginals, outer = [], dict[int, np.ndarray]()
    for i, bucket in reversed(list(enumerate(buckets))):
        joint = given.pop() + outer.get(i, 0)
        marginals.append(log_sum(joint, bucket.outside([i])))
        for c in bucket.children:
            summed = bucket.outside(buckets[c].scope)
            outer[c] = log_sum(joint, summed) if summed else joint
    roots = [float(m) for m, b in zip(messages, buckets, strict=True) if len(b.scope) == 1]
    return sum(roots), marginals[::-1]


def _smallest(grid: Grid, points: list[np.ndarray], marginals: list[np.ndarray]) -> float:
    """Roughly the log of the smallest ratio of a key's mean to its largest value."""
    means = []
    for i, (axis, t, marginal) in enumerate(zip(grid.problem.axes, points, marginals, strict=True)):
        if not axis.extra:
            means.append([0.0, 0.0])
        elif axis.total is None:
            top = float(grid.rules[i].node(grid.box[i][1])[0])
            means.append([float(log_sum(marginal + t)) - top, 0.0])
        else:
            means.append([float(log_sum(marginal - np.logaddexp(0, s * t))) for s in (-1, 1)])
    return min(sum(i * means[a][0] + j * means[a][1] for a, i, j in k) for k in grid.problem.keys)
