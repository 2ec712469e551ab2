from math import comb, pi, sqrt

import numpy as np
import pytest
from support.draws_models import HEXAGON, betas, flat, hexagon_rule, square_rule

import symbayes as sb


def test_a_coin_by_hand():
    model = sb.PolynomialModel([sb.Beta("p", 2, 2)], {"heads": "p", "tails": "1 - p"})
    normal = model.posterior([5, 13]).laplace()
    sd = sqrt(0.3 * 0.7 / 20)
    assert (normal.mean("p"), normal.sd("p")) == pytest.approx((0.3, sd))
    assert normal.sd("p^2") == pytest.approx(0.6 * sd)
    assert float(normal.evidence()) == pytest.approx(
        comb(18, 5) * 6 * 0.3**6 * 0.7**14 * sqrt(2 * pi) * sd
    )
    assert "Laplace" in str(normal)


def test_a_multinomial_covariance():
    p = np.array([0.2, 0.3, 0.5])
    normal = flat("abc", {"a": 2, "b": 3, "c": 5}).laplace()
    assert np.array(normal.cov()) == pytest.approx((np.diag(p) - np.outer(p, p)) / 10)
    assert normal.cov("a", "b + c") == pytest.approx(-0.016)


def test_a_boundary_mode_falls_back_on_log_ratios():
    normal = betas("p", {"p": 8}).laplace()
    assert (normal.mean("p"), normal.var("p")) == pytest.approx((0.9, 0.009))
    assert "on the boundary" in str(normal)


def test_tied_modes_are_all_counted():
    u, v, weights = square_rule(400)
    same = u * v + (1 - u) * (1 - v)
    weights = weights * (2 * same) ** 900 * (16 * u * v * (1 - u) * (1 - v)) ** 100
    normal = betas("pq", {"2*p*q + 2*(1-p)*(1-q)": 900, "16*p*q*(1-p)*(1-q)": 100}).laplace()
    assert float(normal.normalizing_constant()) == pytest.approx(weights.sum(), rel=0.02)
    assert normal.mean("p") == pytest.approx(0.5)
    assert normal.var("p") == pytest.approx(weights @ (u - 0.5) ** 2 / weights.sum(), rel=0.02)


@pytest.mark.parametrize("alpha", [1, 3])
def test_the_constant_on_a_polytope(alpha):
    counts = np.array([60, 100, 80, 90, 50, 70])
    model = sb.FixedRatioModel(HEXAGON)
    prior = sb.PolytopeDirichlet(alpha)
    # Theta is held near its mean, so that only lambda's side varies.
    normal = model.posterior(counts, lambda_prior=prior, theta_prior=sb.Dirichlet(10**9)).laplace()
    points, weights = hexagon_rule()
    weights = weights * points.prod(axis=0) ** (alpha - 1)
    ratio = 6  # Each psi is lambda / 3, against the 2 lambda below.
    truth = weights @ ((2 * points.T) ** counts).prod(axis=1) / weights.sum()
    assert float(
        normal.normalizing_constant() * ratio ** int(counts.sum())
    ) / truth == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize(
    "factors", [{"1 - (2*p - 1)^4": 200}, {"1 - (p - q)^4/2 - (p + q - 1)^4/2": 500}]
)
def test_a_flat_top_is_fitted_by_its_width(factors):
    post = sb.posterior([sb.Beta("p", 1, 1), sb.Beta("q", 1, 1)], factors)
    normal = post.laplace()
    assert "flat" in str(normal)
    assert normal.mean("p") == pytest.approx(0.5, abs=1e-3)
    assert normal.sd("p") == pytest.approx(float(post.sd("p", digits=3)), rel=0.4)
    assert normal.normalizing_constant() / post.normalizing_constant(3) == pytest.approx(1, rel=0.4)


def test_a_mixture_whose_log_ratios_have_a_flat_top():
    blocks = [sb.Dirichlet({f"{v}{i}": 1 for i in range(4)}) for v in "abcd"]
    cells = {
        f"s*a{i}*b{j} + (1 - s)*c{i}*d{j}": 4 if i == j else 2 for i in range(4) for j in range(4)
    }
    normal = sb.posterior([sb.Beta("s", 1, 1), *blocks], cells).laplace()
    assert (normal.mean("s"), normal.mean("a0")) == pytest.approx((0.5, 0.25), abs=1e-3)
    assert 0.1 < normal.sd("a0") < 0.2
