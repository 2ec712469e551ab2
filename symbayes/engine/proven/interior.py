"""Powers of coordinates and slacks on a tree, summed over a box around their mode.

The integrand is prod x_j^a_j prod s_i^a_i, with s_i = 1 - sum c_ij x_j. Axes x_j and rows s_i are
the nodes of a tree. The argument is in docs/proven-digits.md, under "Trees in lambda".
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, expm1, inf, log, pi, prod, sqrt
from typing import TypeAlias

import numpy as np
from flint import arb, arb_poly, ctx

from symbayes.engine.plan import NotApplicable
from symbayes.engine.request import Request

Powers: TypeAlias = tuple[tuple[int, int], ...]
"""A monomial in the nodes, as sorted pairs of a node's number and its exponent."""
_Message: TypeAlias = tuple[int, int | None, Powers]
"""The sum over all that lies behind a node, as its neighbour sees it. With None, over the tree."""

_MOST_SCALINGS = 20_000
_MOST_NODES = 10**9
# Past the budget, pricing is given up after this many messages.
_MOST_PRICED = 10_000
_SECONDS_PER_ENTRY = 3e-6
_BYTES_PER_ENTRY = 200


@dataclass
class Node:
    """A tree lists its nodes in preorder, from an axis. ``links`` has each neighbour's c_ij."""

    power: arb
    is_row: bool
    parent: int | None
    links: dict[int, arb]
    rate: arb = field(default_factory=arb)
    low: arb = field(default_factory=arb)
    """Where an axis begins. For a row, the least slack at which the rule's bound is used."""
    high: arb = field(default_factory=arb)
    step: arb = field(default_factory=arb)
    size: int = 0
    strides: dict[int, int] = field(default_factory=dict)
    """For a row: how many of its steps the slack falls by, with one step of each axis."""

    def kernel(self, x: arb) -> arb:
        """Zero outside the polytope."""
        if x > 0:
            return (self.power * x.log() - self.rate * x).exp()
        return arb(0).union(x.upper() ** self.power) if x.upper() > 0 else arb(0)

    def below(self, nats: float) -> arb:
        """About where the kernel has fallen so far, on the side of zero."""
        reach = nats / float(self.power)
        u = -sqrt(2 * reach) - reach
        for _ in range(4):
            u -= 1 - (u + reach) / expm1(u)
        return (self.centre * arb(u).exp()).mid()

    @property
    def centre(self) -> arb:
        return self.power / self.rate


