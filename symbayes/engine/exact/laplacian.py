"""The Laplacian on sets of k - 1 forms, weighted by the forms' powers a.

Let d sum over a set's faces with alternating signs, and let c go back down with weights a. Then
L = c d passes through the bases. Since c d + d c is the sum of the powers, L can pass through the
sets of k - 2 forms instead, which is shorter when the factors outnumber the variables.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symbayes.engine.exact.arrangement import Arrangement
from symbayes.engine.exact.rings import Array


def weights_of(powers: Sequence[int]) -> Array:
    """Each power and then their sum, with its negative after it."""
    return np.array([sign * a for a in (*powers, sum(powers)) for sign in (1, -1)], dtype=object)


class _Sums(NamedTuple):
    """Sum i takes the terms from ``starts[i]`` on. A code is a term's place among the weights."""

    sources: Array
    codes: Array
    starts: Array

    def head(self, count: int) -> _Sums:
        end = self.starts[count]
        return _Sums(self.sources[:end], self.codes[:end], self.starts[: count + 1])

    def signed(self, values: Array) -> Array:
        both = np.concatenate((values, -values)).reshape(2, *values.shape)
        return np.add.reduceat(both[self.codes & 1, self.sources], self.starts[:-1])

    def weighted(self, values: Array, weights: Array) -> Array:
        return np.add.reduceat((values[self.sources].T * weights[self.codes]).T, self.starts[:-1])


class Laplacian(NamedTuple):
    """Some rows of L, as two rounds of sums."""

    inner: _Sums
    outer: _Sums
    is_through_bases: bool

    @classmethod
    def of(
        cls, arrangement: Arrangement, present: int, rows: Sequence[int], columns: Sequence[int]
    ) -> Laplacian:
        """For vectors that are zero outside ``columns``: the sets that one form completes."""
        is_up = present < 2 * arrangement.k + 1
        place = {each: i for i, each in enumerate(columns)}
        bits = [(2 * i, 1 << i, i + 1) for i in range(present)]

        def links(forms: int, is_adding: bool) -> list[tuple[int, int]]:
            """Each set with one form more or fewer, and that form's code."""
            return [
                (forms ^ bit, code + ((forms >> above).bit_count() & 1))
                for code, bit, above in bits
                if (not forms & bit) == is_adding
            ]

        def terms_of(middle: int) -> list[tuple[int, int]]:
            if middle in place:
                return [(place[middle], 2 * present)]
            if is_up and not arrangement.minor(middle):
                return []
            return [(place[s], code) for s, code in links(middle, not is_up) if s in place]

        numbers: dict[int, int | None] = {}
        inner: list[list[tuple[int, int]]] = []
        outer: list[list[tuple[int, int]]] = []
        for row in rows:
            middles = links(row, is_up)
            if not is_up:
                middles = [(each, code ^ 1) for each, code in middles] + [(row, 0)] * (row in place)
            for middle, _ in middles:
                if middle not in numbers:
                    terms = terms_of(middle)
                    numbers[middle] = len(inner) if terms else None
                    inner += [terms] * bool(terms)
            outer.append([(n, code) for each, code in middles if (n := numbers[each]) is not None])
        return cls(_packed(inner), _packed(outer), is_up)

    def head(self, rows: int) -> Laplacian:
        """Its first rows alone."""
        outer = self.outer.head(rows)
        return Laplacian(self.inner.head(outer.sources.max() + 1), outer, self.is_through_bases)

    def __call__(self, values: Array, weights: Array) -> Array:
        """The values may be a matrix of columns."""
        if self.is_through_bases:
            return self.outer.weighted(self.inner.signed(values), weights)
        return self.outer.signed(self.inner.weighted(values, weights))


def _packed(sums: list[list[tuple[int, int]]]) -> _Sums:
    sources, codes = zip(*(term for terms in sums for term in terms), strict=True)
    return _Sums(np.array(sources), np.array(codes), np.cumsum([0, *map(len, sums)]))
