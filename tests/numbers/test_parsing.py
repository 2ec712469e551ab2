import contextlib
import random
from fractions import Fraction

import pytest
import sympy
from flint import fmpq

from symbayes.errors import InputError
from symbayes.numbers.parsing import read_event, read_polynomial
from symbayes.numbers.polynomial import Polynomial

p, q = Polynomial.variable("p"), Polynomial.variable("q")
P, Q, B = sympy.symbols("p q b")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*p^2 + q", p * p * 2 + q),
        ("-p**2", -(p * p)),
        ("p^2^3", p**8),
        ("1/2*p/2", p * fmpq(1, 4)),
        ("p - q - 1", p + q * -1 + -1),
        ("2^-2 × (1 − p)", (1 - p) * fmpq(1, 4)),
        ("1e-1*p\n+ 0.25", p * fmpq(1, 10) + fmpq(1, 4)),
        ("lambda", Polynomial.variable("lambda")),
        (" + ".join(["p"] * 5000), p * 5000),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_precedence_is_that_of_mathematics(text, expected):
    assert read_polynomial(text) == expected


def random_text(rng, depth):
    if not depth:
        return rng.choice(["p", "q", "F2", "F3"])
    left, right = random_text(rng, depth - 1), random_text(rng, rng.randrange(depth))
    form = rng.choice(["{} + {}", "{}-{}", "{} * {}", "({})**2*{}", "-({})/F3 - -{}", "({} + {})"])
    return form.format(left, right)


def test_random_text_has_the_value_that_python_gives():
    rng = random.Random(2)
    names = {"p": Fraction(3, 7), "q": Fraction(-5, 11), "F2": Fraction(2), "F3": Fraction(3)}
    for _ in range(200):
        text = random_text(rng, 4)
        expected = eval(text, dict(names))
        polynomial = read_polynomial(text.replace("F", "").replace("**", "^"))
        value = polynomial.evaluate({"p": fmpq(3, 7), "q": fmpq(-5, 11)})
        assert value == fmpq(expected.numerator, expected.denominator), text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("2p", "write products with"),
        ("(p + 1", "expected '\\)'"),
        ("p +* q", "'\\*' at character 4"),
        ("1/p", "a variable divides"),
        ("p^-1", "a variable divides"),
        ("p^(1/2)", "not a whole number"),
        ("2^p", "not a whole number"),
        ("p/(1 - 1)", "division by zero"),
        ("exp(p)", "no polynomial"),
        ("__import__('os')", "no polynomial"),
        ("p.real", "an operator"),
        ("theta1", "did you mean 'theta_1'"),
        ("9^9^9", "past the limit"),
        ("(9^99999)^99999", "past the limit"),
        ("9^99999*" * 9 + "1", "past the limit"),
        ("+".join(f"1/({2 * i + 1}+9^60000)" for i in range(16)), "past the limit"),
        ("1e999999999*p", "past the limit"),
        ("p^99999", "degree is past the limit"),
        ("(p + q + theta_1 + 1)^500", "multiplying out is past the limit"),
        ("(" * 500 + "p" + ")" * 500, "nesting is past the limit"),
        ("-" * 500 + "p", "nesting is past the limit"),
        ("p" + " " * 10**6, "length is past the limit"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        read_polynomial(text, ["p", "q", "theta_1"])


def test_other_sympy_symbols_are_coefficients():
    assert read_polynomial((P + 0.5) * B, ["p"]) == p * B + B / 2
    assert read_polynomial(sympy.Poly(P * Q + 1)) == p * q + 1
    for expression in (sympy.exp(P), 1 / P, sympy.sqrt(P), (P + Q) ** 10**9, P > Q, sympy.true):
        with pytest.raises(InputError):
            read_polynomial(expression)


@pytest.mark.parametrize(
    "event",
    [
        "1 > p > q",
        "p <= 1 and q ≤ p",
        "(p < 1) & ((q) < p)",
        "((p + 1) < 2, p >= q)",
        ["p < 1", P > Q],
        (P < 1) & (Q <= P),
    ],
    ids=str,
)
def test_events(event):
    assert set(read_event(event)) == {1 - p, p - q}


@pytest.mark.parametrize(
    "event", ["p", "p = q", "p > q or q > 0", "p >", "(p > q", [], 3, sympy.Eq(P, Q)], ids=str
)
def test_what_is_no_event_is_refused(event):
    with pytest.raises(InputError):
        read_event(event)


def test_any_text_is_read_or_refused():
    rng, read = random.Random(3), []
    words = [*"pq0129.e+-*/^()<>&, ²\0é", "**", "and", "<=", "99999"]
    for _ in range(4000):
        text = "".join(rng.choices(words, k=rng.randint(1, 9)))
        with contextlib.suppress(InputError):
            read_event(text, "pq")
        with contextlib.suppress(InputError):
            read.append(read_polynomial(text, ["p", "q"]))
    assert len(read) > 100
    assert all(read_polynomial(str(each)) == each for each in read)
