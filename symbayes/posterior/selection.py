"""Reading ``of``: a vector's name, a variable, a polynomial, or a list of those."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.vectors import Matrix, Vector
from symbayes.posterior.specification import Layout


class AllNames(Collection[str]):
    """Several collections of names as one, without listing them: a table may have millions."""

    def __init__(self, collections: Sequence[Collection[str]]) -> None:
        self._collections = collections

    def __contains__(self, name: object) -> bool:
        return any(name in each for each in self._collections)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(chain.from_iterable(self._collections)))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass(frozen=True)
class Selection:
    """Polynomials in the parts' variables, and the shape in which their results go back."""

    polynomials: Sequence[Polynomial]
    layout: Layout
    name: str = ""
    is_scalar: bool = False

    @property
    def labels(self) -> Sequence[Any]:
        """One for each polynomial."""
        rows, columns = self.layout.labels, self.layout.column_labels
        return rows if columns is None else [f"{a}, {b}" for a in rows for b in columns]

    def wrap(self, values: Sequence[Any]) -> Any:
        if self.is_scalar:
            return values[0]
        if self.layout.column_labels is None:
            return Vector(self.layout.labels, values, self.name)
        return as_matrix(self.layout.labels, self.layout.column_labels, values, self.name)


def as_matrix(rows: Sequence[Any], columns: Sequence[Any], values: Sequence[Any], name: str) -> Any:
    width = len(columns)
    return Matrix(
        rows, columns, (values[i : i + width] for i in range(0, len(values), width)), name
    )
