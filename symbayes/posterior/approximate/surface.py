"""A posterior's density on its prior's own space, split into independent surfaces."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import fmpq

from symbayes.engine.factoring import Factored, factor, has_negative_term, homes_of, is_linear
from symbayes.engine.integral import zero_integral
from symbayes.engine.integrand import Factor, Product
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, is_negative, normal
from symbayes.posterior.approximate.region import (
    Constraints,
    Coordinates,
    are_simplices,
    variables_of,
)

Point = Mapping[str, Any]
Convert = Callable[[Scalar], Any]


def slopes_of(polynomial: Polynomial) -> dict[str, Polynomial]:
    return {name: polynomial.derivative(name) for name in polynomial.variables}


@dataclass(frozen=True, eq=False)
class Surface:
    """prod f^n on {x >= 0, each sum c x = 1}. Each f is one variable, or has several terms.

    ``unsplit`` are the model's own factors, each as a product of the f: the density is a function
    of their values too, and they may have fewer degrees of freedom.
    """

    constraints: Constraints
    factors: Product
    unsplit: Sequence[Product] = ()

    @cached_property
    def names(self) -> list[str]:
        return variables_of(self.constraints)

    @cached_property
    def coordinates(self) -> Coordinates:
        """The last variables are solved for, as in the engine's measure."""
        return Coordinates(self.names[::-1], self.constraints)

    @property
    def is_rational(self) -> bool:
        return all(f.is_rational and isinstance(n, fmpq) for f, n in self.factors)

    @cached_property
    def is_log_concave(self) -> bool:
        return all(
            is_linear(f) and not has_negative_term(f) and not is_negative(n)
            for f, n in self.factors
        )

    @cached_property
    def is_log_concave_in_logs(self) -> bool:
        """As in Bradley-Terry models: every sum has a negative power, once the degree is zero."""
        if not are_simplices(self.constraints):
            return False
        if any(len(f.terms) > 1 and (has_negative_term(f) or n > 0) for f, n in self.factors):
            return False
        for block in self.constraints:
            degrees = [
                {sum(e for v, e in m if v in block) for m in f.terms} for f, _ in self.factors
            ]
            total = sum(n * min(d) for (_, n), d in zip(self.factors, degrees, strict=True))
            if any(len(each) > 1 for each in degrees) or total < 0:
                return False
        return True

    @cached_property
    def slopes(self) -> list[dict[str, Polynomial]]:
        return [slopes_of(f) for f, _ in self.factors]

    @cached_property
    def _bends(self) -> list[dict[tuple[str, str], Polynomial]]:
        return [
            {(u, v): slope.derivative(v) for u, slope in each.items() for v in slope.variables}
            for each in self.slopes
        ]

    def gradient(self, point: Point, convert: Convert) -> list[Any]:
        """Of the log density, in any number type."""
        total = dict.fromkeys(self.names, convert(fmpq(0)))
        for (f, n), slopes in zip(self.factors, self.slopes, strict=True):
            weight = convert(n) / f.evaluate(point, convert)
            for name, slope in slopes.items():
                total[name] = total[name] + weight * slope.evaluate(point, convert)
        return list(total.values())

    def hessian(self, point: Point, convert: Convert) -> dict[tuple[str, str], Any]:
        """The entries that are not identically zero."""
        total: dict[tuple[str, str], Any] = defaultdict(lambda: convert(fmpq(0)))
        for (f, n), slopes, bends in zip(self.factors, self.slopes, self._bends, strict=True):
            value, power = f.evaluate(point, convert), convert(n)
            ratios = {name: each.evaluate(point, convert) / value for name, each in slopes.items()}
            for u, left in ratios.items():
                for v, right in ratios.items():
                    total[u, v] -= power * left * right
            for pair, bend in bends.items():
                total[pair] += power * bend.evaluate(point, convert) / value
        return total

    def times_variables(self) -> Surface:
        """The density of the log ratios, whose Jacobian is the product of the variables."""
        powers = dict(self.factors)
        for variable in map(Polynomial.variable, self.names):
            powers[variable] = normal(powers.get(variable, 0) + 1)
        return Surface(self.constraints, tuple(f for f in powers.items() if f[1] != 0))


def split(constraints: Constraints, factors: Sequence[Factor]) -> tuple[list[Surface], Product]:
    """Surfaces that share no variable, and the constant factors that are left over."""
    homes = homes_of(constraints) if are_simplices(constraints) else None
    powers: dict[Polynomial, Scalar] = defaultdict(fmpq)
    constants, products = [], []
    for polynomial, n in factors:
        if homes is not None:
            found = factor(polynomial, homes, isinstance(n, fmpq) and n.q == 1)
        elif len(polynomial.terms) == 1:
            ((monomial, c),) = polynomial.terms.items()
            found = Factored(c, monomial, ())
        else:
            found = Factored(fmpq(1), (), ((polynomial, 1),))
        if found.constant == 0:
            raise zero_integral()
        constants.append((Polynomial.constant(found.constant), n))
        products.append([*((Polynomial.variable(v), e) for v, e in found.monomial), *found.factors])
        for f, times in products[-1]:
            powers[f] = normal(powers[f] + times * n)
    kept = [(f, n) for f, n in powers.items() if n != 0]
    leader = {name: name for name in variables_of(constraints)}

    def find(name: str) -> str:
        while leader[name] != name:
            leader[name] = leader[leader[name]]
            name = leader[name]
        return name

    for first, *others in (*constraints, *(f.variables for f, _ in kept)):
        for other in others:
            leader[find(other)] = find(first)
    groups: dict[str, tuple[list[Any], list[Factor], list[Product]]]
    groups = defaultdict(lambda: ([], [], []))
    for row in constraints:
        groups[find(next(iter(row)))][0].append(row)
    for f, n in kept:
        groups[find(next(iter(f.variables)))][1].append((f, n))
    for product in products:
        shares = defaultdict(list)
        for f, times in product:
            if powers[f] != 0:
                shares[find(next(iter(f.variables)))].append((f, fmpq(times)))
        for name, share in shares.items():
            groups[name][2].append(tuple(share))
    surfaces = [Surface(rows, tuple(own), unsplit) for rows, own, unsplit in groups.values()]
    return surfaces, tuple(constants)
