"""Products in balls by windows, against the exact product."""

from math import comb, factorial
from random import Random

import pytest
from flint import arb, ctx, fmpq, fmpq_poly

import symbayes as sb
from symbayes.engine.exact import elimination, windows
from symbayes.engine.request import Request


@pytest.fixture(autouse=True)
def always(monkeypatch):
    monkeypatch.setattr(windows, "_FEW_PAIRS", 0)


def bell(rng):
    n, ratio = rng.randint(1, 250), fmpq(rng.randint(1, 999), rng.randint(1, 999))
    return [ratio**k * comb(n, k) ** 2 / factorial(k) for k in range(n + 1)]


def jagged(rng):
    return [c * fmpq(2) ** rng.randint(-12, 12) * rng.choice([1, 1, -1]) for c in bell(rng)]


def valley(rng):
    return [1 / c for c in bell(rng)]


def gapped(rng):
    return [c * (k % 3 == 0) for k, c in enumerate(bell(rng))]


def enclosed_product(left, right):
    found = windows.multiply([*map(arb, left)], [*map(arb, right)])
    exact = (fmpq_poly(left) * fmpq_poly(right)).coeffs()
    assert len(found) == len(exact)
    with ctx.workprec(500):
        assert all(ball.contains(arb(c)) for ball, c in zip(found, exact, strict=True))
    return found


def test_bells_go_by_windows_and_keep_their_precision(monkeypatch):
    lengths, plainly = [], windows._plainly
    monkeypatch.setattr(windows, "_plainly", lambda a, b: lengths.append(len(a)) or plainly(a, b))
    rng = Random(0)
    with ctx.workprec(40):
        for _ in range(20):
            left, right = bell(rng), bell(rng)
            lengths.clear()
            assert min(c.rel_accuracy_bits() for c in enclosed_product(left, right)) > 30
            assert len(left) < 150 or len(left) not in lengths


@pytest.mark.parametrize("bits", [8, 40])
def test_any_sequences_are_enclosed(bits):
    rng = Random(bits)
    with ctx.workprec(bits):
        for _ in range(40):
            enclosed_product(*(rng.choice([bell, jagged, valley, gapped])(rng) for _ in "ab"))


def test_a_window_holds_what_it_leaves_out():
    """Powers of two leave no rounding error, so the radius is the window's own."""
    spike, flat = [arb(1)] + [arb(2) ** -33] * 1000, [arb(1)] * 1001
    heights = windows._heights(spike), windows._heights(flat)
    with ctx.workprec(16):
        start, found = windows._window(spike, flat, heights, 0.0)
    assert (start, len(found)) == (0, 1001)
    assert all(ball.contains(1 + k * spike[1]) for k, ball in enumerate(found))


def test_means_under_uniform_noise_enclose_the_exact_ones():
    noise = [["6/10" if i == j else "1/10" for j in range(5)] for i in range(5)]
    prior = sb.Dickey(["1/2"] * 5, noise, [150, 90, 30, 200, 120])
    distribution = sb.CensoredModel(5, prior=prior).posterior({}).distribution
    ((*_, job),) = distribution.jobs(distribution.select().polynomials, Request(12))
    offered = elimination.propose(job.core, job.queries, job.request)
    plans = {plan.method: plan for plan in sorted(offered, key=lambda plan: -plan.seconds)}
    balls, exact = plans["elimination in balls"].run(), plans["elimination"].run()
    with ctx.workprec(500):
        assert all(ball.contains(arb(c)) for ball, c in zip(balls, exact, strict=True))
    assert min(ball.rel_accuracy_bits() for ball in balls) > 50
