import pickle
from fractions import Fraction
from math import comb

import mpmath
import pytest
import sympy
from sympy import Rational, binomial, gamma, symbols

from symbayes.engine.formulas.functions import Sum, appellf1, beta, hyper

n, m, a, z = symbols("n m a z")
k, j = symbols("k j", integer=True, nonnegative=True)
x = sympy.Symbol("x")


def over_unit_interval(polynomial):
    antiderivative = sympy.Poly(polynomial, x).integrate()
    return antiderivative.eval(1) - antiderivative.eval(0)


@pytest.mark.parametrize("count", [0, 1, 7, 60])
def test_a_terminating_gauss_series_is_eulers_integral(count):
    formula = hyper([-n, 2], [3], z)
    expected = 2 * over_unit_interval(x * (1 - z * x) ** count)
    assert formula.subs({n: count, z: Rational(1, 3)}) == expected.subs(z, Rational(1, 3))
    assert sympy.expand(formula.subs(n, count).doit() - expected) == 0
    slope = formula.diff(z).subs({n: count, z: Rational(1, 3)})
    assert slope == expected.diff(z).subs(z, Rational(1, 3))


@pytest.mark.parametrize("counts", [(0, 0), (0, 3), (4, 0), (5, 2)])
def test_a_terminating_appell_series_is_picards_integral(counts):
    formula = appellf1(1, -n, -m, 2, Rational(1, 2), -3)
    expected = over_unit_interval((1 - x / 2) ** counts[0] * (1 + 3 * x) ** counts[1])
    assert formula.subs({n: counts[0], m: counts[1]}) == expected


def test_alternating_terms_cost_no_digits():
    formula = appellf1(1, -n, -m, 2, Rational(9, 10), Rational(1, 2))
    expected = over_unit_interval(sympy.Poly(1 - 9 * x / 10) ** 90 * sympy.Poly(1 - x / 2) ** 180)
    assert abs(formula.evalf(30, subs={n: 90, m: 180}) / expected - 1) < 1e-29
    assert abs(sympy.lambdify((n, m), formula, "mpmath")(90, 180) / expected - 1) < 1e-14


def test_a_series_that_does_not_terminate_has_decimals():
    value = hyper([-n, 1], [2], -1).subs(n, Rational(1, 2))
    assert abs(value.evalf(20) - (sympy.sqrt(8) - 1) * 2 / 3) < 1e-19


def test_beta_waits_for_doit():
    assert beta(2, 3).args == (2, 3)
    assert beta(2, 3).doit() == Rational(1, 12)
    third = Rational(1, 3)
    assert (beta(third + 2, 1 + third) / beta(third, third)).doit() == Rational(1, 20)


def test_nested_sums_with_dependent_limits():
    formula = Sum(binomial(n, k) * Sum(binomial(n - k, j) * z**j, (j, 0, n - k)), (k, 0, n))
    assert formula.doit() == formula
    assert formula.subs(n, 0).doit() == 1
    assert formula.subs(n, 5).doit() == (z + 2) ** 5
    assert formula.diff(z).subs({n: 5, z: 1}).doit() == 5 * 3**4
    assert formula.subs({n: 120, z: 1}).doit() == 3**120
    assert abs(formula.subs({n: 5, z: 0.5}).evalf() - 2.5**5) < 1e-12
    assert sympy.lambdify((n, z), formula, "mpmath")(5, mpmath.mpf(2)) == 4**5
    assert pickle.loads(pickle.dumps(formula)) == formula


def test_gamma_at_fractions_inside_a_sum():
    third = Rational(1, 3)
    formula = Sum(binomial(n, k) * gamma(k + third), (k, 0, n)) / gamma(third)
    rising = [Fraction(1), Fraction(1, 3), Fraction(4, 9), Fraction(28, 27)]
    assert formula.subs(n, 3).doit() == sum(comb(3, i) * rising[i] for i in range(4))


@pytest.mark.parametrize("limit", [Rational(3, 2), -2])
def test_a_sum_to_what_is_not_a_count_gives_no_number(limit):
    value = Sum(binomial(n, k), (k, 0, n)).subs(n, limit)
    assert value.doit().has(sympy.Sum)
    assert value.evalf().has(sympy.Sum)


def test_derivatives_in_a_parameter_resolve_once_the_series_terminates():
    assert hyper([-n, a], [3], 1).diff(a).subs(n, 1).doit() == Rational(-1, 3)
    assert appellf1(a, -n, -m, 3, 1, 2).diff(a).subs({n: 1, m: 0}).doit() == Rational(-1, 3)


def test_an_alternating_sum_keeps_its_digits_in_mpmath():
    formula = Sum(binomial(n, k) * (-2) ** k / 3**k / (k + 1), (k, 0, n))
    function = sympy.lambdify(n, formula, "mpmath")
    expected = over_unit_interval(sympy.Poly(1 - 2 * x / 3) ** 300)
    assert abs(function(300) / expected - 1) < 1e-14
    halves = Sum(binomial(n, k) * (-z) ** k, (k, 0, n)).subs({n: 200, z: 0.5})
    assert abs(halves.doit() * 2**200 - 1) < 1e-14
    with pytest.raises(ValueError, match="not a count"):
        function(2.5)
