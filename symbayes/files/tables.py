"""Matrices from table files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from symbayes.errors import InputError
from symbayes.files.cells import ZEROS, is_date, is_number, read_entry, refuse_date
from symbayes.files.grid import Grid, Row, read_grid
from symbayes.files.trimming import ends_in_total, trimmed
from symbayes.numbers.labelled import Table, loose, read_labels, read_matrix
from symbayes.numbers.text import quoted

# The days since 1900 that spreadsheets give to the dates of this century.
_SERIAL_DATES = range(36526, 73051)
_REMARKS = ("note", "remark", "comment")


def read_matrix_file(
    path: str | Path,
    name: str,
    symbolic: Callable[[str], Any] | None = None,
    unit: bool = True,
) -> Table:
    """Blank cells are zeros. Labels are found in the first row and column.

    ``unit`` says that entries lie in [0, 1], which tells them from labels that are numbers.
    ``symbolic`` gives the value of a cell that holds symbols, and None for any other.
    """

    def is_symbolic(cell: str) -> bool:
        return symbolic is not None and symbolic(cell) is not None

    def is_text(cell: str) -> bool:
        return not (cell in ZEROS or is_number(cell) or is_symbolic(cell))

    grid = trimmed(read_grid(path, name).split_on_spaces(), is_symbolic).with_corner()
    width = grid.used_columns()[-1] + 1
    for i, row in enumerate(grid.rows):
        if len(row) < width:
            grid.fail(
                f"{name} is ragged: this row has {len(row)} cells, and another has {width}", i
            )
    grid = grid.rectangular()

    def entry(i: int, j: int) -> Any:
        cell = grid.rows[i][j]
        if cell in ("", "0"):
            return 0
        where = f"{grid.where(i)}, column {j + 1}"
        value = symbolic(cell) if symbolic else None
        if unit and cell.isdecimal() and len(cell) == 5 and int(cell) in _SERIAL_DATES:
            raise refuse_date(cell, where)
        return read_entry(cell, where) if value is None else value

    rows = grid.rows
    if len(rows[0]) == 3 and len(rows) > 1 and all(is_text(r[0]) and is_text(r[1]) for r in rows):
        return _from_triples(grid, int(is_text(rows[0][2])), entry, name)
    grid = _labels_first(grid, is_text)
    rows = grid.rows
    top, left = _margins(rows, is_text, unit)
    body = [[entry(i, j) for j in range(left, len(rows[0]))] for i in range(top, len(rows))]
    table = read_matrix(body, f"{grid.name}: {name}")
    if top:
        labels = _labels(rows[0][left:], f"{grid.where(0)}, column labels")
        table = replace(table, column_labels=labels, has_column_labels=True)
    if left:
        labels = _labels([row[0] for row in rows[top:]], f"{grid.name}, row labels")
        table = replace(table, row_labels=labels, has_row_labels=True)
    return table


def _labels(cells: Sequence[str], where: str) -> tuple[str, ...]:
    if "" in cells:
        raise InputError(f"{where}: label number {cells.index('') + 1} is blank")
    return read_labels(cells, where)


def _labels_first(grid: Grid, is_text: Callable[[str], bool]) -> Grid:
    """Under a header, the first column of words holds the labels; others are remarks or totals."""
    header, *body = grid.rows
    if len(header) < 2 or not body or not all(map(is_text, header[1:-1])):
        return grid
    cells = list(zip(*body, strict=True))
    words = [
        j
        for j, column in enumerate(cells)
        if loose(header[j]).removesuffix("s") in _REMARKS
        or (not is_number(header[j]) and all(is_text(c) and not is_date(c) for c in column))
    ]
    labels = [j for j in words if len(set(cells[j]) - {""}) == len(body)][:1]
    order = labels + [j for j in range(len(header)) if j not in words or (j == 0 and not labels)]
    if order and ends_in_total([(header[j], *cells[j]) for j in order]):
        order.pop()
    return (
        replace(grid, rows=[tuple(row[j] for j in order) for row in grid.rows]) if order else grid
    )


def _from_triples(grid: Grid, top: int, entry: Callable[[int, int], Any], name: str) -> Table:
    """One line for each entry: its row, its column and its value."""
    matrix: dict[str, dict[str, Any]] = {}
    for i, (row, column, _) in enumerate(grid.rows[top:], top):
        if column in matrix.setdefault(row, {}):
            grid.fail(f"row {quoted(row)}, column {quoted(column)} is given twice", i)
        matrix[row][column] = entry(i, 2)
    return read_matrix(matrix, f"{grid.name}: {name}")


def _margins(rows: list[Row], is_text: Callable[[str], bool], unit: bool) -> tuple[int, int]:
    """How many rows and columns, 0 or 1, hold labels."""
    corner, across, down = rows[0][0], rows[0][1:], [row[0] for row in rows[1:]]

    def numbering(cells: Sequence[str], least: int) -> bool:
        """Distinct whole numbers that cannot all be entries."""
        whole = all(cell.isdecimal() and len(cell) < 20 for cell in cells)
        distinct = whole and len(set(map(int, cells))) == len(cells) >= least
        return distinct and (max(map(int, cells)) > 1 if unit else counting(cells))

    def counting(cells: Sequence[str]) -> bool:
        return any(list(cells) == [str(i + s) for i in range(len(cells))] for s in (0, 1))

    def naming(cells: Sequence[str]) -> bool:
        """Labels, and not entries among which one is mistyped or has become a date."""
        texts = [cell for cell in cells if is_text(cell)]
        others = [cell for cell in cells if not is_text(cell)]
        if any(map(is_date, texts)) and (others or len(set(texts)) < max(len(texts), 3)):
            return False
        return len(texts) > len(others) or (bool(texts) and numbering(others, 2))

    if (corner and not is_text(corner)) or is_date(corner) or not (corner or all([*across, *down])):
        # The corner is an entry, unless it begins a margin.
        top, left = (
            naming(cells) or (unit and numbering(cells, 3) and counting(cells))
            for cells in (rows[0], [corner, *down])
        )
        if corner or not (naming(across) and naming(down)):
            return int(top), int(left)
    if not corner:
        dense = all(all(row[1:]) for row in rows)
        top = (
            naming(across)
            or numbering(across, 2)
            or (dense and len(across) > 1 and counting(across))
        )
        both = top or (dense and naming(down))
        return int(both), int(both and bool(down))
    top, left = naming(across) or numbering(across, 2), naming(down)
    if not left and (top or any(map(is_text, across))):
        top = True
        left = numbering(down, 2) and ("0" not in down or counting(down))
    # A corner that is text belongs to one margin at least.
    return (int(top), int(left)) if top or left else (int(not across), int(not down))
