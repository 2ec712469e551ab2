"""What has no value, or costs too much, never gets a number."""

import pytest
from support.enclosures import integrand, plans, solve

from symbayes.engine.plan import NotApplicable
from symbayes.errors import ImproperError

FLAT = [{"x": 1, "y": 1, "z": 1}]
SQUARE = [{"p": 1, "P": 1}, {"q": 1, "Q": 1}]


@pytest.mark.parametrize(
    ("blocks", "factors", "limit", "where"),
    [
        (FLAT, [("x + 2*y", "-{}")], "2", "x, y"),
        (FLAT, [("x + y", "3"), ("x + 2*y", "-{}")], "5", "x, y"),
        (FLAT, [("x + y", "-1/2"), ("3*x + y", "-{}")], "3/2", "x, y"),
        (SQUARE, [("p + q", "-{}")], "2", "p, q"),
        # Only along the curve p = q^2 is the integrand too large.
        (SQUARE, [("p + q^2", "-{}")], "3/2", "p, q"),
        (SQUARE, [("p^3 + q^2", "-{}")], "5/6", "p, q"),
        (SQUARE, [("p*Q + P*q", "-{}")], "2", "P, Q"),
    ],
)
def test_divergence_begins_exactly_at_the_limit(blocks, factors, limit, where):
    def core(power):
        return integrand(blocks, *((f, n.format(power)) for f, n in factors))

    with pytest.raises(ImproperError, match=f"towards {where} = 0"):
        plans(core(limit))
    top, _, bottom = limit.partition("/")
    assert plans(core(f"{999 * int(top)}/{1000 * int(bottom or 1)}"))


def test_a_factor_with_a_negative_coefficient_gets_no_plan():
    assert plans(integrand(FLAT, ("x - y", "1/2"))) == []


def test_a_dense_integral_in_many_dimensions_is_priced_past_any_budget():
    names = [f"u{i}" for i in range(14)]
    form = " + ".join(f"{i + 1}*{name}" for i, name in enumerate(names))
    (plan,) = plans(integrand([dict.fromkeys(names, 1)], (form, 10**6)))
    assert plan.seconds > 1e6


def test_a_search_gives_up_at_the_budget():
    core = integrand(SQUARE, ("p*q", 10**12), ("P + p*Q", 10**12))
    with pytest.raises(NotApplicable):
        solve(core, seconds=0.2)
