"""Orders of rows in which rho ranges over whole simplices.

A row's new columns share the mass d_i that its other columns leave: lambda_j = d_i rho_j / z_ij.
The order is valid when every d_i is positive on the open simplices. That is decided exactly, by
rewriting d_i = c_0 + c.lambda with the earlier rows until c >= 0 and c has a zero among each row's
new columns. Then c_0 is the least value of d_i.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import filterfalse, groupby
from typing import NamedTuple

from flint import fmpq

from symbayes.errors import TooExpensiveError
from symbayes.numbers.scalars import Scalar
from symbayes.structure.peeling import Row, holders
from symbayes.structure.signs import Sample, simplest

_ZERO, _ONE = fmpq(0), fmpq(1)
_MOST_STEPS = 1_000_000


class Affine(NamedTuple):
    """constant + sum of slopes[j] * lambda_j."""

    constant: Scalar
    slopes: dict[int, Scalar]


def add_to(slopes: dict[int, Scalar], weight: Scalar, terms: Iterable[tuple[int, Scalar]]) -> None:
    for j, c in terms:
        total = slopes.get(j, _ZERO) + weight * c
        if total := total if type(total) is fmpq else simplest(total):
            slopes[j] = total
        else:
            slopes.pop(j, None)


class Ordering:
    """A valid order, grown a row at a time. Rows and columns are the user's, counted from 0."""

    def __init__(self, z: Sequence[Row], sample: Sample) -> None:
        self.z = z
        self.sample = sample
        self.rows: list[int] = []
        self.new: dict[int, tuple[int, ...]] = {}
        """Each row's residual. It is empty only for a row that the earlier ones imply."""
        self.place: dict[int, int] = {}
        """For each column, the position of the row in which it is new."""
        self.slack: dict[int, Affine] = {}
        """d_i, free of subtraction."""

    @classmethod
    def of(cls, z: Sequence[Row], sample: Sample, rows: Iterable[int]) -> Ordering | None:
        ordering = cls(z, sample)
        return ordering if all(map(ordering.push, rows)) else None

    def owner(self, column: int) -> int:
        return self.rows[self.place[column]]

    @property
    def implied(self) -> list[int]:
        return [i for i in self.rows if not self.new[i]]

    def remainder(self, row: int) -> Affine:
        """d_i as (4.6) writes it, for a row that is in the order or would come next."""
        slopes = {j: -z for j, z in self.z[row].items() if j in self.place}
        for j in self.new.get(row, ()):
            del slopes[j]
        return Affine(_ONE, slopes)

    def next_slack(self, row: int) -> Affine | None:
        """The row's d_i if it came next. None if it can come neither now nor later."""
        constant, slopes = self.remainder(row)
        has_new = len(slopes) < len(self.z[row])
        pending = sorted({-self.place[j] for j in slopes})
        seen = set(pending)
        while pending:
            earlier = self.rows[reached := -heappop(pending)]
            if slopes.keys().isdisjoint(self.new[earlier]):
                continue
            entries = [(j, self.z[earlier][j]) for j in self.new[earlier]]
            ratios = [slopes.get(j, _ZERO) / entry for j, entry in entries]
            # Runs of equal ratios are the rule, and ordering them is slower than skipping them.
            least = min((ratio for ratio, _ in groupby(ratios)), key=self.sample)
            if least == 0:
                continue
            # The new columns add up to that row's d, taken in the form that adds no negative slope.
            slack = self.slack[earlier] if self.sample(least) > 0 else self.remainder(earlier)
            constant += least * slack.constant
            add_to(slopes, -least, entries)
            add_to(slopes, least, slack.slopes.items())
            added = slack.slopes
            if len(slopes) < len(added):
                # Much has cancelled, so the rows that are left are quicker listed anew.
                pending, seen, added = [], set(), slopes
            for position in {-self.place[j] for j in added} - seen:
                if -position < reached:
                    seen.add(position)
                    heappush(pending, position)
        constant = simplest(constant)
        valid = self.sample(constant) >= 0 and has_new == (bool(slopes) or constant != 0)
        return Affine(constant, slopes) if valid else None

    def push(self, row: int) -> bool:
        if (slack := self.next_slack(row)) is None:
            return False
        self.new[row] = tuple(sorted(filterfalse(self.place.__contains__, self.z[row])))
        self.place.update(dict.fromkeys(self.new[row], len(self.rows)))
        self.slack[row] = slack
        self.rows.append(row)
        return True

    def pop(self) -> None:
        row = self.rows.pop()
        del self.slack[row]
        for j in self.new.pop(row):
            del self.place[j]


def backtrack(
    size: int,
    candidates: Callable[[], Iterable[int]],
    push: Callable[[int], bool],
    pop: Callable[[], object],
) -> Iterator[None]:
    """Depth first, without recursion. Pauses each time that ``size`` pushes stand."""
    levels = [iter(candidates())]
    while levels:
        if not any(map(push, levels[-1])):
            levels.pop()
            if levels:
                pop()
        elif len(levels) < size:
            levels.append(iter(candidates()))
        else:
            yield
            pop()


def search(z: Sequence[Row], sample: Sample, among: Sequence[int]) -> Ordering | None:
    """A valid order of these rows, or None if there is none.

    Whether a row may come next depends only on the set of earlier rows, so no set is tried twice.
    A row that cannot come next cannot come later either, which ends most branches at once.
    """
    ordering, held = Ordering(z, sample), holders(z, among)
    tried: set[int] = set()
    placed = steps = 0

    def candidates() -> list[int]:
        left = (i for i in among if i not in ordering.new)
        return sorted(left, key=lambda i: ordering.place.keys().isdisjoint(z[i]))

    def pop() -> None:
        nonlocal placed
        placed ^= 1 << ordering.rows[-1]
        ordering.pop()

    def push(row: int) -> bool:
        nonlocal placed, steps
        steps += 1
        if placed | 1 << row in tried or not ordering.push(row):
            return False
        placed |= 1 << row
        tried.add(placed)
        touched = {i for j in ordering.new[row] for i in held[j] if i not in ordering.new}
        steps += len(among) // 2 + 20 * (1 + len(touched))
        if steps > _MOST_STEPS:
            raise TooExpensiveError(
                f"the search for a valid order of Z's {len(z):,} rows was not finished within "
                "its limit: if you know such an order, give the rows in it"
            )
        if all(ordering.next_slack(i) is not None for i in touched):
            return True
        pop()
        return False

    return next((ordering for _ in backtrack(len(among), candidates, push, pop)), None)
