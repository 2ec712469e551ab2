"""The TOML tables of a model file, which report mistakes by key."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from symbayes import limits
from symbayes.errors import InputError
from symbayes.files.grid import decode, read_bytes, split_sheet
from symbayes.numbers.labelled import Table, read_matrix
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.text import did_you_mean, quoted

_KINDS = {str: "text in quotes", list: "a list", dict: "a table", int: "a whole number"}


class Written(str):
    """A TOML float as it was written: exact, and with its trailing zeros."""


def read_toml(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InputError(f"{path} is not a model file: a table goes after --z or --counts")
    text = decode(read_bytes(path, limits.MODEL_FILE_BYTES), path)
    lines = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    # Parsing a dotted key takes quadratic time.
    if re.search(rf"(?m)^[^=\n#,.]*+(?:\.[^=\n#,.]*+){{{limits.NESTING}}}", lines):
        raise InputError(f"{path}: the nesting is past the limit of {limits.NESTING}")
    exponents = re.findall(r"[\d.][eE][+-]?0*(\d{1,6})", lines.replace("_", ""))
    if sum(map(int, exponents)) > 10 * limits.MODEL_FILE_BYTES:
        raise InputError(f"{path}: its numbers, written out, are past the limit of its size")
    try:
        data = tomllib.loads(lines, parse_float=lambda text: Written(text.replace("_", "")))
    except tomllib.TOMLDecodeError as error:
        hint = 'Write key = value, with straight quotes around a word or a fraction: "1/2"'
        raise InputError(f"{path} is not TOML: {error}. {hint}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: it nests too deeply, or a long integer needs quotes") from None
    _check_values(data, str(path), 0)
    return data


def _check_values(value: Any, where: str, depth: int) -> None:
    if depth > 8:
        raise InputError(f"{where}: this is nested more deeply than any key allows")
    if isinstance(value, dict):
        for key, each in value.items():
            _check_values(each, f"{where}, {key}" if depth else f"{where}: {key}", depth + 1)
    elif isinstance(value, list):
        for each in value:
            _check_values(each, where, depth + 1)
    elif type(value) is int and value.bit_length() > 2000:
        raise InputError(f"{where}: put so long an integer in quotes, in decimal")
    elif type(value) is not int and not isinstance(value, str):
        raise InputError(f'{where}: {value} is neither a number nor text; put it in "quotes"')


@dataclass(frozen=True)
class Section:
    """``inputs`` and ``notes`` collect the files that were read, and remarks on how."""

    values: dict[str, Any]
    folder: Path = Path()
    name: str = ""
    symbols: tuple[str, ...] = ()
    inputs: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def fail(self, key: str, problem: str) -> NoReturn:
        raise InputError(f"{self.name}{key}: {problem}")

    def allow(self, *keys: str) -> None:
        for key in self.values:
            if key not in keys:
                self.fail(key, f"unknown key{did_you_mean(key, keys)}")

    def one_of(self, *keys: str, required: bool = True) -> str | None:
        present = [key for key in keys if key in self]
        if len(present) > 1:
            self.fail(present[1], f"give this or {present[0]}, not both")
        if required and not present:
            self.fail(" or ".join(keys), "this key is missing")
        return present[0] if present else None

    def get(self, key: str, *kinds: type, default: Any = ...) -> Any:
        """The value, which must be of one of ``kinds`` if any are given."""
        if key not in self:
            return self.fail(key, "this key is missing") if default is ... else default
        value = self.values[key]
        if kinds and not isinstance(value, kinds):
            self.fail(key, f"give {' or '.join(_KINDS[k] for k in kinds)}, not {quoted(value)}")
        return value

    def choice(self, key: str, options: Any, default: Any = ...) -> str:
        word = self.get(key, str, default=default)
        spelled = re.sub("[ _]", "-", word.strip().lower())
        if spelled not in options:
            self.fail(key, f"{quoted(word)} is unknown{did_you_mean(word, options)}")
        return spelled

    def each(self, key: str, *kinds: type) -> list[Any]:
        """The items of a list that may be left out. One item needs no brackets."""
        value = self.get(key, list, *kinds, default=[])
        items = value if isinstance(value, list) else [value]
        return [replace(self, values={key: item}).get(key, *kinds) for item in items]

    def inner(self, key: str, values: dict[str, Any] | None = None) -> Section:
        table = self.get(key, dict, default={}) if values is None else values
        return replace(self, values=table, name=f"{self.name}{key}.")

    def numbers(self, key: str, default: Any = ...) -> Any:
        """A value in which text that names symbols has become SymPy."""
        return self.with_symbols(self.get(key, default=default))

    def with_symbols(self, value: Any) -> Any:
        if not self.symbols:
            return value
        if isinstance(value, dict):
            return {key: self.with_symbols(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.with_symbols(each) for each in value]
        expression = self.symbolic(value) if isinstance(value, str) else None
        return value if expression is None else expression

    def symbolic(self, text: str) -> Any:
        if set(re.findall(r"\b[^\W\d]\w*", text)).isdisjoint(self.symbols):
            return None
        return read_polynomial(text).to_sympy()

    def file(self, key: str) -> str | None:
        """The table file that a key names, if it names one."""
        value = self.values.get(key)
        if type(value) is not str:
            return None
        path = value if value == "-" else str(self.folder / value)
        self.inputs.append(Path(split_sheet(path)[0]))
        return path

    def matrix(self, key: str, unit: bool = True) -> Table:
        if path := self.file(key):
            from symbayes.files.tables import read_matrix_file

            return read_matrix_file(path, key, self.symbolic if self.symbols else None, unit)
        return read_matrix(self.numbers(key), self.name + key)
