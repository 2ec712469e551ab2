"""The steps of an elimination. Each is linear in each child, and can also run transposed.

A message is a flat array over a box, with a scale. ``shifts`` are what a query adds to the
tallies that the step closes. A closed tally's weights start at 1: ``bases`` says at which value,
and the weight up to there is a constant that the caller supplies.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import comb, gcd, log2
from typing import Any, NamedTuple

import numpy as np

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box, Span, Vector, combine
from symbayes.engine.exact.rings import Array, Ratios, Ring, Scaled, objects
from symbayes.engine.exact.tallies import Tally, Terms

_STEP_SECONDS = 4e-5
_CHUNK = 30_000


class Step:
    box: Box
    children: Sequence[Step] = ()
    bases: Vector
    bits: float
    """An estimate of the size of the message's numbers."""
    seconds: float
    peak: float
    """The most numbers that the step holds at once."""

    def transposed_seconds(self, bits: float) -> float:
        """The cost of ``backward``, when the message from above has numbers of that size."""
        return 1.5 * self.seconds * min(4.0, (bits + 2000) / (self.bits + 2000))

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        raise NotImplementedError

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        """The weights that ``down`` puts on one child's points, given the other child."""
        raise NotImplementedError


def _scatter(values: Array, positions: Array, size: int) -> Array:
    if size == 1:
        return objects([values.sum()])
    total = np.zeros(size, dtype=object)
    np.add.at(total, positions, values)
    return total


def _height(scalar: Any) -> float:
    return float(scalar.height_bits()) if hasattr(scalar, "height_bits") else 2.0


class Power(Step):
    """A polynomial's power. A binomial's coefficients are left to its own tally."""

    def __init__(self, terms: Terms, power: int, ring: Ring) -> None:
        self.terms, self.power, self.bases = terms, power, {}
        self.box = Box.of_power([vector for vector, _ in terms], power)
        self.peak = cost.real(self.box.size)
        self.bits, self.seconds = 0.0, _STEP_SECONDS
        if len(terms) > 2:
            height = log2(len(terms)) + max(_height(c) for _, c in terms) - 1
            self.bits = ring.bits(cost.real(power) * height)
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
    count: int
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
        size = self.peak = cost.real(child.box.size)
        self.bits, self.seconds = child.bits, _STEP_SECONDS + size * cost.add(child.bits)
        for line in self.lines:
            bits, factors = self._table_bits(line)
            bits = ring.bits(bits)
            self.seconds += _STEP_SECONDS + cost.real(line.count) * (
                factors * 1.5e-7 + 8 * cost.add(3 * bits)
            )
            self.seconds += size * cost.multiply(self.bits, bits)
            self.bits = ring.bits(self.bits + bits)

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
        net, factors, largest, extra = 0, 0, 2.0, 0.0
        for index, step in line.steps.items():
            tally = self.tallies[index]
            extra += max(map(_height, tally.geometric)) - 1 if tally.geometric else 0
            for start, sign in tally.risings:
                net, factors = net + sign * step, factors + abs(step)
                largest = max(
                    largest, _height(start), (tally.offset + self.bases[index]).bit_length()
                )
        length = log2(line.count + 1)
        each = abs(net) * max(length, largest) + factors * (0.6 + max(0.0, largest - length) / 2)
        return cost.real(line.count) * (each + extra), factors

    def _ratios(self, ring: Ring, line: _Line, shifts: Vector) -> Ratios:
        count = line.count - 1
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
            if line.count < box.spans[line.leader].size:
                index = np.clip(index - line.first, 0, line.count - 1)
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
        return _scatter(values, self._indices[1], self.box.size), scale

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        return self._weigh(ring, down[self._indices[1]], shifts)


class Convolve(Step):
    """The product of two messages, as one univariate product by Kronecker's substitution."""

    def __init__(self, left: Step, right: Step, box: Box, ring: Ring) -> None:
        self.children, self.box, self.bases = (left, right), box, {}
        self.bits = ring.bits(left.bits + right.bits)
        size = cost.real(box.size)
        self.peak = 4 * size
        self.seconds = 2 * _STEP_SECONDS + size * 3 * cost.add(self.bits)
        self.seconds += 0.5 * cost.multiply(size * (left.bits + right.bits + 30))

    @cached_property
    def _positions(self) -> list[Array]:
        return [self.box.positions(child.box) for child in self.children]

    def _spread(self, values: Array, child: int) -> Array:
        positions = self._positions[child]
        return _scatter(values, positions, int(positions.max()) + 1)

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        left, right = (self._spread(values, child) for child, values in enumerate(inputs))
        return ring.convolve(left, right, self.box.size), 1

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        other = self._spread(inputs[1 - child], 1 - child)
        return ring.convolve(down[::-1], other, len(down))[::-1][self._positions[child]], 1


