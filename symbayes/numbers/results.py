"""Single numbers on the way out: exact ones as SymPy's, proven digits as mpmath's."""

from __future__ import annotations

from decimal import Decimal
from math import log10
from typing import TYPE_CHECKING, Any

from flint import arb, fmpq, fmpz
from mpmath import mpf
from mpmath.libmp import from_float, from_int, from_man_exp, mpf_mul, mpf_pow_int, to_str
from mpmath.libmp.libmpf import to_digits_exp

from symbayes.numbers.scalars import Scalar, is_sympy, normal, to_sympy

if TYPE_CHECKING:
    import sympy

# Up to here SymPy takes the square factors out of a root in about a millisecond.
_FACTOR_BITS = 64


def exact(value: Scalar) -> sympy.Expr:
    """As a SymPy value that prints at any size."""
    from symbayes.numbers.huge import printable

    return printable(to_sympy(value))


def exact_sqrt(value: Scalar) -> sympy.Expr:
    """The square root, without factoring a large number."""
    import sympy

    from symbayes.numbers.huge import unfactored

    value = normal(value)
    if type(value) is fmpq and value.p.is_square() and value.q.is_square():
        return exact(fmpq(value.p.isqrt(), value.q.isqrt()))
    square = to_sympy(value)
    if square.is_Rational and value.height_bits() > _FACTOR_BITS:
        return sympy.Pow(unfactored(square), sympy.S.Half, evaluate=False)
    coefficient = normal(square.as_coeff_Mul(rational=True)[0])
    return exact(sympy.sqrt(square, evaluate=coefficient.height_bits() <= _FACTOR_BITS))


class Proven(mpf):
    """An ``mpf`` that prints its proven ``digits``, whatever the working precision."""

    digits: int

    def __new__(cls, parts: tuple[Any, ...], digits: int) -> Proven:
        value = object.__new__(cls)
        value._mpf_, value.digits = parts, digits
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Proven, (self._mpf_, self.digits)

    def __str__(self) -> str:
        return decimal_text(self, self.digits)

    __repr__ = __str__

    def __format__(self, specification: str) -> str:
        return format(Decimal(str(self)), specification) if specification else str(self)


def proven(ball: arb, digits: int) -> Proven:
    """The midpoint of a ball, which the caller has found tight enough for ``digits``."""
    return Proven(from_man_exp(*map(int, ball.mid().man_exp())), digits)


def is_symbolic(value: Any) -> bool:
    return is_sympy(value) and bool(value.free_symbols)


def decimal_text(value: Any, digits: int = 6) -> str:
    """Any number to so many significant digits, but to no more than are proven."""
    if isinstance(value, Proven):
        digits = min(digits, value.digits)
    if isinstance(value, float):
        parts = from_float(value)
    elif hasattr(value, "_mpf_"):
        parts = _rounded_binary(value._mpf_, digits)
    # Converting one of SymPy's fractions would repeat its gcd.
    elif hasattr(number := value, "q") or type(number := normal(value)) is fmpq:
        parts = _rounded(fmpz(number.p), fmpz(number.q), digits)
    else:
        rounded = number.evalf(digits + 20)
        if not rounded.is_Float:
            return str(rounded)
        parts = rounded._mpf_
    text = to_str(parts, digits, strip_zeros=False, min_fixed=-5)
    return "0" if text == "0.0" else text.replace(".e", "e").removesuffix(".")


def _rounded(p: fmpz, q: fmpz, digits: int) -> tuple[Any, ...]:
    """p / q rounded exactly, as mpmath's own printing can go the wrong way near a tie."""
    if not p:
        return from_float(0.0)
    # A power of ten that leaves at least ``digits`` digits before the point.
    power = digits + 2 + int((q.bit_length() - p.bit_length()) * log10(2))
    top, bottom = abs(p) * fmpz(10) ** max(power, 0), q * fmpz(10) ** max(-power, 0)
    return _cut(top // bottom, p < 0, power, digits)


def _rounded_binary(parts: tuple[Any, ...], digits: int) -> tuple[Any, ...]:
    if not parts[1]:
        return parts
    sign, text, exponent = to_digits_exp(parts, digits + 30)
    return _cut(fmpz(text), bool(sign), len(text) - 1 - exponent, digits)


def _cut(scaled: fmpz, is_negative: bool, power: int, digits: int) -> tuple[Any, ...]:
    """scaled / 10^power, rounded to so many digits."""
    spare = len(str(scaled)) - digits
    mantissa = (scaled + 5 * 10 ** (spare - 1)) // 10**spare
    bits = 4 * digits + 64
    scale = mpf_pow_int(from_int(10), spare - power, bits)
    return mpf_mul(from_int(int(-mantissa if is_negative else mantissa)), scale, bits)


def exact_text(value: Any, most: int | None = None) -> str | None:
    """As "p/q" or an expression. None if it is not exact, or has more than ``most`` characters."""
    if isinstance(value, float) or hasattr(value, "_mpf_"):
        return None
    number = normal(value)
    if most is not None and not is_symbolic(number):
        rationals = [number] if type(number) is fmpq else _rationals(number)
        if any(each.height_bits() > 4 * most for each in rationals):
            return None
    text = str(number if type(number) is fmpq else exact(number))
    return text if most is None or len(text) <= most or is_symbolic(number) else None


def _rationals(expression: sympy.Expr) -> list[fmpq]:
    return [normal(atom) for atom in expression.atoms() if atom.is_Rational]
