from decimal import ROUND_DOWN, ROUND_HALF_EVEN, Context, Decimal
from random import Random

import mpmath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symbayes as sb
from symbayes.errors import NoExactFormError

P = sb.Beta("p", 1, 1)
# Beta(3, 9): the mean is 1/4, the variance 3/208 = 0.014423076923..., and the constant 1/495.
COIN = sb.posterior(P, {"p": 2, "1 - p": 8})


def verdict(query, figure, post=COIN, **options):
    (only,) = sb.verify(post, {query: figure}, **options)
    return only


@pytest.mark.parametrize(
    ("query", "figure", "kind", "digit"),
    [
        ("var(p)", "0.0144", "rounded", None),
        ("var(p)", "1.4423077e-2", "rounded", None),
        ("var(p)", "0.014423076", "truncated", None),
        ("var(p)", "0.014423078", "differs", 8),
        ("var(p)", "0.01452", "differs", 3),
        ("var(p)", "0.0144230", "truncated", None),
        ("mean(p - 0.05001)", "0.200000", "differs", 5),
        ("var(p)", "0.144", "differs", 1),
        ("var(p)", "-0.0144", "differs", 1),
        ("var(p)", "0.0", "rounded", None),
        ("var(p)", "0.00", "differs", 1),
        ("var(p)", "1e-999999999999", "differs", 1),
        ("var(p)", "3/(2^4*13)", "exact", None),
        ("var(p)", "3/209", "differs", 4),
        ("mean(p)", "25%", "rounded", None),
        ("mean(p)", "0.25000000000000000000000000000000000001", "differs", 38),
        ("mean(p)", f"{10**60 + 4}/{4 * 10**60}", "differs", 60),
        ("mean(p)", "0.24", "differs", 2),
        ("mean(p)", "0.3", "rounded", None),
        ("mean(-p)", "-0.2", "digits", None),
        ("mean(p - 1/4)", "0/1", "exact", None),
        ("mean(p^2 - 1)", "-0.92307", "truncated", None),
        ("mean(p)", "0.255 ± 0.002", "within error", None),
        ("mean(p)", "0.260 ± 0.002", "differs", 2),
        ("sd(p)", "0.12009611535381535", "rounded", None),
        ("sd(p)", "3/25", "differs", 5),
        ("mode(p)", "1/5", "exact", None),
        ("median(p)", "0.23578552663582839645", "rounded", None),
        ("probability(p < 1/2)", "1981/2048", "exact", None),
        ("log(45 * normalizing_constant())", "-2.3978953", "rounded", None),
    ],
)
def test_verdicts(query, figure, kind, digit):
    found = verdict(query, figure)
    assert (found.kind, found.digit, found.agrees) == (kind, digit, kind != "differs")


@pytest.mark.parametrize("seed", range(20))
def test_verdicts_equal_decimal_rounding(seed):
    random = Random(seed)
    a, b, digits = random.randint(1, 40), random.randint(1, 400), random.randint(2, 25)
    post = sb.posterior(sb.Beta("p", a, b), {})
    nearest, cut = (
        Context(digits, rule).divide(a, a + b) for rule in (ROUND_HALF_EVEN, ROUND_DOWN)
    )
    unit = Decimal(1).scaleb(cut.adjusted() - digits + 1)
    figures = [nearest, cut, cut - unit, cut + 2 * unit]
    report = sb.verify(post, [("mean(p)", figure.quantize(unit)) for figure in figures])
    assert [each.agrees for each in report] == [True, True, False, False]
    assert not report.passed


@pytest.mark.parametrize(
    ("figure", "words"),
    [
        ("1/11", ["multinomial"]),
        ("0.0909", ["multinomial"]),
        ("-6.2046", ["natural logarithm"]),
        ("-2.6946", ["base-10 logarithm"]),
        ("2.3979", ["minus", "logarithm", "multinomial"]),
    ],
)
def test_a_constant_in_another_convention(figure, words):
    found = verdict("normalizing_constant()", figure)
    assert found.agrees is False
    assert all(word in found.convention for word in words)
    assert found.convention in str(found)


