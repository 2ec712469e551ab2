"""Numbers as spreadsheets and people spell them in a cell."""

from __future__ import annotations

import re
import unicodedata

from flint import fmpq

from symbayes.errors import InputError
from symbayes.numbers.labelled import read_count
from symbayes.numbers.scalars import NUMBER, read_rational
from symbayes.numbers.text import quoted

ZEROS = ("", "-", "–", "—", ".")
_MONTH = (
    r"(?:j[aä]n|f[eé][bv]|m[aä]r|mrz|a[pvb]r|ma[yi]|ju[nli]|a[ug]|aoû|sep|o[ck]t|nov|d[eé][cz]|ene|dic)"
    r"[^\W\d]{0,6}\.?"
)
_DATE = re.compile(
    rf"\d{{1,2}}[-./ ] ?{_MONTH}(?:[-./ ]\d{{2,4}})?|{_MONTH}[-./ ]\d{{1,4}}(?:, \d{{4}})?"
    r"|\d{1,4}([-./])\d{1,2}\1\d{1,4}(?:[ T][\d:]+)?|\d+月\d+日",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")
_MIXED = re.compile(r"(\d{1,9}) (\d{1,9}/\d{1,9})")


def _plain(cell: str) -> str:
    """Without a spreadsheet's marks for text and for formulas, and in ordinary characters."""
    spaced = re.sub("(?<=[0-9])(?=[¼-¾⅐-⅞])", " ", cell.lstrip("'=").strip('"'))
    # Superscripts are left alone: 10² is not 102.
    return spaced if re.search("[²³¹⁰-₉]", spaced) else unicodedata.normalize("NFKC", spaced)


def is_number(cell: str) -> bool:
    if cell.isascii() and cell.isdigit():
        return True
    text = _plain(cell).replace("⁄", "/")
    return bool(
        NUMBER.fullmatch(text.replace(",", "."))
        or _GROUPED.fullmatch(text)
        or _MIXED.fullmatch(text)
    )


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def refuse_date(cell: str, where: str) -> InputError:
    return InputError(
        f"{where}: {quoted(cell)} is a date. A spreadsheet turns a fraction such as 1/2 into one: "
        "format the cells as text and type it again, or write 0.5"
    )


def read_entry(cell: str, where: str) -> fmpq:
    """An entry of a matrix. These are never in the thousands, so a comma is a decimal mark."""
    if cell in ZEROS:
        return fmpq(0)
    if is_date(cell):
        raise refuse_date(cell, where)
    text = _plain(cell).replace("⁄", "/")
    if mixed := _MIXED.fullmatch(text):
        return int(mixed[1]) + read_rational(mixed[2], where)
    if re.search(r"[\d.,][eE][+-]?0*[1-9]\d{3}", text):
        raise InputError(f"{where}: the exponent of {quoted(cell)} is past the limit of 999")
    text = text.replace(",", ".")
    return read_rational(text if NUMBER.fullmatch(text) else cell, where)


def rough_value(cell: str, thousands: bool) -> float:
    """For checking a total. Anything that is no number of a modest size counts as zero."""
    grouped = thousands and _GROUPED.fullmatch(cell)
    try:
        return float(read_entry(cell.replace(grouped[1], "") if grouped else cell, ""))
    except (InputError, OverflowError):
        return 0.0


def read_tally(cell: str, where: str, decimal_mark: str) -> fmpq:
    """A count. Groups of three digits are thousands, unless the file's decimal mark parts them."""
    text = _plain(cell)
    if not text:
        raise InputError(f"{where}: the count is blank; write 0 if there were none")
    if text.endswith("%"):
        raise InputError(
            f"{where}: {quoted(cell)} is a share, and the counts themselves are needed"
        )
    if grouped := _GROUPED.fullmatch(text):
        mark = grouped[1]
        digits = re.match(rf"[\d{re.escape(mark)}]+", text)[0]  # type: ignore[index]
        if mark == decimal_mark and digits == text and text.count(mark) == 1:
            raise InputError(
                f"{where}: in {quoted(cell)} the {mark!r} may mark thousands or decimals; "
                "write the count with digits alone"
            )
        cell = digits.replace(mark, "")
    return read_count(read_entry(cell, where), where)
