"""The steps of an elimination. Each is linear in each child, and can also run transposed.

A message is a flat array over a box, with a scale. ``shifts`` are what a query adds to the
tallies that the step closes. A closed tally's weights start at 1: ``bases`` says at which value,
and the weight up to there is a constant that the caller supplies.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import comb, log2
from types import SimpleNamespace
from typing import Any

import numpy as np

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box, Vector
from symbayes.engine.exact.rings import Array, Ring, Scaled, objects
from symbayes.engine.exact.tallies import Terms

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

    def peak_bytes(self, is_up: bool) -> float:
        return cost.storage(self.peak, self.bits)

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
