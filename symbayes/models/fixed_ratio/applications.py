"""Section 6 of Smith and Queen: where Z comes from, and choosing among several."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from flint import fmpq

from symbayes.engine.request import Request, Value
from symbayes.errors import InfeasibleModelError, InputError
from symbayes.models.fixed_ratio.model import FixedRatioModel
from symbayes.numbers.labelled import (
    Table,
    find_label,
    is_sequence,
    read_counts,
    read_labels,
    read_matrix,
    read_vector,
)
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.text import listed
from symbayes.numbers.vectors import Frame, Matrix, Vector
from symbayes.posterior.precision import evaluate
from symbayes.structure.matrix import RatioMatrix


def _amounts(value: Any, name: str) -> Table:
    """Rationals, none negative, with something in every row and column."""
    table = read_matrix(value, name)
    for label, row in zip(table.row_labels, table.rows, strict=True):
        if not row:
            raise InputError(f"{name}, row {label}: every entry is zero; fill it in or remove it")
        for j, entry in row.items():
            where = f"{name}, row {label}, column {table.column_labels[j]}"
            if read_rational(entry, where) < 0:
                raise InputError(f"{where}: {entry} is negative")
    for label, column in zip(table.column_labels, table.transposed().rows, strict=True):
        if not column:
            raise InputError(
                f"{name}, column {label}: every entry is zero; fill it in or remove it"
            )
    return table


def _positive(value: Any, labels: Sequence[str], name: str) -> list[fmpq]:
    numbers = []
    for label, entry in zip(labels, read_vector(value, labels, name), strict=True):
        numbers.append(read_rational(entry, f"{name}, {label}"))
        if entry <= 0:
            raise InputError(f"{name}, {label}: {entry} is not positive")
    return numbers


def _ratios(table: Table, rows: Sequence[Mapping[int, fmpq]]) -> Matrix:
    """Equation (1.1): each column over its largest entry."""
    zero = fmpq(0)
    largest = [max(row.get(j, zero) for row in rows) for j in range(table.shape[1])]
    entries = ([exact(row.get(j, zero) / top) for j, top in enumerate(largest)] for row in rows)
    return Matrix(table.row_labels, table.column_labels, entries, "Z")


def z_from_survey(counts: Any) -> Matrix:
    """Z-hat, from a table of counts with a row for each x and a column for each y."""
    table = _amounts(counts, "survey")
    sizes = (sum(row.values()) for row in table.rows)
    rows = zip(table.rows, sizes, strict=True)
    return _ratios(table, [{j: count / size for j, count in row.items()} for row, size in rows])


def z_from_shelf(suits: Any, pi: Any = None, first_choice: Any = None) -> Matrix:
    """Z when a customer picks brands at random, and buys the first that suits her type.

    ``suits`` is Z*: 1 where a column's brand suits a row's type. Give either ``first_choice``, the
    chance of picking each brand, or ``pi``, each type's chance that the first pick suits. Only
    their ratios matter. With neither, every pi is the same, which is the dnh model.
    """
    table = _amounts(suits, "suits")
    if pi is not None and first_choice is not None:
        raise InputError("give pi or first_choice, not both: the one determines the other")
    if first_choice is not None:
        picks = _positive(first_choice, table.column_labels, "first_choice")
        pi = [sum(picks[j] for j in row) for row in table.rows]
    chances = _positive(1 if pi is None else pi, table.row_labels, "pi")
    z = _ratios(table, [dict.fromkeys(r, 1 / p) for r, p in zip(table.rows, chances, strict=True)])
    matrix = RatioMatrix(z)
    if not matrix.is_feasible:
        raise InfeasibleModelError(
            f"no first choices give rows {matrix.row_names(matrix.certificate)} these pi: each is "
            "the sum of the first choices that suit its type",
            matrix.by_row(matrix.certificate, "y"),
        )
    return z


class Candidates:
    """The posterior over a finite set of matrices Z, each with its own theta and lambda.

    ``matrices`` is a list, or a mapping by name, of matrices or models with the same columns.
    ``prior`` gives their weights, equal by default. Options are ``FixedRatioModel.posterior``'s.
    """

    def __init__(self, matrices: Any, counts: Any, prior: Any = 1, **options: Any) -> None:
        if is_sequence(matrices) and not hasattr(matrices, "items"):
            matrices = dict(enumerate(matrices, 1))
        if not isinstance(matrices, Mapping) or not matrices:
            raise InputError("candidates: give a list of matrices, or a mapping of them by name")
        self.names = read_labels(matrices, "candidates")
        weights = _positive(prior, self.names, "prior")
        self._weights = [weight / sum(weights) for weight in weights]
        models = list(map(_model, self.names, matrices.values()))
        columns = models[0].column_labels
        for name, model in zip(self.names, models, strict=True):
            if set(model.column_labels) != set(columns):
                odd = listed(sorted(set(columns) ^ set(model.column_labels)))
                raise InputError(f"candidate {name} and the first differ in columns {odd}")
        seen = dict(zip(columns, read_counts(counts, columns), strict=True))
        self.posteriors = {
            name: model.posterior(seen, **options)
            for name, model in zip(self.names, models, strict=True)
        }

    def _constants(self, request: Request) -> list[Value]:
        return [each.distribution.constant(request) for each in self.posteriors.values()]

    def _probabilities(self, request: Request) -> list[Value]:
        masses = [w * c for w, c in zip(self._weights, self._constants(request), strict=True)]
        return [mass / sum(masses) for mass in masses]

    def _vector(
        self, compute: Callable[[Request], list[Value]], digits: int | None, name: str
    ) -> Vector:
        request = self.posteriors[self.names[0]].request
        return Vector(self.names, evaluate(compute, digits, request), name)

    def probabilities(self, digits: int | None = None) -> Vector:
        return self._vector(self._probabilities, digits, "probability")

    def bayes_factors(self, against: Any = None, digits: int | None = None) -> Vector:
        """Each candidate against the one named, by default the first."""
        base = 0 if against is None else find_label(against, self.names, "against")

        def factors(request: Request) -> list[Value]:
            constants = self._constants(request)
            return [fmpq(1) if k == base else c / constants[base] for k, c in enumerate(constants)]

        return self._vector(factors, digits, "Bayes factor")

    def summary(self, digits: int | None = 6) -> Frame:
        columns = (
            map(exact, self._weights),
            self.bayes_factors(None, digits),
            self.probabilities(digits),
        )
        rows = zip(self.names, *columns, strict=True)
        return Frame(("candidate", "prior", "Bayes factor", "posterior"), rows)


def _model(name: str, z: Any) -> FixedRatioModel:
    try:
        return z if isinstance(z, FixedRatioModel) else FixedRatioModel(z)
    except (InputError, InfeasibleModelError) as error:
        error.args = (f"candidate {name}: {error}",)
        raise
