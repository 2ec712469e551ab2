"""Finding the table in a sheet: without its titles, comments, units, totals and footnotes."""

from __future__ import annotations

import re
from collections.abc import Callable

from symbayes.files.cells import is_date, is_number
from symbayes.files.grid import Grid, Row
from symbayes.numbers.labelled import loose

_MOST_LINES = 20
_COMMENTS = ("# ", "##", "```", "sep=")
_TOTALS = {"total", "totals", "sum", "all", "grand total"}
_UNIT = re.compile(r"-?|\(.*\)|\[.*\]")


def is_total(cell: str) -> bool:
    return loose(cell).rstrip(":") in _TOTALS


def trimmed(grid: Grid, is_known: Callable[[str], bool] = lambda cell: False) -> Grid:
    """``is_known`` tells the words that are data."""

    def is_data(cell: str) -> bool:
        return bool(cell) and (is_number(cell) or is_date(cell) or is_known(cell))

    grid = grid.without(lambda row: row[0].startswith(_COMMENTS) and not is_known(row[0]))
    if not grid.rows:
        grid.fail("there is nothing in it but comments")
    grid = grid[_start(grid, is_data) : _end(grid, is_data)]
    if len(grid.rows) > 2 and len(grid.rows[0]) > 1 and not any(map(is_number, grid.rows[0])):
        second = grid.rows[1]
        if all(_UNIT.fullmatch(cell) and not is_known(cell) for cell in second):
            grid = grid.without(lambda row: row is second)
    words = [cell for cell in grid.rows[-1] if cell and not is_number(cell)]
    summed = len(words) == 1 and is_total(words[0]) and not is_known(words[0])
    return grid[:-1] if summed and len(grid.rows) > 2 else grid


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def _start(grid: Grid, is_data: Callable[[str], bool]) -> int:
    """The header is the fullest of the lines that precede all data."""
    sizes = []
    for i, row in enumerate(grid.rows[:_MOST_LINES]):
        first, *others = _filled(row)
        detail = first.endswith(":") and len(others) == 1
        # A title may hold the delimiter.
        apart = _is_followed_by_gap(grid, i) and len(row) != len(grid.rows[i + 1])
        if (detail or apart) and not is_data(first):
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
    """A footnote follows an empty line or is a phrase; a lone word may be a label."""
    end = len(grid.rows)
    for i in reversed(range(max(1, end - _MOST_LINES), end)):
        first, *others = _filled(grid.rows[i])
        if is_data(first) or (others and not re.search(r": |:$", first)):
            break
        if _is_followed_by_gap(grid, i - 1) or re.search(r": |:$|( \S+){3}", first):
            end = i
    else:
        # Nothing in it is data, which the reader will say.
        return (
            end if len(grid.rows) <= _MOST_LINES and is_data(grid.rows[0][-1]) else len(grid.rows)
        )
    return end


def _is_followed_by_gap(grid: Grid, i: int) -> bool:
    return i + 1 < len(grid.lines) and grid.lines[i + 1] > grid.lines[i] + 1
