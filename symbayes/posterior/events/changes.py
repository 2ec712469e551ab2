"""Changes of variables that keep an integrand on a product of simplices."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count

from symbayes.engine.integrand import Integrand, Product
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import normal


def fresh_names(taken: Container[str]) -> Iterator[str]:
    return (name for n in count(1) if (name := f"cut#{n}") not in taken)


def substituted(factors: Product, values: Mapping[str, Polynomial]) -> Product:
    return tuple((polynomial.substitute(values), power) for polynomial, power in factors)


def absorbed(integrand: Integrand) -> Integrand:
    """With every monomial factor moved into the blocks' parameters."""
    parameters, factors = integrand.parameters, []
    for polynomial, power in integrand.factors:
        if len(polynomial.terms) == 1:
            ((monomial, c),) = polynomial.terms.items()
            for name, exponent in monomial:
                parameters[name] = normal(parameters[name] + exponent * power)
            polynomial = Polynomial.constant(c)
        if power != 0 and polynomial.terms != {(): 1}:
            factors.append((polynomial, power))
    blocks = tuple({name: parameters[name] for name in block} for block in integrand.blocks)
    return Integrand(blocks, tuple(factors))


def grouped(
    integrand: Integrand, group: Sequence[str]
) -> tuple[Integrand, str, dict[str, Polynomial]]:
    """Write some variables of one block as their total times shares, which keep their names.

    Returns the new integrand, the total's name, and the old variables in terms of the new.
    """
    if len(group) == 1:
        return integrand, group[0], {}
    total, members = next(fresh_names(integrand.parameters)), set(group)
    home = next(block for block in integrand.blocks if group[0] in block)
    shares = {name: b for name, b in home.items() if name in members}
    outer = {name: b for name, b in home.items() if name not in members}
    outer[total] = normal(sum(shares.values()))
    values = {name: Polynomial.variable(name) * Polynomial.variable(total) for name in group}
    blocks = (*(outer if block is home else block for block in integrand.blocks), shares)
    return Integrand(blocks, substituted(integrand.factors, values)), total, values
