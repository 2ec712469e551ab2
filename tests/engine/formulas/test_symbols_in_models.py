"""Numbers put into a formula give exactly what the numeric engine gives."""

import random
import runpy
from fractions import Fraction
from pathlib import Path

import mpmath
import pytest
import sympy
from support.ratio_models import EXAMPLE_4_1, EXAMPLE_4_2, G3, quasi_incremental, random_z
from sympy import Rational

import symbayes as sb

R = sympy.symbols("r1:13", integer=True, nonnegative=True)
PLAIN = sympy.symbols("n1:13")
a, b, z = sympy.symbols("a b z")


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.slow) for s in range(quick, slow))]


def few(rng, size):
    return [rng.choice([0, 0, 1, 2, 3]) for _ in range(size)]


def agree(make, symbols, points, queries):
    """``make`` takes symbols or numbers, and gives a posterior."""
    formulas = [query(make(symbols)) for query in queries]
    for point in points:
        numeric = make(point)
        for query, formula in zip(queries, formulas, strict=True):
            assert not formula.has(sympy.Integral)
            assert formula.subs(dict(zip(symbols, point, strict=True))).doit() == query(numeric)


def ratio_queries(rng, Z):
    i, j = rng.randint(1, len(Z)), rng.randint(1, len(Z[0]))
    return [
        lambda post: post.evidence(),
        lambda post: post.mean(f"psi_{j}"),
        lambda post: post.cov(f"lambda_{j}", "lambda_1"),
        lambda post: post.var(f"theta_{i}"),
    ]


@pytest.mark.parametrize("seed", seeds(8, 120))
def test_counts_of_fixed_ratio_models(seed):
    rng = random.Random(seed)
    Z = quasi_incremental(rng, rng.randint(2, 4))
    model, m = sb.FixedRatioModel(Z), len(Z[0])
    kind = rng.choice([sb.PolytopeDirichlet, sb.NestedDirichlet, sb.IndependentDirichlet])
    alpha = [
        Fraction(rng.randint(1, 5), 3) if kind is sb.IndependentDirichlet else rng.randint(1, 2)
        for _ in range(m)
    ]
    priors = {
        "lambda_prior": kind(alpha),
        "theta_prior": sb.Dirichlet(Fraction(rng.randint(1, 4), 3)),
    }
    points = [[0] * m, few(rng, m)]
    symbols = rng.choice([R, PLAIN])[:m]
    agree(lambda counts: model.posterior(counts, **priors), symbols, points, ratio_queries(rng, Z))


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_counts_of_any_feasible_z(seed):
    rng = random.Random(seed)
    while not sb.structure(Z := random_z(rng, 3, 5)).is_feasible:
        pass
    model = sb.FixedRatioModel(Z)
    agree(model.posterior, R[:5], [[0] * 5, few(rng, 5)], ratio_queries(rng, Z)[:2])


@pytest.mark.parametrize("seed", seeds(6, 100))
def test_counts_and_priors_of_censored_models(seed):
    rng = random.Random(seed)
    names = "uvwxy"[: rng.randint(3, 5)]
    keys = sorted({tuple(sorted(rng.sample(names, rng.randint(1, 3)))) for _ in range(5)})

    def make(values):
        model = sb.CensoredModel(list(names), prior=sb.Dirichlet(values[0]))
        return model.posterior(dict(zip(keys, values[1:], strict=True)))

    queries = [lambda post: post.normalizing_constant(), lambda post: post.var("theta_2")]
    points = [[1, *[0] * len(keys)], [2, *few(rng, len(keys))]]
    agree(make, [a, *R[: len(keys)]], points, queries)


@pytest.mark.parametrize("seed", seeds(5, 60))
def test_an_entry_of_z_and_a_prior_give_rational_functions(seed):
    rng = random.Random(seed)
    Z = quasi_incremental(rng, 3, shrinks=(1, Fraction(1, 2), Fraction(1, 2)))
    counts = few(rng, len(Z[0]))

    def make(values):
        entries = [[values[0] if e == Fraction(1, 2) else e for e in row] for row in Z]
        priors = sb.Dirichlet(values[1]), sb.IndependentDirichlet(values[2])
        return sb.FixedRatioModel(entries).posterior(counts, *priors)

    assert make([z, a, b]).evidence().is_rational_function(z, a, b)
    agree(make, [z, a, b], [[Rational(3, 5), Rational(2, 7), 3]], ratio_queries(rng, Z))


@pytest.mark.parametrize("kind", [sb.PolytopeDirichlet, sb.NestedDirichlet])
@pytest.mark.parametrize("Z", [EXAMPLE_4_1, EXAMPLE_4_2])
def test_a_symbolic_alpha_is_like_a_count(kind, Z):
    def make(values):
        return sb.FixedRatioModel(Z).posterior(
            [2, 0, 1, 3, 0, 1, 2][: len(Z[0])], None, kind(*values)
        )

    agree(make, [a], [[1], [3]], [lambda post: post.evidence(), lambda post: post.mean("lambda_3")])


def test_a_hypergeometric_formula_holds_for_a_fractional_alpha():
    post = sb.FixedRatioModel(EXAMPLE_4_1).posterior([2, 0, 1, 3, 0], None, sb.NestedDirichlet(a))
    with mpmath.workdps(30):
        power = mpmath.mpf(3) / 2

        def density(x):
            return x ** (power + 2) * (1 - x) ** (3 * power + 3) * (1 + x) ** (power + 1)

        mean = mpmath.quad(lambda x: x * density(x), [0, 1]) / mpmath.quad(density, [0, 1])
        assert abs(sympy.lambdify(a, post.mean("lambda_1"), "mpmath")(power) - mean) < 1e-25


