"""Other forms of a polynomial are the same function on the simplices."""

from random import Random

import pytest
from flint import fmpq
from support.integrands import FAMILIES

from symbayes.engine.factoring import factor, has_negative_term, homes_of, positive_form
from symbayes.numbers.parsing import read_polynomial

HOMES = homes_of([(name, name + "c") for name in "stuv"])


@pytest.mark.parametrize("family", FAMILIES)
def test_forms_agree_at_a_random_point(family):
    for seed in range(40):
        rng = Random(seed)
        integrand = family(rng)
        homes, point = homes_of(integrand.blocks), {}
        for block in integrand.blocks:
            weights = {name: rng.randint(1, 99) for name in block}
            point |= {name: fmpq(w, sum(weights.values())) for name, w in weights.items()}
        first, last = integrand.factors[0][0], integrand.factors[-1][0]
        for polynomial in (first, first * last, 1 - first):
            value, monomial, parts = factor(polynomial, homes)
            for name, exponent in monomial:
                value *= point[name] ** exponent
            for part, times in parts:
                value *= part.evaluate(point) ** times
            assert value == polynomial.evaluate(point)
            assert value == positive_form(polynomial, homes).evaluate(point)


@pytest.mark.parametrize(
    ("text", "terms"),
    [("1 - s*t", 2), ("s*t*u + (1 - s)*(1 - v)*(1 - t)", 2), ("s + 2*sc + t - 1", 3)],
)
def test_positive_forms_are_short(text, terms):
    form = positive_form(read_polynomial(text), HOMES)
    assert not has_negative_term(form)
    assert len(form.terms) <= terms


def test_a_square_keeps_its_sign_under_a_root():
    square = read_polynomial("(2*s - 1)^2")
    assert [times for _, times in factor(square, HOMES).factors] == [2]
    assert [times for _, times in factor(square, HOMES, whole_power=False).factors] == [1]
