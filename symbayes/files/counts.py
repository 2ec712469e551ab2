"""Counts from table files: in order, by label, or as one observation a line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from symbayes.files.cells import is_date, is_number, read_tally
from symbayes.files.grid import Grid, read_grid
from symbayes.files.tables import without_prose
from symbayes.numbers.labelled import Labels, loose
from symbayes.numbers.text import did_you_mean, listed, quoted

_COUNT_WORDS = {"n", "r", "obs", "total", "tally", "cases", "value", "weight", "observed"}
_COUNT_STEMS = ("count", "freq", "number of", "anzahl", "häufigkeit", "effectif", "frecuencia")
_TOTAL_WORDS = {"total", "totals", "sum", "all", "grand total", "subtotal"}


@dataclass
class Tally:
    """``labels`` are set when the file names categories that the model left unnamed."""

    counts: dict[Any, Any]
    notes: list[str] = field(default_factory=list)
    labels: list[str] | None = None


def _names_counts(cell: str) -> bool:
    words = loose(cell).replace("_", " ").strip("*:#() ")
    first, last = words.partition(" ")[0], words.rpartition(" ")[2]
    stems = words.startswith(_COUNT_STEMS[1:]) or {first, last} & {"count", "counts", "frequency"}
    return bool(words in _COUNT_WORDS or words == "number" or stems)


def read_counts_file(
    path: str | Path,
    labels: Sequence[str],
    named: bool = True,
    key: Callable[[str], Hashable | None] | None = None,
) -> Tally:
    """``named`` is false for labels that only number the categories.

    ``key`` gives the meaning of a cell that is no label, such as a set of them, or None.
    """
    index = Labels(labels)

    @lru_cache(10_000)
    def find(cell: str) -> Hashable | None:
        position = index.get(cell.removeprefix("'")) if cell else None
        if position is None and cell.endswith((".0", ",0")):
            position = index.get(cell[:-2])
        return labels[position] if position is not None else key(cell) if key and cell else None

    grid = without_prose(read_grid(path, "counts"), lambda cell: find(cell) is not None)
    return _Reader(_upright(grid.rectangular(), find), labels, named, find).read()


def _upright(grid: Grid, find: Callable[[str], Hashable | None]) -> Grid:
    """With the categories going down."""
    rows = grid.rows
    if len(rows) > 2:
        return grid
    across = len(set(map(find, rows[0])) - {None})
    down = max(len(set(map(find, column)) - {None}) for column in zip(*rows, strict=True))
    if len(rows) == 1:
        pair = len(rows[0]) == 2 and find(rows[0][0]) is not None and not is_number(rows[0][0])
        return grid if pair and is_number(rows[0][1]) else grid.transposed()
    unknown_header = not any(map(is_number, rows[0])) and all(map(is_number, rows[1][1:]))
    if across > down or (unknown_header and (is_number(rows[1][0]) or len(rows[0]) > 3)):
        return grid.transposed()
    return grid


class _Reader:
    def __init__(
        self,
        grid: Grid,
        labels: Sequence[str],
        named: bool,
        find: Callable[[str], Hashable | None],
    ) -> None:
        self.labels, self.named, self.find = labels, named, find
        first, self.width = grid.rows[0], len(grid.rows[0])
        is_header = not any(
            find(cell) is not None or is_number(cell) or is_date(cell) for cell in first
        )
        # pandas heads an unnamed series with a blank and 0.
        if first == ("", "0") or (self.width == 2 and not first[0] and find(first[1]) is None):
            is_header = True
        self.header = first if is_header else ("",) * self.width
        self.grid = grid[int(is_header) :]
        if not self.grid.rows:
            grid.fail(f"there are no counts in it, only {listed(first)}")

    def read(self) -> Tally:
        total = self._take_total()
        tally = self._read()
        if total is not None and sum(tally.counts.values()) not in total:
            self.grid.fail(f"the counts sum to {sum(tally.counts.values())}, but the total differs")
        return tally

    def _take_total(self) -> list[Any] | None:
        last = self.grid.rows[-1]
        words = [cell for cell in last if loose(cell).rstrip(":") in _TOTAL_WORDS]
        if (
            self.width == 1
            or not words
            or self.find(words[0]) is not None
            or len(self.grid.rows) < 2
        ):
            return None
        where, mark = self.grid.where(-1), _decimal_mark(self.grid, last)
        self.grid = self.grid[:-1]
        whole = (cell for cell in last if is_number(cell) and not any(c in cell for c in "%/"))
        return [read_tally(cell, where, mark) for cell in whole if "." not in cell] or None

    def _column(self, j: int, most: int | None = None) -> list[str]:
        return list(map(itemgetter(j), self.grid.rows[:most]))

    def _read(self) -> Tally:
        samples = [self._column(j, 1000) for j in range(self.width)]
        numeric = [
            j
            for j, cells in enumerate(samples)
            if 2 * sum(map(is_number, cells)) > len(cells) - cells.count("")
        ]
        counted = [
            j
            for j, name in enumerate(self.header)
            if _names_counts(name) and (j in numeric or not any(map(self.find, samples[j])))
        ]
        if len(counted) > 1:
            counted = [j for j in counted if self.header[j].lower().startswith("count")] or counted
        if len(counted) > 1:
            names = listed(self.header[j] for j in counted)
            self.grid.fail(f"the columns {names} all look like counts: keep one")
        others = [j for j in range(self.width) if j not in counted]
        if self.width == 1 and numeric and self._in_order(samples[0], bool(counted)):
            return self._by_position(0)
        if not others:
            return self._by_position(counted[0])
        where = self._label_column(others, samples, numeric)
        candidates = counted or [j for j in numeric if j != where and not self._is_aside(j, where)]
        size = len(self.grid.rows)
        repeats = len(set(self._column(where))) < size
        if (
            repeats
            and not counted
            and (not candidates or (any(self.header) and size > 2 * len(set(samples[where]))))
        ):
            return self._observations(where)
        if not candidates:
            return self._observations(where)
        if len(candidates) > 1:
            self.grid.fail("several columns hold numbers: head the one with the counts 'count'")
        if not repeats and size == len(self.labels):
            unknown = [self.find(cell) is None for cell in self._column(where)]
            if where in numeric and any(unknown) and _is_running(self._column(where)):
                return self._by_position(candidates[0])
            if not self.named and (all(unknown) or (where in numeric and any(unknown))):
                return self._by_position(candidates[0], self._column(where))
        return self._by_label(
            where,
            candidates[0],
            summed=(bool(counted)
            and self.width > 2)
            or (bool(counted)
            and size > 2 * len(self.labels)),
        )

    def _in_order(self, cells: list[str], counted: bool) -> bool:
        """Whether one column of numbers holds counts, or observations whose labels are numbers."""
        size, needed = len(self.grid.rows), len(self.labels)
        known = sum(self.find(cell) is not None for cell in cells)
        if counted or known < (len(cells) if size <= 2 * needed else len(cells) / 2):
            return True
        if size == needed and (self.named or self.header[0]):
            self.grid.fail(
                "these numbers may be counts or one observation a line: "
                "head the column 'count', or put a count beside each label"
            )
        return size <= 2 * needed and not self.header[0]

    def _label_column(
        self, columns: list[int], samples: list[list[str]], numeric: list[int]
    ) -> int:
        share = {
            j: sum(self.find(cell) is not None for cell in samples[j]) / len(samples[j])
            for j in columns
        }
        words = [j for j in columns if j not in numeric]
        if any(share[j] for j in words) or (words and max(share.values()) < 1):
            columns = words
        elif len(self.grid.rows) == len(self.labels) and self.width == 2:
            return (words or columns)[0]
        best = [j for j in columns if share[j] == max(share[k] for k in columns)]
        repeated = [j for j in best if len(set(samples[j])) < len(samples[j])]
        if (
            share[best[0]] == 1
            and len(best) > 1
            and (len(repeated) == len(best) or best[0] in words)
        ):
            if any(samples[j] != samples[best[0]] for j in best):
                names = listed(self.header[j] or j + 1 for j in best)
                self.grid.fail(f"the columns {names} all hold labels: keep one")
        return best[0]

    def _is_aside(self, j: int, labels_at: int) -> bool:
        """A column that numbers the lines, or holds shares."""
        cells = self._column(j, 1000)
        if j < labels_at and len(cells) > 1 and _is_running(cells):
            return True
        shares = all(cell.endswith("%") or cell.startswith(("0.", "0,")) for cell in cells)
        return shares and self.width > 2

    def _tallies(self, j: int) -> list[Any]:
        return _read_tallies(self.grid, self._column(j))

    def _by_position(self, j: int, names: list[str] | None = None) -> Tally:
        counts = self._tallies(j)
        if len(counts) != len(self.labels):
            self.grid.fail(f"there are {len(counts)} counts, but {len(self.labels)} are needed")
        return Tally(dict(zip(names or self.labels, counts, strict=True)), labels=names)

    def _key(self, cell: str, j: int) -> Hashable:
        key = self.find(cell)
        if key is None:
            problem = f"unknown label {quoted(cell)}{did_you_mean(cell, self.labels)}"
            self.grid.fail(problem if cell else "the label is blank", self._column(j).index(cell))
        return key

    def _by_label(self, labels_at: int, j: int, summed: bool) -> Tally:
        counts: dict[Any, Any] = {}
        keys = [self._key(cell, labels_at) for cell in self._column(labels_at)]
        for i, (key, count) in enumerate(zip(keys, self._tallies(j), strict=True)):
            if key in counts and not summed:
                self.grid.fail(f"{quoted(self.grid.rows[i][labels_at])} is given twice", i)
            counts[key] = counts.get(key, 0) + count
        added = len(counts) < len(keys)
        return Tally(counts, [f"{self.grid.name}: counts with one label are added."] * added)

    def _observations(self, j: int) -> Tally:
        counts: Counter[Hashable] = Counter()
        for cell, count in Counter(self._column(j)).items():
            counts[self._key(cell, j)] += count
        under = f" under {quoted(self.header[j])}" if self.header[j] else ""
        note = f"{self.grid.name}: read as {counts.total():,} single observations{under}."
        return Tally(dict(counts), [note])


def _is_running(cells: list[str]) -> bool:
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def _decimal_mark(grid: Grid, cells: Sequence[str]) -> str:
    return "," if grid.delimiter == ";" else "."


def _read_tallies(grid: Grid, cells: list[str]) -> list[Any]:
    mark = _decimal_mark(grid, cells)
    if all(cell.endswith(mark + "000") for cell in cells) or any(
        cell == f"0{mark}000" for cell in cells
    ):
        # Written with three decimals throughout.
        cells = [cell.removesuffix(mark + "000") for cell in cells]
    values: dict[str, Any] = {}
    for i, cell in enumerate(cells):
        if cell not in values:
            values[cell] = int(read_tally(cell, grid.where(i), mark))
    return [values[cell] for cell in cells]


def read_records_file(path: str | Path, fields: Sequence[str] | None = None) -> Tally:
    """Lines of several cells, each with a count or else one observation.

    The header names ``fields``, in any order. Without them, the cells are an interval's two ends.
    """
    grid = without_prose(
        read_grid(path, "counts"), lambda cell: False if fields is None else " " not in cell
    ).rectangular()
    first = grid.rows[0]
    is_header = fields is not None or not any(map(is_number, first))
    header = first if is_header else ("",) * len(first)
    grid = grid[int(is_header) :]
    if fields is None:
        ends = [
            j for j, name in enumerate(header) if not is_header or loose(name) not in ("", "id")
        ]
        where = ends[:2]
        rest = ends[2:]
        if len(where) < 2:
            grid.fail("an interval needs two columns: its left end and its right end")
    else:
        index = Labels(header)
        where = [index.find(name, f"{grid.name}, header") for name in fields]
        rest = [j for j in range(len(header)) if j not in where]
    counted = [j for j in rest if not is_header or _names_counts(header[j])]
    if len(counted) > 1:
        grid.fail("several columns may be the counts: head just one of them 'count'")
    records = (tuple(row[j] for j in where) for row in grid.rows)
    if not counted:
        note = f"{grid.name}: read as {len(grid.rows):,} single observations."
        return Tally(dict(Counter(records)), [note])
    counts: Counter[Hashable] = Counter()
    cells = [row[counted[0]] for row in grid.rows]
    for record, count in zip(records, _read_tallies(grid, cells), strict=True):
        counts[record] += count
    return Tally(dict(counts))
