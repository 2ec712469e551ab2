"""Matrices and draws from table files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symbayes.errors import InputError
from symbayes.files.cells import is_date, is_number, read_entry, refuse_date
from symbayes.files.grid import Grid, Row, read_grid
from symbayes.numbers.labelled import Table, read_labels, read_matrix
from symbayes.numbers.text import quoted

if TYPE_CHECKING:
    import numpy

# The days since 1900 that spreadsheets give to the dates of this century.
_SERIAL_DATES = range(36526, 73051)


def without_prose(grid: Grid, is_data: Callable[[str], bool] = lambda cell: False) -> Grid:
    """Without comments, and the titles above and the notes below the table."""
    kept = [i for i, row in enumerate(grid.rows) if not row[0].startswith("# ") or is_data(row[0])]
    if len(kept) < len(grid.rows):
        grid = replace(grid, rows=[grid.rows[i] for i in kept], lines=[grid.lines[i] for i in kept])
    rows, start, end = grid.rows, 0, len(grid.rows)

    def filled(i: int) -> list[str]:
        return [cell for cell in rows[i] if cell]

    def is_prose(i: int) -> bool:
        first, *others = filled(i)
        alone = not others or (len(others) == 1 and first.endswith(":"))
        return alone and not (is_number(first) or is_date(first) or is_data(first))

    if not rows:
        grid.fail("there is nothing in it but comments")
    wide = max(len(filled(i)) for i in range(min(end, 50))) > 1
    while start < min(end - 1, 20) and is_prose(start):
        # In a single column the last line of prose is the header.
        if not wide and not is_prose(start + 1) and grid.lines[start + 1] == grid.lines[start] + 1:
            break
        if (
            not wide
            and not any(
                grid.lines[i + 1] > grid.lines[i] + 1 for i in range(start, min(end - 1, 5))
            )
            and " " not in filled(start)[0]
        ):
            break
        start += 1
    # A note follows an empty line, or is a phrase: a lone word may be a label with nothing beside it.
    last = end
    while last > start + 1 and end - last < 20 and is_prose(last - 1):
        last -= 1
        if grid.lines[last] > grid.lines[last - 1] + 1 or re.search(
            r":|( \S+){3}", filled(last)[0]
        ):
            end = last
    return grid[start:end]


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
    grid = _split_on_spaces(without_prose(read_grid(path, name)))
    width = grid.used_columns()[-1] + 1
    if len(grid.rows[0]) == width - 1 and not any(map(is_number, grid.rows[0])):
        # R writes no corner cell.
        grid = replace(grid, rows=[("", *grid.rows[0]), *grid.rows[1:]])
    for i, row in enumerate(grid.rows):
        if len(row) < width:
            grid.fail(
                f"{name} is ragged: this row has {len(row)} cells, and another has {width}", i
            )
    grid = grid.rectangular()

    def is_text(cell: str) -> bool:
        dash = cell in ("", "-", "–", "—", ".")
        return not (dash or is_number(cell) or (symbolic and symbolic(cell) is not None))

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


def _split_on_spaces(grid: Grid) -> Grid:
    """A matrix typed as in a paper."""
    if all(len(row) == 1 for row in grid.rows) and len(grid.rows[-1][0].split()) > 1:
        return replace(grid, rows=[tuple(row[0].split()) for row in grid.rows])
    return grid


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

    framed = not corner and all(across) and all(down)
    if (is_text(corner) and not is_date(corner)) or framed:
        dense = all(all(row[1:]) for row in rows)
        top = naming(across) or numbering(across, 2) or (framed and dense and counting(across))
        left = naming(down) or (framed and top and bool(down))
        if framed and naming(down) and dense:
            top = True
        if corner and top and not left:
            left = bool(down) and numbering(down, 2) and ("0" not in down or counting(down))
        # A corner that is text belongs to one margin or the other.
        if corner and not (top or left):
            top, left = (
                (not across) or any(map(is_text, across)),
                any(map(is_text, down)) or not down,
            )
        return int(top), int(left)
    first_row, first_column = rows[0], [corner, *down]
    top = naming(first_row) or (unit and numbering(first_row, 3) and counting(first_row))
    left = naming(first_column) or (unit and numbering(first_column, 3) and counting(first_column))
    return int(top), int(left)


def read_draws(paths: Iterable[str | Path]) -> dict[str, numpy.ndarray]:
    """For each numeric column, chains x draws. A file is a chain, unless it has a chain column."""
    import numpy

    chains = [chain for path in paths for chain in _read_chains(path)]
    if not chains:
        raise InputError("there are no files of draws")
    first, columns = chains[0]
    for name, chain in chains:
        if chain.keys() != columns.keys():
            odd = min(chain.keys() ^ columns.keys())
            raise InputError(f"{first} and {name} differ: only one has the column {quoted(odd)}")
        lengths = [len(next(iter(each.values()))) for each in (columns, chain)]
        if lengths[0] != lengths[1]:
            raise InputError(
                f"chains must be equally long: {first} has {lengths[0]} draws, {name} {lengths[1]}"
            )
    return {column: numpy.array([chain[column] for _, chain in chains]) for column in columns}


def _read_chains(path: str | Path) -> list[tuple[str, dict[str, numpy.ndarray]]]:
    import numpy

    grid = read_grid(path, "draws")
    # Stan may save its warm-up, and writes this comment where that ends.
    ends = (i for i, row in enumerate(grid.rows) if row[0].startswith("# Adaptation terminated"))
    warm_up = next((grid.lines[i] for i in ends), 0)
    kept = [i for i, row in enumerate(grid.rows) if not row[0].startswith("#")]
    grid = replace(grid, rows=[grid.rows[i] for i in kept], lines=[grid.lines[i] for i in kept])
    grid = without_prose(grid)
    if len(grid.rows) > 1 and len(grid.rows[0]) == len(grid.rows[1]) - 1:
        grid = replace(grid, rows=[("", *grid.rows[0]), *grid.rows[1:]])
    grid = grid.rectangular()
    header = grid.rows[0]
    if all(is_number(cell) for cell in header if cell):
        grid.fail("the first line must name the columns", 0)
    read_labels(filter(None, header), grid.where(0))
    body = grid[max(1, sum(line < warm_up for line in grid.lines)) :]
    if not body.rows:
        grid.fail("there are no draws in it")
    columns, chain_of = {}, None
    for name, cells in zip(header, zip(*body.rows, strict=True), strict=True):
        if name.lower().strip("._") == "chain":
            chain_of = cells
        elif name and any(map(is_number, cells)):
            columns[name] = _floats(body, name, cells)
    if not columns:
        grid.fail("no column holds numbers")
    if chain_of is None:
        return [(grid.name, columns)]
    members: dict[str, list[int]] = {}
    for i, chain in enumerate(chain_of):
        members.setdefault(chain, []).append(i)
    return [
        (f"{grid.name} (chain {chain})", {name: v[index] for name, v in columns.items()})
        for chain, index in zip(members, map(numpy.array, members.values()), strict=True)
    ]


def _floats(grid: Grid, name: str, cells: Sequence[str]) -> numpy.ndarray:
    import numpy

    def read(i: int, cell: str) -> float:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            if not is_number(cell):
                return (
                    float("nan")
                    if cell in ("", "NA")
                    else grid.fail(f"in column {quoted(name)}, {quoted(cell)} is not a number", i)
                )
            return float(read_entry(cell, grid.where(i)))

    return numpy.fromiter(map(read, range(len(cells)), cells), float, len(cells))
