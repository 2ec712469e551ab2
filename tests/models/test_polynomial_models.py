import pickle
from itertools import product
from random import Random

import pytest
import sympy
from sympy import Rational as R

import symbayes as sb

P, Q = sb.Beta("p", 1, 1), sb.Beta("q", 1, 1)
ABO = {"A": "a^2 + 2*a*o", "B": "b^2 + 2*b*o", "AB": "2*a*b", "O": "o^2"}
ALLELES = sb.Dirichlet({"a": 1, "b": 2, "o": "1/2"})


def integral(expression):
    """Over the unit square and the triangle a + b < 1, by antiderivatives."""
    p, q, a, b, c = sympy.symbols("p q a b c")
    value = sympy.Poly(expression.subs(c, 1 - a - b), p, q, a, b, domain="QQ")
    for variable, top in ((b, 1 - a), (a, 1), (q, 1), (p, 1)):
        value = sympy.Poly(value.integrate(variable).as_expr().subs(variable, top), p, q, a, b)
    return value.as_expr()


@pytest.mark.parametrize("seed", range(8))
def test_random_likelihoods_equal_antiderivatives(seed):
    random = Random(seed)
    p, q, a, b, c = sympy.symbols("p q a b c")
    atoms = [p, 1 - p, q, 1 - p * q, a, b, c, 1 - a, sympy.S.One]
    factors = [
        (
            sum(
                R(random.randint(1, 4), 4) * random.choice(atoms) * random.choice(atoms)
                for _ in "ab"
            ),
            n,
        )
        for n in (1, 2)
    ]
    whole = p * (1 - p) ** 2 * b * sympy.prod(f**n for f, n in factors)
    priors = [sb.Beta("p", 2, 3), Q, sb.Dirichlet({"a": 1, "b": 2, "c": 1})]
    post = sb.posterior(priors, [(str(f), n) for f, n in factors] if seed % 2 else factors)
    mass = integral(whole)
    assert post.normalizing_constant() == mass / integral(p * (1 - p) ** 2 * b)
    assert post.mean("p*a") == integral(whole * p * a) / mass


def test_the_evidence_sums_to_one():
    model = sb.PolynomialModel(ALLELES, ABO)
    every = [c for c in product(range(3), repeat=4) if sum(c) == 2]
    assert sum(model.posterior(c).evidence() for c in every) == 1
    post = model.posterior({"A": 3, "O": 1})
    assert sum(post.predictive(c) for c in every) == 1


def test_several_experiments():
    coin = {"yes": "p", "no": "1 - p"}
    both = {"yes": "p*q", "no": "1 - p*q"}
    named = sb.PolynomialModel([P, Q], {"first": coin, "second": both})
    post = named.posterior({"first": {"yes": 1, "no": 1}, "second": {"yes": 2}})
    assert post.evidence() == 2 * R(1, 20) * R(1, 3)
    listed = sb.PolynomialModel([P, Q], [coin, list(both.values())])
    assert listed.posterior([[1, 1], [2, 0]]).evidence() == post.evidence()
    assert listed.posterior([1, 1, 2, 0]).evidence() == post.evidence()
    assert post.update({"second": {"no": 1}}).mean("q") == named.posterior([1, 1, 2, 1]).mean("q")


def test_factors_alone_have_no_evidence():
    with pytest.raises(sb.InputError, match="PolynomialModel"):
        sb.posterior([P], {"p": 2}).evidence()


def test_a_posterior_is_the_next_prior():
    first, second = {"1 - p": 2, "2 + p": 3}, {"p*q + 1": 2, "2*p": 1}
    before = pickle.loads(pickle.dumps(sb.posterior(sb.Beta("p", 2, 1), first)))
    after, both = (
        sb.posterior([before, Q], second),
        sb.posterior([sb.Beta("p", 2, 1), Q], first | second),
    )
    assert after.mean("p") == both.mean("p")
    assert (
        after.normalizing_constant() == both.normalizing_constant() / before.normalizing_constant()
    )
    assert "Beta('p', 2, 3)" in repr(before.family)


def test_dickey_blocks():
    prior = sb.Dickey({"x": 1, "y": 1}, [[2], [1]], [1])
    assert sb.posterior([prior, P], {"x*p": 1}).normalizing_constant() == R(5, 18)


