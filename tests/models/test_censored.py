import pickle
from fractions import Fraction as F
from itertools import product
from math import factorial
from random import Random

import pandas as pd
import pytest
import sympy
from sympy import Rational as R

import symbayes as sb

G2 = [["3/4", "1/4"], ["1/4", "3/4"]]


def expectation(b, forms):
    """E prod (form . alpha), by allocating each observation to a component in turn."""
    if not forms:
        return F(1)
    return sum(
        c * F(b[i], sum(b)) * expectation([*b[:i], b[i] + 1, *b[i + 1 :]], forms[1:])
        for i, c in enumerate(forms[0])
        if c
    )


def random_problem(seed):
    random = Random(seed)
    k, m = random.randint(2, 4), random.randint(2, 3)
    columns = [[random.randint(0, 3) + (i == j % k) for i in range(k)] for j in range(m)]
    G = [[F(column[i], sum(column)) for column in columns] for i in range(k)]
    b = [F(random.randint(1, 5), 2) for _ in range(m)]
    counts = {tuple(sorted(random.sample(range(k), random.randint(1, k)))): 1 for _ in range(4)}
    counts[(0,)] = 2
    forms = [[sum(G[i][j] for i in key) for j in range(m)] for key in counts]
    model = sb.CensoredModel(range(k), sb.FilteredDirichlet(G, b))
    return G, b, forms, list(counts.values()), model.posterior(counts)


@pytest.mark.parametrize("seed", range(12))
def test_moments_equal_allocation(seed):
    G, b, forms, n, post = random_problem(seed)
    seen = [form for form, count in zip(forms, n, strict=True) for _ in range(count)]
    constant = expectation(b, seen)
    means = [expectation(b, [*seen, row]) / constant for row in G]
    assert post.normalizing_constant() == constant
    assert list(post.mean("theta")) == means
    second = expectation(b, [*seen, G[0], G[1]]) / constant
    assert post.cov("theta")[0, 1] == second - means[0] * means[1]


@pytest.mark.parametrize("seed", range(4))
def test_both_routes_of_the_report_agree(seed):
    G, b, forms, n, post = random_problem(seed)
    k, m, total = len(G), len(b), R(sum(b))
    columns = [list(row) for row in zip(*G, *forms, strict=True)]

    def ratio(raised=(), seen=()):
        powers = [seen.count(i) for i in range(k)] + n
        top = sb.carlson_r([x + raised.count(j) for j, x in enumerate(b)], columns, powers)
        return top / sb.carlson_r(b, columns, [0] * k + n)

    # (2.10), (2.11), (2.13) and (2.14) raise b. (2.12) and (2.15) raise the counts.
    w = sympy.Matrix([R(b[j]) / total * ratio([j]) for j in range(m)])
    S = sympy.Matrix(
        m, m, lambda i, j: R(b[i] * (b[j] + (i == j))) / (total * (total + 1)) * ratio([i, j])
    )
    G = sympy.Matrix(G)
    means = [ratio(seen=[i]) for i in range(k)]
    covariance = sympy.Matrix(k, k, lambda i, j: ratio(seen=[i, j]) - means[i] * means[j])
    assert list(G * w) == means == list(post.mean("theta"))
    assert G * (S - w * w.T) * G.T == covariance == sympy.Matrix(post.cov("theta").tolist())
    assert list(post.mean("alpha")) == list(w)


def test_erratum_correlation_of_a_dirichlet():
    assert sb.CensoredModel(2).prior_correlations()[0, 1] == -1
    correlation = sb.CensoredModel(3, sb.Dirichlet([1, 2, 3])).prior_correlations()[0, 1]
    assert correlation == -sympy.sqrt(R(1 * 2, 5 * 4))


def test_erratum_covariance_under_a_filter():
    prior = sb.CensoredModel(2, sb.FilteredDirichlet(G2, [1, 1])).posterior()
    assert prior.var("theta_1") == R(1, 48)


def test_squared_differences_are_smaller_between_smoothed_neighbours():
    assert sb.CensoredModel(2).squared_differences().tolist() == [[0, R(1, 3)], [R(1, 3), 0]]
    model = sb.CensoredModel(7, sb.FilteredDirichlet(sb.smoothing_filter(7, edges="wrap")))
    # theta_1 - theta_2 is (1, 1, -1, -1)/4 . alpha, whose variance is |c|^2 / (7 * 8).
    assert model.squared_differences()[0, 1] == R(1, 4 * 56)
    assert model.squared_differences()[0, 3] == R(3, 4 * 56)
    assert model.prior_correlations()[0, 1] > 0


