"""Every ball holds the true value, and is as tight as was asked."""

import random
from contextlib import suppress

import mpmath
import pytest
import sympy
from flint import arb, ctx, fmpq
from support.enclosures import (
    assert_encloses,
    expanded,
    hermite_integral,
    integrand,
    plans,
    query,
    random_polynomial_case,
    random_real_case,
    solve,
)

from symbayes.engine.integrand import Integrand
from symbayes.engine.plan import NotApplicable
from symbayes.numbers.polynomial import Polynomial


@pytest.fixture(autouse=True)
def precise_references():
    with mpmath.workdps(90), ctx.workprec(300):
        yield


def check_polynomial_case(seed):
    rng = random.Random(seed)
    core, queries, values = random_polynomial_case(rng)
    bits = rng.choice([20, 34, 44] if core.dimension > 2 else [20, 34, 50, 80])
    offered = plans(core, queries, bits)
    assert offered
    for plan in offered:
        assert_encloses(plan.run(), values, bits)


def check_real_case(seed, seconds, shortfall=0):
    rng = random.Random(seed)
    core, queries, values = random_real_case(rng)
    bits = rng.choice([20, 34] if core.dimension > 2 else [20, 34, 50, 80])
    assert_encloses(solve(core, queries, bits, seconds), values, bits - shortfall)


@pytest.mark.parametrize("seed", range(100))
def test_polynomials_against_plain_expansion(seed):
    check_polynomial_case(seed)


@pytest.mark.parametrize("seed", range(24))
def test_real_powers_against_beta_functions(seed):
    check_real_case(seed, 60)


@pytest.mark.slow
def test_thousands_of_polynomial_cases():
    for seed in range(100, 2600):
        check_polynomial_case(seed)


@pytest.mark.slow
def test_a_thousand_real_cases():
    """On so short a budget a few are refused, and a few come back a little wide."""
    proven = 0
    for seed in range(100, 1100):
        with suppress(NotApplicable):
            check_real_case(seed, 1, shortfall=8)
            proven += 1
    assert proven > 900


@pytest.mark.parametrize(
    ("a", "b", "n", "bits"),
    [
        ("1/1000", "1/1000", "-1/2", 60),
        ("1/2", "3", "41/7", 200),
        ("1", "1", "-2000", 110),
        ("300", "1/1000", "1001/2", 34),
    ],
)
def test_eulers_integral(a, b, n, bits):
    core = integrand([{"p": a, "q": b}], ("p/4 + q", n))
    a, b, n = map(mpmath.mpf, (a, b, n))
    constant = mpmath.hyp2f1(-n, a, a + b, 0.75)
    first = mpmath.hyp2f1(-n, a + 1, a + b + 1, 0.75) * a / (a + b)
    assert_encloses(solve(core, [(), query("p")], bits), [arb(constant), arb(first)], bits)


@pytest.mark.parametrize("n", [10**4, 10**9, 10**13, 10**16])
def test_mode_on_the_boundary_at_any_count(n):
    core = integrand([{"p": 1, "q": 1}], ("p/2 + q", n))
    value = 2 * (1 - mpmath.mpf(2) ** -(n + 1)) / (n + 1)
    assert_encloses(solve(core, bits=100), [arb(value)], 100)


def test_irrational_parameters_coefficients_and_powers():
    root = sympy.sqrt(2)
    factor = Polynomial.linear({"p": root / 2, "q": 1}), -sympy.pi
    core = Integrand(({"p": root, "q": sympy.E},), (factor,))
    a = mpmath.sqrt(2)
    value = mpmath.hyp2f1(mpmath.pi, a, a + mpmath.e, 1 - a / 2)
    assert_encloses(solve(core, bits=120), [arb(value)], 120)


@pytest.mark.parametrize("n", ["7/2", "-3/2"])
def test_real_power_of_a_cubic(n):
    core = integrand([{"p": 1, "q": 1}], ("1 + 3*p^3", n))
    third = mpmath.mpf(1) / 3
    assert_encloses(
        solve(core, bits=70), [arb(mpmath.hyp2f1(-mpmath.mpf(n), third, 1 + third, -3))], 70
    )


def test_singular_corner_shared_by_two_blocks():
    core = integrand([{"p": 1, "P": 1}, {"q": 1, "Q": 1}], ("p + q", "-3/2"))
    assert_encloses(solve(core), [8 - 4 * arb(2).sqrt()], 34)


