"""Conditions that are linear in one variable at a time: products of variables, odds ratios.

In a block (s, 1 - s), such a condition reads A s + B (1 - s) > 0, with A and B free of s. Where
A and B are both positive it always holds. Where A > 0 > B it holds above the root -B / (A - B),
and stretching that range back to (0, 1) gives an integrand again. The signs of A and B are then
conditions on fewer variables.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import TypeAlias

from flint import fmpq

from symbayes.engine.factoring import homogenise
from symbayes.engine.integrand import Integrand
from symbayes.errors import NoExactFormError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import normal
from symbayes.posterior.events.changes import grouped
from symbayes.posterior.events.conditions import (
    Conditions,
    blocks_of,
    bounds,
    cases,
    is_multiaffine,
    variables_of,
    without_sums,
)

Region: TypeAlias = tuple[Integrand, list[Polynomial]]

_ZERO, _ONE = Polynomial({}), Polynomial.constant(1)
_MOST_CELLS = 6
_MOST_TERMS = 5000


def unsupported() -> NoExactFormError:
    return NoExactFormError(
        "the event has a curved boundary that cannot be integrated exactly or with proven "
        "digits. Estimate it from draws, with sample()"
    )


def peel(integrand: Integrand, conditions: Conditions) -> Iterator[Region]:
    """Regions that together make up the event, and in which one condition is dealt with."""
    integrand, (first, *others), pair = _isolate(integrand, conditions)
    for s, rest in (pair, pair[::-1]):
        a, b = _ends(first, s, rest)
        if s == pair[0]:
            yield integrand, [a, b, *others]
        share = Polynomial.variable(s)
        values = {s: a * share - b, rest: a * Polynomial.variable(rest)}
        block = dict.fromkeys(pair, fmpq(1))
        moved = _moved(integrand, values, a - b)
        stretched = Integrand((*moved.blocks, block), (*moved.factors, (a, fmpq(1))))
        yield stretched, [a, -b, *(_numerator(f, values) for f in others)]


def level_set(integrand: Integrand, level: Polynomial) -> Iterator[Region]:
    """Regions whose integrals sum to the density of ``level`` at 0: s is fixed at the root."""
    integrand, (level,), pair = _isolate(integrand, without_sums(integrand.blocks, [level]))
    for s, rest in (pair, pair[::-1]):
        a, b = _ends(level, s, rest)
        if not a:
            raise unsupported()
        yield _moved(integrand, {s: -b, rest: a}, a - b), [a, -b]


def as_table(integrand: Integrand, conditions: Conditions) -> Region | None:
    """Split a block into two rows, if that makes the conditions linear in each block."""
    for block in blocks_of(integrand.blocks, conditions):
        used = [name for name in block if name in variables_of(conditions)]
        # The cell that the block's sum has replaced may belong to the table too.
        tables = [used, list(block)] if len(block) == len(used) + 1 else [used]
        for cells in (each for each in tables if len(each) <= _MOST_CELLS):
            for row in (r for size in range(2, len(cells) - 1) for r in combinations(cells, size)):
                split, _, values = grouped(integrand, row)
                split, _, more = grouped(split, [name for name in cells if name not in row])
                changed = [each.substitute(values | more) for each in conditions]
                found = cases(split.blocks, changed)
                if all(is_multiaffine(split.blocks, f) for case in found for f in case):
                    return split, changed
    return None


def _isolate(
    integrand: Integrand, conditions: Conditions
) -> tuple[Integrand, list[Polynomial], tuple[str, str]]:
    """Give one variable a block (s, 1 - s) of its own, and put a condition linear in it first."""
    names = variables_of(conditions)

    def trouble(choice: tuple[str, int]) -> tuple[int, ...]:
        name, index = choice
        ends = (conditions[index].substitute({name: end}) for end in (_ZERO, _ONE))
        open_signs = sum(
            low < 0 < high for low, high in (bounds(integrand.blocks, f) for f in ends)
        )
        return sum(name in each.variables for each in conditions), open_signs

    choices = [
        (name, index)
        for index, each in enumerate(conditions)
        for name in sorted(each.variables)
        if each.degree([name]) == 1
    ]
    if not choices:
        raise unsupported()
    s, index = min(choices, key=trouble)
    ordered = [conditions[index], *conditions[:index], *conditions[index + 1 :]]
    home = next(block for block in integrand.blocks if s in block)
    integrand, rest, _ = grouped(integrand, [name for name in home if name not in names])
    if len(names.intersection(home)) > 1:
        integrand, _, values = grouped(integrand, [s, rest])
        ordered = [each.substitute(values) for each in ordered]
    return integrand, ordered, (s, rest)


def _ends(polynomial: Polynomial, s: str, rest: str) -> tuple[Polynomial, Polynomial]:
    return (
        polynomial.substitute({s: _ONE, rest: _ZERO}),
        polynomial.substitute({s: _ZERO, rest: _ONE}),
    )


def _moved(integrand: Integrand, values: dict[str, Polynomial], scale: Polynomial) -> Integrand:
    """Without the block of ``values``, which over ``scale`` replace it; and over ``scale``."""
    parameters, pair = integrand.parameters, list(values)
    factors = [(value, normal(parameters[name] - 1)) for name, value in values.items()]
    degree = sum(power for _, power in factors) + 1
    for polynomial, power in integrand.factors:
        degree = degree + polynomial.degree(pair) * power
        factors.append((_numerator(polynomial, values), power))
    factors.append((scale, normal(-degree)))
    blocks = tuple(block for block in integrand.blocks if pair[0] not in block)
    return Integrand(blocks, tuple(factor for factor in factors if factor[1] != 0))


def _numerator(polynomial: Polynomial, values: dict[str, Polynomial]) -> Polynomial:
    pair = list(values)
    growth = sum(len(value.terms) for value in values.values()) ** polynomial.degree(pair)
    if len(polynomial.terms) * growth > _MOST_TERMS and polynomial.variables.intersection(pair):
        raise unsupported()
    return homogenise(polynomial, pair).substitute(values)