def test_nested_sets_have_the_beta_closed_form():
    post = sb.CensoredModel(["a", "b", "c"]).posterior({"a": 5, "b": 3, ("b", "c"): 4})
    assert list(post.mean("theta")) == [R(6, 15), R(9, 15) * R(4, 5), R(9, 15) * R(1, 5)]
    with pytest.raises(sb.InputError, match="Bayes factors"):
        post.evidence()


def test_keys_may_be_spelled_in_several_ways():
    model = sb.CensoredModel(["a", "b", "c"])
    plain = model.posterior({"a": 3, ("b", "c"): 4, ("a", "b"): 1})
    other = model.posterior(
        {"A": 1, ("a",): 2, ("c", "b"): 3, frozenset("bc"): 1, ("a", "b", "a"): 1}
    )
    assert other.normalizing_constant() == plain.normalizing_constant()
    assert model.posterior([1, 2, 0]).mean("theta")["b"] == R(1, 2)
    assert model.posterior(pd.Series({"b": 2, "a": 1})).mean(model.share(("a", "c"))) == R(1, 2)


REPORTS = {
    "a": {"a": "0.7", "b": "0.1"},
    "b": {"a": "0.1", "b": "0.5"},
    "?": {"a": "0.2", "b": "0.4"},
}


def test_evidence_of_reports_sums_to_one():
    model = sb.CensoredModel(["a", "b"], sb.Dirichlet([2, "1/2"]), REPORTS)
    every = [c for c in product(range(4), repeat=3) if sum(c) == 3]
    assert sum(model.posterior(list(c)).evidence() for c in every) == 1


def test_direct_counts_are_a_second_sample():
    model = sb.CensoredModel(["a", "b"], reports=REPORTS)
    post = model.posterior({("a",): 1, ("b",): 1, "a": 2, "?": 1})
    forms = [[1, 0], [0, 1], *[[F(7, 10), F(1, 10)]] * 2, [F(1, 5), F(2, 5)]]
    assert post.evidence() == factorial(2) * 3 * expectation([1, 1], forms)
    assert model.posterior([1, 1, 2, 0, 1]).evidence() == post.evidence()


def test_reports_as_a_matrix():
    frame = pd.DataFrame({"a": [0.1, 0.7], "b": [0.5, 0.1], "?": [0.4, 0.2]}, index=["b", "a"])
    means = [
        sb.CensoredModel(["a", "b"], reports=H).posterior([2, 1, 1]).mean("theta")
        for H in (REPORTS, frame, [[0.7, 0.1, 0.2], [0.1, 0.5, 0.4]])
    ]
    assert means[0] == means[1] == means[2]


def test_a_report_may_be_labelled_by_its_set():
    model = sb.CensoredModel(["a", "b", "c"], reports={("a", "b"): {"a": "1/2", "b": "1/4"}})
    assert model.posterior({("a", "b"): 1}).normalizing_constant() == R(1, 4)


def test_incomplete_reports_have_no_evidence():
    model = sb.CensoredModel(["a", "b"], reports={"x": {"a": "1/2", "b": 1}})
    with pytest.raises(sb.InputError, match=r"'a' sum to 1/2"):
        model.posterior({"x": 2}).evidence()


@pytest.mark.parametrize("prior", [None, sb.FilteredDirichlet(sb.smoothing_filter(3), "1/2")])
def test_a_posterior_is_the_next_prior(prior):
    first, second = {"a": 2, ("a", "b"): 3}, {"c": 1, ("b", "c"): 2, ("a", "b"): 1}
    model = sb.CensoredModel(["a", "b", "c"], prior)
    before = pickle.loads(pickle.dumps(model.posterior(first)))
    both = model.posterior({"a": 2, ("a", "b"): 4, "c": 1, ("b", "c"): 2})
    after = sb.CensoredModel(["c", "a", "b"], before).posterior(second)
    assert (
        after.mean("theta")["a"]
        == both.mean("theta")["a"]
        == before.update(second).mean("theta")[0]
    )
    assert (
        after.normalizing_constant() == both.normalizing_constant() / before.normalizing_constant()
    )


