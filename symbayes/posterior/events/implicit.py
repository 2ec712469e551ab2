"""A SymPy number that is defined by an equation, as quantiles are."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from math import ceil, log10
from typing import Any

import sympy
from sympy.core.expr import AtomicExpr

from symbayes.errors import SymbayesError

_SHOWN_DIGITS, _PICKLED_DIGITS = 8, 15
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

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """The posterior stays behind, so a pickle holds proven digits, as a Float."""
        value, digits = self._shown, _SHOWN_DIGITS
        with suppress(SymbayesError):
            value, digits = self._digits(_PICKLED_DIGITS), _PICKLED_DIGITS
        return sympy.Float, (str(value), digits)

    def __deepcopy__(self, memo: Any = None) -> ImplicitNumber:
        return self

    __copy__ = __deepcopy__

    def _eval_evalf(self, prec: int) -> sympy.Float:
        digits = max(ceil(prec * log10(2)), _SHOWN_DIGITS)
        return sympy.Float(self._digits(digits), precision=prec)

    def _sympystr(self, printer: Any) -> str:
        return f"{self._name} [{self._shown}]"

    def _latex(self, printer: Any) -> str:
        return rf"\approx {printer._print(sympy.Float(str(self._shown), _SHOWN_DIGITS))}"
