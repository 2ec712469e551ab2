import random

import pytest
import sympy
from sympy import Rational, gamma, hyper, rf, symbols

from symbayes.engine.formulas.tidy import tidy

a, b, z, n, m = symbols("a b z n m")
F, G = hyper([-n, 1], [m + 3], -1), hyper([-n, 2], [m + 4], -1)


@pytest.mark.parametrize(
    ("expr", "short"),
    [
        (gamma(a + 3) / gamma(a), a * (a + 1) * (a + 2)),
        (gamma(a + 10**9 + 1) / gamma(a + 10**9), a + 10**9),
        (gamma(a + 10**9) / gamma(a), gamma(a + 10**9) / gamma(a)),
        (gamma(n + 1) * gamma(n + 3), gamma(n + 1) * gamma(n + 3)),
        ((n + 1) * gamma(n + 1) / gamma(m + 2), gamma(n + 2) / gamma(m + 2)),
        (gamma(n + 2) + gamma(n + 1), (n + 2) * gamma(n + 1)),
        (gamma(Rational(7, 3)) / gamma(Rational(1, 3)), Rational(4, 9)),
        (gamma(n + Rational(1, 3)) / gamma(Rational(1, 3)), rf(Rational(1, 3), n)),
        (rf(a, 2) / rf(a + b, 2) - (a / (a + b)) ** 2, a * b / ((a + b) ** 2 * (a + b + 1))),
        (sympy.expand((1 - z) ** 3 * (2 + z) * z), z * (1 - z) ** 3 * (2 + z)),
        (4**n / 2 ** (n + 1), 2**n / 2),
        ((a**2 - 1) / (a - 1) - a - 1, 0),
        ((gamma(n + 2) * F + gamma(n + 1) * G) / gamma(n + 1), (n + 1) * F + G),
    ],
)
def test_short_forms(expr, short):
    assert tidy(expr) == short


def random_expression(rng, depth):
    if depth == 0:
        x = rng.choice([a, b, n, a + b, 2 * n + m]) + rng.choice([1, 2, 3, Rational(4, 3)])
        return rng.choice([x, x, gamma(x), gamma(x), 1 - z, Rational(3, 4) ** x, (1 - z) ** n, F])
    left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    return rng.choice([left + right, left * right, left / right, left * right - left**2 / 7])


@pytest.mark.parametrize("seed", range(25))
def test_the_value_never_changes(seed):
    rng = random.Random(seed)
    expr = random_expression(rng, 3)
    point = {a: Rational(2, 7), b: 3, z: Rational(1, 5), n: rng.randrange(3), m: 0}
    before, after = (each.xreplace(point).evalf(40) for each in (expr, tidy(expr)))
    assert abs(after - before) <= abs(before) * 1e-30 + 1e-60


def test_a_sum_too_large_to_multiply_out_is_left():
    xs = symbols("x:30")
    expr = sum(xs) ** 20 + 1
    assert tidy(expr) == expr
