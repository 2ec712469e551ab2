"""Queries as sums of monomials, for the methods that answer only those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symbayes.engine.integrand import Product, expand
from symbayes.engine.request import Value
from symbayes.numbers.polynomial import Monomial


class MonomialQueries:
    def __init__(self, queries: Sequence[Product]) -> None:
        self._expanded = [expand(query) for query in queries]
        self.monomials: list[Monomial] = list(
            dict.fromkeys(monomial for each in self._expanded for monomial in each.terms)
        )

    def combine(self, values: Sequence[Any]) -> list[Value]:
        """The queries' values, from those of ``monomials``."""
        value_of = dict(zip(self.monomials, values, strict=True))
        return [
            sum(c * value_of[monomial] for monomial, c in each.terms.items())
            for each in self._expanded
        ]
