"""A CSV, TSV or xlsx file as rows of text."""

from __future__ import annotations

import csv
import datetime
import io
import re
import sys
import warnings
import zipfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress
from math import inf
from pathlib import Path
from typing import Any, NoReturn

from symbayes import limits
from symbayes.errors import InputError
from symbayes.files.cells import is_number
from symbayes.numbers.labelled import loose
from symbayes.numbers.text import did_you_mean, quoted

Row = tuple[str, ...]

_PROSE_SHEETS = {"read me", "readme", "notes", "about", "info", "cover", "contents", "metadata"}


@dataclass(frozen=True)
class Grid:
    """The rows that are not empty, with their line numbers. Cells have no padding."""

    name: str
    rows: list[Row]
    lines: Sequence[int]
    delimiter: str = ""

    def where(self, i: int) -> str:
        return f"{self.name}, line {self.lines[i]}"

    def fail(self, problem: str, i: int | None = None) -> NoReturn:
        raise InputError(f"{self.name if i is None else self.where(i)}: {problem}")

    def __getitem__(self, part: slice) -> Grid:
        return Grid(self.name, self.rows[part], self.lines[part], self.delimiter)

    def column(self, j: int) -> list[str]:
        return [row[j] for row in self.rows]

    def without(self, unwanted: Callable[[Row], bool]) -> Grid:
        kept = [not unwanted(row) for row in self.rows]
        rows, lines = list(compress(self.rows, kept)), array("L", compress(self.lines, kept))
        return Grid(self.name, rows, lines, self.delimiter)

    def split_on_spaces(self) -> Grid:
        """A table typed as in a paper, if it has no other delimiter."""
        if any(len(row) > 1 for row in self.rows):
            return self
        rows = [row if row[0].startswith("#") else tuple(row[0].split()) for row in self.rows]
        return Grid(self.name, rows, self.lines, self.delimiter)

    def with_corner(self) -> Grid:
        """R leaves out the cell above its row names."""
        header, *body = self.rows
        if not body or len(header) != len(body[0]) - 1 or any(map(is_number, header)):
            return self
        if not any(row[-1] for row in body):
            return self
        return Grid(self.name, [("", *header), *body], self.lines, self.delimiter)

    def used_columns(self) -> list[int]:
        width = max(map(len, self.rows), default=0)
        if width * len(self.rows) > limits.CELLS:
            self.fail(f"the table is past the limit of {limits.CELLS:,} cells")
        return [j for j in range(width) if any(j < len(row) and row[j] for row in self.rows)]

    def rectangular(self) -> Grid:
        """Without empty columns, and with short rows padded."""
        used = self.used_columns()
        whole = len(used) if used and used[-1] == len(used) - 1 else None
        rows = [
            row if len(row) == whole else tuple(row[j] if j < len(row) else "" for j in used)
            for row in self.rows
        ]
        return Grid(self.name, rows, self.lines, self.delimiter)

    def transposed(self) -> Grid:
        rows = list(zip(*self.rows, strict=True))
        return Grid(self.name, rows, [self.lines[-1]] * len(rows), self.delimiter)


def split_sheet(path: str | Path) -> tuple[str, str | None]:
    """``book.xlsx#Sheet`` as the file and the sheet."""
    found = re.fullmatch(r"(.*\.xls[xm])#(.+)", str(path), re.IGNORECASE)
    return (found[1], found[2]) if found else (str(path), None)


def read_bytes(path: str | Path, most: int) -> bytes:
    """The name ``-`` means standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else open(path, "rb") as file:
            data = file.read(most + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(data) > most:
        raise InputError(f"{path} is past the limit of {most // 10**6} MB")
    return data


def decode(data: bytes, path: str | Path) -> str:
    from charset_normalizer import from_bytes

    # The first that decodes. The library's own ranking judges prose, and misreads UTF-8 in tables.
    order = ["utf_8", "utf_16", "cp1252"]
    readings = from_bytes(data, cp_isolation=order, threshold=inf)
    if not readings:
        raise InputError(f"{path} is not text that can be read: save it as UTF-8")
    return str(min(readings, key=lambda reading: order.index(reading.encoding)))


def read_grid(path: str | Path, role: str = "") -> Grid:
    """In a workbook: the sheet after ``#``, or the one named ``role``, or the first of data."""
    file, sheet = split_sheet(path)
    if Path(file).suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{file}: this format is not read; save the sheet as xlsx or CSV")
    data = read_bytes(file, limits.FILE_BYTES)
    if data.startswith(b"PK\x03\x04"):
        grid = _read_workbook(data, file, sheet, role)
    else:
        grid = _read_text(decode(data, file), file)
    if not grid.rows:
        grid.fail("there is nothing in it")
    return grid


