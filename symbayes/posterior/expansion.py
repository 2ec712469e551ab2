"""The integral behind a constant or a moment, as an unevaluated sum of Beta functions."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import sympy

from symbayes.engine.formulas.search import Search
from symbayes.engine.formulas.sums import integral_formula
from symbayes.engine.request import Request
from symbayes.errors import ImproperError, TooExpensiveError
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.scalars import to_sympy
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.specification import Part

_MOST_INTEGRALS = 200


def expansion(distribution: Distribution, of: Any, request: Request) -> Any:
    """The prior expectation of ``of`` times the likelihood: the constant, times ``of``'s mean."""
    selection, formulas = distribution.select(of), Formulas(distribution, series=False)
    return selection.wrap([formulas.of(polynomial) for polynomial in selection.polynomials])


class Formulas:
    """With ``series``, hypergeometric functions stand for the innermost sums."""

    def __init__(self, distribution: Distribution, series: bool) -> None:
        self.distribution, self.series = distribution, series
        self._searches = {part: Search(series) for part in distribution.parts}
        self._known: dict[tuple[Part, Monomial], sympy.Expr] = {}
        self._integrals = 0

    def of(self, polynomial: Polynomial) -> sympy.Expr:
        terms = []
        for monomial, c in polynomial.terms.items():
            shares = defaultdict(list)
            for pair in monomial:
                shares[self.distribution.owner(pair[0])].append(pair)
            parts = (self.of_part(part, tuple(shares[part])) for part in self.distribution.parts)
            terms.append(sympy.Mul(to_sympy(c), *parts))
        return sympy.Add(*terms)

    def of_part(self, part: Part, monomial: Monomial = ()) -> sympy.Expr:
        if (part, monomial) not in self._known:
            pieces = self.distribution.pieces(part, [name for name, _ in monomial])
            self._integrals += len(pieces)
            if self._integrals > _MOST_INTEGRALS:
                raise TooExpensiveError(
                    f"the formula would be a sum of more than {_MOST_INTEGRALS} integrals, too "
                    "large to be useful. Ask for one variable at a time, or for a value"
                )
            integrands = (piece.integrand.times(piece.product(monomial)) for piece in pieces)
            total = sympy.Add(
                *(integral_formula(each, self._searches[part]) for each in integrands)
            )
            self._known[part, monomial] = total / self._prior(part)
        return self._known[part, monomial]

    def _prior(self, part: Part) -> sympy.Expr:
        search = Search(self.series)
        try:
            pieces = self.distribution.prior_pieces(part)
            return sympy.Add(*(integral_formula(piece.integrand, search) for piece in pieces))
        except ImproperError:
            raise ImproperError(
                f"the prior of {part.name} is improper, so it gives no expectation to expand"
            ) from None
