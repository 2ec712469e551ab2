"""Independent draws from a core, by sampling back through variable elimination.

Multiplied out, a product of positive polynomials is a finite mixture of Dirichlets. A forward
pass sums the mixture's weights, keeping only the exponents of variables that later factors still
use. A backward pass then draws one term of every factor, and so one Dirichlet, exactly.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from math import lgamma, prod
from typing import NamedTuple

import numpy as np

from symbayes.engine.integrand import Factor, Integrand
from symbayes.engine.plan import NotApplicable
from symbayes.posterior.approximate.density import Array, Groups, log_gammas, log_size, to_float

MOST_PAIRS = 6_000_000
"""Pairs of a state and a term that one pass may form: about a second, and 400 MB."""


class _Step(NamedTuple):
    """All pairs of an earlier state and a term, sorted by the state that they lead to."""

    variables: Array
    exponents: Array
    pairs: Array
    starts: Array
    cumulative: Array


class Allocations:
    """``log_mean`` is the log expectation of the core's factors under its Dirichlet blocks."""

    def __init__(self, core: Integrand, most_pairs: float = MOST_PAIRS) -> None:
        coefficients = (c for f, _ in core.factors for c in f.terms.values())
        if not core.is_polynomial or any(to_float(c) < 0 for c in coefficients):
            raise NotApplicable
        self.pairs_left = most_pairs
        self._b = np.array([to_float(b) for b in core.parameters.values()])
        self._place = {name: i for i, name in enumerate(core.parameters)}
        self._blocks = Groups([len(block) for block in core.blocks])
        self._steps: list[_Step] = []
        self.log_mean = self._forward(_ordered(core.factors))

    def _forward(self, factors: Sequence[Factor]) -> float:
        # A state has one column for each open variable i, and one (~k) for block k's degree.
        columns_of = [self._columns(f) for f in factors]
        uses = Counter(column for columns in columns_of for column in columns)
        totals = np.add.reduceat(self._b, self._blocks.starts)
        columns: list[int] = []
        states, weights = np.zeros((1, 0), np.int64), np.zeros(1)
        for factor, own in zip(factors, columns_of, strict=True):
            exponents, term_weights = self._multiplied_out(factor, own)
            self._spend(len(states) * len(exponents))
            uses.subtract(own)
            wide = list(dict.fromkeys([*columns, *own]))
            left, right = _widened(states, columns, wide), _widened(exponents, own, wide)
            pair_weights = weights[:, None] + term_weights
            for j, column in enumerate(wide):
                if not uses[column]:
                    start, sign = (self._b[column], 1) if column >= 0 else (totals[~column], -1)
                    degrees = left[:, j, None] + right[:, j]
                    self._spend(max(0, degrees.max() - degrees.min() - degrees.size))
                    pair_weights += sign * _log_rising(start, degrees)
            kept = [j for j, column in enumerate(wide) if uses[column]]
            columns = [wide[j] for j in kept]
            states, weights, *back = _merged(left[:, kept], right[:, kept], pair_weights)
            variables = np.array(own) >= 0
            self._steps.append(_Step(np.array(own)[variables], exponents[:, variables], *back))
        return float(weights[0])

    def _columns(self, factor: Factor) -> list[int]:
        variables = sorted(self._place[name] for name in factor[0].variables)
        return variables + sorted({~int(self._blocks.of[i]) for i in variables})

    def _multiplied_out(self, factor: Factor, columns: list[int]) -> tuple[Array, Array]:
        """The exponents and log coefficients of f^n, one term for each way to share n out."""
        polynomial, n = factor[0], int(factor[1])
        position = {column: j for j, column in enumerate(columns)}
        self._spend(n)
        log_factorial = _log_rising(1, np.arange(n + 1))
        exponents = np.zeros((1, len(columns)), np.int64)
        weights, remaining = log_factorial[-1:], np.array([n])
        for index, (monomial, c) in enumerate(polynomial.terms.items(), 1):
            term = np.zeros(len(columns), np.int64)
            for name, exponent in monomial:
                i = self._place[name]
                term[[position[i], position[~int(self._blocks.of[i])]]] += exponent
            parents, share = np.arange(len(remaining)), remaining
            if index < len(polynomial.terms):
                self._spend(int(remaining.sum() + len(remaining)) * (1 + len(columns) // 4))
                parents = np.repeat(parents, remaining + 1)
                share = np.arange(len(parents)) - np.searchsorted(parents, parents)
            exponents = exponents[parents] + share[:, None] * term
            weights = weights[parents] + share * log_size(c) - log_factorial[share]
            remaining = remaining[parents] - share
        return exponents, weights

    def _spend(self, pairs: int) -> None:
        self.pairs_left -= pairs
        if self.pairs_left < 0:
            raise NotApplicable

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Logarithms of the variables, one column for each draw."""
        shapes = np.repeat(self._b[:, None], n, axis=1)
        state = np.zeros(n, np.int64)
        for step in reversed(self._steps):
            # Each state's pairs have a total probability of 1, so state s spans [s, s + 1).
            chosen = np.searchsorted(step.cumulative, state + rng.random(n), side="right")
            chosen = np.clip(chosen, step.starts[state], step.starts[state + 1] - 1)
            state, term = np.divmod(step.pairs[chosen], len(step.exponents))
            shapes[step.variables] += step.exponents[term].T
        return self._blocks.normalised(log_gammas(shapes, rng))


def _ordered(factors: Sequence[Factor]) -> list[Factor]:
    """Greedily, so that few variables are open at a time."""
    users: dict[str, set[int]] = {}
    for k, (polynomial, _) in enumerate(factors):
        for name in polynomial.variables:
            users.setdefault(name, set()).add(k)
    waiting, opened, order = set(range(len(factors))), set[str](), []

    def growth(k: int) -> tuple[int, int]:
        names = factors[k][0].variables
        return len(names - opened) - sum(len(users[name]) == 1 for name in names), k

    while waiting:
        k = min({k for name in opened for k in users[name]} or waiting, key=growth)
        waiting.remove(k)
        order.append(factors[k])
        for name in factors[k][0].variables:
            users[name].remove(k)
        opened = {name for name in opened | factors[k][0].variables if users[name]}
    return order


def _widened(table: Array, columns: Sequence[Hashable], wide: list[int]) -> Array:
    result = np.zeros((len(table), len(wide)), np.int64)
    result[:, [wide.index(column) for column in columns]] = table  # type: ignore[arg-type]
    return result


def _log_rising(start: float, degrees: Array) -> Array:
    """log Gamma(start + degree) / Gamma(start)."""
    least = int(degrees.min())
    steps = np.log(start + np.arange(least, degrees.max()))
    return lgamma(start + least) - lgamma(start) + np.r_[0, steps.cumsum()][degrees - least]


def _merged(left: Array, right: Array, weights: Array) -> tuple[Array, Array, Array, Array, Array]:
    """The distinct sums of a left and a right row with their log weights, and the way back."""
    spans = [int(span) for span in np.ptp(left, axis=0) + np.ptp(right, axis=0) + 1]
    if prod(spans) >= 2**62:
        raise NotApplicable
    radix = np.cumprod([1, *spans])[:-1]
    keys = np.add.outer(*((side - side.min(axis=0)) @ radix for side in (left, right))).ravel()
    pairs = np.argsort(keys, kind="stable")
    first = np.diff(keys[pairs], prepend=-1) != 0
    starts, state = np.flatnonzero(first), np.cumsum(first) - 1
    logs = weights.ravel()[pairs]
    top = np.maximum.reduceat(logs, starts)
    shares = np.exp(logs - top[state])
    totals = np.add.reduceat(shares, starts)
    i, j = np.divmod(pairs[starts], len(right))
    cumulative = np.cumsum(shares / totals[state])
    return left[i] + right[j], top + np.log(totals), pairs, np.append(starts, len(keys)), cumulative
