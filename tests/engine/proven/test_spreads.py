"""Covariances whose moments cancel, and boxes summed in several number types."""

import random
from itertools import product

import mpmath
import pytest
from flint import ctx, fmpq
from support.enclosures import (
    assert_encloses,
    expanded,
    integrand,
    plans,
    query,
    random_polynomial_case,
)

import symbayes as sb
from symbayes.engine import planner
from symbayes.engine.proven import summing
from symbayes.engine.proven.methods import propose
from symbayes.engine.proven.spreads import SpreadRequest
from symbayes.engine.request import Request
from symbayes.numbers.polynomial import Polynomial
from symbayes.posterior import covariance


@pytest.fixture(autouse=True)
def precise_references():
    with mpmath.workdps(60), ctx.workprec(300):
        yield


def covariances(core, left, right, bits):
    """One for each system of coordinates."""
    queries = [(), left, right, left + right, left + left, right + right]
    offered = [p for p in propose(core, queries, SpreadRequest(bits)) if "spread" not in p.detail]
    assert offered
    return [plan.run()[0].source.covariance(1, 2, 3, 4, 5) for plan in offered]


@pytest.mark.parametrize("seed", range(30))
def test_covariances_against_plain_expansion(seed):
    rng = random.Random(seed)
    core = random_polynomial_case(rng)[0]
    choices = [*map(Polynomial.variable, core.parameters), core.factors[-1][0]]
    left, right = (((rng.choice(choices), fmpq(1)),) for _ in range(2))
    one, a, b, ab = expanded(core, [(), left, right, left + right])
    for ball in covariances(core, left, right, 24):
        assert ball.contains(ab / one - a * b / one**2)


@pytest.mark.parametrize("n", [10**3, 10**6, 10**9])
def test_a_variance_keeps_the_bits_that_its_moments_cancel(n):
    """Here x + y is Beta(3n + 2, 2n + 1), and x / (x + y) is Beta(n + 1, n + 1) beside it."""
    core = integrand([{"x": n + 1, "y": n + 1, "z": 2 * n + 1}], ("x + y", n))
    first = fmpq(3 * n + 2, 5 * n + 3) / 2
    second = first * fmpq(3 * n + 3, 5 * n + 4) * fmpq(n + 2, 2 * n + 3)
    assert_encloses(covariances(core, query("x"), query("x"), 30), [second - first**2] * 2, 29)


@pytest.mark.parametrize("bits", [44, 56])
def test_a_centre_and_its_shell_in_different_types(bits, monkeypatch):
    monkeypatch.setattr(summing, "_WORTH_PEELING", 0)
    peeled, shell = [], summing._shell
    monkeypatch.setattr(summing, "_shell", lambda *boxes: peeled.append(boxes) or shell(*boxes))
    core = integrand([{"x": 9, "y": 20, "z": 15}], ("x + 2*y + 3*z", 60))
    queries = [(), query("x"), query("y*z")]
    for plan in plans(core, queries, bits):
        assert_encloses(plan.run(), expanded(core, queries), bits)
    assert peeled


def test_a_shell_holds_every_other_node_once():
    box, inner = ((0, 5), (-2, 3), (1, 4)), ((2, 3), (-2, 0), (2, 2))

    def nodes(*boxes):
        return sorted(k for b in boxes for k in product(*(range(i, j + 1) for i, j in b)))

    assert nodes(inner, *summing._shell(box, inner)) == nodes(box)


POSTERIORS = {
    "free blocks and two cores": lambda: sb.posterior(
        [sb.Dirichlet({"x": 900, "y": 700, "z": 500, "w": 300}), sb.Dirichlet({"p": 800, "q": 90})],
        {"x + 2*y": 30, "y + 3*z": 20, "p + 2*q": 40},
    ),
    "own factors": lambda: sb.posterior(
        [sb.Dirichlet({"x": 900, "y": 700}), sb.Dirichlet({"p": 800, "q": 900})],
        {"x*p + 2*y*q": 30},
    ),
}


@pytest.mark.parametrize("name", POSTERIORS)
def test_covariances_of_polynomials_need_no_more_bits(name, monkeypatch):
    exact, posterior = (POSTERIORS[name]().distribution for _ in range(2))
    forms = [exact.polynomial(f) for f in ("x", "1 - y*p", "x*p + 2*y*q", "x^2 - q")]
    pairs = list(product(forms, forms))
    values = covariance.covariances(exact, pairs, Request())
    monkeypatch.setattr(planner, "EXACT_METHODS", ())
    found = covariance.covariances(posterior, pairs, Request(30))
    assert all(ball.contains(value) for ball, value in zip(found, values, strict=True))
    assert min(ball.rel_accuracy_bits() for ball in found[:: len(forms) + 1]) >= 27


def test_sds_in_three_linked_dimensions_at_a_million_observations():
    """Under w = z u / (z.u) the posterior of w is Dirichlet, so u is a ratio of Gamma variables."""
    n, z = 250_000, [1, 2, 3, 5]
    names = [f"u{i}" for i in range(4)]
    form = " + ".join(f"{c}*{name}" for c, name in zip(z, names, strict=True))
    posterior = sb.posterior(sb.Dirichlet(dict.fromkeys(names, n)), {form: -4 * n})

    def moment(k):
        # The mean of g_0^k / (sum g)^k, with 1 / S^k as the integral of s^(k-1) e^(-s S).
        def density(r):
            s = r / n
            laplace = mpmath.fprod((1 + s / c) ** -n for c in z)
            return s ** (k - 1) * laplace * mpmath.rf(n, k) / (1 + s) ** k / n

        return mpmath.quad(density, [0, 1, 4, 12, 30, 80])

    assert abs(posterior.sd("u0", digits=8) / mpmath.sqrt(moment(2) - moment(1) ** 2) - 1) < 1e-8
