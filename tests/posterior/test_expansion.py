import random
from fractions import Fraction

import pytest
import sympy
from support.ratio_models import EXAMPLE_4_1, EXAMPLE_4_2, quasi_incremental, sets

import symbayes as sb


def test_a_small_case_by_hand():
    # The integral of t (1 + t)^2 is 17/12.
    expansion = sb.posterior([sb.Beta("t", 1, 1)], {"1 + t": 2, "t": 1}).expansion()
    assert expansion.has(sympy.Sum) and expansion.has(sympy.beta)
    assert expansion.doit() == sympy.Rational(17, 12)
    assert r"\operatorname{B}\left(" in sympy.latex(expansion)


@pytest.mark.parametrize("seed", range(10))
def test_doit_gives_the_constant_and_the_moments(seed):
    rng = random.Random(seed)
    Z = quasi_incremental(rng, rng.randint(2, 4)) if seed else sets("124,235,136")
    prior = sb.Dirichlet(Fraction(rng.randint(1, 6), rng.randint(1, 3)))
    post = sb.FixedRatioModel(Z).posterior([rng.randrange(4) for _ in Z[0]], prior)
    constant = post.normalizing_constant()
    assert post.expansion().doit() == constant
    assert not post.expansion().has(sympy.hyper, sympy.gamma)
    for of in (f"psi_{len(Z[0])}", "2*lambda_2^2 - theta_1 + 1"):
        assert post.expansion(of).doit() == constant * post.mean(of)


def test_a_vector_has_one_for_each_entry():
    post = sb.FixedRatioModel(EXAMPLE_4_1).posterior([7, 12, 9, 14, 6])
    assert sum(each.doit() for each in post.expansion("theta")) == post.normalizing_constant()


def test_symbols_stay_symbols():
    r, z = sympy.symbols("r z")
    expansion = sb.FixedRatioModel([[1, 1, 0], [0, z, 1]]).posterior([1, r, 2]).expansion()
    expected = sb.FixedRatioModel([[1, 1, 0], [0, "1/3", 1]]).posterior([1, 4, 2])
    assert expansion.subs({r: 4, z: sympy.Rational(1, 3)}).doit() == expected.normalizing_constant()


def test_its_length_does_not_grow_with_the_counts():
    post = sb.FixedRatioModel(EXAMPLE_4_2).posterior([10**9] * 7)
    assert len(str(post.expansion())) < 1200


def test_an_improper_prior_has_none():
    post = sb.posterior([sb.Beta("t", 0, 0)], {"t": 2, "1 - t": 1})
    with pytest.raises(sb.InputError, match="improper"):
        post.expansion()