class Pair(Step):
    """The product of two messages, term by term, closing the variable ``shared`` if one is given.

    Summing over the left message's share of that variable first is a Hankel product, so the
    variable never becomes an axis of the result.
    """

    def __init__(
        self, left: Step, right: Step, box: Box, ring: Ring, shared: tuple[int, Tally] | None = None
    ) -> None:
        self.children, self.box, self.shared, self.bases = (left, right), box, shared, {}
        self.rest, bits = left.box, left.bits
        self.seconds, self.peak = 2 * _STEP_SECONDS, cost.real(box.size)
        if shared:
            spans = [child.box.spans[shared[0]] for child in self.children]
            self.bases = {shared[0]: spans[0].low + spans[1].low}
            self.rest = left.box.without([shared[0]])
            self.widths = [span.high - span.low + 1 for span in spans]
            width, size = map(cost.real, self.widths)
            start = shared[1].offset + self.bases[shared[0]] + 2 ** _height(shared[1].risings[0][0])
            bits = ring.bits(bits + (width / 4 + size / 2) * log2(start + width + size))
            rows = cost.real(self.rest.size)
            self.seconds += _STEP_SECONDS + rows * ring.hankel_seconds(width, size, bits)
            self.peak += rows * (width + size)
        self.bits = ring.bits(bits + right.bits)
        pairs = cost.real(self.rest.size) * cost.real(right.box.size)
        self.seconds += pairs * (cost.multiply(bits, right.bits) + cost.add(self.bits))

    @cached_property
    def _indices(self) -> tuple[Array, Array, Array, Any]:
        left, right = (child.box for child in self.children)
        cells = None
        if self.shared:
            cells = self.rest.positions(left) * self.widths[0] + left.values(self.shared[0])
        column = right.values(self.shared[0] if self.shared else -1)
        return self.box.positions(self.rest), self.box.positions(right), column, cells

    def _hankel(self, ring: Ring, rows: Array, size: int, shifts: Vector) -> Scaled:
        if not self.shared:
            return rows, 1
        index, tally = self.shared
        base = tally.offset + self.bases[index] + shifts.get(index, 0)
        return ring.hankel(rows, tally.risings[0][0] + base, size)

    def _table(self, ring: Ring, left: Array, shifts: Vector) -> Scaled:
        """The left message, with a column for each value that the right one gives the variable."""
        if not self.shared:
            return left[:, None], 1
        rows = _scatter(left, self._indices[3], self.rest.size * self.widths[0])
        return self._hankel(ring, rows.reshape(self.rest.size, -1), self.widths[1], shifts)

    def _chunks(self, points: Array) -> list[Array]:
        length = max(1, _CHUNK // self.rest.size)
        return [points[i : i + length] for i in range(0, len(points), length)]

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        rest, places, column, _ = self._indices
        table, scale = self._table(ring, inputs[0], shifts)
        total = np.zeros(self.box.size, dtype=object)
        for points in self._chunks(_reached(inputs[1])):
            products = table[:, column[points]] * inputs[1][points]
            np.add.at(total, np.add.outer(rest, places[points]).ravel(), products.ravel())
        return total, scale

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        rest, places, column, cells = self._indices
        if child == 1:
            table, scale = self._table(ring, inputs[0], shifts)
            parts = [
                (table[:, column[points]] * down[np.add.outer(rest, places[points])]).sum(axis=0)
                for points in self._chunks(np.arange(len(places)))
            ]
            return np.concatenate(parts), scale
        table = np.zeros((self.widths[1] if self.shared else 1, self.rest.size), dtype=object)
        for points in self._chunks(_reached(inputs[1])):
            products = down[np.add.outer(places[points], rest)] * inputs[1][points, None]
            np.add.at(table, column[points], products)
        if not self.shared:
            return table[0], 1
        rows, scale = self._hankel(ring, table.T, self.widths[0], shifts)
        return rows.ravel()[cells], scale


def _reached(values: Array) -> Array:
    # A ball that merely contains zero is neither equal nor unequal to it, and must stay.
    return np.flatnonzero(~(values == 0))


class Substitute(Step):
    """Replace a bracket y by its two terms: a Taylor shift along each line of the message."""

    def __init__(self, child: Step, index: int, tally: Tally, most_shift: int, ring: Ring) -> None:
        assert tally.definition is not None
        self.children, self.index, self.offset, self.bases = (child,), index, tally.offset, {}
        (self.first, c1), (second, c2) = tally.definition
        self.coefficients, self.turn = (c1, c2), combine(second, self.first, -1)
        nothing = Span(0, 0, 0, 0)
        self.own = y = child.box.spans.get(index, nothing)
        low, high = y.low + tally.offset, y.high + tally.offset + most_shift
        self.width = high + 1
        lines = {t: span for t, span in child.box.spans.items() if t != index}
        spans = dict(lines)
        for t in {**self.first, **second}:
            old, a, b = lines.get(t, nothing), self.first.get(t, 0), second.get(t, 0)
            step, origin = gcd(old.step, y.step * a), old.origin + y.origin * a
            if a:
                lines[t] = Span(old.low + y.low * a, old.high + y.high * a, step, origin)
            step, origin = gcd(step, b - a, a if most_shift else 0), origin + tally.offset * a
            least, most = old.low + low * min(a, b), old.high + high * max(a, b)
            least += (origin - least) % step if step else 0
            spans[t] = Span(least, most - ((most - origin) % step if step else 0), step, origin)
        moved = [
            combine({t: v for t, v in row.items() if t != index}, self.first, row.get(index, 0))
            for row in child.box.axes.values()
        ]
        self.lines = Box(lines, moved)
        self.box = Box(spans, [*moved, self.turn, self.first if most_shift else {}])
        width, rows = cost.real(self.width), cost.real(self.lines.size)
        self.bits = ring.bits(child.bits + width * (_height(c1) + _height(c2) - 1.5))
        self.peak = rows * width + cost.real(self.box.size)
        self.seconds = 3 * _STEP_SECONDS + rows * ring.pascal_seconds(width, child.bits)
        self.seconds += 3 * rows * width * cost.multiply(self.bits, width)

    def transposed_seconds(self, bits: float) -> float:
        width = cost.real(self.width)
        return super().transposed_seconds(bits) + cost.real(self.lines.size) * min(
            width * width * cost.CALL, cost.multiply(width * (bits + 2 * width))
        )

    def _indices(self, shift: int) -> tuple[Array, Array]:
        """Each point's cell in the table of lines by powers, and each cell's place in the box."""
        child, lines = self.children[0].box, self.lines
        power = child.values(self.index)
        along = (child.values(t) + power * self.first.get(t, 0) for t in lines.axes)
        cells = lines.locate(along, child.size) * self.width + power
        places = []
        for t in self.box.axes:
            span = self.box.spans[t]
            start = lines.spans[t].low if t in lines.spans else 0
            start += (self.offset + shift) * self.first.get(t, 0) - span.low
            value = np.add.outer(
                lines.values(t) + start, np.arange(self.width) * self.turn.get(t, 0)
            )
            places.append(np.clip(value.ravel(), 0, span.high - span.low))
        cells += self.own.low + self.offset + shift
        return cells, self.box.locate(places, lines.size * self.width)

    def _shift(self, ring: Ring, table: Array, transposed: bool) -> Scaled:
        (c1, c2), common = ring.clear(self.coefficients)
        count = self.width - 1
        before, first_scale = ring.sequence(([c1] * count, [common] * count))
        after, second_scale = ring.sequence(([c2] * count, [c1] * count))
        before, after = (after, before) if transposed else (before, after)
        rows = ring.pascal(table.reshape(-1, self.width) * before, transposed) * after
        return rows.ravel(), first_scale * second_scale

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        cells, places = self._indices(shifts.get(self.index, 0))
        table, scale = self._shift(ring, _scatter(inputs[0], cells, len(places)), False)
        return _scatter(table, places, self.box.size), scale

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        cells, places = self._indices(shifts.get(self.index, 0))
        table, scale = self._shift(ring, down[places], True)
        return table[cells], scale
