"""The determinants of linear forms, and the Laplacian of their bases.

Forms are numbered: the k coordinates, then the factors, and last the sum of the coordinates. A set
of forms is a bit mask.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import combinations

import numpy as np

from symbayes.engine.exact.rings import Array


class Arrangement:
    def __init__(self, columns: Sequence[Sequence[int]]) -> None:
        self.k = k = len(columns[0])
        self.total = k + len(columns)
        """The number of the form that sums the coordinates."""
        self._entries = [[(i, c) for i, c in enumerate(f) if c] for f in [*columns, [1] * k]]
        self._minors = {(1 << k) - 1: 1}

    def minor(self, forms: int) -> int:
        """The determinant of k forms in their order, by expanding the last in coordinates."""
        if (value := self._minors.get(forms)) is None:
            last = forms.bit_length() - 1
            rest, value = forms ^ 1 << last, 0
            for i, entry in self._entries[last - self.k]:
                if not rest >> i & 1:
                    value += entry * self.along(rest, i)
            self._minors[forms] = value
        return value

    def along(self, others: int, form: int) -> int:
        """d_T(form): the determinant of k - 1 other forms, followed by this one."""
        value = self.minor(others | 1 << form)
        return -value if (others >> form).bit_count() & 1 else value

    def pivot(self, forms: int) -> int:
        return self.minor(forms | 1 << self.total)

    def completed_by(self, form: int, present: int) -> list[int]:
        """The sets among the first forms that make a basis with this one."""
        bits = [1 << i for i in range(present) if i != form]
        every = sum(bits)
        sets = (every - sum(left) for left in combinations(bits, len(bits) - self.k + 1))
        return [each for each in sets if self.minor(each | 1 << form)]


class Laplacian:
    """Some rows of L: signed sums over the faces of each basis, then weighted sums of those.

    It acts on vectors that are zero outside the sets in ``columns``. Each basis that holds a row
    must have such a face.
    """

    def __init__(
        self, arrangement: Arrangement, present: int, rows: Sequence[int], columns: Sequence[int]
    ) -> None:
        minor, bits = arrangement.minor, [(i, 1 << i) for i in range(present)]
        place: Mapping[int, int] = {each: i for i, each in enumerate(columns)}
        # An index past the end stands for the negative of an entry.
        bases: dict[int, int] = {}
        terms, added, starts, used = [], [], [0], [0]
        for row in rows:
            for i, bit in bits:
                if not row & bit and minor(row | bit):
                    terms.append(bases.setdefault(row | bit, len(bases)))
                    added.append(i + present * ((row >> i).bit_count() & 1))
            starts.append(len(terms))
            used.append(len(bases))
        faces, face_starts = [], [0]
        for basis in bases:
            sign = 0
            for _, bit in reversed(bits):
                if basis & bit:
                    if (face := place.get(basis ^ bit)) is not None:
                        faces.append(face + sign)
                    sign = len(columns) - sign
            face_starts.append(len(faces))
        self._terms, self._added, self._starts = map(np.array, (terms, added, starts))
        self._faces, self._face_starts, self._used = np.array(faces), np.array(face_starts), used

    def head(self, rows: int) -> Laplacian:
        """Its first rows alone."""
        head, end, bases = copy(self), self._starts[rows], self._used[rows]
        head._terms, head._added = self._terms[:end], self._added[:end]
        head._starts, head._face_starts = self._starts[: rows + 1], self._face_starts[: bases + 1]
        head._faces = self._faces[: self._face_starts[bases]]
        return head

    def __call__(self, values: Array, weights: Array) -> Array:
        """``weights`` are the forms' powers, and then their negatives. Values may be columns."""
        signed = np.concatenate((values, -values))
        boundaries = np.add.reduceat(signed[self._faces], self._face_starts[:-1])
        terms = (boundaries[self._terms].T * weights[self._added]).T
        return np.add.reduceat(terms, self._starts[:-1])
