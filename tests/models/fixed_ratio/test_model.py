import pickle
import random
import subprocess
import sys
from itertools import product
from math import comb

import pytest
import sympy
from support.ratio_models import (
    EXAMPLE_4_1,
    EXAMPLE_4_2,
    G1,
    G2,
    G3,
    G5,
    matrix,
    quasi_incremental,
    random_z,
    sets,
    shuffled,
)
from sympy import Rational

import symbayes as sb
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.peeling import Peel

PRIORS = sb.PolytopeDirichlet, sb.NestedDirichlet, sb.IndependentDirichlet
# Two rows share two columns, so lambda's polytope is no product of simplices.
PYRAMID = matrix("1 1 1 0 0 0; 1/2 1 0 1 0 1; 1 0 0 1 1 0")


def by_expansion(z, counts, kind, alpha):
    """The constant and lambda's means: (4.5) and (4.6) multiplied out, and integrated termwise."""
    ring, *rho = sympy.ring([f"x{j}" for j in range(len(counts))], sympy.QQ)
    lambdas, blocks, prior = {}, [], ring.one
    for row in z:
        mass = 1 - sum((Rational(row[j]) * value for j, value in lambdas.items()), ring.zero)
        blocks.append([j for j, entry in enumerate(row) if entry and j not in lambdas])
        for j in blocks[-1]:
            lambdas[j] = mass * rho[j] / Rational(row[j])
            base = rho[j] if kind is sb.IndependentDirichlet else lambdas[j]
            prior *= base ** (alpha[j] - (kind is not sb.NestedDirichlet))
        prior *= mass ** (len(blocks[-1]) - 1) if kind is sb.PolytopeDirichlet else 1
    likelihood = sympy.prod(lambdas[j] ** r for j, r in enumerate(counts))
    mass = integrate(prior * likelihood, blocks)
    means = [integrate(prior * likelihood * lambdas[j], blocks) / mass for j in range(len(counts))]
    _, *theta = sympy.ring([f"t{i}" for i in range(len(z))], sympy.QQ)
    xi = [
        sum(Rational(row[j]) * t for row, t in zip(z, theta, strict=True)) for j in range(len(rho))
    ]
    theta_side = integrate(sympy.prod(map(pow, xi, counts)), [range(len(z))])
    return mass / integrate(prior, blocks) * theta_side, means


def integrate(polynomial, blocks):
    """The expectation under flat priors."""
    total = 0
    for powers, term in polynomial.terms():
        for block in blocks:
            degree = 0
            for j in block:
                degree += powers[j]
                term /= comb(degree, powers[j])
            term /= comb(degree + len(block) - 1, degree)
        total += term
    return Rational(total.numerator, total.denominator)


def feasible(rng, rows=3, columns=5):
    while not RatioMatrix(z := random_z(rng, rng.randint(2, rows), columns)).is_feasible:
        pass
    return z


def random_counts(rng, z, most=2):
    return [rng.randint(0, most) for _ in z[0]]


@pytest.mark.parametrize("kind", PRIORS)
def test_each_prior_against_plain_expansion(kind):
    rng = random.Random(1)
    cases = [EXAMPLE_4_1, matrix("1 1 0 0; 3/4 3/4 1/2 0; 0 0 1 1"), sets("12,23,345,156")]
    for z in cases + [quasi_incremental(rng, rng.randint(2, 3)) for _ in range(25)]:
        counts, alpha = random_counts(rng, z), [rng.choice([1, 1, 2]) for _ in z[0]]
        post = sb.FixedRatioModel(z).posterior(counts, lambda_prior=kind(alpha))
        constant, means = by_expansion(z, counts, kind, alpha)
        assert post.normalizing_constant() == constant
        assert list(post.mean("lambda")) == means


def check_invariants(seed, cases):
    rng = random.Random(seed)
    for case in range(cases):
        z = quasi_incremental(rng, rng.randint(2, 4)) if case % 2 else feasible(rng)
        counts = random_counts(rng, z)
        post = sb.FixedRatioModel(z).posterior(counts)
        other, rows, columns = shuffled(rng, z)
        again = sb.FixedRatioModel(other).posterior([counts[j] for j in columns])
        assert again.evidence() == post.evidence()
        for name, places in ("lambda", columns), ("psi", columns), ("theta", rows):
            means = post.mean(name)
            assert list(again.mean(name)) == [means[k] for k in places]
        assert sympy.Matrix(z) * sympy.Matrix(list(post.mean("lambda"))) == sympy.ones(len(z), 1)
        assert sum(post.mean("psi")) == 1


def test_shuffling_changes_nothing_and_rows_sum_to_one():
    check_invariants(2, 60)


@pytest.mark.slow
def test_the_invariants_on_many_more():
    check_invariants(3, 600)


def test_the_evidence_sums_to_one():
    rng = random.Random(4)
    cases = [(EXAMPLE_4_1, kind(2)) for kind in PRIORS] + [(G1, None), (PYRAMID, None)]
    for z, prior in cases + [(feasible(rng, 3, 4), None) for _ in range(6)]:
        model = sb.FixedRatioModel(z)
        every = (c for c in product(range(3), repeat=len(z[0])) if sum(c) == 2)
        assert sum(model.posterior(c, lambda_prior=prior).evidence() for c in every) == 1


