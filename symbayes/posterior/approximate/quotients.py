"""Quantities that are ratios on a prior's own space, as rho is on lambda's polytope."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from symbayes.errors import InputError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.posterior.specification import Space


@dataclass(frozen=True)
class SpaceWithRatios(Space):
    """Each ratio is its value in ``tops`` over its value in ``bottoms``."""

    tops: Mapping[str, Polynomial]
    bottoms: Mapping[str, Polynomial]


@dataclass(frozen=True)
class Quotient:
    """A polynomial in which each name in ``bottoms`` stands for one over its value there."""

    polynomial: Polynomial
    bottoms: Mapping[str, Polynomial]

    @property
    def variables(self) -> frozenset[str]:
        own = self.polynomial.variables.difference(self.bottoms)
        return own.union(*(bottom.variables for bottom in self.bottoms.values()))

    def evaluate(self, point: Mapping[str, Any], convert: Callable[[Scalar], Any]) -> Any:
        inverses = {}
        for name, bottom in self.bottoms.items():
            if (value := bottom.evaluate(point, convert)) == 0:
                raise InputError(f"{name} is 0/0 at the mode, where {bottom} is 0. Use the mean")
            inverses[name] = 1 / value
        return self.polynomial.evaluate({**point, **inverses} if inverses else point, convert)

    def derivative(self, variable: str) -> Quotient:
        through = Polynomial.sum(
            self.polynomial.derivative(name) * Polynomial.variable(name) ** 2 * slope
            for name, bottom in self.bottoms.items()
            if (slope := bottom.derivative(variable))
        )
        return Quotient(self.polynomial.derivative(variable) - through, self.bottoms)
