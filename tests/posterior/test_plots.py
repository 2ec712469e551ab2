import io

import matplotlib
import numpy as np
import pytest
import sympy
from matplotlib import pyplot
from matplotlib.text import Text

import symbayes as sb

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def words(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return " | ".join(text.get_text() for text in figure.findobj(Text))


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return found.get_data()


def test_a_marginal_is_drawn_with_its_prior_interval_and_approximations():
    post = sb.posterior([sb.Beta("p", 2, 1)], {"p": 1, "1 - p": 2})
    figure = post.plot("p", level=0.9, compare=["laplace", "quasi_bayes"])
    (ax,) = figure.axes
    for label, density in (
        ("posterior", lambda x: 30 * x**2 * (1 - x) ** 2),
        ("quasi-Bayes", lambda x: 30 * x**2 * (1 - x) ** 2),
        ("prior", lambda x: 2 * x),
        ("Laplace", lambda x: np.exp(-8 * (x - 0.5) ** 2) * 4 / np.sqrt(2 * np.pi)),
    ):
        x, y = line(ax, label)
        assert y == pytest.approx(density(x), rel=1e-3)
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    ends = np.array([shaded.min(), shaded.max()])
    assert 10 * ends**3 - 15 * ends**4 + 6 * ends**5 == pytest.approx([0.05, 0.95], abs=1e-3)
    assert "draws" not in words(figure)


def test_a_picture_from_draws_says_so():
    figure = sb.posterior([sb.Beta("p", 1, 1)], {}).plot("p^2")
    assert "posterior estimated from 20,000 draws" in words(figure)
    x, y = line(figure.axes[0], "posterior")
    assert np.interp(0.25, x, y) == pytest.approx(1, rel=0.2)


def test_a_histogram_lies_over_its_data():
    counts = [1, 0, 4, 3]
    (ax,) = sb.CensoredModel(4).posterior(counts).plot(kind="histogram").axes
    assert [bar.get_height() for bar in ax.containers[0]] == [n / 8 for n in counts]
    assert line(ax, "posterior mean")[1] == pytest.approx([(n + 1) / 12 for n in counts], rel=1e-3)
    upper, _, lower = ax.patches[-1].get_data()
    assert [lower[1], upper[1]] == pytest.approx(1 - np.array([0.975, 0.025]) ** (1 / 11), rel=1e-3)


@pytest.mark.parametrize(("prior", "drawn"), [(1, False), ("1/2", True)])
def test_a_triangle_marks_the_mean(prior, drawn):
    figure = sb.CensoredModel(3, sb.Dirichlet(prior)).posterior([0, 3, 9]).plot(kind="triangle")
    shares = np.array([0, 3, 9]) + float(sympy.Rational(prior))
    shares /= shares.sum()
    expected = [shares[1] + shares[2] / 2, shares[2] * 3**0.5 / 2]
    assert np.ravel(line(figure.axes[0], "mean")) == pytest.approx(expected, abs=4e-3)
    assert ("draws" in words(figure)) == drawn


@pytest.mark.parametrize("kind", ["marginals", "histogram", "triangle"])
def test_labels_stay_text_on_the_users_own_axes(kind):
    labels = ["$a^$", "_child", r"$\bad$"]
    figure, ax = pyplot.subplots()
    assert sb.CensoredModel(labels).posterior([1, 2, 3]).plot(ax=ax, kind=kind) is figure
    shown = words(figure).split(" | ")
    assert all(label in shown for label in labels)
    assert figure.axes == [ax]


def test_an_improper_prior_is_named():
    post = sb.posterior([sb.Beta("p", 0, 0)], {"p": 3, "1 - p": 2})
    assert "the prior is improper" in words(post.plot("p"))


@pytest.mark.parametrize(
    "options",
    [{"kind": "pie"}, {"kind": "triangle"}, {"level": 95}, {"compare": "vb"}, {"ax": "left"}],
)
def test_bad_input(options):
    with pytest.raises(sb.InputError):
        sb.CensoredModel(4).posterior([1, 2, 3, 4]).plot(**options)
    assert not pyplot.get_fignums()
