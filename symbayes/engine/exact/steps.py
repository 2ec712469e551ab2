"""The steps of an elimination. Each is linear in each child, and can also run transposed.

A message is a flat array over a box, with a scale. ``shifts`` are what a query adds to the
tallies that the step closes. A closed tally's weights start at 1: ``bases`` says at which value,
and the weight up to there is a constant that the caller supplies.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import comb, gcd, log2
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box, Vector
from symbayes.engine.exact.rings import Array, Ratios, Ring, Scaled, objects
from symbayes.engine.exact.tallies import Tally, Terms

STEP_SECONDS = 4e-5


class Step:
    box: Box
    children: Sequence[Step] = ()
    bases: Vector
    bits: float
    """An estimate of the size of the message's numbers."""
    seconds: float
    peak: float
    """The most numbers that the step holds at once."""

    def transposed_seconds(self, bits: float, child: Step) -> float:
        """The cost of ``backward``, when the message from above has numbers of that size."""
        return 1.5 * self.seconds * min(4.0, (bits + 2000) / (self.bits + 2000))

    def serial_share(self, is_up: bool) -> float:
        """How much of its time is left when the step has two cores to itself."""
        return 1.0

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs the children's boxes, but not the whole tree below."""
        return vars(self) | {"children": [SimpleNamespace(box=c.box) for c in self.children]}

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        raise NotImplementedError

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        """The weights that ``down`` puts on one child's points, given the other child."""
        raise NotImplementedError


def scatter(values: Array, positions: Array, size: int) -> Array:
    if size == 1:
        return objects([values.sum()])
    total = np.zeros(size, dtype=object)
    np.add.at(total, positions, values)
    return total


def height(scalar: Any) -> float:
    return float(scalar.height_bits()) if hasattr(scalar, "height_bits") else 2.0


class Power(Step):
    """A polynomial's power. A binomial's coefficients are left to its own tally."""

    def __init__(self, terms: Terms, power: int, ring: Ring) -> None:
        self.terms, self.power, self.bases = terms, power, {}
        self.box = Box.of_power([vector for vector, _ in terms], power)
        self.peak = cost.real(self.box.size)
        self.bits, self.seconds = 0.0, STEP_SECONDS
        if len(terms) > 2:
            each = log2(len(terms)) + max(height(c) for _, c in terms) - 1
            self.bits = ring.bits(cost.real(power) * each)
            count = min(
                self.peak, cost.real(comb(power + len(terms) - 1, min(power, len(terms) - 1)))
            )
            self.seconds += count * (6e-7 + len(terms) * cost.add(self.bits))
            self.seconds += ring.power_seconds(self.peak, cost.real(power) * len(terms), self.bits)

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        if len(self.terms) <= 2:
            return np.ones(self.box.size, dtype=object), 1
        spans = self.box.spans
        steps = (
            np.array([vector.get(axis, 0) for vector, _ in self.terms])
            - spans[axis].low // self.power
            for axis in self.box.axes
        )
        positions = self.box.locate(steps, len(self.terms)).tolist()
        coefficients, common = ring.clear(c for _, c in self.terms)
        values = ring.power(positions, coefficients, self.power, self.box.size)
        return values, ring.scale(common) ** -self.power


class _Line(NamedTuple):
    """Tallies that move together: at index k, each is at its base plus k times its step."""

    leader: int
    first: int
    length: int
    steps: Vector


