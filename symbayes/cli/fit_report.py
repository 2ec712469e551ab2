"""What ``fit`` found, for people and for programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from symbayes.files.model_file import ModelFile
from symbayes.numbers.results import Proven, decimal_text, exact_text, is_symbolic
from symbayes.numbers.text import terminal_text
from symbayes.numbers.vectors import SHORT, Frame

SHOWN_DIGITS = 6
JSON_DIGITS = 17


class Quantity(NamedTuple):
    name: str
    label: str
    numbers: dict[str, Any]


def _error(value: Any) -> str | None:
    """The standard error of an estimate."""
    return decimal_text(value.standard_error, 2) if hasattr(value, "standard_error") else None


@dataclass(frozen=True)
class Report:
    file: ModelFile
    quantities: Sequence[Quantity]
    probabilities: dict[str, Any]
    constants: dict[str, Any]
    digits: int | None
    in_full: bool
    approximation: str | None
    level: str | None
    notes: Sequence[str]

    def _singles(self) -> dict[str, Any]:
        events = {f"P({event})": value for event, value in self.probabilities.items()}
        return events | {name.replace("_", " "): value for name, value in self.constants.items()}

    def _numbers(self) -> Iterator[tuple[str, Any]]:
        """All but roots and the ends of intervals, which are only ever given as digits."""
        for name, _, numbers in self.quantities:
            yield from ((name, numbers[key]) for key in ("mean", "variance") if key in numbers)
        yield from self._singles().items()

    @property
    def method(self) -> str:
        proven = {isinstance(value, Proven) for _, value in self._numbers()}
        kinds = {frozenset([True]): "proven", frozenset([False]): "exact"}
        return self.approximation or kinds.get(frozenset(proven), "mixed")

    def _method_text(self) -> str:
        if self.approximation:
            return f"Approximate, by {self.approximation}: no digit is proven."
        if self.method == "exact":
            symbolic = any(is_symbolic(value) for _, value in self._numbers())
            return "Exact." if symbolic else f"Exact, shown to {SHOWN_DIGITS} digits."
        if self.digits:
            return f"Proven to {self.digits} digits."
        slow = [(name, value) for name, value in self._numbers() if isinstance(value, Proven)]
        if any(value.digits < SHOWN_DIGITS for _, value in slow):
            return "Proven to the digits shown. More would need a larger --budget."
        if self.method == "proven":
            return f"Proven to {SHOWN_DIGITS} digits, as there is no quick exact route."
        names = list(dict.fromkeys(name.rstrip("0123456789_") for name, _ in slow))
        return f"Proven to {SHOWN_DIGITS} digits: {', '.join(names)}. The rest is exact."

    def _shown(self, value: Any, most: int) -> Any:
        """Proven digits print in full, unless they were only asked for as a margin."""
        if isinstance(value, Proven) and not self.digits:
            return Proven(value._mpf_, min(most, value.digits))
        return value

    def _exact(self, value: Any) -> str | None:
        return None if is_symbolic(value) else exact_text(value, None if self.in_full else SHORT)

    def to_frame(self, with_singles: bool = False, digits: int = SHOWN_DIGITS) -> Frame:
        fullest = max((quantity.numbers for quantity in self.quantities), key=len)
        keys = [key for key in fullest if key != "variance"]
        quantities = list(self.quantities)
        if with_singles:
            quantities += [Quantity(n, "", {"mean": v}) for n, v in self._singles().items()]
        columns: dict[str, list[Any]] = {"": [q.name for q in quantities]}
        if any(q.label not in (q.name, q.name.rpartition("_")[2], "") for q in quantities):
            columns["label"] = [q.label * (q.label != q.name) for q in quantities]
        columns |= {
            key: [self._shown(q.numbers.get(key), digits) for q in quantities] for key in keys
        }
        if self.approximation == "sample":
            columns["error of mean"] = [_error(q.numbers["mean"]) for q in quantities]
        exact = [self._exact(q.numbers["mean"]) for q in quantities]
        if any(exact) and (self.in_full or not with_singles):
            columns["exact mean"] = exact
        return Frame(columns, zip(*columns.values(), strict=True))

    def to_text(self) -> str:
        heading = "\n".join(terminal_text(t) for t in (self.file.title, self.file.about) if t)
        singles = [
            f"{terminal_text(name)} = "
            + (str(exact_text(value)) if is_symbolic(value) else decimal_text(value, self._digits))
            + (f" ± {error}" if (error := _error(value)) else "")
            + (f" = {exact}" if (exact := self._exact(value)) else "")
            for name, value in self._singles().items()
        ]
        intervals = [f"Intervals are equal-tailed, at level {self.level}."] * bool(self.level)
        notes = map(terminal_text, [self._method_text(), *intervals, *self.notes])
        blocks = [heading, str(self.to_frame()), "\n".join(singles), "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))

    @property
    def _digits(self) -> int:
        return self.digits or SHOWN_DIGITS

    def to_json(self) -> dict[str, Any]:
        def number(value: Any) -> dict[str, str | None]:
            digits = self.digits or JSON_DIGITS
            decimal = None if is_symbolic(value) else decimal_text(value, digits)
            error = {"standard_error": _error(value)} if _error(value) else {}
            return {"exact": exact_text(value), "decimal": decimal, **error}

        return {
            "format": 1,
            "title": self.file.title,
            "kind": self.file.kind,
            "method": self.method,
            "digits": self.digits,
            "level": self.level,
            "quantities": [
                {"name": name, "label": label} | {key: number(v) for key, v in numbers.items()}
                for name, label, numbers in self.quantities
            ],
            "probabilities": {event: number(v) for event, v in self.probabilities.items()},
            **{name: number(value) for name, value in self.constants.items()},
            "notes": list(self.notes),
        }
