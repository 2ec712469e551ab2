"""Single numbers on the way in: rationals as FLINT's, anything else as SymPy's."""

from __future__ import annotations

from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

from flint import fmpq, fmpz

from symbayes.errors import InputError

if TYPE_CHECKING:
    import sympy

Scalar: TypeAlias = "fmpq | sympy.Expr"


def normal(value: Any) -> Scalar:
    """The result of arithmetic on scalars, as an ``fmpq`` whenever it is rational."""
    if type(value) is fmpq:
        return value
    if isinstance(value, int | fmpz):
        return fmpq(value)
    return fmpq(value.p, value.q) if value.is_Rational else value


def to_sympy(value: Scalar) -> sympy.Expr:
    import sympy

    if isinstance(value, fmpq):
        return (
            sympy.Rational.from_coprime_ints(int(value.p), int(value.q))
            if value.q != 1
            else sympy.Integer(int(value.p))
        )
    return sympy.sympify(value, strict=True)


def read_number(value: Any, where: str) -> Scalar:
    if isinstance(value, int | fmpz | fmpq) or hasattr(value, "is_Rational"):
        return normal(value)
    try:
        fraction = Fraction(value if isinstance(value, Fraction | Decimal) else str(value))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{where}: {value!r} is not a number") from None
    return fmpq(fraction.numerator, fraction.denominator)


def read_rational(value: Any, where: str) -> fmpq:
    number = read_number(value, where)
    if not isinstance(number, fmpq):
        raise InputError(f"{where}: {value} is not a rational number")
    return number
