"""Exact linear algebra on sparse rows: peel what is triangular, and leave the core to FLINT."""

from __future__ import annotations

from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from symbayes.errors import TooExpensiveError
from symbayes.structure.peeling import Row, holders, peel

_MOST_CELLS = 5_000_000


def _check_size(height: int, width: int) -> None:
    if height * width > _MOST_CELLS:
        raise TooExpensiveError(
            f"Z has a part of {height:,} by {width:,} entries in which no row has a column of "
            f"its own; exact elimination takes at most {_MOST_CELLS:,} entries"
        )


def transpose(rows: Sequence[Row], width: int) -> list[dict[int, fmpq]]:
    held = holders(rows, range(len(rows)))
    return [{i: rows[i][j] for i in held.get(j, ())} for j in range(width)]


def solve(rows: Sequence[Row], right: Sequence[fmpq]) -> list[fmpq]:
    """Solve a square system. Raises ZeroDivisionError if it is singular."""
    core, order, own = peel(rows)
    unknowns = list(holders(rows, core))
    if len(unknowns) != len(core):
        raise ZeroDivisionError("singular system")
    _check_size(len(core), len(core))
    x = [fmpq(0)] * len(rows)
    if core:
        matrix = fmpq_mat([[rows[i].get(j, 0) for j in unknowns] for i in core])
        values = matrix.solve(fmpq_mat([[right[i]] for i in core])).entries()
        for j, value in zip(unknowns, values, strict=True):
            x[j] = value
    for i in order:
        x[own[i]] = (right[i] - sum(c * x[j] for j, c in rows[i].items())) / rows[i][own[i]]
    return x


def dependence(rows: Sequence[Row]) -> tuple[int, dict[int, fmpq]]:
    """The rank, and weights that sum some rows to zero: none if the rows are independent."""
    core = peel(rows).core
    if not core:
        return len(rows), {}
    columns = holders(rows, core)
    _check_size(len(core), len(columns))
    echelon, rank = fmpq_mat([[rows[i].get(j, 0) for i in core] for j in columns]).rref()
    if rank == len(core):
        return len(rows), {}
    first = next(k for k in range(len(core)) if k == rank or echelon[k, k] == 0)
    weights = {core[k]: echelon[k, first] for k in range(first) if echelon[k, first]}
    return len(rows) - len(core) + rank, weights | {core[first]: fmpq(-1)}
