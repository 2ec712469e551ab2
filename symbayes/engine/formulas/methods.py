"""The method for symbolic counts: a hypergeometric function, or else a finite sum."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy

from symbayes.engine.formulas.search import Search
from symbayes.engine.formulas.sums import beta_product, in_gammas, integral_formula
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import Plan
from symbayes.engine.request import Request, Value
from symbayes.numbers.scalars import normal

# For each query and index. SymPy's building of the expression is all of the cost.
_SECONDS, _BYTES = 0.02, 1e5


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    """No other method takes symbolic counts, so the reason for having no formula is raised."""
    search = Search(series=True)
    is_series = search.split(core) is None
    indices = int(search.cost([core]))

    def run() -> list[Value]:
        scale = sympy.Mul(*(beta_product(block.values()) for block in core.blocks))
        formulas = (integral_formula(core.times(query), search) for query in queries)
        return [normal(in_gammas(formula / scale)) for formula in formulas]

    size = len(queries) * (indices + 1)
    method = "hypergeometric function" if is_series else "finite sum"
    detail = f"{indices} {'index' if indices == 1 else 'indices'}" if indices else ""
    yield Plan(method, _SECONDS * size, _BYTES * size, run, detail)
