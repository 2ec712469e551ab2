"""One rule for each axis, and the weighted nodes that a box of their product holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import accumulate, pairwise
from math import ceil, inf, log, sqrt
from operator import mul
from typing import TypeAlias

import numpy as np
from flint import arb

from symbayes.engine.plan import NotApplicable
from symbayes.engine.proven.gauss import gauss_rule
from symbayes.engine.proven.lattices import Lattice, choose_lattice
from symbayes.engine.proven.problem import Axis, Box, Power, Problem
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar

Nodes: TypeAlias = list[tuple[arb, arb]]
Span: TypeAlias = tuple[int, int]

# On one axis: the lattice; then at each end the cut, the even spacing and the short Gauss rule,
# which each count double. Every one is a relative error below e^-nats.
_ERRORS = 13


class GaussRule:
    """Exact for the polynomial on its axis. It is built when a node is first asked for."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis
        self.count = (int(axis.degree) + axis.extra) // 2 + 1
        self.nodes: Nodes = []

    def _moments(self) -> list[arb]:
        low = to_ball(self.axis.low)
        if self.axis.total is None:
            return list(
                accumulate((low + k for k in range(2 * self.count - 1)), mul, initial=arb(1))
            )
        both = low + to_ball(self.axis.high)
        steps = ((low + k) / (both + k) for k in range(2 * self.count - 1))
        return list(accumulate(steps, mul, initial=arb(1)))

    def node(self, k: int) -> tuple[arb, arb]:
        if not self.nodes:
            low = to_ball(self.axis.low)
            for v, weight in gauss_rule(self._moments, self.count):
                if self.axis.total is None:
                    t, log_density = v.log(), low * v.log() - v - low.lgamma()
                else:
                    high, rest = to_ball(self.axis.high), (-v).log1p()
                    beta = low.lgamma() + high.lgamma() - (low + high).lgamma()
                    t, log_density = v.log() - rest, low * v.log() + high * rest - beta
                self.nodes.append((t, weight / log_density.exp()))
        return self.nodes[k]