def test_the_polytope_route_equals_the_rho_route():
    rng = random.Random(5)
    for z in [EXAMPLE_4_1, EXAMPLE_4_2, G1, G5, *(quasi_incremental(rng, 3) for _ in range(25))]:
        counts, prior = (
            random_counts(rng, z),
            sb.PolytopeDirichlet([rng.randint(1, 2) for _ in z[0]]),
        )
        by_rho, by_simplices = sb.FixedRatioModel(z), sb.FixedRatioModel(z)
        # Triangulate all of the rows, or some of the first.
        _, order, own = by_simplices.matrix.dominated
        kept = rng.choice([0, 0, 1]) if order else 0
        last = order[len(order) - kept :]
        by_simplices.matrix.ordering = None
        by_simplices.matrix.dominated = Peel([i for i in range(len(z)) if i not in last], last, own)
        first, second = (m.posterior(counts, lambda_prior=prior) for m in (by_rho, by_simplices))
        assert "triangulated" in str(second.summary())
        assert first.evidence() == second.evidence()
        assert first.mean("lambda") == second.mean("lambda")
        assert first.var("lambda_1") == second.var("lambda_1")


def test_a_z_with_no_order_against_a_double_integral():
    # With x = lambda_1 and y = lambda_2, the rest are 1 - x - y/2 and 1 - x/2 - y.
    model = sb.FixedRatioModel(matrix("1 1/2 1 0; 1/2 1 0 1"))
    x, y = sympy.symbols("x y")

    def integral(f):
        left = sympy.Poly(f, y).integrate().as_expr().subs(y, 1 - x / 2)
        right = sympy.Poly(f, y).integrate().as_expr().subs(y, 2 - 2 * x)
        return sympy.integrate(left, (x, 0, Rational(2, 3))) + sympy.integrate(
            right, (x, Rational(2, 3), 1)
        )

    density = x**2 * y * (1 - x - y / 2) ** 3 * (1 - x / 2 - y)
    assert model.posterior([2, 1, 3, 1]).mean("lambda_1") == integral(x * density) / integral(
        density
    )
    assert model.matrix.ordering is None


def test_only_the_core_of_a_large_z_is_triangulated():
    core = matrix("1 1/2 1 0; 1/2 1 0 1")
    z = dict(enumerate(dict(enumerate(row)) for row in core))
    z |= {i: {0: 1, 1: "1/2", 2 * i: 1, 2 * i + 1: 1} for i in range(2, 40)}
    # Each further row divides lambda_3 in two, and so multiplies its density by lambda_3.
    post, alone = (
        sb.FixedRatioModel(z).posterior(),
        sb.FixedRatioModel(core).posterior([0, 0, 38, 0]),
    )
    assert post.mean("lambda")[:4] == alone.mean("lambda")
    assert post.mean("lambda_80") == alone.mean("lambda_3") / 2


def test_g1_is_a_beta_analysis_and_theta_is_not_identifiable():
    model = sb.FixedRatioModel(G1)
    post = model.posterior([3, 1, 4, 1])
    assert list(post.mean("lambda")) == [Rational(8, 11), Rational(3, 11)] * 2
    assert list(model.conjugate_analysis([3, 1, 4, 1]).alpha) == [8, 3]
    assert "not identifiable" in str(post.summary())


def test_g2_is_refused_with_a_certificate():
    with pytest.raises(sb.InfeasibleModelError) as caught:
        sb.FixedRatioModel(G2)
    y = sympy.Matrix([list(caught.value.certificate)])
    assert sum(y) <= 0 <= min(y * sympy.Matrix(G2))
    assert any(y * sympy.Matrix(G2))


def test_theorem_5_1_updates_each_block():
    model, counts = sb.FixedRatioModel(G3), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    prior = sb.ProductDirichlet(model.structure.simple_form, {"tau": 2, "1 - tau": 3, "omega_4": 5})
    post = model.posterior([*counts[:3], 0, 1, 1, 0, 1, 0, 2], lambda_prior=prior)
    assert post.mean("tau") == Rational(2 + 8, 5 + 11)
    assert post.cov("tau", "omega_4") == 0
    assert post.mean("lambda_4") == Rational(6, 16) * Rational(5, 7)
    alpha = model.conjugate_analysis(counts, prior).alpha
    expected = {"tau": 29, "1-tau": 31, "omega_4": 9, "omega_5": 6, "rho_6": 15, "rho_7": 8}
    assert dict(alpha.items()) == expected | {"sigma_1": 2, "sigma_2": 3, "sigma_3": 4}


def test_a_product_form_is_closed_at_any_count():
    n = 10**12
    post = sb.FixedRatioModel(sets("123,234,25")).posterior([n, 2 * n, 3 * n, 4 * n, 5 * n])
    # lambda_1 + lambda_3 is Beta(13 n + 2, 2 n + 1).
    assert post.mean("lambda_5") == post.mean("rho_1 + rho_3") == Rational(13 * n + 2, 15 * n + 3)