class Box:
    """Midpoint rules whose steps are commensurate in each row, so that its sum is a convolution."""

    def __init__(self, nodes: list[Node], monomials: Sequence[Powers], bits: int) -> None:
        self.nodes, self.monomials = nodes, monomials
        self.axes = [node for node in nodes if not node.is_row]
        self.rows = [node for node in nodes if node.is_row]
        self.degree = max(sum(e for _, e in monomial) for monomial in monomials)
        self.last = list(range(len(nodes)))
        for k in reversed(range(1, len(nodes))):
            parent = nodes[k].parent or 0
            self.last[parent] = max(self.last[parent], self.last[k])
        self._tilt()
        nats = bits * log(2) + log(len(nodes)) + 4
        self._cut(nats)
        self._space(nats)
        self.relative, self.absolute = self._errors()

    def _tilt(self) -> None:
        """Rates that centre every kernel at the mode. The bounds hold for any positive rates."""
        links = [(i, j, c) for i, row in enumerate(self.rows) for j, c in row.links.items()]
        rows, axes = (np.array([link[side] for link in links]) for side in (0, 1))
        c = np.array([float(link[2]) for link in links])
        powers = np.array([float(node.power) for node in self.nodes])
        own = rates = np.array([float(row.power) for row in self.rows])
        for _ in range(_MOST_SCALINGS):
            x = powers[axes] / np.bincount(axes, c * rates[rows])[axes]
            totals = own / rates + np.bincount(rows, c * x)
            rates = rates * totals
            if abs(totals - 1).max() < 1e-3 / sqrt(powers.max()):
                break
        else:
            raise NotApplicable
        for row, rate in zip(self.rows, rates, strict=True):
            row.rate = arb(float(rate))
        for axis in self.axes:
            axis.rate = sum((c * self.nodes[i].rate for i, c in axis.links.items()), arb(0))

    def _curvature(self, axis: Node, at: Callable[[Node], arb], raised: int = 0) -> arb:
        forms = [(axis, arb(1)), *((self.nodes[i], c) for i, c in axis.links.items())]
        return sum(((n.power + raised) * (c / at(n)) ** 2 for n, c in forms), arb(0))

    def _largest(self, node: Node) -> arb:
        """A bound on the whole polytope."""
        return arb(1) if node.is_row else 1 / max(node.links.values(), key=float)

    def _cut(self, wanted: float) -> None:
        nats = wanted
        # The envelope is wider than the integrand, and a query's largest value exceeds its mean.
        for axis in self.axes:
            narrowing = self._curvature(axis, lambda n: n.centre) * axis.centre**2 / axis.power
            nats += log(sqrt(float(narrowing)) + 0.3)
        nats += self.degree * max(float((self._largest(n) / n.centre).log()) for n in self.nodes)

        def fall(node: Node) -> float:
            """Spacing moves a cut by up to a step, over which the kernel rises this much."""
            return nats + pi * sqrt(2 * min(float(node.power), 2 * nats) / wanted)

        for axis in self.axes:
            reach = fall(axis) / float(axis.power)
            axis.low = axis.below(nats)
            axis.high = (axis.centre * (1 + sqrt(2 * reach) + reach)).mid()
        for row in self.rows:
            row.low = row.below(fall(row))

    def _corner(self, row: Node) -> arb:
        """The least slack in the box."""
        return 1 - sum(c * self.nodes[j].high for j, c in row.links.items())

    def _least(self, node: Node) -> arb:
        return node.low.max(self._corner(node)) if node.is_row else node.low

    def _space(self, nats: float) -> None:
        def longest(axis: Node) -> arb:
            step = (pi * (2 / nats / self._curvature(axis, self._least, self.degree)).sqrt()).mid()
            if not axis.high - axis.low < _MOST_NODES * step:
                raise NotApplicable
            return step

        self.axes[0].step = longest(self.axes[0])
        for row in self.rows:
            parent = row.parent or 0
            given = row.links[parent] * self.nodes[parent].step
            most = {j: c * longest(self.nodes[j]) for j, c in row.links.items() if j != parent}
            row.strides[parent] = ceil(
                max((2 * float(given / m) for m in most.values()), default=1)
            )
            row.step = given / row.strides[parent]
            for j, length in most.items():
                row.strides[j] = int(float(length / row.step))
                self.nodes[j].step = row.strides[j] * row.step / row.links[j]
        for axis in self.axes:
            axis.size = max(1, int(float((axis.high - axis.low) / axis.step)))
            axis.high = axis.low + axis.size * axis.step
        for row in self.rows:
            row.size = 1 + sum(k * (self.nodes[j].size - 1) for j, k in row.strides.items())

    def _points(self, node: Node) -> list[arb]:
        """Ascending. A slack is least where every axis is at its last point."""
        start = self._corner(node) if node.is_row else node.low
        first = start + (sum(node.strides.values()) if node.is_row else 1) * node.step / 2
        return [first + k * node.step for k in range(node.size)]

    def _inputs(self, message: _Message) -> Iterator[_Message]:
        k, target, powers = message
        for other in self.nodes[k].links:
            if other == target:
                continue
            is_child = other != self.nodes[k].parent
            top = other if is_child else k
            yield other, k, tuple(p for p in powers if (top <= p[0] <= self.last[top]) == is_child)

    def schedule(self, request: Request) -> tuple[list[_Message], float, float]:
        """Every message after those it needs, with seconds and bytes as in ``describe_cost``."""
        order: dict[_Message, None] = {}
        scale = max(1.0, ctx.prec / 192)
        work = entries = 2.0 * sum(node.size for node in self.nodes)
        pending = list(map(_total, self.monomials))
        while pending:
            message = pending[-1]
            if missing := [each for each in self._inputs(message) if each not in order]:
                pending += missing
            elif pending.pop() not in order:
                order[message] = None
                node = self.nodes[message[0]]
                work += node.size * len(node.links) * (1 if node.is_row else 0.2)
                entries += 1 if message[1] is None else min(node.size, self.nodes[message[1]].size)
                seconds = work * _SECONDS_PER_ENTRY * scale**1.5
                if seconds > request.budget.seconds and len(order) > _MOST_PRICED:
                    return [], seconds, inf
        return list(order), seconds, entries * _BYTES_PER_ENTRY * scale

    def integrals(self, order: Sequence[_Message], request: Request) -> list[arb]:
        """For each monomial, an enclosure of the integral over the whole polytope."""
        points = [self._points(node) for node in self.nodes]
        tables = [list(map(node.kernel, xs)) for node, xs in zip(self.nodes, points, strict=True)]
        sent: dict[_Message, list[arb]] = {}
        for done, message in enumerate(order):
            if done % 256 == 0:
                request.report("a tree in lambda", done / len(order))
            k, target, powers = message
            node, values = self.nodes[k], tables[k]
            if exponent := dict(powers).get(k):
                values = [v * x**exponent for v, x in zip(values, points[k], strict=True)]
            inputs = {each[0]: sent[each] for each in self._inputs(message)}
            if node.is_row:
                sent[message] = self._across(node, values, inputs, target)
                continue
            for each in inputs.values():
                values = [v * w for v, w in zip(values, each, strict=True)]
            sent[message] = [sum(values, arb(0))] if target is None else values
        request.report("a tree in lambda", 1.0)
        cell = prod(axis.step for axis in self.axes)
        tilt = sum((row.rate for row in self.rows), arb(0)).exp()
        return [tilt * self._enclose(cell * sent[_total(m)][0], m) for m in self.monomials]

    def _across(
        self, row: Node, table: list[arb], inputs: dict[int, list[arb]], target: int | None
    ) -> list[arb]:
        product = arb_poly([1])
        for j, values in inputs.items():
            spaced = [arb(0)] * (row.strides[j] * (len(values) - 1) + 1)
            spaced[:: row.strides[j]] = values
            product *= arb_poly(spaced)
        product *= arb_poly(table)
        if target is None:
            return [product[row.size - 1]]
        stride = row.strides[target]
        return [product[row.size - 1 - stride * n] for n in range(self.nodes[target].size)]

    def _errors(self) -> tuple[arb, arb]:
        """The rules' relative error, and a bound on the edge terms and on all past the cuts."""
        growth, share = arb(1), arb(0)
        envelope = prod((row.kernel(row.centre) for row in self.rows), start=arb(1))
        for axis in self.axes:
            a, rate, h = axis.power, axis.rate, axis.step
            q = (-2 * (arb.pi() / h) ** 2 / self._curvature(axis, self._least, self.degree)).exp()
            ends = (axis.low, a / axis.low - rate), (axis.high, rate - a / axis.high)
            if not (q < 1 and all(slope > 0 for _, slope in ends)):
                raise NotApplicable
            growth *= 1 + 2 * q / (1 - q * q)
            whole = ((a + 1).lgamma() - (a + 1) * rate.log()).exp() + h * axis.kernel(axis.centre)
            share += sum(axis.kernel(x) * (h + 1 / slope) for x, slope in ends) / whole
            for i, c in axis.links.items():
                row = self.nodes[i]
                if not self._corner(row) > row.low:
                    near = row.centre.min(row.low + c * h)
                    share += 2 * row.kernel(near) / row.kernel(row.centre)
            envelope *= whole
        return growth - 1, growth * share * envelope

    def _enclose(self, total: arb, monomial: Powers) -> arb:
        absolute = self.absolute * prod(self._largest(self.nodes[k]) ** e for k, e in monomial)
        return (total + arb(0, absolute.upper())) / arb(1, self.relative.upper())


def _total(monomial: Powers) -> _Message:
    return (monomial[0][0] if monomial else 0), None, monomial
