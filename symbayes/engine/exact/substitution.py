"""The step that opens a named bracket."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd
from typing import Any

import numpy as np

from symbayes.engine import cost
from symbayes.engine.exact import beta_rows
from symbayes.engine.exact.boxes import Box, Span, Vector, combine
from symbayes.engine.exact.closing import Close
from symbayes.engine.exact.rings import Array, Integers, Ring, Scaled
from symbayes.engine.exact.steps import STEP_SECONDS, Step, height, scatter
from symbayes.engine.exact.tallies import Tally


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
        self.bits = ring.bits(child.bits + width * (height(c1) + height(c2) - 2.7))
        self._binomial_bits, self._meets_beta = ring.bits(width), False
        self.peak = rows * width + cost.real(self.box.size)
        self.seconds = 3 * STEP_SECONDS + rows * ring.pascal_seconds(width, child.bits)
        self.seconds += 3 * rows * width * cost.multiply(self.bits, width)

    def transposed_seconds(self, bits: float, child: Step) -> float:
        """Each cell is also multiplied and divided by a binomial coefficient."""
        cells = cost.real(self.lines.size) * cost.real(self.width)
        weighing = 4 * cells * cost.multiply(bits, self._binomial_bits)
        return weighing + (0 if self._meets_beta else super().transposed_seconds(bits, child))

    def closed_by(self, close: Close, ring: Ring) -> None:
        """What comes down from one Beta is shifted by a recurrence."""
        is_one_row = self.lines.size == 1 and beta_rows.SHORTEST <= self.width == self.box.size
        self._meets_beta = is_one_row and close.is_one_beta and isinstance(ring, Integers)

    def serial_share(self, is_up: bool) -> float:
        return 0.75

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
        table, content = ring.primitive(table)
        rows = ring.pascal(table.reshape(-1, self.width) * before, transposed) * after
        return rows.ravel(), first_scale * second_scale * content

    def forward(self, ring: Ring, inputs: Sequence[Array], shifts: Vector) -> Scaled:
        cells, places = self._indices(shifts.get(self.index, 0))
        table, scale = self._shift(ring, scatter(inputs[0], cells, len(places)), False)
        return scatter(table, places, self.box.size), scale

    def backward(
        self, ring: Ring, down: Array, child: int, inputs: Sequence[Any], shifts: Vector
    ) -> Scaled:
        cells, places = self._indices(shifts.get(self.index, 0))
        table, scale = self._shift(ring, down[places], True)
        return table[cells], scale
