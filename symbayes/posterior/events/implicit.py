"""A SymPy number that is defined by an equation, as quantiles are."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import count
from math import ceil, log10
from typing import Any

import sympy
from sympy.core.expr import AtomicExpr

_SHOWN_DIGITS = 8
_SERIALS = count()


class ImplicitNumber(AtomicExpr):
    """Exact like ``CRootOf``: ``evalf`` gives any number of digits, and they are all proven."""

    is_number = is_real = is_commutative = True

    def __new__(cls, name: str, digits: Callable[[int], Any]) -> ImplicitNumber:
        number = super().__new__(cls)
        number._name, number._digits = name, cache(digits)
        number._serial = next(_SERIALS)
        number._shown = number._digits(_SHOWN_DIGITS)
        return number

    def _hashable_content(self) -> tuple[int]:
        # Two posteriors may share a name and many digits, so only a number equals itself.
        return (self._serial,)

    def _eval_evalf(self, prec: int) -> sympy.Float:
        digits = max(ceil(prec * log10(2)), _SHOWN_DIGITS)
        return sympy.Float(self._digits(digits), precision=prec)

    def _sympystr(self, printer: Any) -> str:
        return f"{self._name} [{self._shown}]"

    def _latex(self, printer: Any) -> str:
        return rf"\approx {printer._print(sympy.Float(str(self._shown), _SHOWN_DIGITS))}"
