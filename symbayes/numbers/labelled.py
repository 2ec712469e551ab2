"""Matrices, vectors and counts on the way in, with their labels."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any, TypeAlias

from flint import fmpq

from symbayes import limits
from symbayes.errors import InputError
from symbayes.numbers.scalars import Scalar, is_negative, read_number
from symbayes.numbers.text import did_you_mean, quoted

_ZERO = fmpq(0)
# Numbers that were read, by type: the float 1e23 means another number than the int that equals it.
_Known: TypeAlias = dict[type, dict[Any, Scalar]]


@dataclass(frozen=True)
class Table:
    """A matrix. Each row maps the position of a column to its entry, and omits zeros."""

    row_labels: tuple[str, ...]
    column_labels: tuple[str, ...]
    rows: tuple[dict[int, Scalar], ...]
    has_row_labels: bool = False
    has_column_labels: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_labels), len(self.column_labels)

    def transposed(self) -> Table:
        columns: tuple[dict[int, Scalar], ...] = tuple({} for _ in self.column_labels)
        for i, row in enumerate(self.rows):
            for j, entry in row.items():
                columns[j][i] = entry
        return Table(
            self.column_labels,
            self.row_labels,
            columns,
            self.has_column_labels,
            self.has_row_labels,
        )


def label_text(label: Any) -> str:
    if type(label) in (str, int):
        return str(label)
    if isinstance(label, tuple):
        return ", ".join(map(label_text, label))
    if isinstance(label, frozenset):
        return " | ".join(sorted(map(label_text, label)))
    whole = isinstance(label, float) and label.is_integer()
    return str(int(label) if whole else label)


def loose(label: Any) -> str:
    """What is left of a label without its case, its padding and the encoding of its accents."""
    return " ".join(unicodedata.normalize("NFKC", label_text(label)).casefold().split())


class Labels:
    """Finds labels in constant time: as written, or else whatever their case and padding."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.texts = [label_text(label) for label in labels]
        self._exact = {text: i for i, text in enumerate(self.texts)}

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        positions: dict[str, int | None] = {}
        for i, key in enumerate(map(loose, self.texts)):
            positions[key] = None if key in positions else i
        return positions

    def get(self, label: Any) -> int | None:
        position = self._exact.get(label if type(label) is str else label_text(label))
        return self._loose.get(loose(label)) if position is None else position

    def find(self, label: Any, where: str = "") -> int:
        position = self.get(label)
        if position is None:
            text, place = label_text(label), f"{where}: " if where else ""
            raise InputError(f"{place}unknown label {quoted(text)}{did_you_mean(text, self.texts)}")
        return position


def find_label(label: Any, labels: Iterable[Any], where: str = "") -> int:
    """The position of one label. For many, make one ``Labels``."""
    return Labels(labels).find(label, where)


def read_labels(labels: Iterable[Any], where: str) -> tuple[str, ...]:
    """As text, with none twice."""
    texts: dict[str, None] = {}
    for text in map(label_text, labels):
        if text in texts:
            raise InputError(f"{where}: the label {quoted(text)} is used twice; rename one")
        texts[text] = None
    return tuple(texts)


def is_sequence(value: Any) -> bool:
    """Ordered, and neither text nor a single number."""
    if isinstance(value, list | tuple):
        return True
    return (
        (isinstance(value, Iterable) or getattr(value, "is_Matrix", False))
        and not isinstance(value, str | bytes | Set | Mapping)
        and getattr(value, "ndim", 1) > 0
    )


def _unwrapped(value: Any) -> Any:
    # NumPy's tolist() would widen short floats, and so change their shortest decimal.
    short = str(getattr(value, "dtype", "")) in ("float16", "float32")
    return value.tolist() if hasattr(value, "tolist") and not short else value


def read_matrix(value: Any, name: str, row_prefix: str = "", column_prefix: str = "") -> Table:
    """From nested lists, NumPy, SymPy, pandas or ``{row: {column: entry}}``.

    Where the input has no labels, they are a prefix and the numbers from 1.
    """
    if isinstance(value, Table):
        rows: Sequence[Any] = value.rows
        row_labels = value.row_labels if value.has_row_labels else None
        column_labels = value.column_labels if value.has_column_labels else None
        width = value.shape[1]
    else:
        row_labels, column_labels, entries, width = _lay_out(value, name)
        rows = entries
    table_rows = row_labels or tuple(f"{row_prefix}{i + 1}" for i in range(len(rows)))
    table_columns = column_labels or tuple(f"{column_prefix}{j + 1}" for j in range(width))
    if not rows or not width:
        raise InputError(f"{name} is empty: give it at least one row and one column")
    if not isinstance(value, Table):
        known: _Known = {int: {}, float: {}, str: {}}
        rows = [
            _read_row(row, f"{name}, row {label}", table_columns, known)
            for label, row in zip(table_rows, rows, strict=True)
        ]
    return Table(table_rows, table_columns, tuple(rows), bool(row_labels), bool(column_labels))


