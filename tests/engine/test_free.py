"""Moments of independent Dirichlets, shared between monomials, against one formula for each."""

import random
from fractions import Fraction
from math import prod

import pytest
from flint import fmpq

import symbayes as sb
from symbayes.engine.free import FreeBlocks
from symbayes.numbers.polynomial import multiply_monomials


def moment(blocks, monomial):
    exponents, value = dict(monomial), fmpq(1)
    for block in blocks:
        value *= prod(b + k for name, b in block.items() for k in range(exponents.get(name, 0)))
        degree = sum(exponents.get(name, 0) for name in block)
        value /= prod(sum(block.values()) + k for k in range(degree))
    return value


@pytest.mark.parametrize("seed", range(20))
def test_moments_and_gains_equal_the_formula(seed):
    rng = random.Random(seed)
    blocks = [
        {f"{x}{i}": fmpq(rng.randint(1, 9), rng.randint(1, 3)) for x in "abc"[: rng.randint(1, 3)]}
        for i in range(rng.randint(1, 4))
    ]
    names = sorted([*(name for block in blocks for name in block), "b_in_a_core"])
    monomials = [
        tuple((name, rng.randint(1, 2)) for name in names if rng.random() < 0.5) for _ in range(40)
    ]
    free = FreeBlocks(blocks)
    assert free.moments(monomials) == [moment(blocks, each) for each in monomials]
    for a, b in zip(monomials[::2], monomials[1::2], strict=True):
        joint = moment(blocks, multiply_monomials(a, b))
        assert free.gain(a, b) == joint / moment(blocks, a) / moment(blocks, b)


def stick_means(stops, goes):
    """Of breaking a stick by independent Betas: each piece, and what is left after it."""
    left = Fraction(1)
    for stop, go in zip(stops, goes, strict=True):
        piece, left = left * Fraction(stop, stop + go), left * Fraction(go, stop + go)
        yield piece, left


@pytest.mark.parametrize("seed", range(3))
def test_a_fully_nested_z_in_any_order_breaks_a_stick(seed):
    rng, depth = random.Random(seed), 40
    rows = [dict.fromkeys([*range(0, 2 * i + 1, 2), 2 * i + 1], 1) for i in range(depth)]
    counts = [rng.randrange(10**6) for _ in range(2 * depth)]
    stops = [r + 1 for r in counts[::2]]
    goes = [sum(counts[2 * i + 1 :]) + depth - i for i in range(depth)]
    model = sb.FixedRatioModel(dict(enumerate(rng.sample(rows, depth))))
    expected = [mean for pair in stick_means(stops, goes) for mean in pair]
    assert list(model.posterior(counts).mean("lambda")) == expected


def test_fully_nested_censoring_breaks_a_stick():
    rng, size = random.Random(0), 70
    seen = [rng.randrange(10**6) for _ in range(size)]
    later = [0, *(rng.randrange(10**6) for _ in range(size - 2)), 0]
    counts = {i + 1: r for i, r in enumerate(seen)}
    counts |= {tuple(range(i + 1, size + 1)): later[i] for i in range(1, size - 1)}
    goes = [sum(seen[i:]) + sum(later[i:]) + size - i for i in range(1, size)]
    pieces = list(stick_means([r + 1 for r in seen[:-1]], goes))
    expected = [*(piece for piece, _ in pieces), pieces[-1][1]]
    assert list(sb.CensoredModel(size).posterior(counts).mean("theta")) == expected