class Close(Step):
    """Weigh by tallies that are complete, and sum over what only they told apart."""

    def __init__(self, child: Step, closed: Sequence[int], tallies: Sequence[Tally], ring: Ring):
        self.children, self.tallies = (child,), tallies
        self.box = child.box.without(closed)
        self.bases, self.lines = {}, list[_Line]()
        parallel: dict[tuple[int, ...], list[int]] = {}
        # A binomial's tally is the newest, and has to lead: its weights start at 0.
        for tally in sorted(closed, reverse=True):
            slopes = child.box.slopes(tally)
            if unit := gcd(*slopes):
                unit = unit if next(filter(None, slopes)) > 0 else -unit
                parallel.setdefault(tuple(s // unit for s in slopes), []).append(tally)
            else:
                self.bases[tally] = child.box.spans[tally].origin
        for members in parallel.values():
            self._add_lines(child.box, members)
        self.peak, self._ring = cost.real(child.box.size), ring
        self._tables = [self._table_bits(line) for line in self.lines]
        self.seconds, self.bits = self._price(child.bits)

    def _price(self, bits: float) -> tuple[float, float]:
        """The seconds to weigh numbers of this size, and their size after it."""
        seconds = STEP_SECONDS + self.peak * cost.add(bits)
        for line, (table_bits, factors) in zip(self.lines, self._tables, strict=True):
            table_bits = self._ring.bits(table_bits)
            each = factors * 1.5e-7 + 8 * cost.add(3 * table_bits)
            seconds += STEP_SECONDS + cost.real(line.length) * each
            seconds += self.peak * cost.multiply(bits, table_bits)
            bits = self._ring.bits(bits + table_bits)
        return seconds, bits

    def transposed_seconds(self, bits: float, child: Step) -> float:
        return self._price(bits)[0]

    @property
    def is_one_beta(self) -> bool:
        """It sums a whole line against the weights of one Beta."""
        lengths = [line.length for line in self.lines]
        return self.box.size == 1 and lengths == [self.peak] and self._tables[0][1] <= 2

    def _add_lines(self, box: Box, members: list[int]) -> None:
        while members:
            leader, *others = members
            lead = box.spans[leader]
            row = next(row for row in box.axes.values() if leader in row)
            steps, members, first, last = {leader: lead.step}, [], 0, lead.size - 1
            starts = {leader: lead.low}
            for tally in others:
                span = box.spans[tally]
                step, left = divmod(row[tally] * lead.step, row[leader])
                if left or self.tallies[tally].geometric:
                    members.append(tally)
                    continue
                start = span.origin + (lead.low - lead.origin) // lead.step * step
                near, far = (span.low, span.high) if step > 0 else (span.high, span.low)
                first, last = (
                    max(first, -((start - near) // step)),
                    min(last, (far - start) // step),
                )
                steps[tally], starts[tally] = step, start
            self.bases.update({t: starts[t] + first * step for t, step in steps.items()})
            self.lines.append(_Line(leader, first, last - first + 1, steps))

    def _table_bits(self, line: _Line) -> tuple[float, int]:
        """Rising factorials that pull in opposite directions leave only binomial coefficients."""
        net, factors, largest, each = 0, 0, 2.0, 0.0
        length = log2(line.length + 1)
        for index, step in line.steps.items():
            tally = self.tallies[index]
            each += max(map(height, tally.geometric)) - 1 if tally.geometric else 0
            for start, sign in tally.risings:
                net, factors = net + sign * step, factors + abs(step)
                bits = max(height(start), (tally.offset + self.bases[index]).bit_length())
                largest = max(largest, bits)
                each += abs(step) * (0.6 + max(0.0, bits - length) / 2)
        return cost.real(line.length) * (each + abs(net) * max(length, largest)), factors

    def _ratios(self, ring: Ring, line: _Line, shifts: Vector) -> Ratios:
        count = line.length - 1
        sides: list[list[Any]] = [[], []]
        constants = [1, 1]
        for index, step in line.steps.items():
            tally = self.tallies[index]
            base = tally.offset + self.bases[index] + shifts.get(index, 0)
            for start, sign in tally.risings:
                top, bottom = ring.fraction(start)
                side = (sign > 0) != (step > 0)
                for i in range(step) if step > 0 else range(-1, step - 1, -1):
                    sides[side].append(
                        ring.progression(top + bottom * (base + i), bottom * step, count)
                    )
                    constants[not side] *= bottom
            if tally.geometric:
                pair = ring.clear(tally.geometric)[0]
                constants = [constants[0] * pair[0], constants[1] * pair[1]]
        products = []
        for constant, progressions in zip(constants, sides, strict=True):
            values = [constant] * count
            for progression in progressions:
                values = [a * b for a, b in zip(values, progression, strict=True)]
            products.append(values)
        return products[0], products[1]

    @cached_property
    def _indices(self) -> tuple[list[Array], Array]:
        box, found = self.children[0].box, []
        for line in self.lines:
            index = box.values(line.leader) // line.steps[line.leader]
            if line.length < box.spans[line.leader].size:
                index = np.clip(index - line.first, 0, line.length - 1)
            found.append(index)
        return found, self.box.positions(box)

    def _weigh(self, ring: Ring, values: Array, shifts: Vector) -> Scaled:
        scale = ring.scale(1)
        for line, index in zip(self.lines, self._indices[0], strict=True):
            table, table_scale = ring.sequence(self._ratios(ring, line, shifts))
            values, scale = values * table[index], scale * table_scale
        return values, scale

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        values, scale = self._weigh(ring, inputs[0], shifts)
        return scatter(values, self._indices[1], self.box.size), scale

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        return self._weigh(ring, down[self._indices[1]], shifts)
