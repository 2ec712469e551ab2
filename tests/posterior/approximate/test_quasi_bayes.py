import pytest

import symbayes as sb

MODEL = sb.CensoredModel(2, reports={"x": {1: "3/4", 2: "1/4"}, "y": {1: "1/4", 2: "3/4"}})


def test_one_observation_has_the_right_mean_and_too_small_a_variance():
    post = MODEL.posterior({"x": 1})
    quasi = post.quasi_bayes()
    assert quasi.mean("theta_1") == pytest.approx(7 / 12) == float(post.mean("theta_1"))
    assert quasi.sd("theta")[0] ** 2 == pytest.approx(35 / 576)
    assert quasi.cov("theta")[0, 1] == pytest.approx(-35 / 576)
    assert post.var("theta_1") * 576 == 44
    assert "approximation" in str(quasi)


def test_the_order_matters():
    post = MODEL.posterior({"x": 1, "y": 1})
    assert post.quasi_bayes("given").mean("theta_1") == pytest.approx(91 / 176)
    assert post.quasi_bayes(["y", "x"]).mean("theta_1") == pytest.approx(85 / 176)
    frame = post.quasi_bayes().compare("theta_1")
    (row,) = (dict(zip(frame.columns, row, strict=True)) for row in frame.rows)
    found = [float(row[key]) for key in ("mean", "error", "lowest", "highest")]
    assert found == pytest.approx([1 / 2, 3 / 176, 85 / 176, 91 / 176])


def test_named_orders():
    post = MODEL.posterior({"x": 4, "y": 2})
    for name, order in (("given", "xxxxyy"), ("interleaved", "xyxxyx")):
        assert post.quasi_bayes(name).mean("theta") == post.quasi_bayes(list(order)).mean("theta")
    means = [post.quasi_bayes("random", seed=seed).mean("theta_1") for seed in (0, 0, 1, 2, 3)]
    assert means[0] == means[1]
    assert len(set(means)) > 1


def test_it_is_exact_without_censoring():
    post = sb.posterior([sb.Beta("p", 0, 1), sb.Beta("q", 1, 1)], {"p*(1 - q)": 10**12, "1 - p": 3})
    assert post.quasi_bayes().sd("q") == pytest.approx(float(post.sd("q")))


def test_one_observation_of_any_model_has_the_right_means():
    blocks = [sb.Dirichlet({"a": 1, "b": 2, "o": 3})]
    ratio = sb.FixedRatioModel([[1, 1, 0], [0, "1/2", 1]])
    smooth = sb.CensoredModel(4, sb.FilteredDirichlet(sb.smoothing_filter(4)))
    for post, of in (
        (sb.posterior(blocks, {"a^2 + 2*a*o": 1}), "a"),
        (sb.posterior(sb.Beta("p", 2, 3), {"2 - p": 1}), "p"),
        (ratio.posterior([0, 0, 1]), "psi_1"),
        (smooth.posterior({(1, 2): 1}), "theta_2"),
    ):
        assert post.quasi_bayes().mean(of) == pytest.approx(float(post.mean(of)))


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: MODEL.posterior([1, 1]).quasi_bayes("sorted"), sb.InputError, "order"),
        (lambda: MODEL.posterior([1, 1]).quasi_bayes(["x", "x"]), sb.InputError, "as often"),
        (lambda: MODEL.posterior([10**12, 1]).quasi_bayes(), sb.TooExpensiveError, "budget"),
        (
            lambda: sb.posterior(sb.Beta("p", 1, 1), {"1 + p": -2}).quasi_bayes(),
            sb.InputError,
            "power",
        ),
    ],
)
def test_refusals(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()
