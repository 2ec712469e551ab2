"""A core that is linear forms in one block, as Carlson's R has them, in integers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import lcm, log2

from flint import fmpq, fmpz

from symbayes.engine import cost
from symbayes.engine.closed import GammaProduct
from symbayes.engine.factoring import homogenise, is_linear
from symbayes.engine.integrand import Integrand
from symbayes.numbers.polynomial import Monomial


@dataclass(frozen=True)
class Forms:
    """The largest power comes first. Parameter i is ``numerators[i] / denominator``."""

    names: list[str]
    numerators: list[int]
    denominator: int
    columns: list[list[int]]
    powers: list[int]
    divisors: list[int]
    """What each form was multiplied by to make it whole."""

    @classmethod
    def of(cls, core: Integrand) -> Forms | None:
        if len(core.blocks) > 1 or not (core.is_polynomial and core.is_rational):
            return None
        if not all(is_linear(form) for form, _ in core.factors):
            return None
        names = list(core.blocks[0])
        factors = sorted(core.factors, key=lambda factor: -factor[1])
        columns, divisors = [], []
        for form, _ in factors:
            terms = homogenise(form, names).terms
            column, divisor = _whole([terms.get(((name, 1),), fmpq(0)) for name in names])
            columns.append(column)
            divisors.append(divisor)
        numerators, denominator = _whole(list(core.blocks[0].values()))
        return cls(names, numerators, denominator, columns, [int(n) for _, n in factors], divisors)

    @property
    def bits_per_count(self) -> float:
        """How fast the numbers grow, once the powers' factorials are taken out."""
        height = max(abs(entry) for column in self.columns for entry in column)
        prior = log2(1 + sum(self.numerators) / self.denominator / cost.real(sum(self.powers)))
        return log2(height * len(self.columns) + 1) + 2 * log2(self.denominator) + prior

    @property
    def is_nonnegative(self) -> bool:
        return min(map(min, self.columns)) >= 0

    def positions(self, monomial: Monomial) -> tuple[int, ...]:
        """Each variable's position, as often as its exponent."""
        return tuple(self.names.index(name) for name, e in monomial for _ in range(e))

    def normaliser(self) -> GammaProduct:
        """From independent Gamma variables and whole forms, to the Dirichlet and the core's."""
        closed = GammaProduct()
        total = fmpq(sum(self.numerators), self.denominator)
        closed.times_gamma(total)
        closed.times_gamma(total + sum(self.powers), -1)
        for divisor, power in zip(self.divisors, self.powers, strict=True):
            closed.times_power(fmpq(divisor), fmpq(-power))
        return closed

    def raised_total(self, degree: int) -> fmpz:
        """What a moment of this degree adds to the normaliser, times denominator^degree."""
        start = sum(self.numerators) + self.denominator * sum(self.powers)
        total = fmpz(1)
        for step in range(degree):
            total *= start + self.denominator * step
        return total


def _whole(values: Sequence[fmpq]) -> tuple[list[int], int]:
    common = lcm(*(int(value.q) for value in values))
    return [int(value.p) * (common // int(value.q)) for value in values], common
