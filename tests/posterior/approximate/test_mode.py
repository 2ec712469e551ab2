import mpmath
import numpy as np
import pytest
import sympy
from support.draws_models import CYCLE, HEXAGON, betas, flat, hexagon_rule, linkage, square_rule
from sympy import Rational

import symbayes as sb

pytestmark = pytest.mark.filterwarnings("ignore:this mode is not proven")
TWO_COINS = {
    f"s*p^{4 - k}*(1-p)^{k} + (1-s)*q^{4 - k}*(1-q)^{k}": n
    for k, n in enumerate([51, 18, 73, 25, 75])
}


def test_dirichlet_modes_are_exact_on_the_boundary_too():
    post = flat("abc", {"b": 1, "c": 2})
    assert post.mode() == [0, Rational(1, 3), Rational(2, 3)]
    assert post.mode("a", digits=20) == 0
    assert (post.modes()[0].kind, post.modes()[0].zeros) == ("boundary", ("a",))


def test_symbolic_counts():
    m, n = sympy.symbols("m n", positive=True)
    assert sympy.simplify(betas("p", {"p": m, "1 - p": n}).mode("p") - m / (m + n)) == 0


@pytest.mark.parametrize("scale", [1, 10**20])
def test_a_quadratic_root_and_its_second_derivative(scale):
    post, p = linkage(scale), (15 + sympy.sqrt(53809)) / 394
    assert sympy.simplify(post.mode("p") - p) == 0
    bend = -scale * (125 / (2 + p) ** 2 + 38 / (1 - p) ** 2 + 34 / p**2)
    with mpmath.workdps(220):
        assert (
            abs(post.mode("p", digits=200) / mpmath.mpf(p.evalf(220)) - 1) < mpmath.mpf(10) ** -200
        )
        found = post.modes(digits=50)[0].second_derivatives()["p", "p"]
        assert abs(found / mpmath.mpf(bend.evalf(60)) - 1) < 1e-50


@pytest.mark.parametrize("seed", range(15))
def test_censored_modes_against_expectation_maximisation(seed):
    rng = np.random.default_rng(seed)
    forms = np.vstack([np.eye(4), rng.integers(0, 4, (4, 4)) + np.eye(4)]).astype(int)
    counts = np.r_[rng.integers(0, 3, 4) * 5, rng.integers(1, 30, 4)] * 10 ** int(
        rng.integers(0, 8)
    )
    texts = [" + ".join(f"{c}*{v}" for c, v in zip(row, "abcd", strict=True)) for row in forms]
    post = flat("abcd", list(zip(texts, counts, strict=True)))
    x, seen = np.full(4, 0.25), counts > 0
    for _ in range(3000):
        x = x * ((counts[seen] / (forms[seen] @ x)) @ forms[seen]) / counts.sum()
    assert np.array(post.mode(digits=12), float) == pytest.approx(x, abs=1e-7)
    assert post.modes().is_proven


def test_many_digits_and_second_derivatives_in_two_dimensions():
    post = flat("abc", {"a": 30, "b": 36, "c": 22, "a + b": -35, "b + c": -35, "a + c": -18})
    assert post.modes().is_proven
    with pytest.raises(sb.NoExactFormError, match="digits="):
        post.mode("a")

    def height(a, b):
        terms = {a: 30, b: 36, 1 - a - b: 22}
        rest = 35 * mpmath.log((a + b) * (1 - a)) + 18 * mpmath.log(1 - b)
        return sum(n * mpmath.log(x) for x, n in terms.items()) - rest

    with mpmath.workdps(120):
        slopes = [lambda *x, n=n: mpmath.diff(height, x, n) for n in ((1, 0), (0, 1))]
        root = mpmath.findroot(slopes, (0.4, 0.34))
        assert abs(post.mode("a*b", digits=100) - root[0] * root[1]) < mpmath.mpf(10) ** -100
        matrix = post.modes()[0].second_derivatives(digits=40)
        for pair, orders in {"aa": (2, 0), "ab": (1, 1), "bb": (0, 2)}.items():
            assert abs(matrix[tuple(pair)] / mpmath.diff(height, tuple(root), orders) - 1) < 1e-40


def test_a_rational_mode_is_recognised():
    post = flat("abc", {"a": 5, "b": 3, "c": 1, "b + c": 4})
    assert post.mode() == [Rational(5, 13), Rational(6, 13), Rational(2, 13)]
    assert post.modes()[0].second_derivatives()["a", "b"] == -Rational(169, 4)


def test_a_level_slope_at_the_boundary():
    # The free maximum has a = 0 exactly.
    post = flat("abc", {"3*a + b + c": 1, "b": 1, "c": 1})
    assert post.mode() == [0, Rational(1, 2), Rational(1, 2)]


