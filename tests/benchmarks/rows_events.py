"""Events and quantiles, checked by symmetry and by draws from plain NumPy."""

import random
from collections.abc import Iterable
from math import factorial

import numpy as np
from row import Row

import symbayes as sb


def rows(seed: int) -> Iterable[Row]:
    rng = random.Random(seed)
    n, large = rng.randint(8, 12), rng.randint(10**8, 10**9)
    chain = " > ".join(f"theta_{i}" for i in range(1, 19))
    yield Row(
        "order of 18 categories, exact",
        lambda: sb.CensoredModel(18).posterior([n] * 18).probability(chain),
        lambda value: value * factorial(18) == 1,
    )
    largest = [f"theta_1 > theta_{i}" for i in range(2, 11)]
    yield Row(
        "largest of 10 categories, N over 10^9, 10 digits",
        lambda: sb.CensoredModel(10).posterior([large] * 10).probability(largest, digits=10),
        lambda value: abs(value * 10 - 1) < 1e-10,
    )
    # A report of "1 or 2" leaves theta_1 the product of two independent Betas.
    counts = {"1": rng.randint(100, 200), "2": 90, "3": 400, ("1", "2"): large // 1000}

    def holds_its_level(interval):
        draws = np.random.default_rng(seed)
        total = draws.beta(counts["1"] + 92 + counts["1", "2"], 401, 10**6)
        values = total * draws.beta(counts["1"] + 1, 91, 10**6)
        return all(
            abs(np.mean(values < float(end)) - q) < 1e-3
            for end, q in zip(interval, (0.025, 0.975), strict=True)
        )

    yield Row(
        "interval under censoring, N over 10^5, 8 digits",
        lambda: sb.CensoredModel(3).posterior(counts).marginal("theta_1").interval(digits=8),
        holds_its_level,
    )
