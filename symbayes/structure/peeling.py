"""Orders of rows, found from the end: a row can come last only if it has a column of its own.

Taking any row that may come last never spoils the rest, under each of the rules here. Were the row
needed earlier, the first later row to hold all its shared columns could take its place. So a peel
that stalls proves that no order meets its rule.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from symbayes.structure.signs import is_at_most

Row: TypeAlias = Mapping[int, Any]
Rule: TypeAlias = Callable[[Row, Row], bool]
"""Whether the second row can be the parent of one that shares the first's entries."""


class Peel(NamedTuple):
    """``order`` can follow the ``core``, of which no row can come last."""

    core: list[int]
    order: list[int]
    own: dict[int, int]
    """For each row in the order, one column that is new in it."""


def holders(rows: Sequence[Iterable[int]], among: Iterable[int]) -> dict[int, dict[int, None]]:
    """The rows that hold each column, as an ordered set."""
    found: dict[int, dict[int, None]] = defaultdict(dict)
    for i in among:
        for j in rows[i]:
            found[j][i] = None
    return dict(found)


def components(rows: Sequence[Iterable[int]]) -> list[list[int]]:
    """The positions of the rows, in groups that share no column."""
    held, left = holders(rows, range(len(rows))), set(range(len(rows)))
    groups = []
    for first in range(len(rows)):
        if first in left:
            left.remove(first)
            groups.append(group := [first])
            for i in group:
                for j in rows[i]:
                    group += (joined := left.intersection(held.pop(j, ())))
                    left -= joined
    return list(map(sorted, groups))


def contains(shared: Row, parent: Row) -> bool:
    """Condition (ii) of Definition 3.1."""
    return shared.keys() <= parent.keys()


def dominates(shared: Row, parent: Row, at_most: Callable[[Any, Any], bool] = is_at_most) -> bool:
    """Conditions (ii) and (iii) of Definition 3.1."""
    return shared != parent and (
        shared.items() <= parent.items()
        or (contains(shared, parent) and all(at_most(z, parent[j]) for j, z in shared.items()))
    )


def peel(rows: Sequence[Row], rule: Rule | None = None, among: Iterable[int] | None = None) -> Peel:
    """Without a rule, a column of its own is all that a row needs."""
    left = dict.fromkeys(range(len(rows)) if among is None else among)
    held = holders(rows, left)
    alone: dict[int, set[int]] = defaultdict(set)
    for j, found in held.items():
        if len(found) == 1:
            alone[next(iter(found))].add(j)
    ranked: set[int] = set()

    def has_parent(i: int, rule: Rule) -> bool:
        shared = dict(rows[i])
        for j in alone[i]:
            del shared[j]
        if not shared:
            return True
        sizes = list(map(len, map(held.__getitem__, shared)))
        rarest = list(shared)[sizes.index(min(sizes))]
        if rarest not in ranked:
            # A likely parent has a large entry, so it is met early in a column that many rows hold.
            held[rarest] = dict.fromkeys(sorted(held[rarest], key=lambda p: rows[p][rarest] != 1))
            ranked.add(rarest)
        return any(p != i and rule(shared, rows[p]) for p in held[rarest])

    waiting, own = list(left), {}
    while waiting:
        i = waiting.pop()
        if i not in left or i not in alone or (rule is not None and not has_parent(i, rule)):
            continue
        del left[i]
        own[i] = next(filter(alone[i].__contains__, rows[i]))
        for j in rows[i]:
            found = held[j]
            del found[i]
            if len(found) == 1:
                waiting.extend(found)
                alone[waiting[-1]].add(j)
    return Peel(list(left), list(reversed(own)), own)
