from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy
import pytest
import sympy
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

from symbayes.errors import InputError
from symbayes.numbers.scalars import read_number, read_rational


@pytest.mark.parametrize(
    "value",
    [
        *(0.1, Fraction(1, 10), Decimal("0.10"), fmpq(1, 10), mpmath.mpf(0.1)),
        *("1/10", " .1 ", "+1e-1", "10%", "10 %", "0.5 / 5", "1⁄10"),
        *(numpy.float64(0.1), numpy.float32(0.1), numpy.array(0.1)),
        *(sympy.Rational(1, 10), sympy.Float(0.1), sympy.Float("0.1", 50)),
    ],
    ids=repr,
)
def test_a_tenth_is_a_tenth(value):
    assert read_number(value, "x") == fmpq(1, 10)


@pytest.mark.parametrize(
    "value",
    [
        *("", "1 1/2", "1,5", "1_0", "0x10", "1/2/3", "1/0", "--1", "a", "٣", "9^9^9"),
        *("1e999999999", "1e-999999999", "1e" + "9" * 5000, "1" * 200_000, Decimal("1e999999999")),
        *(float("nan"), float("inf"), Decimal("NaN"), mpmath.inf, mpmath.nan, 1j, None, [1], b"1"),
        *(sympy.oo, sympy.nan, sympy.I, sympy.true, sympy.eye(2), numpy.ones(2)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_anything_else_is_refused_by_place(value):
    with pytest.raises(InputError, match=r"^Z, row 2: "):
        read_number(value, "Z, row 2")


def test_long_numbers_are_read():
    assert read_number("9" * 6000, "x") == 10**6000 - 1


def test_expressions_stay_but_lose_their_floats():
    z = sympy.Symbol("z")
    assert read_number(0.1 * z + sympy.sqrt(2), "x") == z / 10 + sympy.sqrt(2)
    with pytest.raises(InputError, match="not a rational"):
        read_rational(z, "x")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.e+-/", max_size=6))
def test_text_agrees_with_the_standard_library(text):
    try:
        number = read_number(text, "x")
    except InputError:
        with pytest.raises((ValueError, ZeroDivisionError)):
            Fraction(text)
    else:
        top, _, bottom = text.partition("/")
        expected = Fraction(top) / Fraction(bottom or 1)
        assert number == fmpq(expected.numerator, expected.denominator)
