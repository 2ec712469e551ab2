"""Covariances from one quadrature, in which the rounding of the weights does not cancel.

All of its sums use the same rounded weights. So that error is relative for any function that keeps
its sign, such as (A - a)^2, however much the function's terms cancel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flint import arb

from symbayes.engine.request import Request, Value


class SpreadRequest(Request):
    """The moments are wanted for their covariances, so ``bits`` is the aim for those."""


class Pair(NamedTuple):
    """The means of two quantities, and their covariance."""

    first: Value
    second: Value
    covariance: Value

    def times(self, other: Pair) -> Pair:
        """The products with an independent pair. No product of means is added and taken off."""
        covariance = self.covariance * (other.first * other.second + other.covariance)
        covariance += self.first * self.second * other.covariance
        return Pair(self.first * other.first, self.second * other.second, covariance)


class Part(NamedTuple):
    """Sums over a box, under weights that are each within a relative ``error`` of the true ones."""

    sums: list[arb]
    error: float


@dataclass(frozen=True)
class Quadrature:
    """A query's value is its sum under the true weights, plus its ``slack``.

    The constant is query 0. Divided by their ``scales``, queries multiply as functions on the grid
    do, if they are homogeneous in each block of Gamma variables.
    """

    parts: Sequence[Part]
    slack: list[arb]
    scales: list[arb]

    def value(self, query: int) -> arb:
        return sum((sums[query] * arb(1, error) for sums, error in self.parts), self.slack[query])

    def covariance(self, a: int, b: int, ab: int, aa: int, bb: int) -> arb:
        """Of queries a and b, given which queries are their product and their squares."""
        one, scales = self.value(0) / self.scales[0], self.scales
        means = {k: self.value(k) / scales[k] / one for k in (a, b)}
        centres = {0: arb(0), **{k: mean.mid() for k, mean in means.items()}}

        def centred(sums: Sequence[arb], i: int, j: int, ij: int) -> arb:
            first, second, both, mass = (sums[k] / scales[k] for k in (i, j, ij, 0))
            return both - centres[j] * first - centres[i] * (second - centres[j] * mass)

        def mean(i: int, j: int, ij: int, ii: int, jj: int) -> arb:
            total = centred(self.slack, i, j, ij)
            for sums, error in self.parts:
                # By Cauchy and Schwarz, this bounds the sum of the product's absolute value.
                squares = centred(sums, i, i, ii) * centred(sums, j, j, jj)
                total += centred(sums, i, j, ij) + arb(0, error) * squares.abs_upper().sqrt()
            return total / one

        on_grid = mean(a, b, ab, aa, bb) - mean(a, 0, a, aa, 0) * mean(b, 0, b, bb, 0)
        joint, apart = scales[ab] / scales[0], scales[a] * scales[b] / scales[0] ** 2
        return joint * on_grid + (joint - apart) * means[a] * means[b]


class Moment(arb):
    """A ball that remembers which query of which quadrature it is."""

    source: Quadrature
    number: int

    @classmethod
    def of(cls, source: Quadrature, number: int) -> Moment:
        moment = cls(source.value(number))
        moment.source, moment.number = source, number
        return moment
