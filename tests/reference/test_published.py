"""The published examples: printed figures get their known verdicts, and reference values hold."""

from pathlib import Path

import pytest
import sympy

import symbayes as sb

FOLDER = Path(__file__).parents[2] / "examples" / "published"
DIFFERING = {
    "chess-players": {"1.442828e-28", "1.47e-28", "0.7123", "0.7011418"},
    "climate-icons": {
        *("0.01502", "0.25230411", "0.17364433", "0.22458188"),
        *("0.17011281", "0.11068604", "0.06867083"),
    },
    "handover-reviews": {"0.9686342"},
    "jiang-correlation": {"-1/3"},
    "jiang-moments": {"11/288"},
    "life-stresses": {"162.06 ± 2.25"},
    "multibridge-quantiles": {"0.1520", "0.1660", "0.3240"},
    "randomized-response": {"0.5882352942702531"},
    "smith-queen-4.1": {"1/12"},
}
# In these, eight digits are past the budget, so a reference value may stay undecided.
HARD = {"bugs-biopsies", "child-obesity", "climate-icons", "hiv-assays", "slovenia-plebiscite"}
SLOW = HARD | {"santa-clara", "strongyloides"}


def examples():
    for path in sorted(FOLDER.glob("*.toml")):
        yield pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem in SLOW))


@pytest.mark.parametrize("path", list(examples()))
def test_example(path):
    report = sb.verify(sb.load(path), budget=15)
    assert {v.printed for v in report if v.agrees is False} == DIFFERING.get(path.stem, set())
    assert [v for v in report if v.agrees is None and not (v.note and path.stem in HARD)] == []


def test_a_bayes_factor_between_priors():
    first, second = (
        sb.posterior(sb.Beta("p", *b), {"p": 50, "1 - p": 50}).normalizing_constant()
        for b in ((2, 5), (10, 10))
    )
    assert float(second / first) == pytest.approx(3.40102446480489, rel=1e-14)


@pytest.mark.parametrize(
    ("a", "b"), [("7/3", "11/5"), (600, 600), (10**6, "1/1000"), ("0.1", 10**9)]
)
def test_beta_updates_at_any_parameters(a, b):
    post = sb.posterior(sb.Beta("p", a, b), {"p": 40, "1 - p": 60})
    a, b = sympy.Rational(a), sympy.Rational(b)
    assert post.normalizing_constant() == sympy.rf(a, 40) * sympy.rf(b, 60) / sympy.rf(a + b, 100)
    assert post.mean("p") == (a + 40) / (a + b + 100)


@pytest.mark.parametrize(
    "factors",
    [
        [("3 + p", 1), ("3 + p", 1)],
        [("3 + p", 3), ("p + 3", -1)],
        {"4*p + 3*(1 - p)": 1, "3 + p": 1},
        {"6 + 2*p": 2, "1/4": 1},
        {"9 + 6*p + p^2": 1},
    ],
)
def test_a_factor_may_repeat_in_any_spelling(factors):
    assert sb.posterior(sb.Beta("p", 1, 1), factors).normalizing_constant() == sympy.Rational(37, 3)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_a_positive_quadratic_over_any_cube(size):
    names = [f"x{i}" for i in range(size)]
    form = " + ".join(f"{x}*{y}" for i, x in enumerate(names) for y in names[i:])
    constant = sb.posterior([sb.Beta(x, 1, 1) for x in names], {form: 1}).normalizing_constant()
    assert constant == sympy.Rational(size, 3) + sympy.Rational(size * (size - 1), 8)


@pytest.mark.parametrize("digits", [5, 15, 30, 100])
@pytest.mark.parametrize(("heads", "tails", "cut"), [(205, 384, "11/20"), (3, 4000, "1/2")])
def test_beta_tails_at_any_precision(heads, tails, cut, digits):
    x, n = sympy.Rational(cut), heads + tails + 1
    above = sum(sympy.binomial(n, k) * x**k * (1 - x) ** (n - k) for k in range(heads + 1))
    post = sb.posterior(sb.Beta("p", 1, 1), {"p": heads, "1 - p": tails})
    for sign, truth in ((">", above), ("<", 1 - above)):
        mantissa, exponent = post.probability(f"p {sign} {cut}", digits=digits).man_exp
        error = int(mantissa) * sympy.Integer(2) ** int(exponent) / truth - 1
        assert abs(error) < sympy.Rational(1, 10**digits)
