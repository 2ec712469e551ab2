"""Binomial sums by recurrence, against their definition."""

from fractions import Fraction
from math import comb, lcm
from random import Random

import pytest
from support.integrands import brackets, random_queries

from symbayes.engine.exact import beta_rows, elimination, expansion
from symbayes.engine.exact.beta_rows import binomial_sums
from symbayes.engine.exact.rings import Integers, objects
from symbayes.engine.integral import Integral
from symbayes.engine.request import Request


def by_definition(row):
    return [sum(comb(j, e) * row[e] for e in range(j + 1)) for j in range(len(row))]


def beta_row(rng):
    a, b, z = (Fraction(rng.randint(1, 300), rng.choice([1, 2, 7, 1000])) for _ in range(3))
    row, sign, length = [Fraction(1)], rng.choice([1, -1]), rng.randint(64, 90)
    rising = rng.random() < 0.5
    for e in range(length):
        row.append(row[-1] * sign * z * (a + e) / (a + b + e if rising else b + length - e))
    common = lcm(*(each.denominator for each in row))
    return [int(each * common) for each in row]


@pytest.mark.parametrize("seed", range(20))
def test_beta_weights_take_the_recurrence_and_a_changed_entry_does_not(seed):
    rng = Random(seed)
    row = beta_row(rng)
    assert binomial_sums(row) == by_definition(row)
    row[rng.choice([0, 3, 4, 40, -1])] += 1
    assert binomial_sums(row) is None
    assert Integers().pascal(objects(row)[None], True).tolist() == [by_definition(row)]


@pytest.mark.parametrize(
    "row",
    [
        [1] * 70,
        [(-3) ** e for e in range(70)],
        [0] * 70,
        [5] + [0] * 69,
        [comb(20, e) for e in range(70)],
        [comb(20, e) for e in range(69)] + [1],
        [e - 30 for e in range(70)],
        [1, 1, 1] + [0] * 67,
    ],
)
def test_degenerate_rows_get_the_right_sums(row):
    assert Integers().pascal(objects(row)[None], True).tolist() == [by_definition(row)]


def test_chains_that_end_in_the_recurrence_equal_expansion(monkeypatch):
    taken = []
    monkeypatch.setattr(elimination, "_ORDERING_SECONDS", 0)
    monkeypatch.setattr(beta_rows, "SHORTEST", 4)
    monkeypatch.setattr(
        beta_rows, "binomial_sums", lambda row: taken.append(binomial_sums(row)) or taken[-1]
    )
    for seed in range(60):
        rng = Random(seed)
        for core in Integral(brackets(rng, 6)).reduced.cores:
            queries = random_queries(rng, core, seed % 4)
            if (plain := next(expansion.propose(core, queries, Request()))).seconds < 0.05:
                for plan in elimination.propose(core, queries, Request()):
                    assert plan.seconds > 0.05 or plan.run() == plain.run(), (seed, str(plan))
    assert sum(map(bool, taken)) > 10