def test_symbols_in_H_and_b():
    h, b = sympy.symbols("h b", positive=True)
    model = sb.CensoredModel(["x", "y"], sb.Dirichlet([b, 1]), {"r": {"x": 1, "y": h}})
    assert sympy.cancel(model.posterior({"r": 1}).normalizing_constant() - (b + h) / (b + 1)) == 0


def test_bandwidth_factors():
    model, counts = sb.CensoredModel(3), {"1": 2, "2": 1, ("2", "3"): 1}
    rows = [[F(2, 3), F(1, 4), 0], [F(1, 3), F(1, 2), F(1, 3)], [F(1, 3), F(3, 4), 1]]
    smooth = expectation([1, 1, 1], [rows[0], *rows])
    rough = expectation([1, 1, 1], [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 1]])
    assert list(model.bandwidth_factors(counts, [0, 1])) == [1, smooth / rough]
    digits = model.bandwidth_factors(counts, [0, 1], digits=12)["1"]
    assert float(digits) == pytest.approx(float(smooth / rough), rel=1e-12)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"appel": 1}, "unknown category 'appel'; did you mean 'apple'"),
        ({("apple", "fig"): 1}, "unknown category 'fig'"),
        ({(): 1}, "empty set"),
        ({"pear": -1}, "pear: a count cannot be negative"),
        ({"pear": 1.5}, "pear: a count must be a whole number"),
        ([1, 2, 3], "3 values, but 2"),
        ("apple", "give a list"),
    ],
)
def test_bad_counts(counts, message):
    with pytest.raises(sb.InputError, match=message):
        sb.CensoredModel(["apple", "pear"]).posterior(counts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "categories"),
        (("ab",), "categories"),
        ((["a", "a"],), "used twice"),
        ((["a", "b"], "flat"), "theta's prior"),
        ((["a", "b", "c"], sb.FilteredDirichlet(G2)), "2 rows or categories, but 3"),
        ((["a", "b"], None, {"r": {}}), "reports, r: it is empty"),
        ((["a", "b"], None, {"r": {"c": 1}}), "reports, r: unknown label 'c'"),
        ((["a", "b"], None, {"r": {"a": 2}}), "reports, r, a: 2 is not a probability"),
    ],
)
def test_bad_models(arguments, message):
    with pytest.raises(sb.InputError, match=message):
        sb.CensoredModel(*arguments)


def test_data_of_probability_zero():
    model = sb.CensoredModel(["a", "b", "c"], sb.FilteredDirichlet([*G2, [0, 0]]))
    assert model.posterior({"a": 1, "c": 0}).mean("theta_3") == 0
    with pytest.raises(sb.InputError, match="counts, c: this has probability zero"):
        model.posterior({"c": 1})


def test_zero_parameters_need_a_proper_posterior():
    model = sb.CensoredModel(["a", "b", "c"], sb.Dirichlet(0))
    post = model.posterior({"a": 1, "b": 2, "c": 1, ("a", "b"): 2})
    assert post.mean("theta_3") == R(1, 6)
    with pytest.raises(sb.InputError, match="improper"):
        post.normalizing_constant()
    with pytest.raises(sb.ImproperError, match="theta_3"):
        model.posterior({"a": 1, "b": 1, ("b", "c"): 5})


def test_counts_from_a_frame_of_one_column():
    import pandas

    counts = pandas.DataFrame({"n": [1, 3, 5]}, index=["c", "b", "a"])
    means = sb.CensoredModel(["a", "b", "c"]).posterior(counts).mean("theta")
    assert list(map(str, means)) == ["1/2", "1/3", "1/6"]


def test_reports_that_do_not_sum_to_one_are_noted():
    reports = {"+": {"a": 0.9, "b": 0.2}, "-": {"a": 0.1, "b": 0.8}}
    assert not sb.CensoredModel(["a", "b"], reports=reports).posterior({"+": 1}).notes
    reports["-"]["b"] = 0.08
    (note,) = sb.CensoredModel(["a", "b"], reports=reports).posterior({"+": 1}).notes
    assert "'b'" in note and "7/25" in note
