"""Observations of several cells from table files: incomplete tables, and intervals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

from symbayes.files.cells import ZEROS, is_number, read_entry
from symbayes.files.counts import Tally, count_column, names_id, observations_note, read_tallies
from symbayes.files.grid import Grid, read_grid
from symbayes.files.trimming import trimmed
from symbayes.numbers.labelled import Labels, loose

_ENDS = [("left", "right"), ("lower", "upper"), ("l", "r"), ("from", "to"), ("start", "end")]


def read_table_file(path: str | Path, factors: Mapping[str, Sequence[str]]) -> Tally:
    """A column for each factor, under its name."""
    levels = {loose(level) for each in factors.values() for level in each} | {"*", "?", "na"}
    grid = trimmed(read_grid(path, "counts"), lambda cell: loose(cell) in levels)
    grid = grid.with_corner().rectangular()
    index = Labels(grid.rows[0])
    columns = [index.find(name, f"{grid.where(0)}, the header") for name in factors]
    return _tally(grid[1:], grid.rows[0], columns, lambda cell, where: cell)


def read_intervals_file(path: str | Path) -> Tally:
    """The ends are the columns named like left and right, or else the first two."""
    grid = trimmed(read_grid(path, "counts")).with_corner().rectangular()
    header = grid.rows[0]
    if any(map(is_number, header)):
        header = ("left", "right", "count")[: len(header)]
        if len(grid.rows[0]) > 3:
            grid.fail("head the columns left, right and, if there are counts, count")
    else:
        grid = grid[1:]
    names = list(map(loose, header))
    named = next(([*map(names.index, ends)] for ends in _ENDS if set(ends) <= set(names)), None)
    columns = named or [j for j, name in enumerate(names) if name not in ("", "id", "count")]
    if len(columns) != 2:
        grid.fail("an interval has two ends: head their columns left and right")
    return _tally(grid, header, columns, _end)


def _end(cell: str, where: str) -> str:
    is_open = loose(cell).lstrip("+-") in (*ZEROS, "na", "nan", "*", "?", "inf", "infinity")
    if not is_open:
        return str(read_entry(cell, where))
    return cell if "inf" in loose(cell) else ""


def _tally(
    grid: Grid, header: Sequence[str], columns: list[int], read: Callable[[str, str], str]
) -> Tally:
    if not grid.rows:
        grid.fail("there are no observations in it")
    others = [j for j in range(len(header)) if j not in columns]
    counts_at = count_column(grid, header, others)
    weights = [1] * len(grid.rows) if counts_at is None else read_tallies(grid, counts_at)
    keys: dict[tuple[str, ...], Hashable] = {}
    counts: Counter[Hashable] = Counter()
    for i, record in enumerate(zip(*map(grid.column, columns), strict=True)):
        if record not in keys:
            keys[record] = tuple(read(cell, grid.where(i)) for cell in record)
        counts[keys[record]] += weights[i]
    if counts_at is not None:
        return Tally(dict(counts))
    unused = [header[j] for j in others if not names_id(header[j]) and is_number(grid.rows[0][j])]
    return Tally(dict(counts), [observations_note(grid, "", unused)])
