"""The step that weighs a message by the tallies that it completes, and sums them away."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import gcd, log2, prod
from typing import Any, NamedTuple

import numpy as np

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box, Vector
from symbayes.engine.exact.rings import Array, Ratios, Ring, Scaled
from symbayes.engine.exact.steps import STEP_SECONDS, Step, height
from symbayes.engine.exact.tallies import Tally

_SLAB = 50_000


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
        self._summed: list[tuple[int, ...]] = [()] * len(self.lines)
        if len(self.lines) > 1 and len(child.box.axes) > 1:
            self._sum_early(child.box)
        self.peak, self._ring = cost.real(child.box.size), ring
        self._tables = [self._table_bits(line) for line in self.lines]
        self.seconds, self.bits = self._price(child.bits, 1)

    def _sum_early(self, box: Box) -> None:
        """Order the lines so that an axis is summed away as soon as its own have been applied."""
        waiting = [(line, _axes_of(box, [line.leader])) for line in self.lines]
        free = set().union(*(axes for _, axes in waiting)) - _axes_of(box, self.box.axes)
        self.lines, self._summed = [], []
        while waiting:
            users = ([pair for pair in waiting if i in pair[1]] for i in sorted(free))
            for pair in min(users, key=len, default=waiting[:1]):
                waiting.remove(pair)
                done = free.difference(*(axes for _, axes in waiting))
                free -= done
                self.lines.append(pair[0])
                self._summed.append(tuple(done))

    def _price(self, bits: float, order: int) -> tuple[float, float]:
        """The seconds to weigh numbers of this size, up (1) or down (-1), and their size after."""
        seconds, size, stages = STEP_SECONDS + self.peak * cost.add(bits), self.peak, []
        for line, table, summed in zip(self.lines, self._tables, self._summed, strict=True):
            stages.append((line, size, *table))
            for axis in summed:
                size /= cost.real(self.children[0].box.shape[axis])
        for line, size, table_bits, factors in stages[::order]:
            table_bits = self._ring.bits(table_bits)
            each = factors * 1.5e-7 + 8 * cost.add(3 * table_bits)
            seconds += STEP_SECONDS + cost.real(line.length) * each
            seconds += size * cost.multiply(bits, table_bits)
            bits = self._ring.bits(bits + table_bits)
        return seconds, bits

    def transposed_seconds(self, bits: float, child: Step) -> float:
        return self._price(bits, -1)[0]

    def peak_bytes(self, is_up: bool) -> float:
        """Going up, only its tables, one slab and its result have long numbers."""
        if not is_up:
            return super().peak_bytes(is_up)
        (child,) = self.children
        slab = _SLAB + cost.real(prod(child.box.shape[1:]))
        long = cost.real(self.box.size + sum(line.length for line in self.lines)) + slab
        whole = cost.storage(self.peak, child.bits) / 2 + cost.storage(long, self.bits)
        return min(whole, super().peak_bytes(is_up))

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

    def _weights(self, ring: Ring, shifts: Vector) -> tuple[list[Array], Any]:
        pairs = [ring.sequence(self._ratios(ring, line, shifts)) for line in self.lines]
        return [table for table, _ in pairs], prod((s for _, s in pairs), start=ring.scale(1))

    @cached_property
    def _indices(self) -> tuple[list[Array], Array]:
        """Each has length one along the axes that it does not need, so that it broadcasts."""
        box, found = self.children[0].box, []

        def shaped(index: Array, axes: set[int]) -> Array:
            if len(box.shape) < 2:
                return index
            cut = (slice(None if i in axes else 1) for i in range(len(box.shape)))
            return index.reshape(box.shape)[tuple(cut)]

        for line in self.lines:
            index = box.values(line.leader) // line.steps[line.leader]
            if line.length < box.spans[line.leader].size:
                index = np.clip(index - line.first, 0, line.length - 1)
            found.append(shaped(index, _axes_of(box, [line.leader])))
        left = set(range(len(box.shape))).difference(*self._summed)
        return found, shaped(self.box.positions(box), left)

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        """In slabs along the first axis, since the weighted numbers are far longer."""
        tables, scale = self._weights(ring, shifts)
        values, positions = inputs[0].reshape(self.children[0].box.shape or 1), self._indices[1]
        total, rows = np.zeros(self.box.size, dtype=object), _SLAB // values[:1].size + 1
        for start in range(0, len(values), rows):
            slab, places, *weights = (
                each[start : start + rows] if len(each) > 1 else each
                for each in (values, positions, *self._indices[0])
            )
            for table, index, summed in zip(tables, weights, self._summed, strict=True):
                slab = slab * table[index]
                if summed:
                    slab = slab.sum(axis=summed, keepdims=True)
            np.add.at(total, places.ravel(), slab.ravel())
        return total, scale

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        (indices, positions), (tables, scale) = self._indices, self._weights(ring, shifts)
        values = down[positions]
        for table, index in zip(tables[::-1], indices[::-1], strict=True):
            values = values * table[index]
        return values.ravel(), scale


def _axes_of(box: Box, tallies: Iterable[int]) -> set[int]:
    """The places among the box's axes of those along which any of these tallies moves."""
    return {i for tally in tallies for i, slope in enumerate(box.slopes(tally)) if slope}
