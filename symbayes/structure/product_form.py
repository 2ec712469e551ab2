"""Independent blocks in which every lambda_j is a monomial: Theorem 5.1, and beyond it.

d_i is a monomial when it is a constant, or a multiple of the probability of one group of an earlier
row's new columns. If the groups wanted from a row are nested or disjoint, its simplex splits into
one for each group, and independent Dirichlets stay so.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count, groupby
from typing import Any, NamedTuple, TypeAlias

from symbayes.numbers.labelled import Table
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.structure.ordering import Ordering
from symbayes.structure.parametrization import ONE, Parametrization, Shares
from symbayes.structure.signs import simplest

Group: TypeAlias = tuple[int, ...]
Names: TypeAlias = Mapping[Group, tuple[str, str]]
"""For a group: the name of its share, and the letter for the shares of its columns within it."""


class Obstacle(NamedTuple):
    """Why there is no product form: "row <row> <reason> columns <columns>"."""

    row: int
    columns: Group
    reason: str


class ProductForm(Parametrization):
    """A share of a row's mass is rho_j for a column and tau_k for a group; within one, sigma_j."""

    def __init__(self, table: Table, ordering: Ordering) -> None:
        super().__init__(table, ordering)
        self.shares = ()
        self._fractions: dict[Group, Polynomial] = {}
        self._masses = {}

    @classmethod
    def find(
        cls, table: Table, ordering: Ordering, names: Names | None = None
    ) -> ProductForm | Obstacle:
        """``names`` asks for splits, and says what to call them."""
        form, names = cls(table, ordering), names or {}
        sources = {}
        for row in form.rows:
            if (source := _source(ordering, row)) is None:
                columns = tuple(sorted(ordering.slack[row].slopes))
                return Obstacle(
                    row, columns, "has a mass d_i that is no monomial, but a sum involving"
                )
            sources[row] = source
        groups: dict[int, set[Group]] = {row: set() for row in form.rows}
        for group in (*names, *(group for _, group in sources.values() if len(group) > 1)):
            groups[ordering.owner(group[0])].add(group)
        numbers, blocks = count(1), list[Shares]()
        for row, (weight, group) in sources.items():
            mass = form._masses[ordering.owner(group[0])] * form._fractions[group] if group else ONE
            form._masses[row] = mass * weight
            if crossing := form._split(ordering.new[row], groups[row], names, numbers, blocks):
                return Obstacle(row, crossing, "would be split two ways, one of which crosses")
        form.shares = tuple(blocks)
        return form

    def _split(
        self,
        new: Group,
        groups: set[Group],
        names: Names,
        numbers: Iterator[int],
        out: list[Shares],
    ) -> Group:
        """Nest the groups and add a block for each, or return one that crosses another."""
        inside = dict.fromkeys(new, new)
        parts: dict[Group, list[Group]] = {new: []}
        for group in sorted(groups, key=lambda group: (-len(group), group)):
            outer = inside[group[0]]
            if any(inside[j] is not outer for j in group):
                return group
            parts[outer].append(group)
            parts[group] = []
            inside.update(dict.fromkeys(group, group))
        self._fractions[new] = ONE
        for group, inner in parts.items():
            letter = names[group][1] if group in names else "rho" if group is new else "sigma"
            block = {names[g][0] if g in names else f"tau_{next(numbers)}": g for g in inner}
            block |= {f"{letter}_{j + 1}": (j,) for j in group if inside[j] is group}
            if len(block) > 1:
                out.append(dict(sorted(block.items(), key=lambda item: item[1])))
                for name, part in block.items():
                    self._fractions[part] = self._fractions[group] * Polynomial.variable(name)
        return ()

    def rho(self, column: int) -> Polynomial:
        return self._fractions[column,]

    def expression(self, polynomial: Polynomial) -> Any:
        from sympy import Symbol

        return polynomial.to_sympy().xreplace({Symbol("1-tau"): 1 - Symbol("tau")})


def _source(ordering: Ordering, row: int) -> tuple[Scalar, Group] | None:
    """d_i as a weight times the probability of a group, which is empty if d_i is constant."""
    constant, slopes = ordering.slack[row]
    if not slopes:
        return constant, ()
    place, *others = set(map(ordering.place.__getitem__, slopes))
    if constant != 0 or others:
        return None
    entries = ordering.z[ordering.rows[place]]
    ratios = [c / entries[j] for j, c in slopes.items()]
    weight, *unlike = (simplest(ratio) for ratio, _ in groupby(ratios))
    return (weight, tuple(sorted(slopes))) if all(w == weight for w in unlike) else None
