"""Another program's draws, matched by name to a posterior's variables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symbayes.errors import InputError
from symbayes.numbers.labelled import Labels, label_text, loose
from symbayes.numbers.text import listed, quoted
from symbayes.posterior.approximate.density import Array
from symbayes.posterior.approximate.draws import Draws, main_names
from symbayes.posterior.distribution import Distribution
from symbayes.reference.program import identifier

LEAST_DRAWS = 100
_ELEMENT = re.compile(r"(.+?)(?:\[(.+)\]|\.([0-9]+(?:\.[0-9]+)?))")


def match(
    distribution: Distribution, draws: Any, variables: Sequence[str] | None
) -> tuple[dict[str, Array], list[str]]:
    """Chains x draws for each variable or polynomial, and the names of the columns left aside."""
    table, is_output = _table(distribution, draws)
    known = _names(distribution, list(table))
    found: dict[str, Array] = {}
    unused = []
    for key, values in table.items():
        name = known.get(key, key)
        try:
            selection = distribution.select(name)
            if not any(f.variables for f in selection.polynomials):
                raise InputError(f"{quoted(key)} is a constant, and no variable")
        except InputError:
            if not is_output:
                raise
            unused.append(key)
            continue
        shape = np.shape(selection.wrap([0.0] * len(selection.polynomials)))
        columns = _chains(key, values, shape)
        found.update(zip(selection.layout.variables, columns, strict=True))
    if variables is not None:
        wanted = distribution.select([variables] if isinstance(variables, str) else variables)
        _require(found, wanted.layout.variables)
        found = {name: found[name] for name in wanted.layout.variables}
    elif is_output:
        _require_whole_vectors(distribution, found)
    if not found:
        raise InputError(f"no draws of any of {listed(main_names(distribution))} were given")
    return found, unused


def _table(distribution: Distribution, draws: Any) -> tuple[Mapping[str, Any], bool]:
    """Named arrays, and whether they are a program's whole output, with columns of its own."""
    if isinstance(draws, Draws):
        return {name: draws[name] for name in main_names(distribution)}, False
    draws = getattr(draws, "posterior", draws)
    if hasattr(draws, "data_vars"):
        if not {"chain", "draw"} <= set(draws.dims):
            raise InputError("a dataset of draws needs the dimensions chain and draw")
        drawn = {str(k): v for k, v in draws.data_vars.items() if {"chain", "draw"} <= set(v.dims)}
        return {k: _ordered(distribution, k, v) for k, v in drawn.items()}, True
    if hasattr(draws, "columns"):
        chain = next((c for c in draws.columns if str(c).lower().strip("._") == "chain"), None)
        groups = [draws] if chain is None else [rows for _, rows in draws.groupby(chain)]
        return {str(c): [rows[c].to_numpy() for rows in groups] for c in draws.columns}, True
    if isinstance(draws, Mapping):
        return {str(key): values for key, values in draws.items()}, type(draws) is Output
    if isinstance(draws, np.ndarray):
        name, layout = next(iter(distribution.specification.vectors.items()))
        return {layout.variables[0] if len(layout.variables) == 1 else name: draws}, False
    raise InputError(
        "give draws as a mapping from names to arrays, a data frame or ArviZ data. "
        "For CSV files, give read_draws(paths)"
    )


class Output(dict[str, Any]):
    """All of a program's columns: those that name no variable are left aside."""


def _ordered(distribution: Distribution, name: str, array: Any) -> Array:
    """By chain and draw, with an axis that has the model's labels put in the model's order."""
    array = array.transpose("chain", "draw", ...)
    layout = distribution.specification.vectors.get(name)
    if layout is not None and array.ndim == 3:
        theirs, ours = (
            list(map(label_text, x)) for x in (array[array.dims[2]].values, layout.labels)
        )
        if sorted(theirs) == sorted(ours):
            return np.asarray(array)[..., [theirs.index(label) for label in ours]]
    return np.asarray(array)


