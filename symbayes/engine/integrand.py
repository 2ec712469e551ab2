"""The one problem that the engine solves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from flint import fmpq

from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar

Block: TypeAlias = dict[str, Scalar]
Factor: TypeAlias = tuple[Polynomial, Scalar]
Product: TypeAlias = tuple[Factor, ...]


def is_count(power: Scalar) -> bool:
    return isinstance(power, fmpq) and power.q == 1 and power >= 0


def expand(product: Iterable[Factor]) -> Polynomial:
    """Multiply out a product whose powers are counts."""
    result = None
    for polynomial, power in product:
        factor = polynomial ** int(power)
        result = factor if result is None else result * factor
    return Polynomial.constant(1) if result is None else result


@dataclass(frozen=True)
class Integrand:
    """prod u^(b - 1) * prod f^n, over one simplex for each block of variables u: b.

    The measure is Lebesgue's in all but one variable of each block. Factors need not be
    homogeneous, and a constant factor is a weight.
    """

    blocks: tuple[Block, ...]
    factors: Product = ()

    def times(self, factors: Iterable[Factor]) -> Integrand:
        return Integrand(self.blocks, (*self.factors, *factors))

    @property
    def parameters(self) -> Block:
        return {name: b for block in self.blocks for name, b in block.items()}

    @property
    def dimension(self) -> int:
        return sum(len(block) - 1 for block in self.blocks)

    def scalars(self) -> Iterator[Scalar]:
        yield from self.parameters.values()
        for polynomial, power in self.factors:
            yield power
            yield from polynomial.terms.values()

    @property
    def is_rational(self) -> bool:
        """No parameter, coefficient or power is a symbol or irrational."""
        return all(type(scalar) is fmpq for scalar in self.scalars())

    @property
    def has_symbols(self) -> bool:
        return any(type(scalar) is not fmpq and scalar.free_symbols for scalar in self.scalars())

    @property
    def is_polynomial(self) -> bool:
        return all(is_count(power) for _, power in self.factors)
