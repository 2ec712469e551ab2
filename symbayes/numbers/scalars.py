"""Single numbers on the way in: rationals as FLINT's, anything else as SymPy's."""

from __future__ import annotations

import re
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

from flint import fmpq, fmpz

from symbayes import limits
from symbayes.errors import InputError
from symbayes.numbers.text import quoted

if TYPE_CHECKING:
    import sympy

Scalar: TypeAlias = "fmpq | sympy.Expr"

DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
NUMBER = re.compile(rf"([+\-−]?)({DECIMAL})(?:\s*[/⁄]\s*({DECIMAL}))?(\s*%)?")
"""A written number: its sign, numerator, denominator and percent sign."""


def normal(value: Any) -> Scalar:
    """The result of arithmetic on scalars, as an ``fmpq`` whenever it is rational."""
    if type(value) is fmpq:
        return value
    if isinstance(value, int | fmpz):
        return fmpq(value)
    if not is_sympy(value):
        return read_number(value, "number")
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


def is_negative(value: Scalar) -> bool:
    """Known to be negative. A symbol without assumptions is not."""
    if type(value) is fmpq:
        return value.p < 0
    return bool(value.is_negative if is_sympy(value) else value < 0)


def quick_key(value: Scalar) -> Hashable:
    """Equal for equal scalars. Hashing an ``fmpq`` is slow, and hashing its parts is not."""
    return (value.p, value.q) if type(value) is fmpq else value


def is_sympy(value: Any) -> bool:
    """Without importing SymPy, which is slow."""
    return hasattr(type(value), "is_Rational")


def read_number(value: Any, where: str) -> Scalar:
    """Any number, exactly. A float means its shortest decimal. ``where`` begins the error."""
    kind = type(value)
    if kind is fmpq:
        return value
    if kind is int or kind is fmpz:
        return fmpq(value)
    if isinstance(value, Fraction):
        return fmpq(int(value.numerator), int(value.denominator))
    if isinstance(value, str):
        return _read_text(value, where)
    if is_sympy(value):
        return _read_sympy(value, where)
    if hasattr(value, "_mpf_"):
        return _read_float(value, where)
    if isinstance(value, Integral) or (
        str(getattr(value, "dtype", "")) == "bool" and not value.ndim
    ):
        return fmpq(int(value))
    if isinstance(value, Real | Decimal) or getattr(value, "ndim", None) == 0:
        return _read_text(str(value), where)
    raise _not_a_number(value, where)


def read_rational(value: Any, where: str) -> fmpq:
    number = read_number(value, where)
    if not isinstance(number, fmpq):
        raise InputError(f"{where}: {quoted(value)} is not a rational number")
    return number


def _not_a_number(value: Any, where: str) -> InputError:
    return InputError(f"{where}: {quoted(value)} is not a number; write one like 3, 0.25 or 1/3")


def _read_text(text: str, where: str) -> fmpq:
    found = NUMBER.fullmatch(text.strip())
    if not found:
        raise _not_a_number(text, where)
    sign, top, bottom, percent = found.groups()
    number = _read_decimal(top, where)
    if bottom:
        divisor = _read_decimal(bottom, where)
        if not divisor:
            raise InputError(f"{where}: {quoted(text)} divides by zero")
        number /= divisor
    if percent:
        number /= 100
    return number if sign in ("", "+") else -number


def _read_decimal(text: str, where: str) -> fmpq:
    mantissa, _, power = text.lower().partition("e")
    whole, _, decimals = mantissa.partition(".")
    too_long = len(mantissa) > limits.NUMBER_DIGITS or len(power) > 20
    if too_long or abs(exponent := int(power or 0)) > limits.NUMBER_DIGITS:
        raise InputError(
            f"{where}: {quoted(text)} is past the limit of {limits.NUMBER_DIGITS:,} digits"
        )
    number = fmpq(fmpz(whole + decimals))
    exponent -= len(decimals)
    return number * fmpq(10) ** exponent if exponent else number


def _read_float(value: Any, where: str) -> fmpq:
    """SymPy's and mpmath's: a double is read as one, and anything wider by its own digits."""
    from mpmath.libmp import from_float, prec_to_dps, to_float, to_str

    double = to_float(value._mpf_)
    if from_float(double) == value._mpf_:
        return _read_text(repr(double), where)
    bits = getattr(value, "_prec", max(53, value._mpf_[3]))
    return _read_text(to_str(value._mpf_, prec_to_dps(bits)), where)


def _read_sympy(value: Any, where: str) -> Scalar:
    import sympy

    if value.is_Rational:
        return normal(value)
    if value.is_Float:
        return _read_float(value, where)
    if (
        not isinstance(value, sympy.Expr)
        or value.is_Matrix
        or value.is_real is False
        or value.has(sympy.nan, sympy.oo, -sympy.oo, sympy.zoo, sympy.I)
    ):
        raise InputError(f"{where}: {quoted(value)} is not a finite real number")
    floats = {each: to_sympy(_read_float(each, where)) for each in value.atoms(sympy.Float)}
    return normal(value.xreplace(floats))
