"""Running a plan in symbols: FLINT's polynomials inside, and SymPy's expressions at the end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import comb, log10, prod
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mpoly_ctx

from symbayes.engine import cost
from symbayes.engine.exact.rings import Array, Ring, Scaled, objects
from symbayes.engine.integrand import Integrand
from symbayes.errors import TooExpensiveError
from symbayes.numbers.scalars import Scalar, normal, to_sympy

_MOST_TERMS, _MOST_DIGITS = 200_000, 2e6
_MOST_FACTORED_TERMS, _MOST_FACTORED_DEGREE = 5000, 200


class Symbols(Ring):
    """Polynomials in whatever is not rational: symbols, their reciprocals, roots."""

    name = " in symbols"

    def __init__(self, scalars: Iterable[Scalar], core: Integrand) -> None:
        import sympy

        expressions = list(dict.fromkeys(s for s in scalars if not isinstance(s, fmpq)))
        self.generators = (
            sympy.parallel_poly_from_expr(expressions)[1].gens if expressions else (sympy.Dummy(),)
        )
        self._context = fmpq_mpoly_ctx.get(("s", len(self.generators)), "lex")
        self._elements: dict[Scalar, Any] = {}
        totals: dict[Any, float] = defaultdict(float)
        parameters, degree = core.parameters, 0.0
        for polynomial, power in core.factors:
            used = [*polynomial.terms.values(), *(parameters[v] for v in polynomial.variables)]
            symbols = {x for each in used if not isinstance(each, fmpq) for x in each.free_symbols}
            times = cost.real(abs(power).ceil()) if isinstance(power, fmpq) and symbols else 0
            degree += times * (1 + any(not isinstance(c, fmpq) for c in polynomial.terms.values()))
            for symbol in symbols:
                totals[symbol] += times
        in_all = comb(int(min(degree, 1e9)) + len(totals), min(len(totals), 100))
        self._terms = min(prod(1 + min(total, 1e9) for total in totals.values()), cost.real(in_all))
        # A symbolic parameter enters through rising factorials, whose coefficients are long.
        rises = any(not isinstance(b, fmpq) for b in parameters.values())
        digits = self._terms * rises * degree * log10(degree + 1)
        if self._terms > _MOST_TERMS or digits > _MOST_DIGITS:
            raise TooExpensiveError(
                f"the formula could have {self._terms:.2g} terms, of degree {degree:.0f}, which is "
                "too large to be useful. Use expansion(), fewer symbols or smaller counts, or "
                "give the symbols values and use digits=, sample() or laplace()"
            )
        self.slowness = 6 + self._terms / (1 + len(totals)) / 4

    def finishing_seconds(self, bits: float) -> float:
        return 3e-4 + self._terms * (5e-5 + cost.gcd(bits))

    def fraction(self, scalar: Scalar) -> tuple[Any, Any]:
        if isinstance(scalar, fmpq):
            return self._context.constant(scalar), 1
        if scalar not in self._elements:
            import sympy

            terms = sympy.Poly(scalar, *self.generators).terms()
            self._elements[scalar] = self._context.from_dict({m: normal(c) for m, c in terms})
        return self._elements[scalar], 1

    def scale(self, scalar: Any) -> Any:
        return normal(scalar)

    def hankel(self, rows: Array, start: Scalar, size: int) -> Scaled:
        """(start)_(a + k) gains one linear factor at a time, which spares long products."""
        width = rows.shape[1]
        factors = objects(self.rising_ratios(start, width + size)[0])
        terms = rows * np.multiply.accumulate(objects([factors[0] ** 0, *factors[: width - 1]]))
        columns = [terms.sum(axis=1)]
        for k in range(size - 1):
            terms = terms * factors[k : k + width]
            columns.append(terms.sum(axis=1))
        return np.array(columns).T, 1

    def quotient(self, top: Any, bottoms: Sequence[Any]) -> Any:
        import sympy

        return sympy.Mul(self._factored(top), *(1 / self._factored(each) for each in bottoms))

    def finish(self, value: Any, scale: Any) -> Any:
        return normal(self._factored(value) * scale)

    def _factored(self, element: Any) -> Any:
        import sympy

        element = self._context.constant(0) + element
        small = (
            len(element) <= _MOST_FACTORED_TERMS and element.total_degree() <= _MOST_FACTORED_DEGREE
        )
        constant, factors = element.factor() if small else (fmpq(1), [(element, 1)])
        parts = (
            sympy.Add(
                *(
                    sympy.Mul(
                        to_sympy(c), *(g ** int(e) for g, e in zip(self.generators, m, strict=True))
                    )
                    for m, c in part.terms()
                )
            )
            ** int(times)
            for part, times in factors
        )
        return sympy.Mul(to_sympy(constant), *parts)
