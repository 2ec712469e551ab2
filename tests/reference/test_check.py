import numpy as np
import pandas
import pytest
import xarray
from support.draws_models import flat, linkage

import symbayes as sb

B = np.array([6, 14, 2, 1])
COUNTS = dict(zip("wxyz", B - 1, strict=True))


@pytest.fixture(scope="module")
def post():
    return sb.CensoredModel(list("wxyz")).posterior(COUNTS)


def correct(seed, shape=4000, b=B):
    return np.random.default_rng(seed).dirichlet(b, shape)


def sticky(seed, stay, chains=4, length=1000, b=B):
    """Chains that repeat their last draw with probability ``stay``."""
    fresh = np.random.default_rng([seed, 1]).random((chains, length)) > stay
    latest = np.maximum.accumulate(fresh * np.arange(length), axis=1)
    return np.take_along_axis(correct(seed, (chains, length), b), latest[..., None], axis=1)


def autoregressive(seed, rho, chains=4, length=1000, b=B):
    """Dirichlet draws, from chi-squares of normals that have the autocorrelation rho."""
    normals = np.random.default_rng(seed).normal(size=(length, chains, 2 * b.sum()))
    for t in range(1, length):
        normals[t] = rho * normals[t - 1] + np.sqrt(1 - rho**2) * normals[t]
    gammas = np.add.reduceat(normals**2, 2 * (np.cumsum(b) - b), axis=2)
    return (gammas / gammas.sum(axis=2, keepdims=True)).swapaxes(0, 1)


def altered(seed, j, shift=0, stretch=1):
    x, mean = correct(seed), B[j] / B.sum()
    sd = np.sqrt(mean * (1 - mean) / (B.sum() + 1))
    x[:, j] = mean + stretch * (x[:, j] - mean) + shift * sd
    return x


def alarms(post, make, seeds):
    return np.mean([not sb.check(post, {"theta": make(seed)}).passed for seed in range(seeds)])


CORRECT = {
    "independent": correct,
    "200 draws": lambda seed: correct(seed, 200),
    "sticky 0.9": lambda seed: sticky(seed, 0.9),
    "autoregressive 0.95": lambda seed: autoregressive(seed, 0.95),
    "one chain, 0.98": lambda seed: autoregressive(seed, 0.98, 1, 4000),
    "50 short chains": lambda seed: autoregressive(seed, 0.97, 50, 60),
}
FAULTY = {
    "mean +0.1 sd": lambda seed: altered(seed, seed % 4, shift=0.1),
    "mean -0.1 sd": lambda seed: altered(seed, seed % 4, shift=-0.1),
    "spread +10%": lambda seed: altered(seed, seed % 4, stretch=1.1),
    "spread -10%": lambda seed: altered(seed, seed % 4, stretch=0.9),
}
SWEEPS = [15, pytest.param(1000, marks=pytest.mark.slow)]


def report(name, rate, seeds):
    print(f"{name}: {rate:.2%} of {seeds} runs fail")
    return rate


@pytest.mark.parametrize("seeds", SWEEPS)
@pytest.mark.parametrize("name", CORRECT)
def test_false_alarms(post, name, seeds):
    assert report(name, alarms(post, CORRECT[name], seeds), seeds) <= max(0.01, 1 / seeds)


@pytest.mark.parametrize("seeds", SWEEPS)
def test_false_alarms_with_a_tiny_parameter(seeds):
    b = np.array([20, 5, 0.001])
    post = sb.CensoredModel(list("xyz"), prior=sb.Dirichlet(b)).posterior({})
    rate = alarms(post, lambda seed: correct(seed, b=b), seeds)
    assert report("parameter 1/1000", rate, seeds) <= max(0.01, 1 / seeds)


@pytest.mark.parametrize("seeds", SWEEPS)
@pytest.mark.parametrize("name", FAULTY)
def test_power(post, name, seeds):
    assert report(name, alarms(post, FAULTY[name], seeds), seeds) >= 0.95


@pytest.mark.parametrize("seeds", SWEEPS)
def test_power_against_a_missing_jacobian(seeds):
    # Sampling log ratios without their Jacobian lowers every parameter by 1.
    b = np.array([4, 13, 8])
    post = sb.CensoredModel(list("xyz")).posterior(dict(zip("xyz", b - 1, strict=True)))
    rate = alarms(post, lambda seed: correct(seed, b=b - 1), seeds)
    assert report("missing Jacobian", rate, seeds) >= 0.95


@pytest.mark.parametrize("seeds", SWEEPS)
def test_power_against_quasi_bayes(seeds):
    post = sb.CensoredModel(list("xyz")).posterior({"x": 5, "y": 3, "z": 2, ("y", "z"): 8})
    b = np.array([6.0, 4, 3])
    for _ in range(8):
        b[1:] += b[1:] / b[1:].sum()
    assert (
        report("quasi-Bayes", alarms(post, lambda seed: correct(seed, b=b), seeds), seeds) >= 0.95
    )


