"""An integral split by the degree of its terms in some variables, in balls.

The engine's exact methods do this with a marker, but at thousands of counts their numbers are
huge. Here the terms of the product are listed, each with its Dirichlet moment.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import accumulate
from math import comb, inf, prod
from typing import Any

import numpy as np
from flint import arb

from symbayes.engine.integrand import Integrand
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar

_MOST_ENTRIES = 2 * 10**7
_HIGHEST_POWER = 20_000


def listing_seconds(integrand: Integrand, bits: int) -> float:
    if not (integrand.is_polynomial and integrand.is_rational):
        return inf
    sums = [(len(f.terms), int(n)) for f, n in integrand.factors if f.variables]
    if any(n > _HIGHEST_POWER for _, n in sums):
        return inf
    sizes = [comb(n + terms - 1, n) for terms, n in sums]
    entries = prod(sizes) * (len(integrand.parameters) + len(integrand.blocks))
    if entries > _MOST_ENTRIES:
        return inf
    return entries * 3e-7 * (1 + bits / 200) + sum(sizes) * 2e-5


def degree_masses(integrand: Integrand, group: Collection[str]) -> dict[int, arb]:
    """For each degree in the group, the expectation of the terms that have it."""
    names = list(integrand.parameters)
    exponents, values = np.zeros((1, len(names)), dtype=np.int32), np.array([arb(1)])
    for f, n in integrand.factors:
        if f.variables:
            power = f.to_flint(names) ** int(n)
            rows = np.array([list(map(int, row)) for row in power.monoms()], dtype=np.int32)
            exponents = (exponents[:, None] + rows).reshape(-1, len(names))
            values = np.outer(values, np.array(list(map(arb, power.coeffs())))).ravel()
    for block in integrand.blocks:
        columns = exponents[:, [names.index(name) for name in block]]
        for column, b in zip(columns.T, block.values(), strict=True):
            values = values * _rising(b, column)
        values = values / _rising(sum(block.values()), columns.sum(axis=1))
    degrees = exponents[:, [names.index(name) for name in group]].sum(axis=1)
    order = np.argsort(degrees)
    found, starts = np.unique(degrees[order], return_index=True)
    return dict(zip(found.tolist(), np.add.reduceat(values[order], starts), strict=True))


def _rising(start: Scalar, lengths: Any) -> Any:
    ball = to_ball(start)
    table = accumulate(range(lengths.max()), lambda x, k: x * (ball + k), initial=arb(1))
    return np.array(list(table))[lengths]