def test_entries_of_g_and_h():
    def make(values):
        g, h = values[:2]
        reports = {"yes": {"1": h, "2": 1 - h}, "no": {"1": 1 - h, "2": h}}
        prior = sb.FilteredDirichlet([[g, 0], [1 - g, 1]], 2)
        return sb.CensoredModel(2, prior, reports).posterior(values[2:])

    queries = [lambda post: post.evidence(), lambda post: post.mean("theta_1")]
    points = [[Rational(1, 3), Rational(4, 5), *counts] for counts in ([0, 0], [3, 2])]
    agree(make, [z, b, *R[:2]], points, queries)
    agree(lambda values: make([*values, 3, 2]), [z, b], [points[0][:2]], queries)


def test_example_5_2_has_no_sum_on_lambdas_side():
    post = sb.FixedRatioModel(G3).posterior(R[:10])
    tau = (sum(R[:3]) + sum(R[5:8]) + 4) / (sum(R[:10]) + 6)
    assert post.mean("lambda_9") == sympy.factor(1 - tau)
    assert not sb.derive(post)["lambda constant"].has(sympy.Sum, sympy.hyper)


def test_the_linkage_model_is_one_gauss_function():
    post = sb.posterior([sb.Beta("t", 1, 1)], {"2 + t": R[0], "1 - t": R[1], "t": R[2]})
    n, m, k = R[:3]
    beta = sympy.gamma(m + 1) * sympy.gamma(k + 1) / sympy.gamma(m + k + 2)
    (series,) = post.normalizing_constant().atoms(sympy.hyper)
    assert post.normalizing_constant() == 2**n * beta * series
    assert series.args == sympy.hyper([-n, k + 1], [m + k + 2], Rational(-1, 2)).args


def test_formulas_are_ordinary_expressions():
    Z = [[z if entry == Fraction(1, 2) else entry for entry in row] for row in EXAMPLE_4_2]
    counts = [7, 12, 9, 14, 6, 11, 8]
    formula = sb.FixedRatioModel(Z).posterior(R[:7]).evidence()
    expected = sb.FixedRatioModel(EXAMPLE_4_2).posterior(counts).evidence()
    point = dict(zip([z, *R], [Rational(1, 2), *counts], strict=False))
    assert abs(formula.evalf(30, subs=point) / expected - 1) < 1e-28
    function = sympy.lambdify(list(point), formula, "mpmath")
    assert abs(function(mpmath.mpf(0.5), *counts) / expected - 1) < 1e-13
    small = dict(zip(R, [1, 0, 2, 1, 0, 1, 2], strict=False))
    slope = sb.FixedRatioModel(Z).posterior(list(small.values())).evidence().diff(z)
    assert formula.diff(z).subs(small | {z: Rational(1, 3)}).doit() == slope.subs(z, Rational(1, 3))


@pytest.mark.parametrize("assumption", [{"negative": True}, {"integer": False}])
def test_a_symbol_that_cannot_be_a_count(assumption):
    with pytest.raises(sb.InputError, match="count"):
        sb.FixedRatioModel(EXAMPLE_4_1).posterior([sympy.Symbol("n", **assumption), 1, 1, 1, 1])


def test_huge_numeric_counts_beside_a_symbol_cancel_unevaluated():
    post = sb.FixedRatioModel(EXAMPLE_4_1).posterior([10**9, 10, R[0], 10**9, 600])
    numeric = sb.FixedRatioModel(EXAMPLE_4_1).posterior([10**9, 10, 3, 10**9, 600])
    assert post.mean("lambda_1").subs(R[0], 3) == numeric.mean("lambda_1")


def test_a_mixture_takes_one_index_for_each_outcome():
    priors = [sb.Beta(name, 1, 1) for name in "spq"]
    outcomes = [f"s*p^{i}*(1-p)^{3 - i} + (1-s)*q^{i}*(1-q)^{3 - i}" for i in range(4)]

    def make(counts):
        return sb.posterior(priors, dict(zip(outcomes, counts, strict=True)))

    constant = make(R[:4]).normalizing_constant()
    assert sum(len(each.limits) for each in constant.atoms(sympy.Sum)) == 4
    agree(make, R[:4], [[0, 0, 0, 0], [2, 0, 1, 3]], [lambda post: post.mean("s*p")])


def test_the_example_finds_the_entry_that_the_evidence_favours(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["evidence_curve.py"])
    found = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "evidence_curve.py"))
    best = round(Fraction(float(found["best"])), 3)

    def evidence(value):
        Z = [[value if entry == found["z"] else entry for entry in row] for row in found["Z"]]
        return sb.FixedRatioModel(Z).posterior(found["counts"]).evidence()

    others = [best - Fraction(1, 500), best + Fraction(1, 500), Fraction(1, 10), Fraction(9, 10)]
    assert evidence(best) > max(map(evidence, others))
    assert "largest at z = 0.34" in capsys.readouterr().out


@pytest.mark.parametrize(("Z", "of"), [(EXAMPLE_4_1, "lambda_3"), (EXAMPLE_4_2, "rho_3")])
def test_a_density_as_a_function_of_the_counts(Z, of):
    def density(post):
        return post.marginal(of).pdf(z).subs(z, Rational(2, 3))

    m = len(Z[0])
    agree(sb.FixedRatioModel(Z).posterior, R[:m], [[0] * m, [1, 0, 2, 1, 0, 1, 2][:m]], [density])