def _collect(name: str, rows: Iterable[tuple[int, Row]], delimiter: str = "") -> Grid:
    kept, lines, cells = [], array("L"), 0
    for line, row in rows:
        cells += len(row) + 1
        if cells > limits.CELLS:
            raise InputError(f"{name} is past the limit of {limits.CELLS:,} cells")
        if any(row):
            kept.append(row)
            lines.append(line)
    return Grid(name, kept, lines, delimiter)


def _read_text(text: str, name: str) -> Grid:
    from clevercsv import Sniffer

    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(f"{name}, line {line}: there is a NUL character; save the table as CSV")
    lines = (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n|$)", text))
    head = text[:20_000].splitlines()[:100]
    sample = "\n".join(line for line in head if line and not line.startswith("# "))
    dialect = Sniffer().sniff(sample, delimiters=[",", ";", "\t"]) if sample.strip() else None
    delimiter = (dialect.delimiter or "") if dialect else ","
    reader = csv.reader(lines, delimiter=delimiter or "\0", skipinitialspace=True)
    try:
        rows = ((reader.line_num, tuple(map(sys.intern, map(str.strip, row)))) for row in reader)
        return _collect(name, rows, delimiter)
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}; check its quotes") from None


def _read_workbook(data: bytes, file: str, sheet: str | None, role: str) -> Grid:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.FILE_BYTES:
                raise InputError(
                    f"{file} unpacks past the limit of {limits.FILE_BYTES // 10**6} MB"
                )
        # openpyxl warns of styles and extensions, which hold no data.
        with warnings.catch_warnings(action="ignore"):
            return _read_sheet(data, file, sheet, role)
    except InputError:
        raise
    except Exception:  # A damaged workbook raises any of a dozen errors from three libraries.
        raise InputError(f"{file} is not a readable workbook: save it again as xlsx") from None


def _read_sheet(data: bytes, file: str, sheet: str | None, role: str) -> Grid:
    from openpyxl import load_workbook

    with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
        pages = [page for page in book.worksheets if loose(page.title) == loose(sheet or role)]
        if sheet and not pages:
            raise InputError(
                f"{file} has no sheet {quoted(sheet)}{did_you_mean(sheet, book.sheetnames)}"
            )
        grid = Grid(file, [], [])
        visible = [page for page in book.worksheets if page.sheet_state == "visible"]
        for page in pages or sorted(visible, key=lambda page: loose(page.title) in _PROSE_SHEETS):
            name = f"{file}#{page.title}" if len(book.worksheets) > 1 else file
            grid = _collect(name, enumerate(_sheet_rows(page, data, name), 1))
            if grid.rows:
                break
    # A workbook does not store the empty cells at the end of a row.
    return grid.rectangular()


def _sheet_rows(page: Any, data: bytes, name: str) -> Iterator[Row]:
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    page.reset_dimensions()
    valueless: set[tuple[int, int]] = set()
    for row in page.iter_rows():
        stored = (cell for cell in row if cell.value is None and cell is not EMPTY_CELL)
        valueless.update((cell.row, cell.column) for cell in stored if cell.data_type == "n")
        yield tuple(_cell_text(cell.value) for cell in row)
    if valueless:
        # A formula that no spreadsheet has calculated looks like an empty cell.
        with closing(load_workbook(io.BytesIO(data), read_only=True)) as book:
            book[page.title].reset_dimensions()
            for cell in (cell for row in book[page.title].iter_rows() for cell in row):
                if cell.data_type == "f" and (cell.row, cell.column) in valueless:
                    raise InputError(
                        f"{name}, cell {cell.coordinate}: the formula has no stored value; "
                        "open the workbook in a spreadsheet and save it"
                    )


def _cell_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if not isinstance(value, float):
        return "" if value is None else str(value).strip()
    if value.is_integer():
        return str(int(value))
    # A spreadsheet stores =1/3 to 15 digits or more.
    simple = Fraction(value).limit_denominator(10_000)
    rounded = len(repr(value)) > 15 and abs(simple - value) < 6e-15 * abs(value)
    return str(simple) if rounded else repr(value)
