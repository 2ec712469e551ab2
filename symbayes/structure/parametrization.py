"""lambda as a polynomial in rho: equations (4.2) to (4.7) of Smith and Queen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.engine.integrand import Product
from symbayes.errors import TooExpensiveError
from symbayes.numbers.labelled import Table, read_counts
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, to_sympy
from symbayes.numbers.vectors import Frame, Vector
from symbayes.structure.ordering import Affine, Ordering, add_to
from symbayes.structure.signs import is_nonnegative, simplest

Shares: TypeAlias = dict[str, tuple[int, ...]]
"""One simplex: each variable, and the columns among which its share is divided."""

ONE = Polynomial.constant(1)
_MOST_FACTORS, _MOST_CORNERS = 3_000_000, 500


class Parametrization:
    """Independent simplices, and lambda in their variables.

    Methods take a row or column, counted from 0, and give a Polynomial. The properties that are
    named in the plural give SymPy expressions, in the user's order and labels.
    """

    def __init__(self, table: Table, ordering: Ordering) -> None:
        self.table, self.ordering = table, ordering
        self.rows = [i for i in ordering.rows if ordering.new[i]]

    @cached_property
    def shares(self) -> tuple[Shares, ...]:
        residuals = (self.ordering.new[i] for i in self.rows)
        return tuple({self.variable(j): (j,) for j in new} for new in residuals if len(new) > 1)

    def variable(self, column: int) -> str:
        return f"rho_{column + 1}"

    def rho(self, column: int) -> Polynomial:
        alone = len(self.ordering.new[self.ordering.owner(column)]) == 1
        return ONE if alone else Polynomial.variable(self.variable(column))

    def mass(self, row: int) -> Polynomial:
        """d_i, which the paper writes lambda-dot."""
        return self._masses[row]

    def lambda_(self, column: int) -> Polynomial:
        row = self.ordering.owner(column)
        return self.mass(row) * (self.rho(column) * (1 / self.table.rows[row][column]))

    @property
    def jacobian(self) -> Product:
        """From rho to lambda, each without the last new column of every row."""
        new, z = self.ordering.new, self.table.rows
        scale = prod((1 / z[i][j] for i in self.rows for j in new[i][:-1]), start=fmpq(1))
        powers = ((self.mass(i), fmpq(len(new[i]) - 1)) for i in self.rows if len(new[i]) > 1)
        factors = (Polynomial.constant(scale), fmpq(1)), *powers
        return tuple(factor for factor in factors if factor[0] != ONE)

    @cached_property
    def _masses(self) -> dict[int, Polynomial]:
        """Each as (4.6) writes it, unless its form without subtraction has fewer terms."""
        masses: dict[int, Polynomial] = {}
        ordering, room = self.ordering, _MOST_FACTORS

        def terms(form: Affine) -> int:
            earlier = (masses[ordering.owner(j)] for j in form.slopes)
            return (form.constant != 0) + sum(len(mass.terms) for mass in earlier)

        for row in self.rows:
            constant, slopes = form = min(ordering.remainder(row), ordering.slack[row], key=terms)
            if terms(form) <= room:
                masses[row] = constant + Polynomial.sum(
                    masses[i] * (self.rho(j) * (c / self.table.rows[i][j]))
                    for j, c in slopes.items()
                    for i in [ordering.owner(j)]
                )
            if row not in masses or (room := room - sum(map(len, masses[row].terms))) < 0:
                raise TooExpensiveError(
                    f"lambda(rho) is too long to write out: by row {self.table.row_labels[row]} "
                    f"of Z its terms have more than {_MOST_FACTORS:,} factors"
                )
        return masses

    def _doubtful_corners(self, row: int) -> Iterator[Scalar]:
        """The values of d_i at corners of the simplices, where they might be negative."""
        ordering, z = self.ordering, self.table.rows
        pending = [ordering.slack[row]]
        for _ in range(_MOST_CORNERS):
            if not pending:
                return
            constant, slopes = pending.pop()
            if all(map(is_nonnegative, (constant, *slopes.values()))):
                continue
            if not slopes:
                yield constant
                continue
            last = ordering.rows[max(ordering.place[j] for j in slopes)]
            slopes, slack = dict(slopes), ordering.slack[last]
            for value in {simplest(slopes.pop(j, 0) / z[last][j]) for j in ordering.new[last]}:
                rest = dict(slopes)
                add_to(rest, value, slack.slopes.items())
                pending.append(Affine(simplest(constant + value * slack.constant), rest))
        raise TooExpensiveError(
            f"the range of the symbols that row {self.table.row_labels[row]} of Z allows takes "
            f"more than {_MOST_CORNERS:,} steps to find: give some of them values"
        )

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        """What symbols in Z must meet, besides lying between 0 and 1, for rho to be free."""
        entries = {e for row in self.table.rows for e in row.values() if type(e) is not fmpq}
        if not entries:
            return ()
        corners = (value for row in self.rows for value in self._doubtful_corners(row))
        values = [*entries, *(1 - entry for entry in entries), *corners]
        doubtful = {to_sympy(simplest(value)) for value in values if not is_nonnegative(value)}
        return tuple(sorted((value > 0 for value in doubtful), key=str))

    def expression(self, polynomial: Polynomial) -> Any:
        return polynomial.to_sympy()

    def _vector(self, name: str, values: Iterable[Any]) -> Vector:
        return Vector(self.table.column_labels, values, name)

    @property
    def order(self) -> tuple[str, ...]:
        """The labels of the rows, in the order used."""
        return tuple(self.table.row_labels[i] for i in self.rows)

    @property
    def blocks(self) -> tuple[tuple[Any, ...], ...]:
        """The variables that sum to 1."""
        return tuple(
            tuple(self.expression(Polynomial.variable(name)) for name in block)
            for block in self.shares
        )

    @property
    def masses(self) -> Vector:
        rows = sorted(self.rows)
        labels = (self.table.row_labels[i] for i in rows)
        return Vector(labels, (self.expression(self.mass(i)) for i in rows), "d")

    @cached_property
    def lambdas(self) -> Vector:
        rows = map(self.ordering.owner, range(self.table.shape[1]))
        masses = {i: self.expression(self.mass(i)) for i in self.rows}
        values = (
            masses[i] * self.expression(self.rho(j)) / to_sympy(self.table.rows[i][j])
            for j, i in enumerate(rows)
        )
        return self._vector("lambda", values)

    def _probability(self, columns: Iterable[int]) -> Any:
        z, owner = self.table.rows, self.ordering.owner
        return Polynomial.linear({f"lambda_{j + 1}": z[owner(j)][j] for j in columns}).to_sympy()

    @property
    def inverse(self) -> dict[str, Any]:
        """Each variable of the blocks, as a ratio of sums of lambdas."""
        return {
            name: self._probability(columns) / whole
            for block in self.shares
            for whole in [self._probability(j for group in block.values() for j in group)]
            for name, columns in block.items()
        }

    def likelihood(self, counts: Any = None) -> Any:
        """L_2 = prod lambda_j^r_j in these variables. Counts default to the symbols r_j."""
        import sympy

        if counts is None:
            counts = sympy.symbols(f"r_1:{self.table.shape[1] + 1}", integer=True, nonnegative=True)
        powers: dict[Any, Any] = {}
        for value, r in zip(self.lambdas, read_counts(counts, self.lambdas.labels), strict=True):
            for base, exponent in value.as_powers_dict().items():
                powers[base] = powers.get(base, 0) + exponent * to_sympy(r)
        return sympy.Mul(*(base**exponent for base, exponent in powers.items()))

    def to_frame(self) -> Frame:
        notes = [f"{' + '.join(block)} = 1" for block in self.shares if "1-tau" not in block]
        notes += [f"valid where {condition}" for condition in self.conditions]
        rows = self.lambdas.items()
        return Frame(
            ("column", "lambda"), rows, f"rows in the order {', '.join(self.order)}", notes
        )

    def __repr__(self) -> str:
        return str(self.to_frame())

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()
