"""Conditions ``f > 0`` on a product of simplices: their range, and their simplest form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from math import comb, prod
from typing import TypeAlias

from flint import fmpq

from symbayes.engine.factoring import homogenise
from symbayes.engine.integrand import Block
from symbayes.errors import TooExpensiveError
from symbayes.numbers.polynomial import Polynomial

Conditions: TypeAlias = Sequence[Polynomial]

_MOST_COEFFICIENTS = 20_000
_MOST_CASES = 256


def variables_of(polynomials: Iterable[Polynomial]) -> frozenset[str]:
    return frozenset().union(*(each.variables for each in polynomials))


def blocks_of(blocks: Iterable[Block], polynomials: Iterable[Polynomial]) -> list[Block]:
    names = variables_of(polynomials)
    return [block for block in blocks if not names.isdisjoint(block)]


def is_multiaffine(blocks: Iterable[Block], polynomial: Polynomial) -> bool:
    return all(polynomial.degree(block) == 1 for block in blocks_of(blocks, [polynomial]))


def bounds(blocks: Iterable[Block], polynomial: Polynomial) -> tuple[fmpq, fmpq]:
    """The range of a multi-affine polynomial. For any other, only the signs hold."""
    corners = []
    for block in blocks_of(blocks, [polynomial]):
        used = [name for name in block if name in polynomial.variables]
        corners.append(used + [name for name in block if name not in polynomial.variables][:1])
    if polynomial.degree() <= 1:
        slopes = [[polynomial.terms.get(((name, 1),), 0) for name in each] for each in corners]
        start = polynomial.constant_term
        return start + sum(map(min, slopes)), start + sum(map(max, slopes))
    size = prod(comb(len(each) + polynomial.degree(each) - 1, len(each) - 1) for each in corners)
    if size > _MOST_COEFFICIENTS:
        raise TooExpensiveError("the event multiplies too many variables together")
    for each in corners:
        polynomial = homogenise(polynomial, each)
    values = [*polynomial.terms.values(), *[fmpq(0)] * (len(polynomial.terms) < size)]
    return min(values), max(values)


def without_sums(blocks: Iterable[Block], conditions: Conditions) -> list[Polynomial]:
    """The same conditions, with at least one variable of each block absent from them all."""
    uses = Counter(name for each in conditions for term in each.terms for name, _ in term)
    removed = {}
    for block in blocks:
        rarest = min(reversed(block), key=uses.__getitem__)
        if uses[rarest]:
            removed[rarest] = Polynomial.linear({n: -1 for n in block if n != rarest}, 1)
    return [condition.substitute(removed) for condition in conditions]


def _odd_factors(polynomial: Polynomial) -> tuple[int, list[Polynomial]]:
    """A sign and factors, whose product has the polynomial's sign almost everywhere."""
    if polynomial.degree() <= 1:
        return 1, [polynomial]
    names = sorted(polynomial.variables)
    content, factors = polynomial.to_flint(names).factor()
    odd = [Polynomial.from_flint(factor, names) for factor, power in factors if power % 2]
    return (1 if content > 0 else -1), odd


def cases(blocks: Sequence[Block], conditions: Conditions) -> list[list[Polynomial]]:
    """The event as disjoint conjunctions of irreducible conditions, none of a known sign."""
    choices = []
    for condition in without_sums(blocks, conditions):
        sign, factors = _odd_factors(condition)
        open_factors = []
        for factor in factors:
            low, high = bounds(blocks, factor)
            if low < 0 < high:
                open_factors.append(factor)
            else:
                sign *= (high > 0) - (low < 0)
        choices.append((sign, open_factors))
    if prod(2 ** max(len(factors) - 1, 0) for _, factors in choices) > _MOST_CASES:
        raise TooExpensiveError(f"the event falls into more than {_MOST_CASES} cases")
    options = [
        [
            [factor * s for factor, s in zip(factors, signs, strict=True)]
            for signs in product((1, -1), repeat=len(factors))
            if prod(signs) == sign
        ]
        for sign, factors in choices
    ]
    return [list(dict.fromkeys(f for each in case for f in each)) for case in product(*options)]


def connected(blocks: Sequence[Block], conditions: Conditions) -> list[Polynomial]:
    """The first condition, and all that shared blocks tie to it."""
    found = [conditions[0]]
    while True:
        names = {name for block in blocks_of(blocks, found) for name in block}
        more = [each for each in conditions if not names.isdisjoint(each.variables)]
        if len(more) == len(found):
            return more
        found = more


def slopes(blocks: Sequence[Block], conditions: Conditions) -> list[dict[tuple, list[str]]]:
    """Linear conditions without their constants, which the first block's sum absorbs.

    For each block, the variables grouped by their coefficients in all the conditions.
    """
    tables = []
    for i, block in enumerate(blocks):
        table: dict[tuple, list[str]] = {}
        for name in block:
            column = tuple(
                each.terms.get(((name, 1),), fmpq(0)) + (0 if i else each.constant_term)
                for each in conditions
            )
            table.setdefault(column, []).append(name)
        tables.append(table)
    return tables
