import mpmath
import pytest
import sympy
from matplotlib.figure import Figure
from support.ratio_models import EXAMPLE_4_1
from sympy import Rational

import symbayes as sb

SERIES = [[1, 0, 2, 1, 0], [0, 2, 1, 0, 1], [1, 1, 0, 0, 2], [2, 0, 0, 1, 1]]
MODEL = sb.FixedRatioModel(EXAMPLE_4_1)


def pooled(rows):
    return MODEL.posterior([sum(column) for column in zip(*rows, strict=True)] or None)


def test_a_window_is_the_posterior_of_its_periods():
    track = MODEL.track(SERIES, window=2)
    for t, counts in enumerate(SERIES):
        before = pooled(SERIES[max(0, t - 2) : t])
        assert track.forecasts()[t] == before.mean("psi")
        assert sympy.exp(track.scores()[t]) == before.predictive(counts)
        assert track.means("theta")[t] == pooled(SERIES[max(0, t - 1) : t + 1]).mean("theta")
    assert track.forecasts()["next"] == pooled(SERIES[2:]).mean("psi")


def test_with_no_forgetting_the_scores_multiply_to_the_joint_probability():
    track, whole = MODEL.track(SERIES), pooled(SERIES)
    orders = sympy.prod(24 / sympy.prod(map(sympy.factorial, counts)) for counts in SERIES)
    expected = sympy.log(whole.normalizing_constant() * orders).evalf(30)
    assert abs(track.score(digits=20) / expected - 1) < 1e-20


def test_discounting_against_quadrature():
    model = sb.FixedRatioModel([[1, 1, 0], [0, "1/2", 1]])
    track = model.track([[3, 1, 2], [1, 1, 1]], discount="1/3")
    # Seen from the period to come, the weights are 1/9 and 1/3.
    a, b, c = (mpmath.mpf(old) / 9 + mpmath.mpf(1) / 3 for old in (3, 1, 2))

    def mean(density):
        return mpmath.quad(lambda x: x * density(x), [0, 1]) / mpmath.quad(density, [0, 1])

    lambda_1 = mean(lambda x: x**a * (1 - x) ** b * (1 + x) ** c)
    theta_1 = mean(lambda x: x**a * (1 + x) ** b * (1 - x) ** c)
    assert abs(track.forecasts(digits=10)["next", "1"] - lambda_1 * theta_1) < 1e-9


def test_each_side_forgets_at_its_own_rate():
    model = sb.FixedRatioModel({"a": {"x": 1, "y": 1}, "b": {"z": 1}})
    series = {"May": {"z": 2, "x": 3}, "June": {"y": 1}}
    post = model.track(series, window={"theta": 1}, discount={"lambda": "1/2"}).posterior("June")
    assert post.mean("lambda_1") == Rational(5, 9)
    assert post.mean("theta_1") == Rational(2, 3)


def test_the_plot_shows_the_forecasts():
    track, ax = MODEL.track(SERIES, window=1), Figure().subplots()
    track.plot("3", ax=ax)
    forecast, observed = ax.lines
    assert list(forecast.get_ydata()) == pytest.approx(list(track.forecasts()[:, "3"]), rel=1e-3)
    assert list(observed.get_ydata()) == [0.5, 0.25, 0, 0]


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (SERIES, {"window": 0}, "window"),
        (SERIES, {"window": 1.5}, "window"),
        (SERIES, {"discount": 1.1}, "discount"),
        (SERIES, {"discount": {"lamda": 0.5}}, "did you mean 'lambda'"),
        ([[1, 2]], {}, "period 1: there are 2 values"),
        ([SERIES[0], [1, -1, 0, 0, 0]], {}, "period 2, 2: .* negative"),
        ([], {}, "empty"),
    ],
)
def test_bad_input(series, options, message):
    with pytest.raises(sb.InputError, match=message):
        MODEL.track(series, **options)
