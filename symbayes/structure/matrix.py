"""The matrix Z of probability ratios: reading it, and what it allows lambda to be."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from flint import fmpq

from symbayes.errors import InfeasibleModelError, InputError
from symbayes.numbers.labelled import Table, read_matrix
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import Scalar
from symbayes.numbers.text import listed, quoted
from symbayes.numbers.vectors import Vector
from symbayes.structure import feasibility, linear
from symbayes.structure.ordering import Ordering, search
from symbayes.structure.parametrization import Parametrization
from symbayes.structure.peeling import Peel, Row, dominates, peel
from symbayes.structure.product_form import Obstacle, ProductForm
from symbayes.structure.signs import Sample, is_nonnegative, samples


def numbers(weights: Mapping[int, fmpq]) -> str:
    return "(" + listed(weights.values()).replace("'", "") + ")"


def _is_ratio(entry: Scalar) -> bool:
    if type(entry) is fmpq:
        return 0 <= entry <= 1
    refused = entry.is_real is False or any(symbol.is_integer for symbol in entry.free_symbols)
    outside = is_nonnegative(-entry) or is_nonnegative(entry - 1) or entry.is_nonpositive
    return not refused and not outside


def read_z(value: Any) -> Table:
    table = read_matrix(value, "Z")
    checked, is_one, with_one = None, False, set()
    for label, row in zip(table.row_labels, table.rows, strict=True):
        if not row:
            raise InputError(f"Z, row {label}: every entry is zero, so it gives no y; remove it")
        for j, entry in row.items():
            if entry is not checked:
                if not _is_ratio(entry):
                    place = f"Z, row {label}, column {table.column_labels[j]}"
                    raise InputError(f"{place}: {quoted(entry)} is not a ratio between 0 and 1")
                checked, is_one = entry, entry == 1
            if is_one:
                with_one.add(j)
    for j, label in enumerate(table.column_labels):
        if j not in with_one:
            if not any(j in row for row in table.rows):
                raise InputError(
                    f"Z, column {label}: every entry is zero, so no x gives it; remove it"
                )
            raise InputError(
                f"Z, column {label}: its largest entry must be 1, and none is; "
                "divide the column by its largest entry"
            )
    return table


class RatioMatrix:
    """Every answer is worked out when it is first needed."""

    def __init__(self, value: Any) -> None:
        self.table = read_z(value)
        self.z = self.table.rows
        self._irrational = {e for row in self.z for e in row.values() if type(e) is not fmpq}
        self.is_irrational = bool(self._irrational)
        self.symbols = {symbol for entry in self._irrational for symbol in entry.free_symbols}
        if self._irrational and next(self._samples(), None) is None:
            entries = listed(sorted(map(str, self._irrational)))
            raise InputError(
                f"Z: no values of the symbols between 0 and 1 were found that put all of {entries} "
                "between 0 and 1; use a symbol for the entry itself"
            )

    def row_names(self, rows: Any) -> str:
        return listed(self.table.row_labels[i] for i in rows)

    def by_row(self, values: Mapping[int, Scalar], name: str) -> Vector:
        entries = (exact(values.get(i, fmpq(0))) for i in range(len(self.z)))
        return Vector(self.table.row_labels, entries, name)

    def _samples(self) -> Iterator[tuple[Sample, Sequence[Row]]]:
        """Z in rationals, at each choice of its symbols that leaves it a matrix of ratios."""
        for sample in samples(self.symbols):
            if not self._irrational:
                yield sample, self.z
            elif all(0 < sample(entry) < 1 for entry in self._irrational):
                yield sample, [{j: sample(entry) for j, entry in row.items()} for row in self.z]

    @cached_property
    def dominated(self) -> Peel:
        """Rows that a parent dominates always find room, so only the core needs any test."""
        return peel(self.z, dominates)

    @cached_property
    def _obvious(self) -> Ordering | None:
        """A valid order that takes no search: the user's, or one that peeling finds."""

        def orders() -> Iterator[Any]:
            yield range(len(self.z))
            core, order, _ = self.dominated
            stuck, first, _ = peel(self.z, among=core)
            yield [*stuck, *first, *order]

        tries = (Ordering.of(self.z, s, order) for order in orders() for s, _ in self._samples())
        return next(filter(None, tries), None)

    @cached_property
    def ordering(self) -> Ordering | None:
        """The user's order if it is valid, or else any that is. It may hold implied rows."""
        if self._obvious or not (self._irrational or self.is_feasible):
            return self._obvious
        core, order, _ = self.dominated
        for sample, rows in self._samples():
            if found := search(rows, sample, core):
                return Ordering.of(self.z, sample, [*found.rows, *order])
            if order and (found := search(rows, sample, range(len(rows)))):
                return Ordering.of(self.z, sample, found.rows)
        return None

    @cached_property
    def parametrization(self) -> Parametrization | None:
        return Parametrization(self.table, self.ordering) if self.ordering else None

    @cached_property
    def splitting(self) -> ProductForm | Obstacle | None:
        return ProductForm.find(self.table, self.ordering) if self.ordering else None

    @property
    def product_form(self) -> ProductForm | None:
        return self.splitting if isinstance(self.splitting, ProductForm) else None

    @cached_property
    def certificate(self) -> dict[int, fmpq]:
        """Weights on the rows that prove Z infeasible. Empty if it is feasible."""
        if not self.dominated.core or self._obvious or (self._irrational and self.ordering):
            return {}
        if self._irrational:
            raise InputError(
                "no order of Z's rows was found in which rho ranges over whole simplices, so its "
                "entries must be rational: replace " + listed(sorted(map(str, self._irrational)))
            )
        return feasibility.certificate(self.z, self.dominated.core)

    @property
    def is_feasible(self) -> bool:
        return not self.certificate

    @cached_property
    def dependence(self) -> tuple[int, dict[int, fmpq]]:
        """The rank, and a direction in which theta moves without moving Z'theta."""
        return linear.dependence(self.z) if self.dominated.core else (len(self.z), {})

    def infeasibility(self) -> str:
        y = self.certificate
        return (
            f"no positive lambda makes every row of Z sum to 1: weighting rows "
            f"{self.row_names(y)} by {numbers(y)} leaves no negative entry, "
            f"yet the weights sum to {sum(y.values())}"
        )

    def require_feasible(self) -> None:
        if not self.is_feasible:
            raise InfeasibleModelError(self.infeasibility(), self.by_row(self.certificate, "y"))

    def why_no_order(self) -> str:
        """Why rho does not exist, for a Z with no valid order of all its rows."""
        if core := peel(self.z).core:
            return (
                f"none of rows {self.row_names(core)} has a column that the others lack, "
                "so whichever comes last has no new column"
            )
        ordering = Ordering(self.z, next(samples(self.symbols)))
        row = next(i for i in peel(self.z).order if not ordering.push(i))
        return (
            "in every order some row's earlier columns can use up more than its probability, as "
            f"those of row {self.row_names([row])} do after rows {self.row_names(ordering.rows)}"
        )