def test_one_chain_astray_fails(post):
    x = correct(0, (4, 1000))
    x[2, :, 0] += 0.09
    failed = sb.check(post, {"theta": x})
    assert not failed
    assert {each.variable for each in failed.failures} == {"theta_1"}
    assert "FAILED" in str(failed)


@pytest.mark.parametrize("wild", [1e3, 1e200])
def test_one_wild_draw_fails(post, wild):
    x = correct(0)
    x[7, 0] = wild
    assert not sb.check(post, x)


def test_a_stuck_sampler_fails(post):
    assert not sb.check(post, {"theta_1": np.full(4000, 6 / 23)})


def test_every_form_of_draws_gives_the_same_verdict(post):
    x = correct(1, (2, 500))
    labelled = xarray.DataArray(x, {"k": list("wxyz")}, ("chain", "draw", "k"))
    columns = [{f"theta_{j + 1}": x[..., j] for j in range(4)}]
    columns += [{f"theta.{j + 1}": x[..., j] for j in range(4)}]
    columns += [{f"theta[{j}]": x[..., j] for j in range(4)}]
    columns += [{f"theta[{k}]": x[..., j] for j, k in enumerate("wxyz")}]
    long = {name: values.ravel() for name, values in columns[1].items()}
    frame = pandas.DataFrame(long | {"chain": np.repeat([1, 2], 500), "lp__": 0.0})
    shuffled = xarray.Dataset({"theta": labelled.sel(k=list("zxwy")).transpose("k", ...)})
    tree = xarray.DataTree.from_dict({"posterior": shuffled})
    expected = [each.z for each in sb.check(post, {"theta": x}).comparisons]
    for form in (x, *columns, frame, shuffled, tree):
        assert [each.z for each in sb.check(post, form).comparisons] == pytest.approx(expected)


def test_polynomials_test_the_dependence():
    post, x = flat("abc", {"a": 3, "b": 3}), correct(0, b=[4, 4, 1])
    assert sb.check(post, {"a*b": x[:, 0] * x[:, 1]})
    assert not sb.check(post, {"a*b": x[:, 0] * x[::-1, 1]})


def test_an_estimated_truth_when_the_budget_allows_no_other(monkeypatch):
    factors = {"a + 2*b": "41/2", "b + 3*c": "9/2", "a + c": 7}
    post = flat("abc", factors)

    def refuse(*_, **__):
        raise sb.TooExpensiveError("over the budget")

    monkeypatch.setattr(sb.Posterior, "sd", refuse)
    x = flat("abc", factors).sample(4000, seed=1)["a"]
    assert "Monte Carlo estimate" in str(sb.check(post, {"a": x}))
    assert sb.check(post, {"a": x})
    assert not sb.check(post, {"a": x + 0.2 * x.std()})


def test_numbers_by_digits_of_agreement():
    post = flat("ab", {"a": 1})
    found = sb.check(post, {"mean(a)": 0.6667, "log(normalizing_constant())": np.log(0.5)})
    assert [round(each.digits) for each in found.comparisons] == [4, 16]
    assert not found
    assert sb.check(post, {"mean(a)": "0.6667"}, digits=4)


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({}, "no draws"),
        ({"q": np.ones(500)}, "q"),
        ({"p": np.r_[np.ones(500), np.nan]}, "draw 501 of chain 1 is NaN"),
        ({"p": np.ones(20)}, "too few"),
        ({"p": np.ones((2, 3, 400))}, "shape"),
        ({"p": [[0.5] * 200, [0.5]]}, "equally long"),
        ({"p": np.linspace(0.55, 0.7, 400)}, "not mixed"),
        ({"mean(p)": float("nan")}, "not a"),
        ("draws.csv", "read_draws"),
        (pandas.DataFrame({"lp__": np.ones(500)}), "no draws"),
    ],
)
def test_bad_input_never_passes(draws, message):
    with pytest.raises(sb.InputError, match=message):
        sb.check(linkage(), draws)


def test_a_missing_column_must_be_asked_for(post):
    frame = pandas.DataFrame(correct(0), columns=["theta.1", "theta.2", "thet.3", "thet.4"])
    with pytest.raises(sb.InputError, match="no column for 'theta_3'"):
        sb.check(post, frame)
    assert sb.check(post, frame, variables=["theta_1", "theta_2"])


def test_one_impossible_draw_fails():
    post = sb.posterior([sb.Beta("p", 8, 4)], {})
    draws = np.random.default_rng(0).beta(8, 4, 4000)
    assert sb.check(post, draws)
    (failure,) = sb.check(post, np.append(draws, 1.01)).failures
    assert failure.value == 1.01


def test_columns_match_by_label_and_in_any_case():
    post = sb.CensoredModel(["low", "mid", "high"]).posterior([5, 1, 9])
    low, mid, high = np.random.default_rng(0).dirichlet([6, 2, 10], 2000).T
    assert sb.check(post, {"High": high, "low": low, "THETA_2": mid})
    assert not sb.check(post, {"High": low, "low": high})
