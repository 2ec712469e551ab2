"""Other programs' draws from table files, Stan's CSV among them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy

from symbayes.errors import InputError
from symbayes.files.cells import is_number, read_entry
from symbayes.files.grid import Grid, read_grid
from symbayes.files.trimming import trimmed
from symbayes.numbers.labelled import read_labels
from symbayes.numbers.text import quoted
from symbayes.reference.columns import Output


def read_draws(paths: str | Path | Iterable[str | Path]) -> Output:
    """For each numeric column, chains x draws. A file is a chain, unless it has a chain column."""
    files = [paths] if isinstance(paths, str | Path) else paths
    chains = [chain for path in files for chain in _read_chains(path)]
    if not chains:
        raise InputError("there are no files of draws")
    first, columns = chains[0]
    for name, chain in chains:
        if chain.keys() != columns.keys():
            odd = min(chain.keys() ^ columns.keys())
            raise InputError(f"{first} and {name} differ: only one has the column {quoted(odd)}")
        lengths = [len(next(iter(each.values()))) for each in (columns, chain)]
        if lengths[0] != lengths[1]:
            raise InputError(
                f"chains must be equally long: {first} has {lengths[0]} draws, {name} {lengths[1]}"
            )
    return Output({name: numpy.array([chain[name] for _, chain in chains]) for name in columns})


def _read_chains(path: str | Path) -> list[tuple[str, dict[str, numpy.ndarray]]]:
    grid = read_grid(path, "draws")
    # Stan may save its warm-up, and writes this comment where that ends.
    ends = (i for i, row in enumerate(grid.rows) if row[0].startswith("# Adaptation terminated"))
    warm_up = next((grid.lines[i] for i in ends), 0)
    grid = grid.without(lambda row: row[0].startswith("#"))
    grid = trimmed(grid).with_corner().rectangular()
    header = grid.rows[0]
    if all(is_number(cell) for cell in header if cell):
        grid.fail("the first line must name the columns", 0)
    read_labels(filter(None, header), grid.where(0))
    body = grid[max(1, sum(line < warm_up for line in grid.lines)) :]
    if not body.rows:
        grid.fail("there are no draws in it")
    columns, chain_of = {}, None
    for name, cells in zip(header, zip(*body.rows, strict=True), strict=True):
        if name.lower().strip("._") == "chain":
            chain_of = cells
        elif name and any(map(is_number, cells)):
            columns[name] = _floats(body, name, cells)
    if not columns:
        grid.fail("no column holds numbers")
    if chain_of is None:
        return [(grid.name, columns)]
    members: dict[str, list[int]] = {}
    for i, chain in enumerate(chain_of):
        members.setdefault(chain, []).append(i)
    return [
        (f"{grid.name} (chain {chain})", {name: v[index] for name, v in columns.items()})
        for chain, index in zip(members, map(numpy.array, members.values()), strict=True)
    ]


def _floats(grid: Grid, name: str, cells: Sequence[str]) -> numpy.ndarray:
    def read(i: int, cell: str) -> float:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            if cell in ("", "NA"):
                return numpy.nan
            if not is_number(cell):
                grid.fail(f"in column {quoted(name)}, {quoted(cell)} is not a number", i)
            return float(read_entry(cell, grid.where(i)))

    try:
        return numpy.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return numpy.fromiter(map(read, range(len(cells)), cells), float, len(cells))
