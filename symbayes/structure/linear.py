"""Exact linear algebra on sparse rows: peel what is triangular, and leave the core to FLINT."""

from __future__ import annotations

from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from symbayes.errors import TooExpensiveError
from symbayes.numbers.scalars import Scalar, normal
from symbayes.structure.peeling import Row, holders, peel

_MOST_CELLS = 5_000_000


def _check_size(height: int, width: int) -> None:
    if height * width > _MOST_CELLS:
        raise TooExpensiveError(
            f"Z has a part of {height:,} by {width:,} entries in which no row has a column of "
            f"its own; exact elimination takes at most {_MOST_CELLS:,} entries"
        )


class System:
    """A square matrix, by its columns. If it is singular, solving raises ZeroDivisionError."""

    def __init__(self, columns: Sequence[Row]) -> None:
        self.columns, held = columns, holders(columns, range(len(columns)))
        self.rows = [{j: columns[j][i] for j in held.get(i, ())} for i in range(len(columns))]
        self.core, self.order, self.own = peel(self.rows)
        self.unknowns = list(holders(self.rows, self.core))
        if len(self.unknowns) != len(self.core):
            raise ZeroDivisionError("singular system")
        _check_size(len(self.core), len(self.core))
        self.dense = fmpq_mat([[self.rows[i].get(j, 0) for j in self.unknowns] for i in self.core])

    def solve(self, right: Sequence[fmpq]) -> list[fmpq]:
        x = [fmpq(0)] * len(right)
        _fill(x, self.unknowns, self.dense, [right[i] for i in self.core])
        for i in self.order:
            x[self.own[i]] = (right[i] - dot(self.rows[i], x)) / self.rows[i][self.own[i]]
        return x

    def solve_transposed(self, right: Sequence[fmpq]) -> list[fmpq]:
        y = [fmpq(0)] * len(right)
        for i in reversed(self.order):
            j = self.own[i]
            y[i] = (right[j] - dot(self.columns[j], y)) / self.rows[i][j]
        rest = [right[j] - dot(self.columns[j], y) for j in self.unknowns]
        _fill(y, self.core, self.dense.transpose(), rest)
        return y


def dot(row: Row, x: Sequence[fmpq]) -> fmpq:
    return sum(c * x[j] for j, c in row.items())


def _fill(x: list[fmpq], places: Sequence[int], matrix: fmpq_mat, right: list[fmpq]) -> None:
    values = matrix.solve(fmpq_mat(len(right), 1, right)).entries()
    for place, value in zip(places, values, strict=True):
        x[place] = value


def dependence(rows: Sequence[Row]) -> tuple[int, dict[int, Scalar]]:
    """The rank, and weights that sum some rows to zero: none if the rows are independent."""
    core = peel(rows).core
    if not core:
        return len(rows), {}
    columns = holders(rows, core)
    _check_size(len(core), len(columns))
    entries = [[rows[i].get(j, 0) for i in core] for j in columns]
    if all(type(entry) is fmpq for i in core for entry in rows[i].values()):
        echelon, rank = fmpq_mat(entries).rref()
    else:
        import sympy

        echelon, pivots = sympy.Matrix(entries).rref(simplify=True)
        rank = len(pivots)
    if rank == len(core):
        return len(rows), {}
    first = next(k for k in range(len(core)) if k == rank or echelon[k, k] == 0)
    weights = {core[k]: normal(echelon[k, first]) for k in range(first) if echelon[k, first] != 0}
    return len(rows) - len(core) + rank, weights | {core[first]: fmpq(-1)}
