"""A product of powers of polynomials, in floating point and at many points at once.

Points are columns, and hold the logarithms of the variables, which may be far below 1e-308.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq

from symbayes.engine.integrand import Factor
from symbayes.errors import InputError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar, normal

Array: TypeAlias = np.ndarray[Any, Any]

# A dense product handles about this many cells in the time that a sparse one needs for an entry.
_CELLS_AN_ENTRY = 100


def to_float(value: Scalar) -> float:
    if not isinstance(value, fmpq) and value.free_symbols:
        names = ", ".join(sorted(map(str, value.free_symbols)))
        raise InputError(f"this needs numbers, not symbols: give a value to {names}")
    return float(to_ball(value))


def log_size(value: Scalar) -> float:
    return float(abs(to_ball(value)).log())


def vanishing_order(factors: Iterable[Factor], small: Container[str]) -> Scalar:
    """The product goes as t to this power, when the ``small`` variables go as t."""
    orders = (n * min(sum(e for v, e in m if v in small) for m in f.terms) for f, n in factors)
    return normal(sum(orders))


def log_sum(logs: Array, axis: int = 0) -> Array:
    """log(sum(exp(logs))), keeping the axis."""
    top = logs.max(axis=axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return top + np.log(np.exp(logs - top).sum(axis=axis, keepdims=True))


def log_gammas(shapes: Array, rng: np.random.Generator) -> Array:
    """Logarithms of Gamma draws. Gamma(b) is Gamma(b + 1) U^(1/b), which does not underflow."""
    return np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes


class Groups:
    """Consecutive runs of rows: the terms of each factor, or the variables of each block."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.starts = np.cumsum([0, *sizes])[:-1]
        self.of = np.repeat(np.arange(len(sizes)), sizes)
        self.sum = Sparse([(g, i, 1.0) for i, g in enumerate(self.of)], len(sizes), len(self.of))

    def shares(self, logs: Array, signs: Array | None = None) -> tuple[Array, Array, Array]:
        """Each group's total, as its log size and its sign, and each row's share of it."""
        terms = np.exp(logs) if signs is None else np.exp(logs) * signs
        totals = self.sum(terms)
        sizes = np.abs(totals)
        top = np.zeros_like(totals)
        extreme = ~(
            (sizes.min(axis=0, initial=1) > 1e-250) & (sizes.max(axis=0, initial=1) < 1e250)
        )
        if extreme.any():
            top[:, extreme] = np.maximum.reduceat(logs[:, extreme], self.starts)
            scaled = np.exp(logs[:, extreme] - top[:, extreme][self.of])
            terms[:, extreme] = scaled if signs is None else scaled * signs
            totals[:, extreme] = self.sum(terms[:, extreme])
        terms /= totals[self.of]
        return top + np.log(np.abs(totals)), np.sign(totals), terms

    def normalised(self, logs: Array) -> Array:
        return logs - self.shares(logs)[0][self.of]


class Sparse:
    """A matrix of (row, column, entry) triples. Calling it multiplies."""

    def __init__(self, entries: Sequence[tuple[Any, Any, float]], height: int, width: int) -> None:
        table = np.array(sorted(entries), float).reshape(-1, 3)
        self.shape = height, width
        self.rows, self.columns = table[:, :2].astype(int).T
        self.entries = table[:, 2:]
        self.small = self.dense() if height * width <= _CELLS_AN_ENTRY * len(table) else None
        # Layer k holds the k-th entry of each row, so no row comes twice in a layer.
        depth = np.arange(len(table)) - np.searchsorted(self.rows, self.rows)
        self.layers = [np.flatnonzero(depth == k) for k in np.unique(depth) if self.small is None]

    def dense(self) -> Array:
        matrix = np.zeros(self.shape)
        matrix[self.rows, self.columns] = self.entries[:, 0]
        return matrix

    def __call__(self, right: Array) -> Array:
        if self.small is not None:
            return self.small @ right
        result = np.zeros((self.shape[0], right.shape[1]))
        for layer in self.layers:
            result[self.rows[layer]] += self.entries[layer] * right[self.columns[layer]]
        return result


class Density:
    """The logarithm of prod f^n. Derivatives are in the logarithms of the variables."""

    def __init__(self, names: Sequence[str], factors: Iterable[Factor]) -> None:
        factors = list(factors)
        place = {name: i for i, name in enumerate(names)}
        terms = [term for polynomial, _ in factors for term in polynomial.terms.items()]
        entries = [(t, place[v], e) for t, (monomial, _) in enumerate(terms) for v, e in monomial]
        self.terms, self.variables = len(terms), len(names)
        self.factors = Groups([len(polynomial.terms) for polynomial, _ in factors])
        self.powers = np.array([to_float(power) for _, power in factors])
        self.exponents = Sparse(entries, self.terms, self.variables)
        self._transposed = Sparse(
            [(v, t, e * self.powers[self.factors.of[t]]) for t, v, e in entries],
            self.variables,
            self.terms,
        )
        signs = np.array([-1.0 if to_float(c) < 0 else 1.0 for _, c in terms])[:, None]
        self._signs = signs if (signs < 0).any() else None
        self._log_coefficients = np.array([log_size(c) for _, c in terms])[:, None]

    def _evaluate(self, logs: Array) -> tuple[Array, Array, Array]:
        return self.factors.shares(self.exponents(logs) + self._log_coefficients, self._signs)

    def __call__(self, logs: Array) -> Array:
        return self.powers @ self._evaluate(logs)[0]

    def with_gradient(self, logs: Array) -> tuple[Array, Array]:
        sizes, _, shares = self._evaluate(logs)
        return self.powers @ sizes, self._transposed(shares)

    def hessians(self, logs: Array) -> Array:
        """One matrix for each point."""
        exponents = self.exponents.dense()
        weighted = exponents * self._evaluate(logs)[2].T[:, :, None]
        means = self.factors.sum.dense() @ weighted
        spread = (weighted.mT * self.powers[self.factors.of]) @ exponents
        return spread - (means.mT * self.powers) @ means

    def check_sign(self, logs: Array) -> None:
        """Only sizes are used elsewhere, so refuse a product that is negative at these points."""
        if self._signs is None:
            return
        sizes, signs, shares = self._evaluate(logs)
        # A sum that cancels to within rounding has no sign to speak of.
        sure = np.isfinite(sizes).all(axis=0) & (np.abs(shares).max(axis=0) < 1e10)
        negative = (signs < 0)[:, sure]
        turns = (self.powers % 2) @ negative % 2
        if negative[self.powers % 1 != 0].any() or len(set(turns)) > 1:
            raise InputError("the likelihood is negative in places, so it defines no posterior")
