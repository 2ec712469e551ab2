from decimal import Decimal
from fractions import Fraction

import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

from symbayes.errors import InputError
from symbayes.reference.figures import read_figure
from symbayes.reference.queries import read_query

FUZZ = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("printed", "number", "exponent", "error"),
    [
        ("0.6228", 6228, -4, None),
        ("0.140", 140, -3, None),
        (".5", 5, -1, None),
        ("−12", -12, 0, None),
        ("0.6228...", 6228, -4, None),
        (0.25, 25, -2, None),
        (Decimal("0.250"), 250, -3, None),
        ("1.47e-28", 147, -30, None),
        ("1.47 × 10⁻²⁸", 147, -30, None),
        (r"$1.47 \times 10^{-28}$", 147, -30, None),
        ("4.87e+292645432", 487, 292645430, None),
        ("62.3%", 623, -3, None),
        ("0.153 ± 0.002", 153, -3, 2),
        ("0.153 +/- 2e-4", 153, -3, fmpq(1, 5)),
        ("0.153 (0.002)", 153, -3, 2),
        ("0.153 (SE 0.002)", 153, -3, 2),
        ("1.53(12)e-5", 153, -7, 12),
        ("62.3 ± 0.4%", 623, -3, 4),
        ("(1.53 ± 0.02)e-5", 153, -7, 2),
        (("0.153", 0.002), 153, -3, 2),
    ],
)
def test_decimals(printed, number, exponent, error):
    figure = read_figure(printed, "claim")
    assert (figure.number, figure.exponent, figure.error) == (number, exponent, error)
    assert not figure.is_exact


@pytest.mark.parametrize(
    ("printed", "number"),
    [
        ("-3/7", fmpq(-3, 7)),
        (Fraction(3, 7), fmpq(3, 7)),
        ("2^3*5/(7^2*3)", fmpq(40, 147)),
        ("2³·5 / 7²", fmpq(40, 49)),
        ("2^-3 * 3^{2}", fmpq(9, 8)),
        ("2! * 3!/6!", fmpq(1, 60)),
    ],
)
def test_exact_figures(printed, number):
    figure = read_figure(printed, "claim")
    assert figure.is_exact
    assert figure.number == number


@pytest.mark.parametrize(
    "printed",
    [
        *["", ".", "nan", "inf", "1,620", "1 1/2", "0.1-0.3", "1-1/2", "<0.001", "about 3", "1/0"],
        *["1.5*2", "0.1 ± -1", "0.1 ± 1 ± 1", "0.1(2) ± 1", "0.1 ± 1e999999999", "9^9^9^9", "3!!"],
        *["1e" + "9" * 30, "(" * 500 + "1/2" + ")" * 500, "99999999!", "1.5 ± 0.2e-3", None, True],
    ],
)
def test_unreadable_figures(printed):
    with pytest.raises(InputError, match="claim 3"):
        read_figure(printed, "claim 3")


@pytest.mark.parametrize(
    ("text", "name", "arguments", "index"),
    [
        ("normalizing_constant()", "normalizing_constant", (), ()),
        (' mean( "a*(1 - b)" ) ', "mean", ("a*(1 - b)",), ()),
        ("cov(a, b)", "cov", ("a", "b"), ()),
        ("cov('theta')[0, 'x']", "cov", ("theta",), (0, "x")),
        ("probability(a > b, b > 1/2)", "probability", ("a > b, b > 1/2",), ()),
        ("median(a)", "quantile", ("a", "1/2"), ()),
        ('marginal("a").quantile(0.025)', "quantile", ("a", "0.025"), ()),
    ],
)
def test_queries(text, name, arguments, index):
    query = read_query(text, "claim")
    assert (query.name, query.arguments, query.index) == (name, arguments, index)


def test_scales_and_logarithms():
    query = read_query("log10(3!/2^2 * evidence())", "claim")
    assert (query.name, query.scale, query.logarithm) == ("evidence", fmpq(3, 2), "log10")


@pytest.mark.parametrize(
    "text",
    [
        *["", "mean", "maen(a)", "mean()", "mean(a, b)", "quantile(a)", "evidence(a)", "cov(a)"],
        *[
            "plot()",
            "__class__()",
            "log(log(evidence()))",
            "2 * log(evidence())",
            "1 - 2 * mean(a)",
        ],
        *["0 * mean(a)", "marginal(a)", None, "1*(" * 300_000],
    ],
    ids=lambda text: repr(text)[:30],
)
def test_unreadable_queries(text):
    with pytest.raises(InputError, match="claim 3"):
        read_query(text, "claim 3")


def jumbles(*pieces):
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=12).map("".join)


@FUZZ
@given(jumbles(*"0139.-+e^*/()!%± ⁻²", "10^", "999999999", "+/-", "\\times"))
def test_fuzzed_figures_are_read_or_refused(text):
    try:
        figure = read_figure(text, "claim")
    except InputError as error:
        assert str(error).startswith("claim")
    else:
        assert figure == read_figure(figure.text, "claim")


@FUZZ
@given(st.decimals(allow_nan=False, allow_infinity=False))
def test_any_decimal_keeps_its_last_digit(number):
    figure = read_figure(str(number), "claim")
    assert figure.exponent == number.as_tuple().exponent
    assert int(figure.number.p) * Fraction(10) ** figure.exponent == Fraction(number)


def test_a_decimal_comma_is_read_where_it_cannot_mark_thousands():
    assert (read_figure("0,667", "").number, read_figure("0,667", "").exponent) == (667, -3)
    with pytest.raises(InputError):
        read_figure("10,667", "")