@pytest.mark.parametrize("kind", PRIORS)
def test_a_posterior_serves_as_the_next_prior(kind):
    model, first, second = sb.FixedRatioModel(EXAMPLE_4_1), [1, 0, 2, 1, 0], [0, 2, 1, 0, 1]
    early = model.posterior(first, sb.Dirichlet([1, 2, 3]), kind(2))
    whole = early.update(second)
    assert type(early.family["lambda"]) is kind
    for late in (
        model.posterior(second, theta_prior=early, lambda_prior=early),
        model.posterior(second, early.family["theta"], early.family["lambda"]),
    ):
        assert late.mean("psi") == whole.mean("psi")
        assert late.evidence() == early.predictive(second)


def test_labels_the_table_and_the_order_used():
    z = {"young": {"cola": "1/2", "tea": 1}, "old": {"water": 1, "cola": 1}}
    post = sb.FixedRatioModel(z).posterior({"tea": 2, "cola": 1})
    # lambda_cola has density proportional to x (1 - x/2)^2.
    cola = Rational(32, 55)
    assert post.mean("lambda")["cola"] == cola
    assert post.mean("p").tolist() == [[cola / 2, 1 - cola / 2, 0], [cola, 0, 1 - cola]]
    assert post.mean("p_2_3") == post.mean("rho")["water"]
    assert "'old', 'young'" in str(post.summary())
    assert pickle.loads(pickle.dumps(post)).mean("psi") == post.mean("psi")


def test_a_symbolic_entry_agrees_with_each_value():
    z = sympy.Symbol("z")

    def posterior(entry):
        return sb.FixedRatioModel([[0, entry, 1, 0], [1, 1, 0, 0], [0, 0, 1, 1]]).posterior(
            [1, 2, 1, 1]
        )

    formulas = posterior(z).evidence(), posterior(z).mean("lambda_3")
    for value in Rational(1, 7), Rational(9, 10):
        numeric = posterior(value)
        assert [f.subs(z, value) for f in formulas] == [
            numeric.evidence(),
            numeric.mean("lambda_3"),
        ]


@pytest.mark.parametrize("z", [sets("12,23"), matrix("1 1 0 0; 1 0 1 0; 0 0 1/2 1")])
def test_positive_alpha_may_be_improper(z):
    model, prior = sb.FixedRatioModel(z), sb.PolytopeDirichlet(["1/2"] * len(z[0]))
    with pytest.raises(sb.InputError, match="improper"):
        model.posterior(lambda_prior=prior).mean("lambda", digits=5)
    post = model.posterior([1] * len(z[0]), lambda_prior=prior)
    assert 0 < post.mean("lambda_1", digits=5) < 1
    with pytest.raises(sb.InputError):
        post.evidence(digits=5)


@pytest.mark.parametrize(
    ("z", "options", "message"),
    [
        (EXAMPLE_4_1, {"counts": [1, 2, 3]}, "3 values, but 5"),
        (EXAMPLE_4_1, {"counts": [1, -2, 3, 4, 5]}, "counts, 2: .* negative"),
        (EXAMPLE_4_1, {"counts": [1, 2, 0.5, 4, 5]}, "counts, 3: .* whole"),
        (EXAMPLE_4_1, {"counts": {"six": 1}}, "unknown label 'six'"),
        (EXAMPLE_4_1, {"lambda_prior": sb.NestedDirichlet([1, 2])}, "2 values, but 5"),
        (EXAMPLE_4_1, {"lambda_prior": sb.Dirichlet(1)}, "lambda_prior must be"),
        (EXAMPLE_4_1, {"lambda_prior": sb.IndependentDirichlet([0, 1, 1, 1, 1])}, "improper"),
        (G1, {"lambda_prior": sb.NestedDirichlet()}, "none of rows '1', '2', '3', '4'"),
        (PYRAMID, {"lambda_prior": sb.IndependentDirichlet()}, "those of row '[23]'"),
    ],
)
def test_bad_input_names_its_place(z, options, message):
    with pytest.raises(sb.InputError, match=message):
        sb.FixedRatioModel(z).posterior(**options).mean("lambda")


def test_building_a_numeric_posterior_loads_no_slow_library():
    code = (
        "import sys, symbayes as sb;"
        "sb.FixedRatioModel([[0, '1/2', 1], [1, 1, 0]]).posterior([1, 2, 3]).distribution;"
        "print([name for name in ('networkx', 'highspy', 'sympy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_larger_budget_allows_more_simplices(monkeypatch):
    monkeypatch.setattr("symbayes.models.fixed_ratio.triangulated._MOST_PIECES", 1)
    model = sb.FixedRatioModel(matrix("1 1/2 1 0; 1/2 1 0 1"))
    with pytest.raises(sb.TooExpensiveError, match="budget="):
        model.posterior(budget=0.01).mean("lambda_1")
    # The quadrilateral (0, 0), (1, 0), (2/3, 2/3), (0, 1) is two triangles of equal area.
    assert model.posterior(budget=10).mean("lambda_1") == Rational(7, 18)