def _lay_out(value: Any, name: str) -> tuple[Any, Any, list[Iterable[tuple[int, Any]]], int]:
    """Row labels, column labels, each row's (position, entry) pairs, and the width."""
    row_labels = column_labels = None
    if hasattr(value, "columns") and hasattr(value, "index"):
        row_labels = read_labels(value.index, f"{name}, rows")
        column_labels = read_labels(value.columns, f"{name}, columns")
        value = zip(*(_unwrapped(column.to_numpy()) for _, column in value.items()), strict=True)
    elif hasattr(value, "row_labels"):
        row_labels = read_labels(value.row_labels, f"{name}, rows")
        column_labels = read_labels(value.column_labels, f"{name}, columns")
    elif isinstance(value, Mapping):
        row_labels = read_labels(value, f"{name}, rows")
        value = list(value.values())
        if all(isinstance(row, Mapping) for row in value):
            columns = list(dict.fromkeys(chain.from_iterable(value)))
            if all(isinstance(column, Integral) for column in columns):
                columns.sort()
            place = {column: j for j, column in enumerate(columns)}
            keys = (sorted(row, key=place.__getitem__) for row in value)
            sparse: list[Any] = [
                zip(map(place.__getitem__, each), map(row.__getitem__, each), strict=True)
                for row, each in zip(value, keys, strict=True)
            ]
            return row_labels, read_labels(columns, f"{name}, columns"), sparse, len(columns)
    if not is_sequence(value):
        raise InputError(f"{name}: {quoted(value)} is not a matrix; give a list of rows")
    if getattr(value, "size", 0) > limits.CELLS:
        raise InputError(f"{name} is past the limit of {limits.CELLS:,} cells")
    rows: list[list[Any]] = []
    for i, row in enumerate(_unwrapped(value), 1):
        if not is_sequence(row):
            raise InputError(f"{name}, row {i}: {quoted(row)} is not a list of numbers")
        rows.append(row if type(row) is list else list(row))
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"{name} is ragged: row {i} has {len(rows[-1])} entries, "
                f"and row 1 has {len(rows[0])}"
            )
    return row_labels, column_labels, [*map(enumerate, rows)], len(rows[0]) if rows else 0


def _read_row(
    entries: Iterable[tuple[int, Any]], where: str, columns: Sequence[str], known: _Known
) -> dict[int, Scalar]:
    """Entries that are written alike share one number, which also makes comparing rows quick."""
    row = {}
    for j, entry in entries:
        seen = known.get(type(entry))
        if seen is not None and entry in seen:
            number = seen[entry]
        elif type(entry) is Fraction:
            number = read_number(entry, where) if entry else _ZERO
        else:
            number = read_number(entry, f"{where}, column {columns[j]}")
            if seen is not None:
                seen[entry] = number
        if number:
            row[j] = number
    return row


def read_count(value: Any, where: str, fractional: bool = False) -> Scalar:
    """One count: not negative, and whole unless ``fractional``. It may hold symbols."""
    count = read_number(value, where)
    rational = type(count) is fmpq
    if is_negative(count):
        raise InputError(f"{where}: a count cannot be negative, and this is {quoted(count)}")
    if not fractional and (
        count.q != 1 if rational else not count.free_symbols or count.is_integer is False
    ):
        raise InputError(f"{where}: a count must be a whole number, and this is {quoted(count)}")
    if rational and count > limits.COUNT:
        raise InputError(f"{where}: the count is past the limit of {limits.COUNT:.0e}")
    return count


def read_counts(
    value: Any, labels: Sequence[Any], name: str = "counts", fractional: bool = False
) -> list[Scalar]:
    """A sequence in order, or a mapping by label, in which a missing label counts zero."""
    return _aligned(value, labels, name, lambda v, where: read_count(v, where, fractional), _ZERO)


def read_vector(value: Any, labels: Sequence[Any], name: str) -> list[Scalar]:
    """A sequence in order, a mapping with every label, or one number for all."""
    if is_sequence(value) or hasattr(value, "items"):
        return _aligned(value, labels, name, read_number, None)
    return [read_number(value, name)] * len(labels)


def flattened(value: Any) -> Any:
    """A matrix or a data frame of one row or one column, as a vector."""
    if len(getattr(value, "shape", ())) != 2 or 1 not in value.shape:
        return value
    if hasattr(value, "iloc"):
        return value.iloc[:, 0] if value.shape[1] == 1 else value.iloc[0]
    return [entry for row in _unwrapped(value) for entry in row]


def _aligned(
    value: Any,
    labels: Sequence[Any],
    name: str,
    read: Callable[[Any, str], Scalar],
    missing: Scalar | None,
) -> list[Scalar]:
    value = flattened(value)
    if hasattr(value, "items"):
        index = Labels(labels)
        # pandas numbers an unlabelled series from 0.
        numbered = type(getattr(value, "index", None)).__name__ == "RangeIndex"
        if not numbered or all(index.get(label) is not None for label in value.index):
            return _by_label(value.items(), index, name, read, missing)
    if not is_sequence(value):
        raise InputError(f"{name}: give a list in order or a mapping by label, not {quoted(value)}")
    entries = list(_unwrapped(value))
    if len(entries) != len(labels):
        raise InputError(f"{name}: there are {len(entries)} values, but {len(labels)} are needed")
    return [read(entry, f"{name}, {label}") for label, entry in zip(labels, entries, strict=True)]


def _by_label(
    pairs: Iterable[tuple[Any, Any]],
    index: Labels,
    name: str,
    read: Callable[[Any, str], Scalar],
    missing: Scalar | None,
) -> list[Scalar]:
    found: dict[int, Scalar] = {}
    for label, entry in pairs:
        position = index.find(label, name)
        if position in found:
            raise InputError(f"{name}: {quoted(index.texts[position])} is given twice")
        found[position] = read(entry, f"{name}, {index.texts[position]}")
    if missing is None and len(found) < len(index.texts):
        absent = next(text for i, text in enumerate(index.texts) if i not in found)
        raise InputError(f"{name}: there is no value for {quoted(absent)}")
    return [found.get(i, missing) for i in range(len(index.texts))]
