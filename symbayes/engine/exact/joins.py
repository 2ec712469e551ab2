"""The steps that multiply two messages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from math import ceil, inf, log2
from typing import Any

import numpy as np
from flint import fmpq

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box, Vector
from symbayes.engine.exact.rings import Array, Ring, Scaled
from symbayes.engine.exact.steps import STEP_SECONDS, Step, height, scatter
from symbayes.engine.exact.tallies import Tally
from symbayes.engine.parallel import spread, workers
from symbayes.engine.request import Request
from symbayes.numbers.scalars import Scalar

_CHUNK = 30_000
_SHORTEST_SHARED, _PIECE_SECONDS = 0.05, 8.0


class Convolve(Step):
    """The product of two messages, as one univariate product by Kronecker's substitution."""

    def __init__(self, left: Step, right: Step, box: Box, ring: Ring) -> None:
        self.children, self.box, self.bases = (left, right), box, {}
        self.bits, self._ring = ring.bits(left.bits + right.bits), ring
        size = cost.real(box.size)
        self.peak = 4 * size
        self._whole_seconds = 2 * STEP_SECONDS + size * 3 * cost.add(self.bits)
        self._whole_seconds += 0.5 * cost.multiply(size * (left.bits + right.bits + 30))
        self.seconds = self._seconds(left.box, right.box)

    def _seconds(self, first: Box, second: Box) -> float:
        left, right = self.box.reach(first), self.box.reach(second)
        is_line = len(self.box.axes) == 1 and (left, right) == (first.size, second.size)
        rounding = self._ring.rounding_seconds(cost.real(left), cost.real(right), is_line)
        return self._whole_seconds + rounding

    def transposed_seconds(self, bits: float, child: Step) -> float:
        """The whole box comes down, with all the weights of the steps above in its numbers."""
        sibling = next(each for each in self.children if each is not child)
        longer = 0.7 * cost.multiply(cost.real(self.box.size) * (bits + self.bits / 2))
        return self._seconds(self.box, sibling.box) + longer

    def serial_share(self, is_up: bool) -> float:
        return 0.65

    @cached_property
    def _positions(self) -> list[Array]:
        return [self.box.positions(child.box) for child in self.children]

    def _spread(self, values: Array, child: int) -> Array:
        positions = self._positions[child]
        return scatter(values, positions, int(positions.max()) + 1)

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        left, right = (self._spread(values, child) for child, values in enumerate(inputs))
        return ring.convolve(left, right, self.box.size), 1

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        other = self._spread(inputs[1 - child], 1 - child)
        return correlate(ring, down, other)[self._positions[child]], 1


