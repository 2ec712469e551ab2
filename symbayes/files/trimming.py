"""Finding the table in a sheet: without its titles, comments, units, totals and footnotes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from math import isclose

from symbayes.files.cells import is_date, is_number, rough_value
from symbayes.files.grid import Grid, Row
from symbayes.numbers.labelled import loose

_MOST_LINES = 20
_COMMENTS = ("# ", "##", "```", "sep=")
_TOTALS = {"total", "totals", "sum", "grand total"}
_FOOTNOTE = re.compile(r"(source|note|nb|exported|created|generated)\w*( on| by)?:", re.IGNORECASE)
_UNIT = re.compile(r"[-$€£¥%]?|\(.*\)|\[.*\]")


def is_total(cell: str) -> bool:
    return loose(cell).rstrip(":") in _TOTALS


def ends_in_total(rows: Sequence[Row]) -> bool:
    """The last row is named as a total, and is one: "total" can also be a category."""
    last = rows[-1]
    words = [cell for cell in last if cell and not is_number(cell)]
    if len(rows) < 3 or len(words) != 1 or not is_total(words[0]):
        return False
    columns = (
        (cell, Counter(row[j] for row in rows[1:-1] if j < len(row)), rows[0][j : j + 1])
        for j, cell in enumerate(last)
        if is_number(cell)
    )
    return all(_adds_up(*column) for column in columns)


def _adds_up(total: str, cells: Counter[str], top: Row) -> bool:
    """Within rounding, with or without the top cell, which may be a label."""
    for thousands in (False, True):
        below = sum(rough_value(cell, thousands) * times for cell, times in cells.items())
        for extra in (0, *(rough_value(cell, thousands) for cell in top)):
            if isclose(below + extra, rough_value(total, thousands), rel_tol=0.02):
                return True
    return False


def trimmed(grid: Grid, is_known: Callable[[str], bool] = lambda cell: False) -> Grid:
    """``is_known`` tells the words that are data."""

    def is_data(cell: str) -> bool:
        return bool(cell) and (is_number(cell) or is_date(cell) or is_known(cell))

    grid = grid.without(lambda row: row[0].startswith(_COMMENTS) and not is_known(row[0]))
    if not grid.rows:
        grid.fail("there is nothing in it but comments")
    grid = grid[: _end(grid, is_data)]
    grid = grid[_start(grid, is_data) :]
    if len(grid.rows) > 2 and len(grid.rows[0]) > 1 and not any(map(is_number, grid.rows[0])):
        second = grid.rows[1]
        if all(_UNIT.fullmatch(cell) and not is_known(cell) for cell in second):
            grid = grid.without(lambda row: row is second)
    summed = ends_in_total(grid.rows) and not any(map(is_known, filter(is_total, grid.rows[-1])))
    return grid[:-1] if summed else grid


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def _start(grid: Grid, is_data: Callable[[str], bool]) -> int:
    """The header is the fullest of the lines that precede all data."""
    sizes = []
    for i, row in enumerate(grid.rows[:_MOST_LINES]):
        first, *others = _filled(row)
        # A title may hold the delimiter.
        apart = _is_followed_by_gap(grid, i) and len(row) != len(grid.rows[i + 1])
        if len(others) == 1 and (first.endswith(":") or apart) and not is_data(first):
            sizes.append(1)
        elif any(map(is_data, [first, *others])):
            break
        else:
            sizes.append(1 + len(others) - others.count("-"))
    else:
        return sizes.index(max(sizes))
    if max(sizes, default=0) > 1:
        return max(range(len(sizes)), key=lambda i: (sizes[i], i))
    if any(len(_filled(row)) > 1 for row in grid.rows[len(sizes) : 2 * _MOST_LINES]):
        return len(sizes)
    # In a single column, a word below the header is a mistyped observation.
    for i in range(len(sizes) - 1):
        if not _is_followed_by_gap(grid, i) and " " not in " ".join(_filled(grid.rows[i])):
            return i
    return max(len(sizes) - 1, 0)


def _end(grid: Grid, is_data: Callable[[str], bool]) -> int:
    """Footnotes begin after an empty line, or like "Source: ..."."""
    end = len(grid.rows)
    for i in reversed(range(max(1, end - _MOST_LINES), end)):
        first, *others = _filled(grid.rows[i])
        headed = _FOOTNOTE.match(first)
        if is_data(first) or (others and not headed) or any(map(is_number, others[1:])):
            break
        if headed or _is_followed_by_gap(grid, i - 1):
            end = i
    return end


def _is_followed_by_gap(grid: Grid, i: int) -> bool:
    return i + 1 < len(grid.lines) and grid.lines[i + 1] > grid.lines[i] + 1
