"""Prices against what the search then finds. Both are counts of work, so no clock is read."""

import random
import tracemalloc

import numpy as np
import pytest
from flint import ctx
from support.enclosures import integrand, plans

from symbayes.engine.proven.bell import bell_sizes


def dense(rng, size, forms, count, b="1"):
    names = [f"u{i}" for i in range(size)]
    texts = (" + ".join(f"{rng.randint(1, 99)}*{u}" for u in names) for _ in range(forms))
    factors = ((text, round(count * rng.uniform(0.2, 1.8))) for text in texts)
    return integrand([dict.fromkeys(names, b)], *factors)


def searched(plan):
    """The job, its boxes, and the price of finding and summing them."""
    job = plan.run.func.__self__
    with ctx.workprec(job.precision), np.errstate(under="ignore"):
        *_, spent, (boxes, _) = job.steps
    return job, boxes, spent


@pytest.mark.parametrize("count", [100, 10**4, 10**7, 10**11])
@pytest.mark.parametrize("seed", range(3))
def test_the_price_foresees_the_search(seed, count):
    plan = plans(dense(random.Random(seed), 4, 8, count), bits=24)[0]
    assert 1 / 5 < searched(plan)[2] / plan.seconds < 5


@pytest.mark.parametrize("b", ["1/1000", "1/2", "40"])
def test_the_bell_is_as_wide_as_the_box_that_is_kept(b):
    factors = ("p", 10**6), ("P + 2*p", 10**7), ("Q + 3*q*p", 10**7), ("q + 9*Q", 10**5)
    plan = plans(integrand([{"p": b, "P": b}, {"q": b, "Q": b}], *factors))[0]
    job, (box,), _ = searched(plan)
    with ctx.workprec(job.precision):
        ratios = np.divide(bell_sizes(job.grid)[0], job.grid.sizes(box))
    assert ((ratios > 0.4) & (ratios < 2)).all()


def test_many_factors_take_no_more_memory_than_planned():
    core = dense(random.Random(0), 4, 60, 20)
    plan = plans(core, bits=24)[0]
    tracemalloc.start()
    try:
        plan.run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert plan.bytes / 5 < peak < 5 * plan.bytes