class Pair(Step):
    """The product of two messages, term by term, closing the variable ``shared`` if one is given.

    Summing over the left message's share of that variable first is a Hankel product, so the
    variable never becomes an axis of the result.
    """

    def __init__(
        self, left: Step, right: Step, box: Box, ring: Ring, shared: tuple[int, Tally] | None = None
    ) -> None:
        self.children, self.box, self.shared, self.bases = (left, right), box, shared, {}
        self.rest, self.widths, self._ring = left.box, [1, 1], ring
        self._weight_bits, self.peak = 0.0, cost.real(box.size)
        if shared:
            spans = [child.box.spans[shared[0]] for child in self.children]
            self.bases = {shared[0]: spans[0].low + spans[1].low}
            self.rest = left.box.without([shared[0]])
            self.widths = [span.high - span.low + 1 for span in spans]
            width, size = map(cost.real, self.widths)
            start = shared[1].offset + self.bases[shared[0]] + 2 ** height(shared[1].risings[0][0])
            self._weight_bits = (width / 4 + size / 2) * log2(start + width + size)
            self.peak += cost.real(self.rest.size) * (width + size)
        bits = ring.bits(left.bits + self._weight_bits)
        self.bits = ring.bits(bits + right.bits)
        self.seconds = self._seconds(self.widths, left.bits, bits, right.bits)

    def _seconds(self, widths: Sequence[int], summed: float, first: float, second: float) -> float:
        """A Hankel product on numbers of ``summed`` bits, and a product for each pair of points."""
        ring, rows = self._ring, cost.real(self.rest.size)
        pairs = rows * cost.real(self.children[1].box.size)
        each = cost.multiply(first, second) + cost.add(ring.bits(first + second))
        seconds = 2 * STEP_SECONDS + pairs * each
        if self.shared:
            width, size = map(cost.real, widths)
            hankel = ring.hankel_seconds(width, size, ring.bits(summed + self._weight_bits))
            seconds += STEP_SECONDS + rows * hankel
        return seconds

    def transposed_seconds(self, bits: float, child: Step) -> float:
        left, right = self.children
        if child is left:
            return self._seconds(self.widths[::-1], bits + right.bits, bits, right.bits)
        weighted = self._ring.bits(left.bits + self._weight_bits)
        return self._seconds(self.widths, left.bits, weighted, bits)

    @property
    def splits(self) -> bool:
        return self.rest.size > 1 and self.seconds > _SHORTEST_SHARED

    def serial_share(self, is_up: bool) -> float:
        return 0.6 if is_up and self.splits else 0.85

    @cached_property
    def _indices(self) -> tuple[Array, Array, Array, Any]:
        left, right = (child.box for child in self.children)
        cells = None
        if self.shared:
            cells = self.rest.positions(left) * self.widths[0] + left.values(self.shared[0])
        column = right.values(self.shared[0] if self.shared else -1)
        return self.box.positions(self.rest), self.box.positions(right), column, cells

    def _start(self, shifts: Vector) -> Scalar | None:
        if not self.shared:
            return None
        index, tally = self.shared
        return tally.risings[0][0] + tally.offset + self.bases[index] + shifts.get(index, 0)

    def _rows(self, left: Array) -> Array:
        """The left message, with a column for each value that it gives the shared variable."""
        if self.shared:
            left = scatter(left, self._indices[3], self.rest.size * self.widths[0])
        return left.reshape(self.rest.size, -1)

    def _arguments(self, ring: Ring, right: Array, shifts: Vector) -> tuple[Any, ...]:
        _, places, column, _ = self._indices
        points = reached(right)
        return (
            ring,
            self._start(shifts),
            self.widths[1],
            right[points],
            places[points],
            column[points],
        )

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        arguments = self._arguments(ring, inputs[1], shifts)
        return _pair(self._rows(inputs[0]), self._indices[0], self.box.size, *arguments)

    def forward_on(
        self, request: Request, ring: Ring, inputs: Sequence[Array], shifts: Vector
    ) -> Scaled:
        """As ``forward`` in integers, with the rows shared out."""
        count = min(self.rest.size, workers(request) * ceil(self.seconds / _PIECE_SECONDS))
        rows, rest = (np.array_split(a, count) for a in (self._rows(inputs[0]), self._indices[0]))
        arguments = self._arguments(ring, inputs[1], shifts)
        pieces = [(*part, self.box.size, *arguments) for part in zip(rows, rest, strict=True)]
        results = spread(_pair, pieces, inf, request)
        common = reduce(fmpq.gcd, (fmpq(scale) for _, scale in results))
        total = np.zeros(self.box.size, dtype=object)
        for values, scale in results:
            total += values if scale == common else values * (scale / common).p
        return total, common

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        rest, places, column, cells = self._indices
        if child == 1:
            table, scale = _hankel(ring, self._rows(inputs[0]), self._start(shifts), self.widths[1])
            parts = [
                (table[:, column[points]] * down[np.add.outer(rest, places[points])]).sum(axis=0)
                for points in _chunks(np.arange(len(places)), len(rest))
            ]
            return np.concatenate(parts), scale
        table = np.zeros((self.widths[1], self.rest.size), dtype=object)
        for points in _chunks(reached(inputs[1]), len(rest)):
            products = down[np.add.outer(places[points], rest)] * inputs[1][points, None]
            np.add.at(table, column[points], products)
        if not self.shared:
            return table[0], 1
        rows, scale = _hankel(ring, table.T, self._start(shifts), self.widths[0])
        return rows.ravel()[cells], scale


def correlate(ring: Ring, down: Array, other: Array) -> Array:
    """out[i] = sum over j of down[i + j] * other[j]."""
    return ring.convolve(down[::-1], other, len(down))[::-1]


def _hankel(ring: Ring, rows: Array, start: Scalar | None, size: int) -> Scaled:
    return (rows, 1) if start is None else ring.hankel(rows, start, size)


def _pair(
    rows: Array,
    rest: Array,
    size: int,
    ring: Ring,
    start: Scalar | None,
    width: int,
    values: Array,
    places: Array,
    columns: Array,
) -> Scaled:
    table, scale = _hankel(ring, rows, start, width)
    total = np.zeros(size, dtype=object)
    for points in _chunks(np.arange(len(values)), len(rest)):
        products = table[:, columns[points]] * values[points]
        np.add.at(total, np.add.outer(rest, places[points]).ravel(), products.ravel())
    return total, scale


def _chunks(points: Array, rows: int) -> list[Array]:
    length = max(1, _CHUNK // rows)
    return [points[i : i + length] for i in range(0, len(points), length)]


def reached(values: Array) -> Array:
    # A ball that merely contains zero is neither equal nor unequal to it, and must stay.
    return np.flatnonzero(~(values == 0))
