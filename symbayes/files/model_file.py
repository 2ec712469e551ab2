"""Model files: a model, its counts, and what others have claimed of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from symbayes.errors import InputError
from symbayes.files.kinds import KINDS, Recipe
from symbayes.files.sections import Section, read_toml
from symbayes.numbers.labelled import Table
from symbayes.numbers.text import listed, quoted

if TYPE_CHECKING:
    from symbayes.posterior.posterior import Posterior

FORMAT = 1
EXAMPLES = Path(__file__).parent.parent / "examples"
_COMMON_KEYS = ("format", "kind", "title", "about", "source", "show", "symbols", "claims", "counts")


class Claim(NamedTuple):
    query: str
    figure: str
    error: str = ""
    note: str = ""


@dataclass(frozen=True)
class ModelFile:
    """``inputs`` are the files that were read, and ``notes`` say how, where that was a choice."""

    path: Path | None
    kind: str
    title: str
    about: str
    source: str
    show: tuple[str, ...]
    symbols: tuple[str, ...]
    claims: tuple[Claim, ...]
    inputs: tuple[Path, ...]
    notes: tuple[str, ...]
    recipe: Recipe

    @property
    def Z(self) -> Table | None:
        """Of a fixed ratio model, even one that admits no lambda."""
        return self.recipe.Z

    @cached_property
    def model(self) -> Any:
        with _blaming(self.path):
            return self.recipe.build()

    def posterior(self, **options: Any) -> Posterior:
        """``options`` are those of the model's own ``posterior``, such as ``budget``."""
        model = self.model
        with _blaming(self.path):
            return model.posterior(self.recipe.counts, **self.recipe.priors | options)


@contextmanager
def _blaming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if path is not None:
            error.args = (f"{path}: {error}",)
        raise


def load(path: str | Path, counts: str | Path | None = None) -> ModelFile:
    """Read a model file, or an example that ships with symbayes, by its name.

    ``counts`` names a table file that replaces the file's own counts.
    """
    path = _locate(path)
    values = read_toml(path)
    if counts is not None:
        values["counts"] = os.path.abspath(counts) if str(counts) != "-" else "-"
    with _blaming(path):
        return _read(Section(values, path.parent, inputs=[path]), path)


def load_tables(Z: str | Path, counts: str | Path | None = None) -> ModelFile:
    """A fixed ratio model with the default priors, from table files."""
    values = {"format": FORMAT, "kind": "fixed-ratio", "Z": str(Z)}
    return _read(Section(values | ({} if counts is None else {"counts": str(counts)})), None)


def _locate(name: str | Path) -> Path:
    if os.path.exists(name) or str(name) == "-":
        return Path(name)
    examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.toml"))}
    if str(name) not in examples:
        raise InputError(f"there is no file {name}; the built-in examples are {listed(examples)}")
    return examples[str(name)]


def _read(file: Section, path: Path | None) -> ModelFile:
    if "format" not in file or "kind" not in file:
        file.allow(*_COMMON_KEYS, *(key for _, keys in KINDS.values() for key in keys))
    if "format" not in file:
        file.fail("format", f"this key is missing; begin the file with format = {FORMAT}")
    if str(file.get("format")) not in (f"{FORMAT}", f"{FORMAT}.0"):
        file.fail("format", f"symbayes reads format {FORMAT}, not {quoted(file.get('format'))}")
    if "kind" not in file:
        file.fail("kind", f"this key is missing; the choices are {listed(KINDS)}")
    kind = file.choice("kind", KINDS)
    read, keys = KINDS[kind]
    file.allow(*_COMMON_KEYS, *keys)
    file = replace(file, symbols=tuple(file.each("symbols", str)))
    if odd := [name for name in file.symbols if not name.isidentifier()]:
        file.fail("symbols", f"{quoted(odd[0])} is not a name")
    title, about, source = (file.get(key, str, default="") for key in ("title", "about", "source"))
    claims = tuple(
        _claim(file.inner(f"claims[{i}]", table))
        for i, table in enumerate(file.each("claims", dict), 1)
    )
    show, recipe = tuple(file.each("show", str)), read(file)
    inputs, notes = tuple(file.inputs), tuple(file.notes)
    return ModelFile(
        path, kind, title, about, source, show, file.symbols, claims, inputs, notes, recipe
    )


def _claim(section: Section) -> Claim:
    section.allow(*Claim._fields)
    return Claim(
        section.get("query", str),
        str(section.get("figure", str, int)),
        str(section.get("error", str, int, default="")),
        section.get("note", str, default=""),
    )
