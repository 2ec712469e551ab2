"""Figures as printed. Their last digit says how much they claim, so they are read as text."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from flint import fmpq, fmpz

from symbayes import limits
from symbayes.errors import InputError
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.text import quoted

_SPELLINGS = str.maketrans("−–×·⋅{}", "--***()", "$…")
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_LOWERED = str.maketrans(_SUPERSCRIPTS, "0123456789-")
_DECIMAL = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<whole>[0-9]*)(?:\.(?P<decimals>[0-9]*))?(?:\.\.\.)?"
    r"(?:\((?P<spread>[0-9]{1,20})\))?"
    r"(?:(?:[eE]| ?[*x] ?10\^)(?P<open>\()?(?P<power>[+-]?[0-9]{1,18})(?(open)\)))?"
    r"(?P<percent> ?%)?"
)
_WITH_ERROR = re.compile(r"(.*?) ?(?:±|\+/?-) ?(.*)|([^ ]*) \((?:s\.?e\.? ?)?([^()]*)\)", re.I)
_SHARED_UNIT = re.compile(r"\(([^()]*)\)([eE%].*| ?[*x] ?10\^.*| %)")
# No sums: "0.1-0.3" is a range, not a difference.
_PRODUCT = re.compile(r"-?(?:[0-9. */()!]|\^\(?-?+)++")
_FACTORIAL = re.compile(r"(?<![0-9.])([0-9]{1,4})!")
_EXAMPLES = "write one like 0.6228, 1.47e-28, 62.3%, 3/7, 2^3*5/7^2 or 0.153 ± 0.002"


@dataclass(frozen=True)
class Figure:
    """``number`` times 10^``exponent``, which for a decimal is the unit of its last digit.

    ``error`` is a standard error, in the same unit. The power of ten is kept apart because a
    constant may have an exponent of hundreds of millions.
    """

    text: str
    number: fmpq
    exponent: int = 0
    is_exact: bool = False
    error: fmpq | None = None

    @property
    def digits(self) -> int:
        """How many significant digits a decimal has."""
        return len(str(abs(self.number.p)))


def read_figure(value: Any, where: str, error: Any = None) -> Figure:
    """From text, a number, or a pair of a figure and its standard error."""
    if isinstance(value, tuple | list) and len(value) == 2 and error is None:
        value, error = value
    if isinstance(value, Fraction | fmpq) or getattr(value, "is_Rational", False) is True:
        number = read_rational(value, where)
        figure = Figure(str(number), number, is_exact=True)
    else:
        printed = str(fmpz(value) if type(value) is int else value)
        if len(printed) > limits.NUMBER_DIGITS:
            raise InputError(f"{where}: the figure is past {limits.NUMBER_DIGITS:,} characters")
        text, stated = _split(_respelled(printed), where)
        figure = replace(_read(text, where), text=printed.strip())
        figure = figure if stated is None else _with_error(figure, stated, where)
    if error is None:
        return figure
    return replace(_with_error(figure, error, where), text=f"{figure.text} ± {error}")


def read_product(text: str, where: str) -> fmpq:
    """An exact number written with fractions, powers and factorials."""
    if not _PRODUCT.fullmatch(text):
        raise InputError(f"{where}: {quoted(text)} is not a product of numbers")
    text = _FACTORIAL.sub(lambda n: f"({fmpz.fac_ui(int(n[1]))})", text, count=20)
    return read_rational(read_polynomial(text, (), where).constant_term, where)


def _respelled(text: str) -> str:
    text = re.sub(f"[{_SUPERSCRIPTS}]+", lambda run: "^" + run[0].translate(_LOWERED), text)
    # A decimal comma, where it cannot mark thousands.
    text = re.sub(r"(?<![0-9.,])(0),(?=[0-9])", r"\1.", text)
    for command, sign in (("times", "*"), ("cdot", "*"), ("pm", "±"), ("%", "%")):
        text = text.replace("\\" + command, sign)
    return " ".join(text.translate(_SPELLINGS).split())


def _split(text: str, where: str) -> tuple[str, str | None]:
    """The figure and its standard error, each with the power of ten or percent that they share."""
    inner, unit = found.groups() if (found := _SHARED_UNIT.fullmatch(text)) else (text, "")
    if not (found := _WITH_ERROR.fullmatch(inner)):
        return text, None
    value, error = (part for part in found.groups() if part is not None)
    if error.endswith("%") and not value.endswith("%"):
        value += "%"
    plain = re.fullmatch(r"[+-]?[1-9]\.[0-9]*", value)
    if plain and re.fullmatch(r"0\.[0-9]+(?:[eE]| ?[*x]).*", error):
        raise InputError(f"{where}: if the power of ten is shared, write it as (1.5 ± 0.2)e-3")
    return value + unit, error + unit


def _read(text: str, where: str) -> Figure:
    if found := _DECIMAL.fullmatch(text):
        decimals = found["decimals"] or ""
        number = fmpq(fmpz(found["whole"] + decimals))
        return Figure(
            text,
            -number if found["sign"] == "-" else number,
            int(found["power"] or 0) - len(decimals) - (2 if found["percent"] else 0),
            error=fmpq(int(found["spread"])) if found["spread"] else None,
        )
    if "." in text or not _PRODUCT.fullmatch(text) or not re.search(r"[*/^!]", text):
        raise InputError(f"{where}: {quoted(text)} is not a figure; {_EXAMPLES}")
    return Figure(text, read_product(text, where), is_exact=True)


def _with_error(figure: Figure, error: Any, where: str) -> Figure:
    where = f"{where}, standard error"
    stated = _read(_respelled(str(error)), where)
    shift = stated.exponent - figure.exponent
    if figure.error is not None or stated.error is not None:
        raise InputError(f"{where}: it is given twice")
    if stated.number < 0 or abs(shift) > limits.NUMBER_DIGITS:
        raise InputError(f"{where}: {quoted(error)} is negative, or far from the figure's size")
    return replace(figure, error=stated.number * fmpq(10) ** shift)
