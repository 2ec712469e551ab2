"""Changes of variables that keep an integrand on a product of simplices."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count

from symbayes.engine.integrand import Integrand, Product
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import normal

# From here on, it pays to let FLINT substitute.
_LOW_DEGREE = 8


def fresh_names(taken: Container[str]) -> Iterator[str]:
    return (name for n in count(1) if (name := f"cut#{n}") not in taken)


def substituted(factors: Product, values: Mapping[str, Polynomial]) -> Product:
    return tuple((_substitute(polynomial, values), power) for polynomial, power in factors)


def _substitute(polynomial: Polynomial, values: Mapping[str, Polynomial]) -> Polynomial:
    old = sorted(polynomial.variables)
    images = [values.get(name, Polynomial.variable(name)) for name in old]
    if polynomial.degree() < _LOW_DEGREE or not all(f.is_rational for f in (polynomial, *images)):
        return polynomial.substitute(values)
    new = sorted({name for image in images for name in image.variables} | {old[0]})
    composed = polynomial.to_flint(old).compose(*(image.to_flint(new) for image in images))
    return Polynomial.from_flint(composed, new)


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
