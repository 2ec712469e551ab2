"""Simple orderings of a decomposable graph, exactly as Definition 5.1 prints them.

Once some cliques are placed, the components of the rest of the graph are ordered independently.
Each hangs from a known parent, and the only choice is which of its cliques comes first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from symbayes.errors import TooExpensiveError
from symbayes.structure.chordal import Clique, steps
from symbayes.structure.peeling import components

_MOST_STEPS = 2_000_000
_MOST_DEPTH = 250
_NONE: Clique = frozenset()


class Simple(NamedTuple):
    """``split`` is R*, or empty if the order needs none."""

    cliques: list[Clique]
    split: Clique


def as_simple(cliques: Sequence[Clique]) -> Simple | None:
    """This very order, with its R*, if it is simple."""
    laid, wanted = steps(cliques), []
    for step in laid[1:]:
        if step.parent is None:
            return None
        rest, grandparent = cliques[step.parent] - step.separator, laid[step.parent].parent
        if len(rest) > 1 and not (grandparent and rest == laid[grandparent].residual):
            wanted.append(rest)
    if not wanted:
        # Any R* will do. This one is the paper's choice in Example 5.1.
        rest = cliques[0] - laid[1].separator if laid[1:] else _NONE
        return Simple([*cliques], rest if rest < cliques[0] else _NONE)
    split = wanted[0]
    fits = split < cliques[0] and set(wanted) <= {split, cliques[0] - split}
    return Simple([*cliques], split) if fits else None


class _Placed(NamedTuple):
    clique: Clique
    residual: Clique
    parent: _Placed | None


class _Search:
    def __init__(self) -> None:
        self.steps = 0
        self.allowed: set[Clique] = set()
        self.wanted: dict[Clique, None] = {}

    def after(self, last: _Placed, left: list[Clique], depth: int) -> list[Clique] | None:
        """An order of the cliques that hang from ``last`` or its ancestors."""
        self.steps += sum(map(len, left)) + 10
        if self.steps > _MOST_STEPS or depth > _MOST_DEPTH:
            raise TooExpensiveError(
                "the search for a simple ordering was not finished within its limit: "
                "product_form needs none, and finds every form that one would give"
            )
        parts = []
        for positions in components([clique - last.clique for clique in left]):
            part = [left[k] for k in positions]
            separator = last.clique.intersection(_NONE.union(*part))
            parent = last
            while parent.parent and separator <= parent.parent.clique:
                parent = parent.parent
            rest, above = parent.clique - separator, parent.parent
            if not (
                len(rest) == 1
                or rest in self.allowed
                or (above and above.parent and rest == above.residual)
            ):
                self.wanted[rest] = None
                return None
            parts.append((part, separator, parent))
        order = []
        for part, separator, parent in parts:
            for first in (clique for clique in part if separator <= clique):
                others = [clique for clique in part if clique is not first]
                below = self.after(_Placed(first, first - separator, parent), others, depth + 1)
                if below is not None:
                    order += [first, *below]
                    break
            else:
                return None
        return order


def find_simple(cliques: Sequence[Clique]) -> Simple | None:
    """A simple order of a decomposable graph's cliques, or None if there is none."""
    search = _Search()
    for root in cliques:
        start, left = _Placed(root, root, None), [c for c in cliques if c is not root]
        search.allowed, search.wanted = set(), {}
        order = search.after(start, left, 0)
        # The first try met every set that could serve as R*.
        for split in [rest for rest in search.wanted if rest < root]:
            if order is None:
                search.allowed = {split, root - split}
                order = search.after(start, left, 0)
        if order is not None:
            return as_simple([root, *order])
    return None
