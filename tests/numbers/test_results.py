import pickle
import random
import sys
from decimal import Context, Decimal

import mpmath
import pytest
import sympy
from flint import arb, ctx, fmpq

from symbayes.numbers.results import decimal_text, exact, exact_sqrt, exact_text, proven

TOP, BOTTOM = 10**5000 + 1, 10**5000 + 3
DIGITS = "1" + "0" * 4999 + "1"
PLAIN = sympy.Rational(TOP, BOTTOM)


@pytest.mark.parametrize(
    "plain",
    [PLAIN, -PLAIN, sympy.Integer(TOP), PLAIN / sympy.pi, PLAIN * sympy.Symbol("b") + 1],
    ids=range(5),
)
def test_huge_values_print_and_equal_their_plain_twins(plain):
    value, limit = exact(plain), sys.get_int_max_str_digits()
    assert all(DIGITS in text for text in (str(value), repr(value), f"{value}", sympy.latex(value)))
    assert value == plain and plain == value and hash(value) == hash(plain)
    assert sympy.expand(value - plain) == 0
    assert str(pickle.loads(pickle.dumps(value))) == str(value)
    assert sys.get_int_max_str_digits() == limit


def test_roots():
    assert exact_sqrt(fmpq(1, 12)) == sympy.sqrt(3) / 6
    assert exact_sqrt(fmpq(TOP, BOTTOM) ** 2) == PLAIN
    root = exact_sqrt(fmpq(TOP, BOTTOM))
    assert root**2 == PLAIN and (2 * root) ** 2 == 4 * PLAIN and float(root) == 1
    assert str(-root).startswith(f"-sqrt({DIGITS}/")


def test_proven_digits_print_whatever_the_precision():
    with ctx.workprec(200):
        value = proven(arb(2) / 3, 30)
    assert isinstance(value, mpmath.mpf) and mpmath.mp.dps == 15
    assert str(value) == repr(pickle.loads(pickle.dumps(value))) == "0." + "6" * 29 + "7"
    assert f"{value:.3f}" == "0.667"
    assert decimal_text(value, 40) == str(value)
    assert exact_text(value) is None


def test_decimals_are_rounded_correctly():
    rng = random.Random(4)
    for _ in range(500):
        p, q = rng.randint(-(10**30), 10**30), 7 * rng.randint(1, 10 ** rng.randint(1, 60))
        digits = rng.randint(1, 25)
        expected = Context(prec=digits).divide(Decimal(p), Decimal(q))
        assert Decimal(decimal_text(fmpq(p, q), digits)) == expected


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (fmpq(0), "0"),
        (fmpq(1, 2), "0.500000"),
        (fmpq(10**6), "1.00000e+6"),
        (fmpq(1, 10**400), "1.00000e-400"),
        (sympy.sqrt(2), "1.41421"),
        # Just past a tie, by less than a double can tell.
        (fmpq(1234565, 10**7) + fmpq(1, 10**40), "0.123457"),
        (fmpq(1234565, 10**7) - fmpq(1, 10**40), "0.123456"),
    ],
)
def test_decimal_text(value, text):
    assert decimal_text(value) == text
