"""Comparing entries of Z that may hold symbols, each of which lies strictly between 0 and 1."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.numbers.scalars import Scalar, normal

Sample: TypeAlias = Callable[[Scalar], fmpq]
"""A scalar's value at one choice of the symbols, rounded if it is irrational."""


def simplest(value: Any) -> Scalar:
    """In lowest terms, so that equal values compare equal."""
    value = normal(value)
    return value if type(value) is fmpq else normal(value.cancel())


def is_nonnegative(value: Scalar) -> bool:
    """Whether that is proven for all values of the symbols."""
    return value >= 0 if type(value) is fmpq else _is_nonnegative(value)


def is_at_most(x: Scalar, y: Scalar) -> bool:
    return is_nonnegative(y - x)


@lru_cache(maxsize=4096)
def _is_nonnegative(value: Any) -> bool:
    import sympy

    odds = {symbol: sympy.Dummy(positive=True) for symbol in value.free_symbols}
    value = value.xreplace({symbol: s / (1 + s) for symbol, s in odds.items()})
    return bool(value.factor().is_nonnegative)


def value_at(point: dict[Any, Any], value: Scalar) -> fmpq:
    if type(value) is fmpq:
        return value
    import sympy

    value = value.xreplace(point)
    value = value if value.is_Rational else value.evalf(60)
    # What is no real number there is no ratio either, which -1 tells the caller.
    return normal(sympy.Rational(value)) if value.is_Number and value.is_finite else fmpq(-1)


def samples(symbols: Iterable[Any]) -> Iterator[Sample]:
    """Points in general position: in the middle of the range, and then near its ends."""
    names = sorted(symbols, key=str)
    if not names:
        yield partial(value_at, {})
        return
    import sympy

    for centre in (500, 1, 999, 250, 750):
        point = {
            symbol: sympy.Rational(centre, 1000) - sympy.Rational(1, sympy.prime(200 + k))
            for k, symbol in enumerate(names)
        }
        yield partial(value_at, point)
