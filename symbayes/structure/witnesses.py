"""Why Z lacks a property. Each function returns None when Z has it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from symbayes.errors import InputError
from symbayes.numbers.scalars import Scalar
from symbayes.numbers.text import listed, terminal_text
from symbayes.numbers.vectors import Vector
from symbayes.structure.chordal import Clique
from symbayes.structure.matrix import RatioMatrix, numbers
from symbayes.structure.peeling import contains, dominates, holders, peel
from symbayes.structure.product_form import Obstacle
from symbayes.structure.signs import is_nonnegative


@dataclass(frozen=True, repr=False)
class Witness:
    """``rows`` and ``columns`` are labels. ``weights``, one for each row, is a certificate."""

    text: str
    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    weights: Vector | None = None

    def __repr__(self) -> str:
        return terminal_text(self.text)


def _witness(
    matrix: RatioMatrix,
    text: str,
    rows: Iterable[int] = (),
    columns: Iterable[int] = (),
    weights: Vector | None = None,
) -> Witness:
    """In ``text``, <rows> and <columns> stand for all, and <row> and <parent> for the first two."""
    row_labels = tuple(matrix.table.row_labels[i] for i in rows)
    column_labels = tuple(matrix.table.column_labels[j] for j in columns)
    names = {"rows": row_labels, "row": row_labels[:1], "parent": row_labels[1:2]}
    words = {key: listed(labels) for key, labels in (names | {"columns": column_labels}).items()}
    return Witness(
        re.sub(r"<(rows?|parent|columns)>", lambda m: words[m[1]], text),
        row_labels,
        column_labels,
        weights,
    )


def not_dnh(matrix: RatioMatrix) -> Witness | None:
    for i, row in enumerate(matrix.z):
        for j, entry in row.items():
            if entry != 1:
                return _witness(matrix, f"row <row> has {entry} in column <columns>", [i], [j])
    return None


def not_graphical(matrix: RatioMatrix, cliques: Iterable[Clique]) -> Witness | None:
    """Reads no more cliques than Z has rows, and one."""
    sets = [frozenset(row) for row in matrix.z]
    unmatched = set(sets)
    for clique in cliques:
        if clique not in unmatched:
            return _witness(matrix, "the clique <columns> is no range set", (), sorted(clique))
        unmatched.remove(clique)
    first: dict[Clique, int] = {}
    for i, members in enumerate(sets):
        if members in unmatched or first.setdefault(members, i) != i:
            other = next(p for p, whole in enumerate(sets) if p != i and members <= whole)
            text = "the range set of row <row> lies within that of row <parent>"
            return _witness(matrix, text, [i, other], sorted(members))
    return None


def not_decomposable(matrix: RatioMatrix, cycle: Sequence[int]) -> Witness | None:
    return _witness(matrix, "the cycle <columns> has no chord", (), cycle) if cycle else None


def not_recursive(matrix: RatioMatrix, core: Sequence[int]) -> Witness | None:
    if not core:
        return None
    shared = sorted(j for j, found in holders(matrix.z, core).items() if len(found) > 1)
    text = (
        "none of rows <rows> can be the last of them: each has no new column, "
        "or shares columns that no single other holds"
    )
    return _witness(matrix, text, core, shared)


def not_quasi_incremental(matrix: RatioMatrix) -> Witness | None:
    """For a recursive Z."""
    z = matrix.z
    if not matrix.dominated.core:
        return None

    def may_be_at_most(x: Scalar, y: Scalar) -> bool:
        return x == y or not is_nonnegative(x - y)

    core = peel(z, lambda a, b: dominates(a, b, may_be_at_most), matrix.dominated.core).core
    if not core:
        raise InputError(
            f"whether rows {matrix.row_names(matrix.dominated.core)} of Z meet condition (iii) "
            "depends on the values of its symbols: substitute numbers"
        )
    row, held = peel(z, contains, core).order[-1], holders(z, core)
    shared = {j: entry for j, entry in z[row].items() if len(held[j]) > 1}
    parent = next(p for p in core if p != row and contains(shared, z[p]))
    text = "condition (iii) fails in every order; with row <row> after row <parent>, "
    for j, entry in shared.items():
        if not may_be_at_most(entry, z[parent][j]):
            text += f"in column <columns>, where {entry} > {z[parent][j]}"
            return _witness(matrix, text, [row, parent], [j])
    return _witness(matrix, text + "no inequality is strict", [row, parent], sorted(shared))


def not_feasible(matrix: RatioMatrix) -> Witness | None:
    """Its columns are those in which y'Z is positive."""
    if not (y := matrix.certificate):
        return None
    held = holders(matrix.z, y)
    columns = sorted(j for j in held if sum(y[i] * matrix.z[i][j] for i in held[j]))
    witness = _witness(matrix, "", y, columns, matrix.by_row(y, "y"))
    return replace(witness, text=matrix.infeasibility())


def not_identifiable(matrix: RatioMatrix) -> Witness | None:
    if not (direction := matrix.dependence[1]):
        return None
    text = f"moving theta in rows <rows> by multiples of {numbers(direction)} changes no psi"
    return _witness(matrix, text, direction, (), matrix.by_row(direction, "direction"))


def no_product_form(matrix: RatioMatrix) -> Witness | None:
    if not matrix.is_feasible:
        return not_feasible(matrix)
    if matrix.splitting is None:
        return Witness(f"rho does not range over whole simplices: {matrix.why_no_order()}")
    if isinstance(matrix.splitting, Obstacle):
        row, columns, reason = matrix.splitting
        return _witness(matrix, f"row <row> {reason} columns <columns>", [row], columns)
    return None