def test_mirror_modes_are_a_tie():
    post = betas("spq", TWO_COINS)
    first, second = post.modes(digits=20)
    assert not post.modes().is_proven
    assert mpmath.almosteq(first.value("p"), second.value("q"), 1e-15)
    with pytest.raises(sb.InputError, match="2 tied modes"):
        post.mode("p")
    with pytest.warns(UserWarning, match="not proven to be global"):
        both = post.mode("p + q", digits=20)
    assert mpmath.almosteq(both, first.value("p") + first.value("q"), 1e-15)
    assert "2 tied modes" in str(post.modes())


def test_ties_on_a_line_are_proven():
    found = betas("p", {"(2*p - 1)^2": 1, "p": 1, "1 - p": 1}).modes()
    assert found.is_proven
    assert {each.value("p") for each in found} == {(2 + s * sympy.sqrt(2)) / 4 for s in (1, -1)}


@pytest.mark.parametrize("seed", range(10))
def test_no_point_of_a_grid_is_higher(seed):
    rng = np.random.default_rng(seed)
    u, v, _ = square_rule()
    factors, coefficients = [], rng.integers(1, 9, (4, 4)) ** 3
    counts = rng.integers(1, 9, 4)
    for row, n in zip(coefficients, counts, strict=True):
        factors.append(("{}*p*q + {}*p*(1-q) + {}*(1-p)*q + {}*(1-p)*(1-q)".format(*row), n))

    def height(p, q):
        return counts @ np.log(coefficients @ [p * q, p * (1 - q), (1 - p) * q, (1 - p) * (1 - q)])

    point = map(float, betas("pq", factors).modes()[0].value(digits=12))
    assert height(*point) >= height(u, v).max()


def test_ridges_are_named_and_what_they_fix_has_a_mode():
    for post, fixed, loose, value in [
        (flat("abc", {"a + b": 3, "c": 1}), "a + b", "a", Rational(3, 4)),
        (betas("pq", {"p*q": 30, "1 - p*q": 50}), "p*q", "p", Rational(3, 8)),
        (betas("pq", {"p": 1, "1 - p": 2}), "p", "q", Rational(1, 3)),
    ]:
        assert post.mode(fixed) == value
        assert [(each.kind, each.ridge) for each in post.modes()] == [("ridge", 1)]
        with pytest.raises(sb.InputError, match="ridge of dimension 1"):
            post.mode(loose)


def test_modes_on_polytopes():
    assert sb.FixedRatioModel(CYCLE).posterior([1, 2, 3, 4]).mode("lambda_1") == Rational(2, 5)
    points, _ = hexagon_rule()
    for counts in ([3, 1, 1, 2, 5, 4], [9, 0, 1, 0, 0, 4], [1, 0, 0, 0, 0, 1]):
        found = sb.FixedRatioModel(HEXAGON).posterior(counts).mode("lambda", digits=15)
        best = (np.array(found, float) ** counts).prod()
        assert 1 <= best / (points.T**counts).prod(axis=1).max() < 1.01


@pytest.mark.parametrize(
    ("post", "message"),
    [
        (lambda: sb.posterior([sb.Beta("p", "1/2", 2)], {"1 + p": 3}), "unbounded"),
        (lambda: flat("abc", {"a + b": "-1/2", "c": 2, "a + 2*c": 1}), "unbounded"),
        (lambda: betas("pq", {"p + q": "-1/2"}), "unbounded"),
        (lambda: flat("abc", {"a": 1, "b": 1, "a + b": -2, "c": 1}), "only in the limit"),
    ],
)
def test_no_mode(post, message):
    with pytest.raises(sb.InputError, match=message):
        post().mode(digits=5)


def test_a_pole_on_a_polytope_is_found_beside_a_local_maximum():
    prior = sb.PolytopeDirichlet(["9/10", 1, 1, 1, 1, 1])
    post = sb.FixedRatioModel(HEXAGON).posterior([0, 5, 5, 5, 50, 50], lambda_prior=prior)
    with pytest.raises(sb.InputError, match="unbounded as 'lambda_1'"):
        post.mode("lambda", digits=5)


def test_rho_is_a_ratio_at_the_polytopes_mode():
    # With t = rho_2 and u = rho_3, the density is t^4 (1 - t)^6 u^2 (1 - u)^3.
    model = sb.FixedRatioModel([[1, 1, 0, 0], [0, 1, 1, 1]])
    post = model.posterior([1, 4, 2, 3])
    assert post.mode("rho") == [Rational(n, 5) for n in (3, 2, 2, 3)]
    assert post.mode("rho_3^2 + lambda_3", digits=12) == pytest.approx(0.16 + 0.24)
    assert post.laplace().sd("rho_3") == pytest.approx((0.4 * 0.6 / 5) ** 0.5)
    for counts, reason in ([3, 4, 0, 0], "ridge"), ([0, 4, 0, 0], "0/0"):
        with pytest.raises(sb.InputError, match=reason):
            model.posterior(counts).mode("rho_3")