def _names(distribution: Distribution, keys: Sequence[str]) -> dict[str, str]:
    """What exported identifiers, and elements such as theta.1 or theta[a], stand for."""
    names = _by_label(distribution, keys)
    names.update({identifier(name): name for name in main_names(distribution)})
    elements: dict[str, dict[str, list[str]]] = {}
    for key in keys:
        if (found := _ELEMENT.fullmatch(key)) and found[1] in distribution.specification.vectors:
            index = found[2].split(",") if found[2] else found[3].split(".")
            elements.setdefault(found[1], {})[key] = [each.strip() for each in index]
    for vector, indices in elements.items():
        layout = distribution.specification.vectors[vector]
        axes = [layout.labels, *([layout.column_labels] if layout.column_labels else [])]
        if any(len(index) != len(axes) for index in indices.values()):
            raise InputError(f"the columns of {vector} must each have {len(axes)} indices")
        # Stan's theta.1 is a position, even if the labels are numbers too.
        labelled = all(key.endswith("]") for key in indices)
        given = zip(*indices.values(), strict=True)
        places = [_places(vector, *pair, labelled) for pair in zip(axes, given, strict=True)]
        flat = np.ravel_multi_index(places, list(map(len, axes)))
        names.update(zip(indices, (layout.variables[k] for k in flat), strict=True))
    return names


def _by_label(distribution: Distribution, keys: Sequence[str]) -> dict[str, str]:
    """Columns under a variable's label, or its name in another case, where just one has that."""
    vectors = distribution.specification.vectors
    meanings: dict[str, set[str]] = {}
    for layout in vectors.values():
        if layout.column_labels is None:
            for label, name in zip(layout.labels, layout.variables, strict=True):
                for word in {loose(label_text(label)), loose(name)}:
                    meanings.setdefault(word, set()).add(name)
    given = {*keys, *(name for key in keys if key in vectors for name in vectors[key].variables)}
    return {
        key: min(names)
        for key in keys
        if key not in distribution.names and key not in vectors and not key.isdecimal()
        if len(names := meanings.get(loose(key), set())) == 1 and names.isdisjoint(given)
    }


def _places(vector: str, labels: Sequence[Any], given: Sequence[str], labelled: bool) -> list[int]:
    """By label if all are labels, and otherwise by number: from 0 if there is a 0, or from 1."""
    places = [place for place in map(Labels(labels).get, given) if place is not None]
    if labelled and len(places) == len(given):
        return places
    first = int("0" not in given)
    for each in given:
        if not (re.fullmatch("[0-9]{1,9}", each) and int(each) - first < len(labels)):
            raise InputError(f"{vector} has no element {quoted(each)}: it has {listed(labels)}")
    return [int(each) - first for each in given]


def _chains(key: str, values: Any, shape: tuple[int, ...]) -> Iterator[Array]:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{quoted(key)}: draws must be numbers, in equally long chains") from None
    outer = array.ndim - len(shape)
    if outer not in (1, 2) or array.shape[outer:] != shape:
        tail = "".join(f" x {size}" for size in shape)
        raise InputError(
            f"{quoted(key)}: the shape must be draws{tail} or chains x draws{tail}, "
            f"not {array.shape}"
        )
    array = array if outer == 2 else array[None]
    array = array.swapaxes(0, 1) if array.shape[1] == 1 else array
    chains, length = array.shape[:2]
    if chains * length < LEAST_DRAWS or length < 10:
        raise InputError(
            f"{quoted(key)}: too few draws, with {chains} x {length} (chains x draws). "
            f"A check needs {LEAST_DRAWS} in all, and 10 in each chain"
        )
    if not np.isfinite(array).all():
        chain, draw = np.argwhere(~np.isfinite(array))[0][:2] + 1
        raise InputError(f"{quoted(key)}: draw {draw} of chain {chain} is NaN or infinite")
    return iter(np.moveaxis(array.reshape(chains, length, -1), 2, 0))


def _require(found: Mapping[str, Array], names: Sequence[str], advice: str = "") -> None:
    if missing := [name for name in names if name not in found]:
        raise InputError(f"the draws have no column for {listed(missing)}{advice}")


def _require_whole_vectors(distribution: Distribution, found: Mapping[str, Array]) -> None:
    """A misspelt column must not pass unseen. One variable that the others determine may lack."""
    spaces = (part.space() for part in distribution.parts)
    implied = {
        name
        for space in spaces
        for row in space.constraints
        for name in row
        if all(other in found for other in row if other != name)
    }
    for layout in distribution.specification.vectors.values():
        if layout.column_labels is None and any(name in found for name in layout.variables):
            needed = [name for name in layout.variables if name not in implied]
            _require(found, needed, ". To check only some, name them as the variables to check")