def test_symbols():
    a, n, z = sympy.symbols("a n z", positive=True)
    assert (
        sympy.simplify(sb.posterior(sb.Beta("p", a, 1), {"p": n}).mean("p") - (a + n) / (a + n + 1))
        == 0
    )
    p = sympy.Symbol("p")
    model = sb.PolynomialModel(P, {"yes": z * p, "no": 1 - z * p})
    assert sympy.expand(model.posterior([1, 1]).evidence()) == z - 2 * z**2 / 3


def test_negative_and_fractional_powers():
    assert sb.posterior(P, {"p": "-1/2"}).normalizing_constant() == 2
    value = sb.posterior(P, {"1 + p": -1}).normalizing_constant(digits=20)
    assert str(value) == "0.69314718055994530942"


@pytest.mark.parametrize(
    "factor",
    [
        "2*p - 1",
        sympy.sqrt(3) * (2 * sympy.Symbol("p") - 1),
        "(p - 1/3)^2 - 1/10^12",
        "p - q",
        "(2*p - 1)^101 + 1/2",
        "0.999 - p*q*a",
        "(p - 0.3)^2 + (q - 0.6)^2 + (a - 0.2)^2 - 1/10^6",
        "o - a*b",
        "-1",
    ],
)
def test_a_factor_that_is_negative_somewhere(factor):
    with pytest.raises(sb.InputError, match=r"factor 2.* is negative"):
        sb.posterior([P, Q, ALLELES], [("p", 1), (factor, 2)])


@pytest.mark.parametrize(
    ("factor", "constant"),
    [
        ("(2*p - 1)^2", R(1, 3)),
        ("1 - p*q", R(3, 4)),
        ("(p - q)^2", R(1, 6)),
        ("1 - 4*p*(1 - p)", R(1, 3)),
    ],
)
def test_a_factor_that_only_touches_zero(factor, constant):
    assert sb.posterior([P, Q], {factor: 1}).normalizing_constant() == constant


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sb.posterior([P], {"pp": 1}), "factor 1.*'pp'"),
        (lambda: sb.posterior([P, sb.Dirichlet({"p": 1, "r": 1})], {}), "'p' is in two blocks"),
        (lambda: sb.posterior([sb.Dirichlet([1, 1])], {}), "prior 1.*name"),
        (lambda: sb.posterior([], {}), "priors"),
        (lambda: sb.posterior([P, "q"], {}), "prior 2"),
        (lambda: sb.posterior([ALLELES], {"a + b + o - 1": 1}), "probability zero"),
        (lambda: sb.posterior([P], {"0": 1}), "probability zero"),
        (lambda: sb.posterior([P], {"__import__('os').getcwd()": 1}), "factor 1"),
        (lambda: sb.posterior([P], {"1/p": 1}), "factor 1"),
        (lambda: sb.posterior([P], {"p": "many"}), "power"),
        (lambda: sb.posterior([P], ["p"]), "factor 1"),
        (lambda: sb.posterior([P], {"p": -1}), "improper|diverges"),
        (lambda: sb.posterior([sb.Beta("p", 0, 0)], {"p": 3}), "improper|diverges"),
        (lambda: sb.PolynomialModel(P, {"yes": "p", "no": "1 - p^2"}), "not 1"),
        (lambda: sb.PolynomialModel(P, {"yes": "2*p", "no": "1 - 2*p"}), "outcome 'no'.* negative"),
        (
            lambda: sb.PolynomialModel(P, {"yes": 1, "no": 0}).posterior([1, 1]),
            "no.*probability zero",
        ),
        (lambda: sb.PolynomialModel(ALLELES, ABO).posterior({"X": 1}), "unknown label 'X'"),
        (lambda: sb.PolynomialModel(ALLELES, ABO).posterior({"A": 0.5}), "whole number"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(sb.InputError, match=message):
        attempt()


def test_a_mixture_is_found_when_written_with_betas():
    counts = dict(enumerate((51, 18, 73, 25, 75)))
    coins = {f"s*t^{4 - i}*(1-t)^{i} + (1-s)*r^{4 - i}*(1-r)^{i}": n for i, n in counts.items()}
    assert sb.posterior([sb.Beta(name, 1, 1) for name in "str"], coins).explain("s").seconds < 10
