"""Where a message's terms lie: the points of a lattice, stored densely over its true rank."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from math import gcd, prod
from typing import NamedTuple, TypeAlias

import numpy as np

from symbayes.engine.exact.rings import Array

Vector: TypeAlias = dict[int, int]
"""A value for each tally, zeros left out."""


class Span(NamedTuple):
    """The values that one tally can take, and its value at the lattice's origin."""

    low: int
    high: int
    step: int
    origin: int

    @property
    def size(self) -> int:
        return (self.high - self.low) // self.step + 1 if self.step else 1


class Box:
    """The narrowest independent tallies are the axes, and the others are affine in those.

    A box may hold points that no term reaches. They carry zeros, so it does not matter where
    they are sent, as long as it is inside the array.
    """

    def __init__(self, spans: dict[int, Span], directions: Iterable[Vector]) -> None:
        self.spans = spans
        self.axes: dict[int, Vector] = {}
        rows = [row for row in directions if row]
        sizes = {tally: span.size for tally, span in spans.items()}
        for tally in sorted(sizes, key=sizes.__getitem__) if rows else ():
            pivot = next((row for row in rows if tally in row), None)
            if pivot is not None:
                rows = [r for row in rows if row is not pivot and (r := _clear(row, pivot, tally))]
                self.axes = {axis: _clear(row, pivot, tally) for axis, row in self.axes.items()}
                self.axes[tally] = pivot
                if not rows:
                    break
        self.shape = [sizes[axis] for axis in self.axes]
        self.size = prod(self.shape)

    @classmethod
    def of_power(cls, terms: Sequence[Vector], power: int) -> Box:
        """For a polynomial's power. Every tally named must differ between some two terms."""
        spans = {}
        for tally in {tally: None for term in terms for tally in term}:
            values = [term.get(tally, 0) for term in terms]
            step = gcd(*(value - values[0] for value in values))
            spans[tally] = Span(power * min(values), power * max(values), step, power * values[0])
        return cls(spans, (combine(term, terms[0], -1) for term in terms[1:]))

    @classmethod
    def of_product(cls, boxes: Sequence[Box]) -> Box:
        spans = dict(boxes[0].spans)
        for box in boxes[1:]:
            for tally, new in box.spans.items():
                old = spans.get(tally)
                spans[tally] = (
                    new
                    if old is None
                    else Span(
                        old[0] + new[0], old[1] + new[1], gcd(old[2], new[2]), old[3] + new[3]
                    )
                )
        return cls(spans, (row for box in boxes for row in box.axes.values()))

    def without(self, tallies: Collection[int]) -> Box:
        spans = {tally: span for tally, span in self.spans.items() if tally not in tallies}
        rows = ({t: v for t, v in row.items() if t in spans} for row in self.axes.values())
        return Box(spans, rows)

    def slopes(self, tally: int) -> list[int]:
        return [row.get(tally, 0) for row in self.axes.values()]

    @cached_property
    def _grid(self) -> Array:
        return np.indices(self.shape).reshape(len(self.shape), self.size)

    def values(self, tally: int) -> Array:
        """The tally at every point, counted from its lowest value."""
        span = self.spans.get(tally)
        if span is None or not span.step:
            return np.zeros(self.size, dtype=np.intp)
        if tally in self.axes:
            index = self._grid[list(self.axes).index(tally)]
            return index if span.step == 1 else index * span.step
        scale = prod(abs(row[axis]) for axis, row in self.axes.items() if tally in row)
        total = np.full(self.size, (span.origin - span.low) * scale)
        for index, (axis, row) in zip(self._grid, self.axes.items(), strict=True):
            if tally in row:
                along, slope = self.spans[axis], row[tally] * scale // row[axis]
                total += index * (along.step * slope) + (along.low - along.origin) * slope
        return np.minimum(np.maximum(total // scale, 0), span.high - span.low)

    def locate(self, values: Iterable[Array | int], count: int) -> Array:
        """Positions in this box, from each axis's tally counted from its lowest value."""
        position = np.zeros(count, dtype=np.intp)
        for axis, size, value in zip(self.axes, self.shape, values, strict=True):
            step = self.spans[axis].step
            position = position * size + (value if step == 1 else value // step)
        return position

    def reach(self, factor: Box) -> int:
        """A bound on how far into this box the points of a factor of it fall."""
        last = 0
        for axis, size in zip(self.axes, self.shape, strict=True):
            span = factor.spans.get(axis)
            last = last * size + ((span.high - span.low) // self.spans[axis].step if span else 0)
        return last + 1

    def positions(self, other: Box) -> Array:
        """Where the points of a factor of this box, or of a box it is projected from, fall."""
        return self.locate(map(other.values, self.axes), other.size)


def combine(left: Vector, right: Vector, times: int) -> Vector:
    total = dict(left)
    for tally, value in right.items():
        if new := total.get(tally, 0) + times * value:
            total[tally] = new
        else:
            total.pop(tally, None)
    return total


def _clear(row: Vector, pivot: Vector, tally: int) -> Vector:
    value = row.get(tally)
    if not value:
        return row
    lead = pivot[tally]
    if value % lead == 0:
        return combine(row, pivot, -(value // lead))
    cleared = combine({t: v * lead for t, v in row.items()}, pivot, -value)
    shared = gcd(*cleared.values())
    return {t: v // shared for t, v in cleared.items()}
