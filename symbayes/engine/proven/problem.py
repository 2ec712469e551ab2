"""An integral over independent axes t = log x, and the tree along which it is summed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import prod
from typing import Any, TypeAlias

import numpy as np
from flint import arb

from symbayes.engine.integrand import is_count
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar

Key: TypeAlias = tuple[tuple[int, int, int], ...]
"""A monomial query. (axis, i, j) is x^i on a Gamma axis, and x^i / (1 + x)^(i + j) on a share."""
Box: TypeAlias = tuple[tuple[int, int], ...]
"""The first and last node on each axis."""


@dataclass(frozen=True, eq=False)
class Power:
    """A power of a polynomial in x with positive coefficients, which no x divides."""

    axes: tuple[int, ...]
    exponents: np.ndarray
    coefficients: list[arb]
    power: Scalar

    @cached_property
    def n(self) -> float:
        return float(to_ball(self.power))

    @cached_property
    def logs(self) -> np.ndarray:
        return np.array([float(c.log()) for c in self.coefficients])

    @cached_property
    def degrees(self) -> dict[int, int]:
        return dict(zip(self.axes, self.exponents.max(axis=0).tolist(), strict=True))

    @cached_property
    def _nest(self) -> Any:
        rows = self.exponents.tolist()

        def nest(terms: list[int], depth: int) -> Any:
            if depth == len(self.axes):
                return terms[0]
            groups = groupby(terms, key=lambda term: rows[term][depth])
            return [(exponent, nest(list(group), depth + 1)) for exponent, group in groups]

        return nest(sorted(range(len(rows)), key=rows.__getitem__), 0)

    def evaluate(
        self,
        coefficients: Sequence[Any] | np.ndarray,
        scale: Callable[[int, int, Any], Any],
        add: Callable[[Any, Any], Any],
    ) -> Any:
        """Horner's scheme, in which only the last step touches the whole grid.

        ``scale(depth, exponent, value)`` multiplies by a power of the x of ``axes[depth]``.
        """

        def value(nest: Any, depth: int) -> Any:
            if depth == len(self.axes):
                return coefficients[nest]
            total = None
            for exponent, inner in nest:
                part = value(inner, depth + 1)
                part = scale(depth, exponent, part) if exponent else part
                total = part if total is None else add(total, part)
            return total

        return value(self._nest, 0)

    def along(self, depth: int, vector: np.ndarray) -> np.ndarray:
        return vector.reshape((-1,) + (1,) * (len(self.axes) - depth - 1))

    def rising(self, low: np.ndarray, high: np.ndarray) -> tuple[bool, ...]:
        """The axes along which it changes less, in this box, once it is divided by x^degree."""
        low, high = low[list(self.axes)], high[list(self.axes)]
        centre = (self.logs + self.exponents @ ((low + high) / 2))[:, None]
        steps = self.exponents * (high - low) / 2
        change = log_sum(centre + steps) - log_sum(centre - steps)
        return tuple((change > steps.max(axis=0)).tolist())

    def inverted(self, chosen: tuple[bool, ...]) -> Power:
        """Divided by x^degree on the chosen axes, and so a polynomial in 1 / x there."""
        if not any(chosen):
            return self
        exponents = np.where(chosen, self.exponents.max(axis=0) - self.exponents, self.exponents)
        return Power(self.axes, exponents, self.coefficients, self.power)

    def shares(
        self, axis: int, side: int, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bound the other terms over those that lead at one end (-1 or 1) of an axis.

        While the other t lie between ``low`` and ``high``, the ratio is at most
        sum exp(logs - side * slopes * t). Returns logs and slopes.
        """
        depth = self.axes.index(axis)
        column = self.exponents[:, depth]
        slopes = column if side < 0 else self.degrees[axis] - column
        rest = slopes > 0
        steps = self.exponents[rest, None] - self.exponents[~rest]
        steps[..., depth] = 0
        corner = np.where(steps > 0, high[list(self.axes)], low[list(self.axes)])
        ratios = (steps * np.where(steps, corner, 0)).sum(axis=2) - self.logs[~rest]
        return ratios.min(axis=1) + self.logs[rest], slopes[rest]


