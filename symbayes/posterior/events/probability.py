"""The probability of inequalities, chains and conjunctions."""

from __future__ import annotations

from typing import Any

from flint import fmpq

from symbayes.engine.request import Request
from symbayes.errors import InputError
from symbayes.numbers.parsing import read_event
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.text import quoted
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.events.conditions import variables_of, without_sums
from symbayes.posterior.events.law import Law
from symbayes.posterior.precision import evaluate


def probability(
    distribution: Distribution, event: Any, digits: int | None, request: Request
) -> Any:
    conditions = [distribution.polynomial(each) for each in read_event(event, distribution.names)]
    # Without variables, any variable's law will do.
    law = Law(distribution, variables_of(conditions) or [next(iter(distribution.names))])
    for condition in conditions:
        if not any(inner_forms(law, condition)):
            raise InputError(
                f"event: two sides of {quoted(event)} are always equal; leave that comparison out"
            )
    return evaluate(lambda r: [law.probability(conditions, r)], digits, request)[0]


def inner_forms(law: Law, polynomial: Polynomial) -> list[Polynomial]:
    """A polynomial in the variables of each of the law's pieces, where it must be rational."""
    forms = [
        without_sums(piece.integrand.blocks, [polynomial.substitute(piece.variables)])[0]
        for piece in law.view
    ]
    for c in (c for form in forms for c in form.terms.values() if type(c) is not fmpq):
        raise InputError(
            f"events and marginals need rational coefficients, not {quoted(c)}: "
            "write it as a fraction or a decimal"
        )
    return forms
