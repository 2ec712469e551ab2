import pickle
from math import comb, log

import mpmath
import numpy as np
import pytest
import sympy
from support.draws_models import (
    HEXAGON,
    betas,
    flat,
    hexagon_rule,
    linkage,
    square_rule,
    triangle_rule,
    within_errors,
)

import symbayes as sb
from symbayes.posterior.approximate import density, sample


def agrees_with_rule(draws, values, weights):
    mass = weights.sum()
    for name, x in values.items():
        mean = weights @ x / mass
        assert within_errors(draws.mean(name), mean)
        assert within_errors(draws.sd(name), np.sqrt(weights @ (x - mean) ** 2 / mass))
    return mass


@pytest.mark.parametrize("seed", range(12))
def test_elimination_gives_independent_draws_and_the_constant(seed):
    rng = np.random.default_rng(seed)
    a, b, c, weights = triangle_rule()
    terms = {"a": a, "b": b, "c": c, "a*b": a * b, "c^2": c * c, "1": 1}
    factors = []
    for _ in range(3):
        chosen = {
            str(t): int(rng.integers(1, 9)) for t in rng.choice(list(terms), 2, replace=False)
        }
        n = int(rng.integers(0, 7))
        factors.append((" + ".join(f"{k}*{t}" for t, k in chosen.items()), n))
        weights = weights * sum(k * terms[t] for t, k in chosen.items()) ** n
    draws = flat("abc", factors).sample(4000, seed=seed)
    assert draws.independent
    mass = agrees_with_rule(draws, {"a": a, "b*c": b * c}, weights)
    assert float(draws.normalizing_constant()) == pytest.approx(mass, rel=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_tempering_with_fractional_and_negative_powers(seed):
    rng = np.random.default_rng(seed)
    a, b, c, weights = triangle_rule()
    n, m, k = (int(x) for x in rng.integers(2, 12, 3))
    factors = {"a": n, "b": 3, "c": k, "a + 2*b + 3*c": -m, "5*a + b + c": f"{2 * k + 1}/2"}
    weights = weights * a**n * b**3 * c**k * (a + 2 * b + 3 * c) ** -m * (4 * a + 1) ** (k + 0.5)
    draws = flat("abc", factors).sample(5000, seed=seed)
    assert not draws.independent
    mass = agrees_with_rule(draws, {"a": a, "b": b, "c": c}, weights)
    assert within_errors(draws.normalizing_constant(), mass)
    assert min(draws.effective_size()) > 1000


@pytest.mark.parametrize(
    ("counts", "independent"), [([3, 0, 1, 2, 0, 4], True), ([90, 200, 10, 150, 20, 300], False)]
)
def test_a_triangulated_polytope(counts, independent):
    points, weights = hexagon_rule()
    draws = sb.FixedRatioModel(HEXAGON).posterior(counts).sample(4000, seed=1)
    assert draws.independent == independent
    weights = weights * (points.T**counts).prod(axis=1)
    agrees_with_rule(draws, {f"lambda_{j + 1}": points[j] for j in range(6)}, weights)
    Z = np.array(sympy.Matrix(HEXAGON), float)
    assert draws["lambda"] @ Z.T == pytest.approx(1)
    assert draws["p"].shape == (4000, 5, 6)


def test_the_constant_on_a_polytope_is_that_of_the_exact_engine():
    post = sb.FixedRatioModel(HEXAGON).posterior([3, 0, 1, 2, 0, 4])
    exact = float(post.normalizing_constant())
    assert float(post.sample(10, seed=0).normalizing_constant()) == pytest.approx(exact, rel=1e-9)


def test_walking_estimates_the_constant(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_PIECES", 1)
    post = sb.FixedRatioModel(
        HEXAGON,
    ).posterior([3, 0, 1, 2, 0, 4], lambda_prior=sb.PolytopeDirichlet(2))
    draws = post.sample(2000, seed=0)
    assert not draws.independent
    assert within_errors(draws.normalizing_constant(), float(post.normalizing_constant()))


def test_two_modes_of_unequal_mass():
    u, v, weights = square_rule(300)
    mixed = {"p*q + (1-p)*(1-q)": "601/2", "p*(1-q) + (1-p)*q": 60, "p": 2}
    weights = weights * (u * v + (1 - u) * (1 - v)) ** 300.5 * (u + v - 2 * u * v) ** 60 * u**2
    draws = betas("pq", mixed).sample(8000, seed=3)
    assert within_errors(draws.probability("p < 1/2"), weights[u < 0.5].sum() / weights.sum())
    assert within_errors(draws.normalizing_constant(), weights.sum())


def test_a_billion_counts():
    draws = linkage(10**7).sample(2000, seed=0)
    mode = (15 + 53809**0.5) / 394
    information = 10**7 * (125 / (2 + mode) ** 2 + 38 / (1 - mode) ** 2 + 34 / mode**2)
    assert within_errors(draws.mean("p"), mode)
    assert within_errors(draws.sd("p"), information**-0.5)


@pytest.mark.parametrize("power", [6, "13/2"])
def test_tiny_parameters(power):
    # With b near 0, nearly all mass is at the corners, in proportion to the likelihood there.
    post = sb.posterior([sb.Dirichlet(dict.fromkeys("abc", "1/1000"))], {"6*a + 5*b + 4*c": power})
    corners = np.array([6, 5, 4]) ** float(sympy.Rational(power))
    draws = post.sample(4000, seed=0)
    assert np.isfinite(draws.values()).all()
    for mean, corner in zip(draws.mean(), corners / corners.sum(), strict=True):
        assert abs(mean - corner) < 0.003 + 4 * mean.standard_error < 0.06


def test_a_factor_that_changes_sign_under_an_even_power():
    draws = betas("pq", {"(p - q)^2": 1}).sample(4000, seed=0)
    assert within_errors(draws.normalizing_constant(), 1 / 6)
    assert within_errors(draws.mean("p*q"), 1 / 6)


def test_estimates_of_a_beta():
    model = sb.PolynomialModel([sb.Beta("p", 1, 1)], {"heads": "p", "tails": "1 - p"})
    draws = model.posterior([2, 0]).sample(20_000, seed=5)
    assert within_errors(draws.quantile("p", "1/8"), 0.5)
    assert within_errors(draws.probability("1/4 < p^2 < 9/16"), 19 / 64)
    assert within_errors(draws.var("p"), 3 / 80)
    assert within_errors(draws.cov("p", "p^2"), 1 / 2 - 9 / 20)
    assert within_errors(draws.corr("p", "p^2"), 0.05 / (3 / 80 * (3 / 7 - 9 / 25)) ** 0.5)
    assert draws.probability("p > 2").standard_error > 0
    assert float(model.posterior([3, 4]).sample(1, seed=0).evidence()) == pytest.approx(1 / 8)


def test_a_constant_below_the_range_of_floats():
    constant = betas("p", {"p": 2000, "1 - p": 2000}).sample(1, seed=0).normalizing_constant()
    assert float(mpmath.log(constant)) == pytest.approx(-log(4001 * comb(4000, 2000)))


def test_standard_errors_are_calibrated():
    a, b, c, weights = triangle_rule()
    weights = weights * a**3 * (a + 4 * b + c) ** 7.5
    post = flat("abc", {"a": 3, "a + 4*b + c": "15/2"})
    runs = [post.sample(1000, seed=seed) for seed in range(25)]
    for truth, ask in [
        (weights @ b / weights.sum(), lambda d: d.mean("b")),
        (weights.sum(), lambda d: d.normalizing_constant()),
    ]:
        scores = [float((each - truth) / each.standard_error) for each in map(ask, runs)]
        assert 0.55 < np.sqrt(np.mean(np.square(scores))) < 1.5


def test_the_seed_fixes_the_draws():
    post = flat("abc", {"a + 2*b": "5/2"})
    first, again, other = (post.sample(77, seed=seed) for seed in (1, 1, 2))
    assert (first.values() == again.values()).all()
    assert (first.values() != other.values()).all()
    assert first.values().shape == (77, 3)
    assert "Monte Carlo" in str(first)
    assert pickle.loads(pickle.dumps(first.mean("a"))).standard_error > 0


def test_draws_convert_for_arviz():
    draws = sb.CensoredModel(["x", "y"]).posterior({"x": 3, "y": 1}).sample(400, seed=0)
    theta = draws.to_xarray()["theta"]
    assert theta.dims == ("chain", "draw", "theta_dim_0")
    assert (theta.sel(theta_dim_0="y").values.ravel() == draws["theta_2"]).all()


def test_sparse_products_match_dense_ones(monkeypatch):
    monkeypatch.setattr(density, "_CELLS_AN_ENTRY", 0)
    matrix = density.Sparse([(2, 1, 3.0), (0, 0, 1.0), (2, 0, -1.0)], 4, 2)
    assert matrix(np.array([[1.0, 2], [3, 4]])).tolist() == [[1, 2], [0, 0], [8, 10], [0, 0]]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: linkage().sample(0), "positive whole"),
        (lambda: linkage().sample(2.5), "positive whole"),
        (lambda: linkage().sample(5, seed=-1), "seed"),
        (lambda: linkage().sample(5).quantile("p", 2), "from 0 to 1"),
        (lambda: linkage().sample(10**14), "ask for fewer"),
        (lambda: betas("p", {"p": sympy.Symbol("n")}).sample(5), "symbols"),
        (lambda: betas("pq", {"p - q + 1/2": 1}).sample(5), "negative"),
        (lambda: flat("abc", {"a + 2*b": -3, "a + c": 1}).sample(5), "diverges"),
    ],
)
def test_bad_input(ask, message):
    with pytest.raises(sb.SymbayesError, match=message):
        ask()


def test_a_mixture_typed_with_a_minus_is_drawn_exactly_or_with_a_warning():
    priors, mixture = [sb.Beta("a", 1, 20), sb.Beta("p", "3/2", "1/1000")], "a*p + (1-a)*(1-p)"
    post = sb.posterior(priors, {mixture: 50})
    draws = post.sample(2000, seed=2)
    assert draws.independent
    assert within_errors(draws.mean("p"), float(post.mean("p")))
    with pytest.warns(UserWarning, match="runs differ"):
        sb.posterior(priors, {mixture: "101/2"}).sample(100, seed=2)


def test_particles_leave_a_priors_spike_in_the_right_proportion():
    post = sb.posterior([sb.Beta("p", "1/1000", 1)], {"1 + 20*p": "5/2"})
    draws = post.sample(20_000, seed=1)
    assert within_errors(draws.mean("p"), float(post.mean("p", digits=6)))
    assert draws.mean("p").standard_error < 0.01


def test_a_divergence_written_with_a_minus_is_refused():
    with pytest.raises(sb.InputError, match="diverges"):
        sb.posterior([sb.Beta("p", 1, 1), sb.Beta("q", 1, 1)], {"1 - p*q": -2}).sample(100, seed=1)
