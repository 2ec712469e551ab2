"""What a printed figure amounts to, beside an enclosure of the true value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb, fmpq, fmpz

from symbayes.numbers.results import decimal_text, exact_text
from symbayes.numbers.text import terminal_text
from symbayes.numbers.vectors import SHORT, Frame
from symbayes.reference.figures import Figure

STANDARD_ERRORS = 3
"""A figure agrees when it is within this many of its stated standard errors."""

_HALF = fmpq(1, 2)
_WORDS = {
    "exact": "agrees exactly",
    "rounded": "agrees to every digit (rounded)",
    "truncated": "agrees to every digit (truncated)",
    "digits": "agrees to every digit (rounded or truncated)",
    "within error": "agrees within its stated error",
    "differs": "differs",
    "undecided": "undecided",
}


def in_units(figure: Figure, truth: arb | fmpq) -> arb | fmpq:
    return truth / type(truth)(10) ** figure.exponent


def judge(figure: Figure, truth: arb | fmpq) -> str:
    """A kind of verdict. Comparisons of balls hold only when certain, so every kind is proven."""
    scaled = in_units(figure, truth)
    gap = scaled - figure.number
    # Truncation goes towards zero, so measure the gap away from zero.
    outward = abs(gap) if figure.number == 0 else gap if figure.number > 0 else -gap
    if figure.is_exact:
        outside = gap != 0
        if gap == 0:
            return "exact"
    else:
        outside = outward < -_HALF or outward >= 1
        if abs(gap) <= _HALF:
            return "rounded"
        if -_HALF <= outward < 1:
            return "truncated" if outward > _HALF else "digits"
    if figure.error is not None:
        reach = STANDARD_ERRORS * figure.error + (0 if figure.is_exact else _HALF)
        if abs(gap) <= reach:
            return "within error"
        outside = outside and abs(gap) > reach
    return "differs" if outside else "undecided"


def first_wrong_digit(figure: Figure, truth: arb) -> int | None:
    """Its place among the significant digits. None if the ball is too wide."""
    scaled, printed = in_units(figure, truth), arb(figure.number)
    if figure.number == 0 or not (scaled / printed).overlaps(arb(5.05, 4.95)):
        return 1
    if figure.is_exact:
        # Cut both a little below the place where they part.
        gap = abs(scaled - printed).lower()
        if not gap > 0:
            return None
        unit = arb(10) ** (gap.log_base(10).mid().floor() - 2)
        scaled, printed = scaled / unit, printed / unit
    claimed, *ends = (
        (abs(x) + _HALF).mid().floor().unique_fmpz()
        for x in (printed.mid(), scaled.lower(), scaled.upper())
    )
    places = {_parting(claimed, end) for end in ends}
    return places.pop() if len(places) == 1 else None


def _parting(claimed: fmpz, true: fmpz) -> int | None:
    """Leading digits are right if they are the same once cut, or once rounded: 1520 and 1517."""
    if claimed == true:
        return None
    length = len(str(claimed))
    for dropped in range(len(str(abs(claimed - true))), length):
        unit = fmpz(10) ** dropped
        if any((claimed + half) // unit == (true + half) // unit for half in (0, unit // 2)):
            return length - dropped + 1
    return 1


@dataclass(frozen=True)
class Verdict:
    """One claim, and what became of it.

    ``kind`` is exact, rounded, truncated, digits (one of those two), within error, differs or
    undecided. ``value`` is the true value; with a ``standard_error`` it is only an estimate.
    """

    query: str
    printed: str
    kind: str
    value: Any = None
    standard_error: Any = None
    digit: int | None = None
    convention: str | None = None
    remarks: tuple[str, ...] = ()
    note: str = ""

    @property
    def agrees(self) -> bool | None:
        return None if self.kind == "undecided" else self.kind != "differs"

    @property
    def true_value(self) -> str:
        if self.value is None:
            return "unknown"
        if self.standard_error is not None:
            return f"{decimal_text(self.value)} ± {decimal_text(self.standard_error, 2)}"
        if hasattr(self.value, "_mpf_"):
            return str(self.value)
        return exact_text(self.value, SHORT) or decimal_text(self.value, 12)

    @property
    def finding(self) -> str:
        head = _WORDS[self.kind] + (f" from digit {self.digit}" if self.digit else "")
        fits = [f"it fits {self.convention}"] if self.convention else []
        return "; ".join([head, *fits, *self.remarks])

    def to_json(self) -> dict[str, Any]:
        error = self.standard_error
        return {
            "query": self.query,
            "printed": self.printed,
            "agrees": self.agrees,
            "kind": self.kind,
            "value": None
            if self.value is None
            else exact_text(self.value)
            or decimal_text(self.value, getattr(self.value, "digits", 6)),
            "standard_error": None if error is None else decimal_text(error, 2),
            "digit": self.digit,
            "convention": self.convention,
            "finding": self.finding,
            "note": self.note,
        }

    def __repr__(self) -> str:
        claim = f"{self.query} = {abridged(self.printed)}"
        return terminal_text(f"{claim}: {self.finding}. True value: {self.true_value}")


def abridged(text: str, most: int = 40) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 4 :]}"


class Report(Sequence[Verdict]):
    """The verdicts, in the order of the claims."""

    def __init__(self, verdicts: Iterable[Verdict], title: str = "") -> None:
        self.verdicts, self.title = tuple(verdicts), title

    def __len__(self) -> int:
        return len(self.verdicts)

    def __getitem__(self, position: Any) -> Any:
        return self.verdicts[position]

    @property
    def passed(self) -> bool:
        """Every claim agrees. An undecided one is no pass."""
        return all(verdict.agrees for verdict in self)

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> Frame:
        found = [verdict.agrees for verdict in self]
        tally = f"{found.count(True)} agree, {found.count(False)} differ"
        return Frame(
            ("claim", "printed", "true value", "verdict"),
            ((abridged(v.query), abridged(v.printed), v.true_value, v.finding) for v in self),
            self.title,
            [tally + (f", {found.count(None)} undecided" if None in found else "")],
        )

    def __repr__(self) -> str:
        return str(self.to_frame())

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()
