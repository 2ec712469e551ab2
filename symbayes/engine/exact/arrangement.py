"""The determinants of linear forms.

Forms are numbered: the k coordinates, then the factors, and last the sum of the coordinates. A set
of forms is a bit mask.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations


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
