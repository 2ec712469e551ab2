from fractions import Fraction as F
from random import Random

import pytest
import sympy

import symbayes as sb


def column(j, *arguments, **options):
    return list(sb.smoothing_filter(*arguments, **options)[:, j])


def shares(*weights):
    return [F(weight) / sum(weights) for weight in weights]


@pytest.mark.parametrize(
    ("kernel", "bandwidth", "weights"),
    [
        ("binomial", 2, (1, 4, 6, 4, 1)),
        ("binomial", 0, (0, 0, 1, 0, 0)),
        ("moving average", 1, (0, 1, 1, 1, 0)),
        ("moving average", 1.5, (1, 2, 2, 2, 1)),
        ("triangular", 2, (1, 2, 3, 2, 1)),
        ("epanechnikov", 2, (5, 8, 9, 8, 5)),
        ([1, 2, 5], 1, (0, 1, 2, 5, 0)),
        (lambda u: 1 - u * u, 1, (0, 3, 4, 3, 0)),
    ],
)
def test_kernels(kernel, bandwidth, weights):
    assert column(2, 5, kernel, bandwidth) == shares(*weights)


@pytest.mark.parametrize(
    ("edges", "weights"),
    [("renormalize", (6, 4, 1, 0, 0)), ("reflect", (10, 5, 1, 0, 0)), ("wrap", (6, 4, 1, 1, 4))],
)
def test_edges(edges, weights):
    assert column(0, 5, bandwidth=2, edges=edges) == shares(*weights)
    assert column(4, 5, bandwidth=2, edges=edges) == shares(*weights)[::-1]
    assert sum(column(0, 2, bandwidth=7, edges=edges)) == 1


@pytest.mark.parametrize("seed", range(6))
def test_assessment_matches_mean_and_covariance(seed):
    random = Random(seed)
    typical = [[random.randint(1, 20) for _ in range(4)] for _ in range(3)]
    weights = [random.randint(1, 3) for _ in typical]
    vectors, w = [sympy.Matrix(shares(*row)) for row in typical], shares(*weights)
    mean = sum((x * v for x, v in zip(w, vectors, strict=True)), sympy.zeros(4, 1))
    spread = sum(
        (x * (v - mean) * (v - mean).T for x, v in zip(w, vectors, strict=True)), sympy.zeros(4)
    )
    for concentration, shrinkage in ((None, 1), (3, 4)):
        prior = sb.CensoredModel(4, sb.assess(typical, weights, concentration)).posterior()
        assert list(prior.mean("theta")) == list(mean)
        assert prior.cov("theta").tolist() == (spread / shrinkage).tolist()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: sb.smoothing_filter(0), "needs a bin"),
        (lambda: sb.smoothing_filter(10**9), "at most"),
        (lambda: sb.smoothing_filter(4, "binomal"), "did you mean 'binomial'"),
        (lambda: sb.smoothing_filter(4, bandwidth=0.5), "whole number"),
        (lambda: sb.smoothing_filter(4, bandwidth=-1), "bandwidth"),
        (lambda: sb.smoothing_filter(4, [1, 1]), "odd number"),
        (lambda: sb.smoothing_filter(4, [1, -1, 1]), "negative"),
        (lambda: sb.smoothing_filter(4, [1, 0, 0]), "bin 1 falls past"),
        (lambda: sb.smoothing_filter(4, edges="mirror"), "edges"),
        (lambda: sb.assess([[1, 2]]), "two that differ"),
        (lambda: sb.assess([[1, 0], [1, 1]]), "concentration="),
        (lambda: sb.assess([[1, -1], [1, 1]]), "typical vector 1"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(sb.InputError, match=message):
        attempt()