@pytest.mark.parametrize("n", [50_000, 1_000_000])
def test_ridge(n):
    """The product pq has density -log u."""
    core = integrand([{"p": 1, "P": 1}, {"q": 1, "Q": 1}], ("p*q", n), ("P + p*Q", n))
    value = mpmath.beta(n + 1, n + 1) * (mpmath.digamma(2 * n + 2) - mpmath.digamma(n + 1))
    assert_encloses(solve(core), [arb(value)], 34)


def test_two_distant_modes():
    """With s = 2p - 1, the factors are (1 - s^2) / 4 and (1 + s^2) / 2."""
    n = 10**8
    core = integrand([{"p": 1, "q": 1}], ("p*q", n), ("p^2 + q^2", 3 * n))
    constant, first = solve(core, [(), query("p")], 60)
    assert (first / constant).contains(fmpq(1, 2))

    def density(s):
        return ((1 - s * s) / 4) ** n * ((1 + s * s) / 2) ** (3 * n)

    peak, width = mpmath.sqrt(0.5), mpmath.mpf(10) ** -5
    height = density(peak)
    cuts = [peak + k * width for k in range(-40, 41, 4)]
    with mpmath.workdps(40):
        value = mpmath.quad(lambda s: density(s) / height, cuts) * height
    assert_encloses([constant], [arb(value)], 60)


def test_both_coordinates_at_a_billion_observations():
    G, n = [[5, 1, 0], [1, 4, 1], [0, 1, 3]], [3 * 10**8, 4 * 10**8, 3 * 10**8]
    block = {"x": "1/2", "y": "1/2", "z": "1/2"}
    core = integrand([block], *zip(["5*x + y", "x + 4*y + z", "y + 3*z"], n, strict=True))
    value = arb(hermite_integral(["1/2"] * 3, G, n))
    offered = plans(core, bits=36)
    assert len(offered) == 2
    for plan in offered:
        assert_encloses(plan.run(), [value], 36)


def test_moments_along_a_branching_graph():
    names = [f"u{i}" for i in range(11)]
    edges = [(f"u{i} + 2*u{(i - 1) // 2}", 1 + i % 2) for i in range(1, 10)]
    core = integrand([dict.fromkeys(names, "1/2")], *edges)
    queries = [(), *(query(f"u{i}*u{j}") for i, j in [(3, 3), (7, 8), (9, 5), (0, 10), (1, 2)])]
    queries.append(query("(u7 + u2)^2*u6"))
    values = expanded(core, queries)
    for bits in 30, 44, 60:
        assert_encloses(solve(core, queries, bits), values, bits)


def test_query_with_both_signs():
    core = integrand([{"p": 2, "q": 3}], ("p + 3*q", 60))
    queries = [(), query("(p - 2*q)^3")]
    assert_encloses(solve(core, queries, 40), expanded(core, queries), 40)


@pytest.mark.parametrize(
    ("core", "variable", "constant", "mean"),
    [
        pytest.param(
            integrand(
                [{"a": 1, "b": 1, "c": 1}],
                ("a^30 * b^36 * c^22", 1),
                *[("a + b", -35), ("b + c", -35), ("a + c", -18)],
            ),
            "a",
            "2.88566070597446634883e-28",
            "0.40044101507251284685",
            id="chess",
        ),
        pytest.param(
            integrand(
                [{"p": 1, "P": 1}, {"s": 1, "S": 1}, {"c": 1, "C": 1}],
                *[("p*s + P*C", 50), ("p*S + P*c", 3280), ("c", 399), ("C", 2)],
                *[("s", 103), ("S", 19)],
            ),
            "p",
            "3.45668402990112812931e-147",
            "0.01037127326808216575",
            id="antibody prevalence",
        ),
    ],
)
def test_published_models(core, variable, constant, mean):
    """The values are from Gauss-Legendre rules at 200 bits, and from a binomial sum."""
    first = arb(constant) * arb(mean)
    assert_encloses(solve(core, [(), query(variable)]), [arb(constant), first], 34)


def test_negative_powers_that_never_vanish_in_many_dimensions():
    """Each p_i meets only q, and the mean of (1 + p q)^-2 over p is 1 / (1 + q)."""
    blocks = [{f"p{i}": 1, f"P{i}": 1} for i in range(20)] + [{"q": 1, "Q": 1}]
    core = integrand(blocks, *((f"1 + p{i}*q", -2) for i in range(20)))
    assert_encloses(solve(core), [(1 - fmpq(1, 2**19)) / 19], 34)