class Grid:
    """Its sum over ``box`` is each key's integral, to a relative ``error``.

    With negative powers the integral may exceed that by ``beyond`` times the key's largest value.
    """

    def __init__(self, problem: Problem, bits: int, envelope: tuple[arb, float] | None) -> None:
        self.problem, self.bits = problem, bits
        count = _ERRORS * len(problem.axes)
        self.nats = max(bits * log(2) + log(4 * count), 16)
        self.error = (count * 1.01 * arb(-self.nats).exp()).expm1().upper()
        self.beyond = arb(0)
        self._short_rule = cache(_short_rule)
        self.rules: list[Lattice | GaussRule] = []
        spans, shared = [], dict[Lattice, Lattice]()
        for i, axis in enumerate(problem.axes):
            lattice = choose_lattice(axis, i, self.nats)
            rule: Lattice | GaussRule = shared.setdefault(lattice, lattice)
            ends = self._far_ends(envelope) if axis.negative and envelope else self._ends(axis)
            span = lattice.index(ends[0]) - 2, lattice.index(ends[1]) + 2
            if axis.is_polynomial:
                gauss = GaussRule(axis)
                top = ends[1] if axis.total is None else log(axis.rate)
                inner = lattice.index(top) - lattice.index(-log(axis.rate))
                if gauss.count <= min(1.3 * self.nats, inner + self.nats / 3):
                    rule, span = gauss, (0, gauss.count - 1)
            self.rules.append(rule)
            spans.append(span)
        self.box: Box = tuple(spans)
        self._flat = cache(lambda i, side: self._index(i, side * log(problem.axes[i].rate)))

    def _ends(self, axis: Axis) -> list[float]:
        """With positive powers only, what lies beyond these is a negligible part of any slice."""
        ends = []
        for side in axis.sides:
            order = float(to_ball(axis.order(side)))
            depth = max(self.nats + 4 - log(order), 0) / order
            ends.append(side * (log(axis.rate) + depth))
        if axis.total is None:
            # Chernoff's bound for the Gamma density of the largest shape.
            shape, nats = float(to_ball(axis.low + axis.degree)) + axis.extra, self.nats + 2
            ends.append(log(shape + sqrt(2 * shape * nats) + nats))
        return ends

    def _far_ends(self, envelope: tuple[arb, float]) -> list[float]:
        """Cut where the envelope is negligible beside the integrand at the centre."""
        height, rate = envelope[0] - self.problem.log_constant, envelope[1]
        axes = self.problem.axes
        volume = len(axes) * log(4 / rate + 4)
        centre = sum(each.n * float(np.logaddexp.reduce(each.logs)) for each in self.problem.powers)
        centre -= sum(axis.rate * log(2) + (axis.extra + 1) * log(axis.rate) for axis in axes)
        depth = max(float(height) + volume - centre + self.nats, 1) / rate
        self.beyond += 2 * (height + volume - arb(rate) * depth).exp()
        return [-depth, depth]

    def _index(self, i: int, t: float) -> int:
        rule = self.rules[i]
        return rule.index(t) if isinstance(rule, Lattice) else 0

    def corners(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest t on each axis."""
        ends = [[float(self.rules[i].node(k)[0]) for k in span] for i, span in enumerate(box)]
        low, high = np.array(ends).T
        return low, high

    def flat(self, i: int, side: int, powers: Iterable[Power], corners: Callable[[], tuple]) -> int:
        """From this node outwards, the density and the powers barely depend on the axis.

        That is rate * x <= 1 (1 / x at the upper end), and on the disc of four times the
        radius the powers change by a factor of at most e^0.7.
        """
        bounds = [(each.shares(i, side, *corners()), max(abs(each.n), 1)) for each in powers]
        if not bounds:
            return self._flat(i, side) + 2 * side
        logs = np.concatenate([logs + log(2.02 * n) for (logs, _), n in bounds])
        slopes = np.concatenate([slopes for (_, slopes), _ in bounds])
        depth = float((logs / slopes).max())
        depth += float(np.logaddexp.reduce(logs - slopes * depth))
        depth = max(depth + log(4) + 1e-12 * abs(depth), log(self.problem.axes[i].rate))
        return self._index(i, side * depth) + 2 * side

    def _parts(self, box: Box) -> Iterable[tuple[Span, list[tuple[int, Span, int]]]]:
        """For each axis the nodes used as they are, and the flat ends that fewer can replace."""
        corners = cache(partial(self.corners, box))
        for i, (axis, (first, last)) in enumerate(zip(self.problem.axes, box, strict=True)):
            ends = []
            for side in axis.sides if isinstance(self.rules[i], Lattice) else ():
                count = _short_count(axis.is_polynomial, axis.extra, self.nats)
                edge = self.flat(i, side, () if axis.is_polynomial else axis.powers, corners)
                span = (first, min(last, edge)) if side < 0 else (max(first, edge), last)
                # With one axis, using a node costs no more than folding it into moments.
                if span[1] - span[0] > (count + 2 if len(box) > 1 else self.nats**2):
                    ends.append((side, span, count))
                    first, last = (span[1] + 1, last) if side < 0 else (first, span[0] - 1)
            yield (first, last), ends

    def sizes(self, box: Box) -> list[int]:
        return [b - a + 1 + sum(end[2] for end in ends) for (a, b), ends in self._parts(box)]

    def folded(self, box: Box) -> int:
        """About how many products the moments of the short rules take."""
        most = self.nats**2 / 4
        spans = {end for _, ends in self._parts(box) for end in ends}
        return int(sum(min(last - first, most) * 2 * count for _, (first, last), count in spans))

    def points(self, box: Box) -> list[Nodes]:
        """On each axis, increasing x and the logs of their weights, the density included."""
        found = []
        for i, ((first, last), ends) in enumerate(self._parts(box)):
            axis, rule = self.problem.axes[i], self.rules[i]
            nodes = [rule.node(k) for k in range(first, last + 1)]
            for side, span, count in ends:
                # Moving a node by d changes the log of the integrand by at most slope * d.
                slope = 2 * axis.rate + abs(float(to_ball(axis.low))) + axis.extra
                slope += sum(abs(each.n) * each.degrees[i] for each in axis.powers)
                total = None if axis.total is None else axis.total + axis.extra
                density = (axis.low, total) if side < 0 else (axis.high, total)
                nats = ceil(self.nats + log(slope))
                short = self._short_rule(rule, side, span, count, *density, nats)
                nodes = short + nodes if side < 0 else nodes + short[::-1]
            low, total = to_ball(axis.low), None if axis.total is None else to_ball(axis.total)
            xs = [t.exp() for t, _ in nodes]
            logs = [
                weight.log() + _log_density(t, x, low, total)
                for (t, weight), x in zip(nodes, xs, strict=True)
            ]
            found.append(list(zip(xs, logs, strict=True)))
        return found

    def between(self, i: int, cuts: list[int], t: np.ndarray) -> np.ndarray:
        """The log weight that each end of a cell gets for the nodes strictly inside it."""
        rule = self.rules[i]
        if isinstance(rule, Lattice):
            # The slope of the map changes by a factor of at most e^step from node to node.
            widths = np.diff(t) + 1e-15 * np.abs(t).max()
            inside = np.array([b - a > 1 for a, b in pairwise(cuts)])
            return np.where(inside, np.log(widths / 2) + rule.step, -inf)
        masses = [sum(rule.node(k)[1] for k in range(a + 1, b)) for a, b in pairwise(cuts)]
        return np.array([float(mass.log()) if mass else -inf for mass in masses])


def _log_density(t: arb, x: arb, low: arb, total: arb | None) -> arb:
    return low * t - (x if total is None else total * x.log1p())


@cache
def _short_count(is_polynomial: bool, extra: int, nats: float) -> int:
    if not is_polynomial:
        return ceil((1 + (nats + 1) / log(13.9) + extra) / 2)
    count = 2
    while 2 * count * (log(2 * count) - 1) < nats + 1:
        count += 1
    return count


def _short_rule(
    lattice: Lattice, side: int, span: Span, count: int, order: Scalar, total: Scalar, nats: int
) -> Nodes:
    """The Gauss rule, in z = x or 1 / x, of the nodes at one end. The outermost comes first."""
    low, rate = to_ball(order), None if total is None else to_ball(total)
    inner, outer = span[::side]
    depth = max(lattice.evenness(nats), nats)
    even = side * max(side * (lattice.index(side * depth) + 2 * side), side * inner)
    top = (-side * lattice.node(inner)[0]).mid()
    scale = _log_density(top, top.exp(), low, rate).mid()

    def atom(k: int) -> tuple[arb, arb]:
        t, weight = lattice.node(k)
        t = -side * t
        mass = weight * (_log_density(t, t.exp(), low, rate) - scale).exp()
        return (t - top).exp(), mass

    stop = side * min(side * even, side * outer + 1)
    atoms = [atom(k) for k in range(inner, stop, side)]
    remaining = side * (outer - even) + 1
    far = atom(even)
    # Midpoints stand for these balls, which is within the error allowed for the even spacing.
    if min(b.rel_accuracy_bits() for pair in [*atoms, far] for b in pair) < nats / log(2) + 8:
        raise NotApplicable("the nodes are not precise enough")

    def moments() -> list[arb]:
        found = []
        points, masses = ([pair[i].mid() for pair in [*atoms, far]] for i in (0, 1))
        for degree in range(2 * count):
            # The far nodes are evenly spaced, so their moments are geometric sums.
            fall = -(low.mid() + degree) * lattice.far_step
            series = (fall * max(remaining, 0)).expm1() / fall.expm1()
            found.append(sum(masses[:-1], masses[-1] * series))
            masses = list(map(mul, masses, points))
        return found

    nodes = []
    for z, mass in gauss_rule(moments, count):
        t = z.log() + top
        weight = mass * (scale - _log_density(t, t.exp(), low, rate)).exp()
        nodes.append((-side * t, weight))
    return nodes