def test_lebesgue_measure_and_a_missing_coefficient():
    model = sb.CensoredModel(3).posterior([0, 1, 2])
    assert "Lebesgue" in verdict("normalizing_constant()", "1/60", model).convention
    assert "without the multinomial" in verdict("evidence()", "1/30", model).convention
    assert verdict("normalizing_constant()", "1/61", model).convention is None


def test_vectors_are_indexed():
    post = sb.CensoredModel(["a", "b"]).posterior([1, 0])
    claims = {"mean(theta)[a]": "2/3", "mean(theta)[1]": "1/3", "cov(theta)[a, b]": "-1/18"}
    assert sb.verify(post, claims).passed


def test_a_huge_exponent_needs_no_fraction():
    n = 10**9
    with mpmath.workdps(40):
        figure = mpmath.nstr(mpmath.beta(n + 1, n + 1), 12)
    assert verdict("normalizing_constant()", figure, sb.posterior(P, {"p": n, "1 - p": n})).agrees


class Watched:
    """A posterior that records the digits asked of it, and can refuse them."""

    def __init__(self, most):
        self.most, self.asked = most, []

    def __getattr__(self, name):
        return getattr(COIN, name)

    def var(self, of, digits):
        self.asked.append(digits)
        if digits is None or digits > self.most:
            raise NoExactFormError("out of reach")
        return COIN.var(of, digits=digits)


def test_an_early_wrong_digit_needs_few_digits():
    post = Watched(100)
    assert verdict("var(p)", "0.0154230769230769230769230769", post).digit == 2
    assert post.asked == [6]


def test_digits_cannot_prove_a_fraction():
    found = verdict("var(p)", "3/208", Watched(100))
    assert found.agrees is None
    assert not sb.verify(Watched(100), {"var(p)": "3/208"})


@pytest.mark.parametrize(
    ("figure", "agrees"),
    [
        ("0.01", True),
        ("0.0144231", None),
        ("0.0200", False),
        ("0.0150 ± 0.0004", True),
        ("3/208", None),
    ],
)
def test_an_estimate_says_so(figure, agrees):
    found = verdict("var(p)", figure, Watched(0))
    assert found.agrees is agrees
    assert "estimate" in str(found)
    assert abs(found.value - 3 / 208) < 5 * found.standard_error


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({}, "no claims"),
        ("mean(p)", "claims: give"),
        ([("mean(p)",)], "claim 1"),
        ({"mean(p)": "0.25", "mean(q)": "0.1"}, "claim 2.*'q'"),
        ({"mean(p)": float("nan")}, "not a figure"),
        ({"mean(p)[0]": "0.25"}, "one number"),
        ({"quantile(p, 2)": "0.25"}, "claim 1"),
        ({"log(mean(-p))": "0.25"}, "no logarithm"),
    ],
)
def test_bad_claims_never_pass(claims, message):
    with pytest.raises(sb.InputError, match=message):
        sb.verify(COIN, claims)


NAMES = [
    "mean",
    "var",
    "cov",
    "mode",
    "cdf",
    "quantile",
    "probability",
    "log",
    "evidence",
    "marginal",
]
PIECES = [*"p()[],.'\"*^<>-/ 012", "theta", "1/2", "mean(", ").cdf(", "\n", "\x1b"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["", "2*", "0.*", "(*"]),
    st.sampled_from(NAMES),
    st.lists(st.sampled_from(PIECES), max_size=5),
)
def test_fuzzed_queries_are_answered_or_refused(scale, name, pieces):
    try:
        found = verdict(f"{scale}{name}({''.join(pieces)})", "123456789.1")
    except sb.InputError as error:
        assert str(error).startswith("claim 1")
        assert "\x1b" not in str(error)
    else:
        assert not found.agrees
