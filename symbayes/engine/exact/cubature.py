"""Many forms of low total degree, by an exact rule that only evaluates them, modulo primes.

Let c be Dirichlet-multinomial counts of r draws, x = 2c + b, and s = 2r + b_+ the sum of x. For f
homogeneous of degree N, the mean of f(x) is a polynomial in s of degree N, whose leading
coefficient is E f(u). It has the parity of N, because the generating function of x's moments is a
product of powers of sinh. So the means at r = 0, ..., N/2 determine it. For b = 1 this is the rule
of Grundmann and Moeller.

It takes C(N/2 + k, k) points, where expansion has C(N + k - 1, k - 1) terms. No form exceeds its
largest entry times s, which bounds each sum and so the number of primes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import comb, inf, prod

import numpy as np
from flint import fmpq

from symbayes.engine import cost
from symbayes.engine.exact.forms import Forms
from symbayes.engine.exact.primes import PRIME_BITS, Primes, row_by_row
from symbayes.engine.exact.rings import Array
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.parallel import elapsed, piece_count, spread
from symbayes.engine.plan import Plan
from symbayes.engine.queries import MonomialQueries
from symbayes.engine.request import Request, Value

_METHOD = "exact cubature"
# A residue times a number below this fits a signed word.
_WORD = 2 ** (63 - PRIME_BITS)
# Past these, other methods are quicker or no budget would do.
_HIGHEST_DEGREE, _MOST_VARIABLES, _MOST_POINTS = 400, 60, 10**14
_CHUNK_ENTRIES, _MOST_STORED = 50_000, 20_000


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    k, m = sum(map(len, core.blocks)), len(core.factors)
    degree = sum(int(n) for _, n in core.factors) if core.is_polynomial else inf
    if degree > _HIGHEST_DEGREE or k > _MOST_VARIABLES:
        return
    if comb(int(degree) // 2 + k, k) > _MOST_POINTS or (forms := Forms.of(core)) is None:
        return
    wanted = MonomialQueries(queries)
    rule = _Rule(forms, [forms.positions(each) for each in wanted.monomials])
    if rule.sums[-1] * max(max(map(abs, column)) for column in forms.columns) >= _WORD:
        return
    primes, points = Primes.count_for(rule.bits), cost.real(comb(rule.last + k, k))
    depth = 1 + sum(comb(rule.last + i, i) > _MOST_STORED for i in range(k))
    passes = len(rule.words) + sum(len(each) + 0.3 for each in rule.asked)
    passes += 0 if rule.is_flat else 2 * depth
    seconds = 2e-4 + k * 3e-5 + len(rule.asked) * rule.last * (primes + 20) * 2e-7
    seconds += points * (primes * passes * 8e-10 + (depth + 1) * (k + m) * 1e-9 + degree * 5e-10)
    size = 3e6 + min(points, _MOST_STORED) * 24 * (k + m + primes)

    def run() -> list[Value]:
        moduli, count = Primes.covering(rule.bits), piece_count(seconds, request)
        ends = [int(points) * i // count for i in range(count + 1)]
        pieces = [(moduli, low, high) for low, high in pairwise(ends)]
        sums = np.sum(spread(rule.residues, pieces, seconds, request, _METHOD, size), axis=0)
        return wanted.combine(rule.extrapolated(moduli.lift(sums)))

    yield Plan(_METHOD, elapsed(seconds, request), size, run, f"{points:.3g} points")


class _Rule:
    """In integers: x is counted in units of 1 / q, and the weights of level r in 1 / q^2r."""

    def __init__(self, forms: Forms, asked: list[tuple[int, ...]]) -> None:
        self.forms, self.asked, q = forms, asked, forms.denominator
        extra = max(map(len, asked))
        self.last = (sum(forms.powers) + extra) // 2
        self.sums = [2 * q * r + sum(forms.numerators) for r in range(self.last + 1)]
        self.is_flat = set(forms.numerators) == {1} == {q}
        self.totals = self._weights(sum(forms.numerators))
        # Forms are multiplied together for as long as that needs no reducing.
        self.words: list[list[int]] = []
        largest, bound = _WORD, max(self.totals) * self.sums[-1] ** extra
        for j, (column, power) in enumerate(zip(forms.columns, forms.powers, strict=True)):
            most = max(map(abs, column)) * self.sums[-1]
            bound *= most**power
            for _ in range(power):
                if (largest := largest * most) >= _WORD:
                    self.words.append([])
                    largest = most
                self.words[-1].append(j)
        self.bits = bound.bit_length()

    def _weights(self, numerator: int) -> list[int]:
        """(b)_c / c! times q^2c, for each count c."""
        weights, q = [1], self.forms.denominator
        for count in range(self.last):
            weights.append(weights[-1] * (numerator + q * count) * q // (count + 1))
        return weights

    @row_by_row()
    def residues(self, primes: Primes, low: int, high: int) -> Array:
        """Each query's sum on each level, over a range of the points."""
        forms, k = self.forms, len(self.forms.names)
        # The coordinates follow the factors, as forms of their own.
        matrix = np.vstack([forms.columns, np.eye(k, dtype=int)])[: None if any(self.asked) else -k]
        moves = 2 * forms.denominator * matrix
        tables = [primes.residues(self._weights(b)) for b in forms.numerators * (not self.is_flat)]
        starts = [np.array([comb(r + i, i + 1) for r in range(self.last + 2)]) for i in range(k)]
        origin = (matrix @ forms.numerators)[:, None], np.ones((len(primes.values), 1), np.int64)
        stored = {-1: (np.zeros(1, dtype=int), *origin)}

        def located(i: int, points: Array) -> tuple[Array, Array, Array]:
            """The level, forms and weight of points whose counts end at variable i.

            Points are in order of level. One on level r is any shorter one up to r, filled up.
            """
            if i in stored:
                level, values, weight = stored[i]
                weight = weight.take(points, axis=1) if tables else weight
                return level[points], values.take(points, axis=1), weight
            level = np.searchsorted(starts[i], points, side="right") - 1
            before, values, weight = located(i - 1, points - starts[i][level])
            values += np.outer(moves[:, i], level - before)
            if tables:
                weight = primes.reduced(weight * tables[i].take(level - before, axis=1))
            return level, values, weight

        for i in (i for i in range(k - 1) if starts[i][-1] <= _MOST_STORED):
            stored = {i: located(i, np.arange(starts[i][-1]))}
        sums = np.zeros((len(self.asked), len(primes.values), self.last + 1), dtype=np.int64)
        length = _CHUNK_ENTRIES // len(primes.values) + 500
        for first in range(low, high, length):
            level, at, terms = located(k - 1, np.arange(first, min(first + length, high)))
            for word in self.words:
                terms = primes.reduced(terms * prod((at[j] for j in word[1:]), start=at[word[0]]))
            present, cuts = np.unique(level, return_index=True)
            for total, positions in zip(sums, self.asked, strict=True):
                moment = terms
                for i in positions:
                    moment = primes.reduced(moment * at[i - k])
                total[:, present] += primes.reduced(np.add.reduceat(moment, cuts, axis=1))
        return sums

    def extrapolated(self, sums: Array) -> list[fmpq]:
        """The mean of f(x / s) is a polynomial in 1 / s^2, and E f(u) its value at 0."""
        degree, forms = sum(self.forms.powers), self.forms
        scale = prod(map(pow, forms.divisors, forms.powers))
        weights = [
            fmpq(s ** (2 * self.last), prod(s * s - t * t for t in self.sums if t != s))
            / (total * s**degree * scale)
            for s, total in zip(self.sums, self.totals, strict=True)
        ]
        return [
            sum(w * x / s ** len(each) for w, x, s in zip(weights, row, self.sums, strict=True))
            for row, each in zip(sums, self.asked, strict=True)
        ]
