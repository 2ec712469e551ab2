"""The product with a message of rank one, line by line.

Parallel lines do not mix. Their many short products skip the empty corners of the box, and fit the
cache where one long product does not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box, Vector
from symbayes.engine.exact.joins import Convolve, correlate, reached
from symbayes.engine.exact.rings import Array, Ring, Scaled, objects
from symbayes.engine.exact.steps import STEP_SECONDS, Step

_LINE_SECONDS = 8e-6


class Slide(Convolve):
    """The second child has rank one, so its points lie evenly spaced in the product's array."""

    _part = 0, 1

    def __init__(self, wide: Step, line: Step, box: Box, ring: Ring) -> None:
        self.children, self.box, self.bases = (wide, line), box, {}
        self.bits, self._ring = ring.bits(wide.bits + line.bits), ring
        # It needs no working space, where other steps hold their arrays about three times.
        self.peak = 0.5 * cost.real(box.size)
        # A line through the wide message ends where it leaves the span of any axis.
        ending = 0.0
        for axis in wide.box.axes.keys() & line.box.spans.keys():
            own, other = (child.box.spans[axis] for child in self.children)
            ending += other.step / cost.real(own.high - own.low + own.step)
        self._length = max(1.0, 1 / ending) if ending else 1.0
        self.seconds = self._price(self._length, cost.real(line.box.size), self.bits)

    def _price(self, left: float, right: float, bits: float) -> float:
        """For a product of these lengths on each line."""
        size = self._length + cost.real(self.children[1].box.size)
        each = _LINE_SECONDS + size * 2 * cost.add(bits) + 0.15 * cost.multiply(size * (bits + 30))
        each += self._ring.rounding_seconds(left, right, True)
        lines = cost.real(self.children[0].box.size) / self._length
        return 3 * STEP_SECONDS + cost.real(self.box.size) * cost.CALL + lines * each

    def transposed_seconds(self, bits: float, child: Step) -> float:
        count = cost.real(self.children[1].box.size)
        sibling = count if child is self.children[0] else self._length
        return 2 * self._price(self._length + count, sibling, self._ring.bits(bits + self.bits / 2))

    def serial_share(self, is_up: bool) -> float:
        return 1.0

    def part(self, number: int, count: int) -> Slide:
        """The same step, as if the wide message were zero outside this part of its points."""
        step = copy(self)
        step._part = number, count
        return step

    @cached_property
    def _spacing(self) -> tuple[int, int, int]:
        """The second child's first position, its stride, and how many places it covers."""
        positions = self._positions[1]
        first = int(positions.min())
        stride = int(np.gcd.reduce(positions - first)) or 1
        return first, stride, (int(positions.max()) - first) // stride + 1

    def _lines(self, points: Array) -> Iterator[tuple[slice, slice]]:
        """Runs that cover these positions, each with where its product falls. No two overlap."""
        if not len(points):
            return
        first, stride, count = self._spacing
        points = points[np.lexsort((points, points % stride))]
        gaps = np.diff(points)
        last = np.flatnonzero((gaps % stride != 0) | (gaps >= count * stride))
        starts, ends = points[np.append(0, last + 1)], points[np.append(last, -1)]
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            product = slice(start + first, end + first + count * stride, stride)
            yield slice(start, end + 1, stride), product

    def _is_own(self) -> Array:
        """Which points of the wide message are in this step's part. Lines mostly stay whole."""
        positions, stride, (number, parts) = self._positions[0], self._spacing[1], self._part
        lines = positions % stride if stride >= parts else positions // self.box.shape[-1]
        return lines % parts == number

    def _wide(self, values: Array) -> Array:
        return self._spread(np.where(self._is_own(), values, 0), 0)

    def _along(self, values: Array) -> Array:
        first, stride, _ = self._spacing
        return self._spread(values, 1)[first::stride]

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        wide, line = self._wide(inputs[0]), self._along(inputs[1])
        total = np.zeros(self.box.size, dtype=object)
        for run, product in self._lines(reached(wide)):
            total[product] = ring.convolve(wide[run], line, len(total[product]))
        return total, 1

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        first, stride, count = self._spacing
        positions = self._positions[child]
        if child == 0:
            line, total = self._along(inputs[1]), np.zeros(self.box.size, dtype=object)
            own = self._is_own()
            for run, product in self._lines(positions[own]):
                total[run] = objects(correlate(ring, down[product], line).tolist(), len(total[run]))
            return np.where(own, total[positions], 0), 1
        wide, total = self._wide(inputs[0]), np.zeros(count, dtype=object)
        for run, product in self._lines(reached(wide)):
            total += objects(correlate(ring, down[product], wide[run]).tolist(), count)
        return total[(positions - first) // stride], 1
