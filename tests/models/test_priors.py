import pandas as pd
import pytest
import sympy
from sympy import Rational as R

import symbayes as sb

G2 = [["3/4", "1/4"], ["1/4", "3/4"]]


def test_each_posterior_has_the_narrowest_family():
    flat, smooth = sb.CensoredModel(3), sb.CensoredModel(2, sb.FilteredDirichlet(G2, [1, 2]))
    assert isinstance(flat.posterior({1: 2, (1, 2, 3): 5}).family, sb.Dirichlet)
    dickey = flat.posterior({1: 2, (1, 2): 3}).family
    assert isinstance(dickey, sb.Dickey)
    assert (list(dickey.b), dickey.G.tolist(), list(dickey.n)) == ([3, 1, 1], [[1], [1], [0]], [3])
    assert isinstance(smooth.posterior().family, sb.FilteredDirichlet)
    filtered = smooth.posterior([4, 5]).family
    assert isinstance(filtered, sb.FilteredDickey)
    assert (
        filtered.forms.tolist()
        == filtered.G.tolist()
        == sympy.Matrix([[3, 1], [1, 3]]).applyfunc(lambda x: x / 4).tolist()
    )
    assert (list(filtered.b), list(filtered.n)) == ([1, 2], [4, 5])
    assert "3/4*alpha_1 + 1/4*alpha_2" in repr(filtered)


def test_dickey_priors():
    # The density is (2 x + (1 - x)) / (3/2).
    assert sb.CensoredModel(2, sb.Dickey(1, [[2], [1]], [1])).posterior().mean("theta_1") == R(5, 9)
    prior = sb.FilteredDickey(G2, [1, 1], [[2], [1]], [1])
    assert sb.CensoredModel(2, prior).posterior().mean("theta_1") == R(1, 4) + R(5, 18)


def test_labelled_priors_match_by_name():
    G = pd.DataFrame([[0.5, 0], [0.5, 1]], index=["b", "a"])
    assert sb.CensoredModel(["a", "b"], sb.FilteredDirichlet(G)).posterior().mean("theta_1") == R(
        3, 4
    )
    unlabelled = sb.FilteredDirichlet(G.reset_index(drop=True))
    assert sb.CensoredModel(["a", "b"], unlabelled).posterior().mean("theta_1") == R(1, 4)
    dickey = sb.Dickey({"b": 1, "a": 1}, {"a": {"f": 2}, "b": {"f": 1}}, {"f": 1})
    assert sb.CensoredModel(["a", "b"], dickey).posterior().mean("theta_1") == R(5, 9)


def test_densities():
    assert sb.Dirichlet([2, 3]).pdf(["1/2", "1/2"]) == R(3, 2)
    assert sb.Dirichlet("1/2").pdf(["1/2", "1/2"]) == 2 / sympy.pi
    assert sb.Dickey(1, [[2], [1]], [1]).pdf([1, 0]) == R(4, 3)
    # theta_1 = 1/4 + alpha_1 / 2, and alpha_1 has the density 2 alpha_1.
    prior = sb.FilteredDirichlet(G2, [2, 1])
    assert prior.pdf([0.3, 0.7], of="alpha") == R(3, 5)
    assert prior.pdf([0.3, 0.7]) == R(2, 5)
    assert float(prior.pdf([0.3, 0.7], digits=10)) == pytest.approx(0.4)
    assert prior.pdf([0.2, 0.8]) == 0


def test_a_posterior_density_integrates_to_one():
    family = sb.CensoredModel(2, sb.FilteredDirichlet(G2, [2, 1])).posterior([2, 1]).family
    x, y = sympy.symbols("theta_1 theta_2")
    assert sympy.integrate(family.pdf().subs(y, 1 - x).expand(), (x, R(1, 4), R(3, 4))) == 1


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sb.FilteredDirichlet([[1, 0.5], [0, 0.4]]), "column 2: the entries sum to 9/10"),
        (lambda: sb.FilteredDirichlet([[1.5], [-0.5]]), "row 2, column 1: -1/2 is negative"),
        (lambda: sb.FilteredDirichlet(G2, [1, 1, 1]), "b: there are 3 values"),
        (lambda: sb.FilteredDirichlet(G2, [1, -1]), "negative"),
        (lambda: sb.Dickey(1, [[0], [0]], [1]), "every entry is zero"),
        (lambda: sb.Dickey(1, [[1], [2]], [1, 1]), "n: there are 2 values"),
        (lambda: sb.FilteredDirichlet([[0.5, 0.5]] * 2).pdf([0.5, 0.5]), "not invertible"),
        (lambda: sb.FilteredDirichlet(G2).pdf([0.5, 0.6]), "sum to 11/10"),
        (lambda: sb.Dickey([0, 1], [[2], [1]], [1]).pdf([0.5, 0.5]), "improper|diverges"),
        (lambda: sb.Dirichlet("1/2").pdf([0, 1]), "infinite"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(sb.InputError, match=message):
        attempt()
