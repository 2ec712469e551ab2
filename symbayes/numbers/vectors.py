"""Labelled results, and how they show in terminals, notebooks, papers and spreadsheets."""

from __future__ import annotations

import csv
import html
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from symbayes.errors import InputError
from symbayes.numbers import results
from symbayes.numbers.labelled import Labels, is_sequence, label_text
from symbayes.numbers.results import Proven, decimal_text, exact_text, is_symbolic
from symbayes.numbers.scalars import normal
from symbayes.numbers.text import html_text, latex_text, require, spreadsheet_text, terminal_text
from symbayes.output import write_whole

CSV_DIGITS = 15
SHORT = 24
"""An exact value is shown in full when it has no more characters than this."""


def _is_text(cell: Any) -> bool:
    return cell is None or isinstance(cell, str | bool)


def cell_text(cell: Any, digits: int = 6) -> str:
    """Text as it is, integers and formulas in full, and other numbers as decimals."""
    if _is_text(cell):
        return "" if cell is None else str(cell)
    if isinstance(cell, Proven):
        return str(cell)
    full = exact_text(cell, SHORT) if isinstance(cell, Integral) or is_symbolic(cell) else None
    return full or decimal_text(cell, digits)


def _entry(cell: Any, exact: bool) -> Any:
    return (
        cell if exact or _is_text(cell) or is_symbolic(cell) or type(cell) is int else float(cell)
    )


class Frame:
    """A table of text and numbers. Its first column labels the rows; None is an empty cell."""

    def __init__(
        self,
        columns: Iterable[str],
        rows: Iterable[Iterable[Any]],
        title: str = "",
        notes: Iterable[str] = (),
    ) -> None:
        self.columns = tuple(columns)
        self.rows = tuple(map(tuple, rows))
        self.title, self.notes = title, tuple(notes)

    def _cells(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [[escape(cell_text(cell)) for cell in row] for row in (self.columns, *self.rows)]

    def _numeric(self) -> list[bool]:
        return [
            any(not _is_text(row[j]) and not is_symbolic(row[j]) for row in self.rows)
            for j in range(len(self.columns))
        ]

    def __str__(self) -> str:
        cells, numeric = self._cells(terminal_text), self._numeric()
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(
                " " * (width - _width(cell)) + cell
                if right
                else cell + " " * (width - _width(cell))
                for cell, width, right in zip(row, widths, numeric, strict=True)
            ).rstrip()
            for row in cells
        ]
        title = [terminal_text(self.title)] if self.title else []
        return "\n".join([*title, *lines, *map(terminal_text, self.notes)])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        header, *body = ([_html_cell(cell) for cell in row] for row in (self.columns, *self.rows))
        caption = f"<caption>{html_text(self.title)}</caption>" if self.title else ""
        head = "".join(f"<th>{cell}</th>" for cell in header)
        rows = "".join("<tr>" + "".join(f"<td>{c}</td>" for c in row) + "</tr>" for row in body)
        notes = "".join(f"<p>{html_text(note)}</p>" for note in self.notes)
        return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>{notes}"

    def to_latex(self, exact: bool = False) -> str:
        """A ``tabular`` that needs no package."""
        header, *body = (
            " & ".join(_latex_cell(cell, exact) for cell in row) + r" \\"
            for row in (self.columns, *self.rows)
        )
        alignment = "".join("r" if numeric else "l" for numeric in self._numeric())
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *body]
        return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])

    def to_csv(self, path: str | Path | None = None, exact: bool = False) -> str:
        """Decimals unless ``exact``, as spreadsheets take fractions for dates."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [_csv_cell(cell, exact) for cell in row] for row in (self.columns, *self.rows)
        )
        if path is not None:
            write_whole(path, text.getvalue())
        return text.getvalue()

    def to_pandas(self, exact: bool = False) -> Any:
        """Floats, unless ``exact``."""
        pandas = require("pandas", "frames")
        return pandas.DataFrame(
            [[_entry(cell, exact) for cell in row[1:]] for row in self.rows],
            index=pandas.Index([row[0] for row in self.rows], name=self.columns[0] or None),
            columns=self.columns[1:],
        )


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _html_cell(cell: Any) -> str:
    """A notebook typesets a formula between dollar signs."""
    return html.escape(_latex_cell(cell, True)) if is_symbolic(cell) else html_text(cell_text(cell))


def _csv_cell(cell: Any, exact: bool) -> str:
    full = exact_text(cell) if exact and not _is_text(cell) else None
    text = full or cell_text(cell, CSV_DIGITS)
    return spreadsheet_text(text) if _is_text(cell) or is_symbolic(cell) else text


def _latex_cell(cell: Any, exact: bool) -> str:
    if _is_text(cell):
        return latex_text(cell_text(cell))
    if is_symbolic(cell) or (exact and exact_text(cell)):
        import sympy

        return f"${sympy.latex(results.exact(normal(cell)))}$"
    mantissa, _, power = cell_text(cell).partition("e")
    return rf"${mantissa} \times 10^{{{int(power)}}}$" if power else f"${mantissa}$"


class _Labelled(Sequence[Any]):
    """What vectors and matrices share: they show and convert as a ``Frame``."""

    def to_frame(self) -> Frame:
        raise NotImplementedError

    def tolist(self) -> list[Any]:
        raise NotImplementedError

    def _shown(self) -> Frame:
        return self.to_frame()

    def __repr__(self) -> str:
        return str(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()

    def __eq__(self, other: object) -> bool:
        return is_sequence(other) and list(self) == list(other)  # type: ignore[call-overload]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        return numpy.array(self.tolist(), dtype=dtype)

    def to_latex(self, exact: bool = False) -> str:
        return self.to_frame().to_latex(exact)

    def to_csv(self, path: str | Path | None = None, exact: bool = False) -> str:
        return self.to_frame().to_csv(path, exact)

    def to_pandas(self, exact: bool = False) -> Any:
        return self.to_frame().to_pandas(exact)


def _position(key: Any, index: Labels) -> Any:
    return key if isinstance(key, Integral | slice) else index.find(key)


class Vector(_Labelled):
    """Values in the user's order. An integer indexes by position, and anything else by label."""

    def __init__(self, labels: Iterable[Any], values: Iterable[Any], name: str = "") -> None:
        self.labels, self.values, self.name = tuple(labels), tuple(values), name

    @cached_property
    def _index(self) -> Labels:
        return Labels(self.labels)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return Vector(self.labels[key], self.values[key], self.name)
        return self.values[_position(key, self._index)]

    def items(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.labels, self.values, strict=True)

    def tolist(self) -> list[Any]:
        return list(self.values)

    def to_frame(self) -> Frame:
        rows = ((label_text(label), value) for label, value in self.items())
        return Frame(("", self.name or "value"), rows)

    def _shown(self) -> Frame:
        frame = self.to_frame()
        short = [None if _is_text(v) or is_symbolic(v) else exact_text(v, SHORT) for v in self]
        if all(text in (None, cell_text(v)) for text, v in zip(short, self, strict=True)):
            return frame
        rows = ((*row, text) for row, text in zip(frame.rows, short, strict=True))
        return Frame((*frame.columns, "exact"), rows)

    def to_pandas(self, exact: bool = False) -> Any:
        return super().to_pandas(exact).iloc[:, 0]


