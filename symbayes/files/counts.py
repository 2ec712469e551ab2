"""Counts from table files: in order, by label, or as one observation a line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

from symbayes.files.cells import is_date, is_number, read_tally
from symbayes.files.grid import Grid, read_grid
from symbayes.files.trimming import is_total, trimmed
from symbayes.numbers.labelled import Labels, loose
from symbayes.numbers.text import did_you_mean, listed, quoted

Find: TypeAlias = Callable[[str], Hashable | None]

_COUNT_WORDS = {"count", "counts", "freq", "frequency", "frequencies", "anzahl", "effectif"}
_COUNT_NAMES = {"n", "r", "number", "total", "tally", "cases", "weight"}
_ID_WORDS = {"id", "index", "row", "no", "subject", "patient", "respondent"}
# Lines looked at to tell what each column is. Every line is checked as it is read.
_SAMPLE = 1000


@dataclass
class Tally:
    """``labels`` are set when the file names categories that the model left unnamed."""

    counts: dict[Any, Any]
    notes: list[str] = field(default_factory=list)
    labels: list[str] | None = None


def _words(name: str) -> list[str]:
    return "".join(c if c.isalnum() else " " for c in loose(name)).split()


def names_id(name: str) -> bool:
    return bool(_ID_WORDS.intersection(_words(name))) and "of" not in _words(name)


def count_column(grid: Grid, header: Sequence[str], among: Sequence[int]) -> int | None:
    """The column whose name says that it holds counts."""
    clear = [j for j in among if _COUNT_WORDS.intersection(_words(header[j]))]
    likely = clear or [
        j for j in among if loose(header[j]) in _COUNT_NAMES or "number of" in loose(header[j])
    ]
    if len(likely) > 1:
        grid.fail(f"the columns {listed(header[j] for j in likely)} all look like counts: keep one")
    return likely[0] if likely else None


def read_tallies(grid: Grid, j: int) -> list[int]:
    cells, mark = grid.column(j), "," if grid.delimiter == ";" else "."
    if all(cell.endswith(mark + "000") for cell in cells):
        # Written with three decimals throughout.
        cells = [cell[:-4] for cell in cells]
    values: dict[str, int] = {}
    for i, cell in enumerate(cells):
        if cell not in values:
            values[cell] = int(read_tally(cell, grid.where(i), mark))
    return [values[cell] for cell in cells]


def observations_note(grid: Grid, column: str, unused: Sequence[str]) -> str:
    under = f" under {quoted(column)}" if column else ""
    note = f"{grid.name}: read as {len(grid.rows):,} single observations{under}."
    return note + f" If {listed(unused)} holds counts, head it 'count'." * bool(unused)


def read_counts_file(
    path: str | Path, labels: Sequence[str], named: bool = True, meaning: Find | None = None
) -> Tally:
    """``named`` is false for labels that only number the categories.

    ``meaning`` gives the key of a cell that is no label, such as a set of them, or None.
    """
    index = Labels(labels)

    @lru_cache(10_000)
    def find(cell: str) -> Hashable | None:
        whole = cell[:-2] if cell.endswith((".0", ",0")) else cell.removeprefix("'")
        for position in map(index.get, (cell, whole)):
            if position is not None:
                return labels[position]
        return meaning(cell) if meaning and cell else None

    grid = read_grid(path, "counts")
    last = grid.rows[-1][0]
    spaced = " " in last and is_number(last.split()[-1]) and find(last) is None
    if spaced and ":" not in last and (len(grid.rows) == 1 or not is_number(last)):
        grid = grid.split_on_spaces()
    grid = trimmed(grid, lambda cell: find(cell) is not None)
    return _Reader(_upright(grid.with_corner().rectangular(), find), labels, named, find).read()


def _upright(grid: Grid, find: Find) -> Grid:
    """With the categories going down."""
    if len(grid.rows) > 2:
        return grid
    first, last = grid.rows[0], grid.rows[-1]
    if len(grid.rows) == 1:
        pair = (
            len(first) == 2 and find(first[0]) and not is_number(first[0]) and is_number(first[1])
        )
        words = not any(is_number(cell) or find(cell) for cell in first)
        return grid if pair or words else grid.transposed()
    across = len(set(map(find, first)) - {None})
    down = max(len(set(map(find, column)) - {None}) for column in zip(first, last, strict=True))
    headed = not any(map(is_number, first)) and sum(map(is_number, last)) > 1
    if across <= down and not headed:
        return grid
    # Without remarks, a total, and the name or index of the row.
    pairs = grid.transposed().without(
        lambda pair: (
            find(pair[0]) is None
            and (not pair[0] or is_total(pair[0]) or not any(c.isdigit() for c in pair[1]))
        )
    )
    return pairs if pairs.rows else grid


def _is_running(cells: Sequence[str]) -> bool:
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


class _Reader:
    def __init__(self, grid: Grid, labels: Sequence[str], named: bool, find: Find) -> None:
        self.labels, self.named, self.find = labels, named, find
        first = grid.rows[0]
        # pandas heads an unnamed series with a blank and 0.
        headed = first == ("", "0") or not any(
            find(cell) is not None or is_number(cell) or is_date(cell) for cell in first
        )
        self.header = first if headed else ("",) * len(first)
        self.grid = grid[int(headed) :]
        self.size = len(self.grid.rows)
        if not self.size:
            grid.fail(f"there are no counts in it, only {listed(first)}")
        self.samples = list(zip(*self.grid.rows[:_SAMPLE], strict=True))
        self.numeric = [
            j
            for j, cells in enumerate(self.samples)
            if 2 * sum(map(is_number, cells)) >= len(cells) - cells.count("") > 0
        ]

    def read(self) -> Tally:
        columns = range(len(self.header))
        unlabelled = [j for j in columns if j in self.numeric or not self._share_known(j)]
        counts_at = count_column(self.grid, self.header, unlabelled)
        if len(columns) == 1 and (counts_at == 0 or (self.numeric and self._is_in_order())):
            return self._by_position(0)
        others = [j for j in columns if j != counts_at]
        labels_at = self._label_column([j for j in others if not self._is_id(j)] or others)
        cells = self.grid.column(labels_at)
        repeats = len(set(cells)) < self.size
        if counts_at is None:
            spare = [j for j in self.numeric if j != labels_at and self._may_count(j, repeats)]
            if not spare or (repeats and any(self.header) and len(columns) > 2):
                return self._observations(labels_at, spare)
            if repeats or len(spare) > 1:
                self.grid.fail(
                    "it is not clear which numbers are counts: head their column 'count', or for "
                    "one observation a line, keep only the column of labels"
                )
            counts_at = spare[0]
        if not repeats and self.size == len(self.labels) and self._share_known(labels_at) < 1:
            if _is_running(cells):
                return self._by_position(counts_at)
            if not self.named and (labels_at in self.numeric or not self._share_known(labels_at)):
                return self._by_position(counts_at, cells)
        return self._by_label(labels_at, counts_at)

    def _share_known(self, j: int) -> float:
        return sum(self.find(cell) is not None for cell in self.samples[j]) / len(self.samples[j])

    def _is_in_order(self) -> bool:
        """Whether one column of numbers holds counts, and not observations labelled by numbers."""
        few = self.size <= 2 * len(self.labels)
        if self._share_known(0) < (1 if few else 0.5):
            return True
        if self.size == len(self.labels) and (self.named or self.header[0]):
            self.grid.fail(
                "these numbers may be counts or one observation a line: "
                "head the column 'count', or put a count beside each label"
            )
        return few and not self.header[0]

    def _label_column(self, columns: list[int]) -> int:
        share = {j: self._share_known(j) for j in columns}
        words = [j for j in columns if j not in self.numeric and any(self.samples[j])]
        listing = self.size == len(self.labels) and len(self.header) == 2
        if words and (listing or any(map(share.get, words)) or max(share.values()) < 1):
            columns = words
        elif listing:
            return columns[0]
        best = [j for j in columns if share[j] == max(map(share.__getitem__, columns))]
        # Numbers that never repeat are labels beside their counts, or else number the lines.
        rivals = [j for j in best if j in words or len(set(self.samples[j])) < len(self.samples[j])]
        if share[best[0]] == 1 and len({self.samples[j] for j in rivals}) > 1:
            names = listed(self.header[j] or j + 1 for j in rivals)
            self.grid.fail(f"the columns {names} all hold labels: keep one")
        return best[0]

    def _is_id(self, j: int) -> bool:
        return names_id(self.header[j]) and (j in self.numeric or not self._share_known(j))

    def _may_count(self, j: int, labels_repeat: bool) -> bool:
        """Not if the column identifies the lines, or holds shares beside the counts."""
        cells = self.samples[j]
        if self._is_id(j):
            return False
        if labels_repeat:
            whole = all(cell.isdecimal() and len(cell) < 30 for cell in cells)
            return not (whole and j == 0 and all(a < b for a, b in pairwise(map(int, cells))))
        shares = all(cell.endswith("%") or not cell.isdecimal() for cell in cells)
        return len(self.numeric) == 1 or len(self.header) == 2 or not (shares or _is_running(cells))

    def _by_position(self, j: int, names: list[str] | None = None) -> Tally:
        counts = read_tallies(self.grid, j)
        if len(counts) != len(self.labels):
            self.grid.fail(f"there are {len(counts)} counts, but {len(self.labels)} are needed")
        return Tally(dict(zip(names or self.labels, counts, strict=True)), labels=names)

    def _key(self, cell: str, j: int) -> Hashable:
        key = self.find(cell)
        if key is None:
            problem = f"unknown label {quoted(cell)}{did_you_mean(cell, self.labels)}"
            self.grid.fail(
                problem if cell else "the label is blank", self.grid.column(j).index(cell)
            )
        return key

    def _by_label(self, labels_at: int, j: int) -> Tally:
        keys = [self._key(cell, labels_at) for cell in self.grid.column(labels_at)]
        # With nothing to tell two lines apart, a few repeats are a slip.
        summed = len(self.header) > 2 or self.size > 2 * len(self.labels)
        counts: dict[Hashable, int] = {}
        for i, (key, count) in enumerate(zip(keys, read_tallies(self.grid, j), strict=True)):
            if key in counts and not summed:
                self.grid.fail(f"{quoted(self.grid.rows[i][labels_at])} is given twice", i)
            counts[key] = counts.get(key, 0) + count
        notes = [f"{self.grid.name}: counts of one label are added."] * (len(counts) < len(keys))
        if absent := [label for label in self.labels if label not in counts]:
            notes.append(f"{self.grid.name} has no count of {listed(absent)}: taken as 0.")
        return Tally(counts, notes)

    def _observations(self, j: int, unused: list[int]) -> Tally:
        counts: Counter[Hashable] = Counter()
        for cell, count in Counter(map(itemgetter(j), self.grid.rows)).items():
            counts[self._key(cell, j)] += count
        if len(counts) == self.size == len(self.labels):
            self.grid.fail("each label is there once, with no count: put a count beside each")
        note = observations_note(self.grid, self.header[j], [self.header[k] for k in unused])
        return Tally(dict(counts), [note])