@dataclass(frozen=True, eq=False)
class Axis:
    """The density x^low e^-x dt if ``total`` is None, and x^low / (1 + x)^total dt otherwise.

    The second is a share v = x / (1 + x). With its powers, the integrand is of order x^low at
    zero and x^-high at infinity. Queries raise the degree by ``extra`` at most.
    """

    low: Scalar
    total: Scalar | None
    degree: Scalar
    extra: int
    powers: tuple[Power, ...]

    @property
    def high(self) -> Scalar:
        return self.total - self.low - self.degree

    @cached_property
    def is_polynomial(self) -> bool:
        return all(is_count(each.power) for each in self.powers)

    @cached_property
    def negative(self) -> list[Power]:
        return [each for each in self.powers if each.n < 0]

    @cached_property
    def rate(self) -> float:
        """Near either end of a share, or near zero, the density varies on a scale of 1 / rate."""
        return 1.0 if self.total is None else abs(float(to_ball(self.total))) + self.extra + 1

    @property
    def sides(self) -> tuple[int, ...]:
        return (-1,) if self.total is None else (-1, 1)

    def order(self, side: int) -> Scalar:
        return self.low if side < 0 else self.high


@dataclass(frozen=True)
class Bucket:
    """Where ``scope[0]`` is summed out. Its result goes to the bucket of ``scope[1]``."""

    scope: tuple[int, ...]
    powers: tuple[Power, ...]
    children: tuple[int, ...]

    def place(self, table: np.ndarray, axes: Sequence[int]) -> np.ndarray:
        """A table over some of the axes, shaped to broadcast over all of them."""
        sizes = dict(zip(axes, table.shape, strict=True))
        return table.reshape([sizes.get(axis, 1) for axis in self.scope])

    def outside(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(i for i, axis in enumerate(self.scope) if axis not in axes)


@dataclass(frozen=True)
class Problem:
    """Each query's value is a combination of the integrals of the ``keys``.

    Axes are numbered in the order in which they are summed out. Factors that became constants
    are in the combinations, and ``log_constant`` is the log of their product.
    """

    axes: tuple[Axis, ...]
    powers: tuple[Power, ...]
    queries: list[list[tuple[arb, Key]]]
    log_constant: arb

    @cached_property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys([(), *(key for query in self.queries for _, key in query)]))

    def combine(self, values: Sequence[arb]) -> list[arb]:
        """A value for each query, from one for each key."""
        of_key = dict(zip(self.keys, values, strict=True))
        return [sum((c * of_key[key] for c, key in query), arb(0)) for query in self.queries]

    @cached_property
    def buckets(self) -> list[Bucket]:
        buckets: list[Bucket] = []
        children: list[list[int]] = [[] for _ in self.axes]
        for i, axis in enumerate(self.axes):
            powers = tuple(each for each in axis.powers if each.axes[0] == i)
            scopes = [each.axes for each in powers] + [buckets[c].scope[1:] for c in children[i]]
            scope = tuple(sorted({i}.union(*scopes)))
            buckets.append(Bucket(scope, powers, tuple(children[i])))
            if len(scope) > 1:
                children[scope[1]].append(i)
        return buckets

    @property
    def width(self) -> int:
        return max(len(each.scope) for each in self.buckets)

    def bucket_entries(self, sizes: Sequence[int]) -> list[float]:
        return [prod(float(sizes[axis]) for axis in each.scope) for each in self.buckets]

    def entries(self, sizes: Sequence[int]) -> tuple[float, float]:
        """How many numbers the tables of the powers hold, and those of the buckets."""
        powers = sum(prod(float(sizes[axis]) for axis in each.axes) for each in self.powers)
        return powers, sum(self.bucket_entries(sizes))


def log_sum(logs: np.ndarray, axis: int | tuple[int, ...] = 0) -> np.ndarray:
    top = logs.max(axis=axis, keepdims=True)
    return np.log(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis)