class Matrix(_Labelled):
    """Indexed as ``m[i, j]``, by positions or labels. ``m[i]`` is a row."""

    def __init__(
        self,
        row_labels: Iterable[Any],
        column_labels: Iterable[Any],
        rows: Iterable[Iterable[Any]],
        name: str = "",
    ) -> None:
        self.row_labels, self.column_labels = tuple(row_labels), tuple(column_labels)
        self.rows, self.name = tuple(map(tuple, rows)), name

    @cached_property
    def _indexes(self) -> tuple[Labels, Labels]:
        return Labels(self.row_labels), Labels(self.column_labels)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_labels), len(self.column_labels)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key, slice(None))
        if len(keys) != 2:
            raise InputError("index a matrix as m[row, column]")
        i, j = map(_position, keys, self._indexes)
        if isinstance(i, slice):
            cut = [row[j] for row in self.rows[i]]
            if isinstance(j, slice):
                return Matrix(self.row_labels[i], self.column_labels[j], cut, self.name)
            return Vector(self.row_labels[i], cut, self.name)
        if isinstance(j, slice):
            return Vector(self.column_labels[j], self.rows[i][j], self.name)
        return self.rows[i][j]

    def tolist(self) -> list[Any]:
        return [list(row) for row in self.rows]

    def to_frame(self) -> Frame:
        rows = ((label_text(a), *row) for a, row in zip(self.row_labels, self.rows, strict=True))
        return Frame((self.name, *map(label_text, self.column_labels)), rows)
