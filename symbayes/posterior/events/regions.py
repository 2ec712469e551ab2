"""An integral over an event, or over a level set, as a sum of plain integrands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from functools import reduce

from symbayes.engine.factoring import (
    blocks_in,
    has_negative_term,
    homes_of,
    homogenise,
    is_linear,
    positive_form,
)
from symbayes.engine.integrand import Integrand
from symbayes.engine.plan import NotApplicable
from symbayes.errors import TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.posterior.events.conditions import blocks_of, bounds, cases, connected, is_multiaffine
from symbayes.posterior.events.linear import MOST_PIECES, cut
from symbayes.posterior.events.peeling import Region, as_table, level_set, peel, unsupported

_DEEPEST = 40
_FEW_VARIABLES = 16
_MOST_TERMS = 100_000
_HIGHEST_DEGREE = 12


class Cutting(Enum):
    """How linear conditions are met. Each way keeps some structure that the others lose."""

    TOTALS = "triangulate the totals of like variables"
    VARIABLES = "triangulate the variables themselves"
    PEELING = "stretch one variable at a time"


def restrict(regions: Iterable[Region], cutting: Cutting) -> list[Integrand]:
    pending = [(region, 0) for region in regions]
    pieces: list[Integrand] = []
    terms = 0
    while pending:
        (integrand, conditions), depth = pending.pop()
        terms += sum(len(f.terms) for f, _ in integrand.factors) * (depth > 0) + 1
        if len(pieces) + len(pending) > MOST_PIECES or terms > _MOST_TERMS:
            raise TooExpensiveError("the event falls into too many pieces")
        for case in cases(integrand.blocks, conditions):
            if not case:
                pieces.append(_signs_shown(integrand) if depth else integrand)
            elif depth > _DEEPEST or max(each.degree() for each in case) > _HIGHEST_DEGREE:
                raise unsupported()
            else:
                pending += [(each, depth + 1) for each in _step(integrand, case, cutting)]
    return pieces


def on_level(integrand: Integrand, level: Polynomial, cutting: Cutting) -> list[Integrand]:
    """Integrands whose sum is the unnormalised density of ``level`` just above 0."""
    low, high = bounds(integrand.blocks, level)
    if not low <= 0 < high:
        return []
    if _is_cut(integrand, [level], cutting if low else Cutting.TOTALS):
        return cut(integrand, [level], cutting is not Cutting.VARIABLES, wall=True)
    if not low:
        raise NotApplicable
    return restrict(level_set(integrand, level), cutting)


def _signs_shown(integrand: Integrand) -> Integrand:
    """Factors that only the cuts made positive show it once they are homogeneous."""
    homes = homes_of(integrand.blocks)
    factors = []
    for f, power in integrand.factors:
        if has_negative_term(f) and has_negative_term(f := positive_form(f, homes)):
            blocks = blocks_in(f, homes)
            f = reduce(homogenise, blocks, f) if sum(map(len, blocks)) <= _FEW_VARIABLES else f
        factors.append((f, power))
    return Integrand(integrand.blocks, tuple(factors))


def _is_cut(integrand: Integrand, conditions: list[Polynomial], cutting: Cutting) -> bool:
    """Peeling linear conditions pays only between blocks."""
    return all(map(is_linear, conditions)) and (
        cutting is not Cutting.PEELING or len(blocks_of(integrand.blocks, conditions)) == 1
    )


def _step(integrand: Integrand, conditions: list[Polynomial], cutting: Cutting) -> Iterator[Region]:
    linked = connected(integrand.blocks, conditions)
    others = [each for each in conditions if each not in linked]
    if not all(is_multiaffine(integrand.blocks, each) for each in linked) and (
        table := as_table(integrand, linked)
    ):
        found: Iterable[Region] = [table]
    elif _is_cut(integrand, linked, cutting):
        found = ((piece, []) for piece in cut(integrand, linked, cutting is not Cutting.VARIABLES))
    else:
        found = peel(integrand, linked)
    return ((piece, left + others) for piece, left in found)
