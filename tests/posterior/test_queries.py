"""The number contract and the moments, against Dirichlet formulas worked by hand."""

import pickle
import subprocess
import sys
from fractions import Fraction

import mpmath
import pytest
import sympy
from flint import arb, ctx, fmpq
from sympy import Rational

import symbayes as sb
from symbayes.engine.request import Request
from symbayes.posterior.precision import evaluate

EXAMPLE = [[1, 1, 0, 0, 0], [0, "1/2", 1, 0, 0], [0, 0, 1, 1, 1]]


def plain(counts=(1, 2, 3)):
    return sb.CensoredModel(["a", "b", "c"]).posterior(list(counts))


def test_moments_of_a_dirichlet():
    post = plain()  # Dirichlet(2, 3, 4)
    assert list(post.mean("theta")) == [Rational(2, 9), Rational(1, 3), Rational(4, 9)]
    assert post.var("theta")["a"] == Rational(2 * 7, 81 * 10)
    assert post.cov("theta")[0, 2] == post.cov("theta_1", "theta_3") == Rational(-8, 810)
    assert post.sd("theta_2") == sympy.sqrt(Rational(1, 45))
    assert post.corr("theta")["a", "b"] == -sympy.sqrt(Rational(2 * 3, 7 * 6))
    assert post.mean("theta_1 * theta_2^2 - 1") == Rational(2 * 3 * 4, 9 * 10 * 11) - 1
    assert post.mean("c") == Rational(4, 9)
    assert post.evidence() == Rational(1, 28)
    assert post.normalizing_constant() == Rational(1, 28 * 60)


def test_update_and_predictive_follow_the_chain_rule():
    model = sb.FixedRatioModel(EXAMPLE)
    first, both = model.posterior([2, 0, 1, 3, 1]), model.posterior([3, 2, 1, 3, 1])
    assert first.update([1, 2, 0, 0, 0]).mean("psi") == both.mean("psi")
    ratio = both.normalizing_constant() / first.normalizing_constant()
    assert first.predictive([1, 2, 0, 0, 0]) == 3 * ratio == 3 * first.mean("psi_1 * psi_2^2")


def test_a_closed_posterior_is_exact_at_any_count():
    post = plain((10**20, 10**20, 0))
    total = 2 * 10**20 + 3
    assert post.mean("theta_3") == post.predictive([0, 0, 1]) == Rational(1, total)
    with mpmath.workdps(60):
        assert abs(post.evidence(digits=40) * (total - 1) * (total - 2) / 2 - 1) < 1e-40


def test_digits_print_in_full_and_leave_precision_alone():
    before = mpmath.mp.prec, ctx.prec
    value = plain().corr("theta_1", "theta_2", digits=40)
    assert isinstance(value, mpmath.mpf)
    assert str(value) == "-0.3779644730092272272145165362341800608158"  # -1 / sqrt(7)
    assert (mpmath.mp.prec, ctx.prec) == before


def test_true_zeros_are_proven_past_exact_reach():
    post = sb.FixedRatioModel(EXAMPLE).posterior([10**7 * n for n in (7, 12, 9, 14, 6)])
    assert post.mean("lambda_2 / 2 + lambda_3 - 1", digits=10) == 0
    assert post.var("theta_1 + theta_2 + theta_3", digits=10) == 0
    assert post.cov("theta_1", "lambda_1", digits=10) == 0


def test_a_zero_by_symmetry_takes_the_exact_route():
    prior = sb.Dirichlet({"a": "1/3", "b": "1/3", "c": 1})
    post = sb.posterior([prior], {"a + 2*b + c": 40, "2*a + b + c": 40})
    assert post.mean("a - b", digits=10) == 0


def test_a_huge_result_prints():
    value = sb.carlson_r([1, 1], [[3, 0, 1], [2, 1, 0]], [12500, 3800, 3400])
    assert len(str(value)) > 10_000


def test_a_job_past_the_budget_is_refused_and_names_what_is_possible():
    post = sb.FixedRatioModel(EXAMPLE).posterior([700, 1200, 900, 1400, 600], budget=1e-5)
    with pytest.raises(
        sb.TooExpensiveError, match=r"digits=, sample\(\), laplace\(\), or a larger"
    ):
        post.mean("theta")
    assert "past the budget" in post.explain()
    assert sum(post.with_budget(60).mean("theta")) == 1
    with pytest.raises(sb.TooExpensiveError):
        post.with_budget(sb.Budget(60, 1000)).normalizing_constant()
    with pytest.raises(sb.TooExpensiveError):
        plain((10**12, 10**12, 1)).normalizing_constant()


@pytest.mark.parametrize("digits", [0, -1, 2.5, "9", True, 10**9])
def test_bad_digits(digits):
    with pytest.raises(sb.InputError, match="digits"):
        plain().mean("theta", digits=digits)


@pytest.mark.parametrize("budget", [0, -1, "soon", float("nan")])
def test_bad_budgets(budget):
    with pytest.raises(sb.InputError, match="budget"):
        sb.carlson_r([1], [[1]], [1], budget=budget)


def test_a_fixed_quantity_has_no_correlation():
    with pytest.raises(sb.InputError, match="does not vary"):
        plain().corr("theta_1", "theta_1 + theta_2 + theta_3")


def test_an_improper_prior_has_moments_and_no_constant():
    post = sb.posterior([sb.Beta("p", 0, 0)], {"p": 2, "1 - p": 3})
    assert post.mean("p") == Rational(2, 5)
    with pytest.raises(sb.InputError, match="no normalizing constant"):
        post.normalizing_constant()
    with pytest.raises(sb.InputError, match="improper"):
        sb.posterior([sb.Beta("p", 0, 0)], {"p": 2})


def test_a_posterior_pickles():
    post = sb.FixedRatioModel(EXAMPLE).posterior([7, 12, 9, 14, 6], budget=5)
    expected = post.mean("psi", digits=20)
    copy = pickle.loads(pickle.dumps(post))
    assert copy.mean("psi", digits=20) == expected
    assert copy.request.budget.seconds == 5


def test_carlson_r_closes_what_it_can():
    half = Fraction(1, 2)
    assert sb.carlson_r([1, 1], [[1, 0], [0, 1]], [half, half]) == sympy.pi / 8
    assert sb.carlson_r([1, 1], [[1], [sympy.sqrt(2)]], [1]) == (1 + sympy.sqrt(2)) / 2
    assert sb.carlson_r([1, 1], [[0], [0]], [3]) == 0
    with pytest.raises(sb.NoExactFormError, match="digits="):
        sb.carlson_r([1, 1], [[1], [2]], [-1])
    assert str(sb.carlson_r([1, 1], [[1], [2]], [-1], digits=20)) == "0.69314718055994530942"
    with pytest.raises(sb.InputError, match="row 2, column 1"):
        sb.carlson_r([1, 1], [[1], [-2]], [1])


def test_functions_keep_their_names_when_the_folders_load():
    code = (
        "import symbayes.posterior.posterior, symbayes.structure.structure, symbayes as sb;"
        "assert callable(sb.posterior) and callable(sb.structure);"
        "[getattr(sb, name) for name in sb.__all__]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_last_digit_is_settled_next_to_a_rounding_boundary():
    def compute(request):
        # Just above the tie, with a midpoint that errs below it by as much as it may.
        error = arb(2) ** -(request.bits + 4)
        return [arb(fmpq(12345 * 10**8 + 1, 10**13)) - error / 2 + arb(0, error)]

    assert str(evaluate(compute, 4, Request())[0]) == "0.1235"
