"""PolytopeDirichlet for a Z with no valid order, as a sum over simplices.

Only the core is triangulated: a row that its parent dominates always has room for a rho of its own.
On one simplex of each of the core's components, the weights u of the vertices take the place of the
core's columns. That leaves another Z, which has a valid order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from flint import fmpq

from symbayes.engine.request import Budget
from symbayes.errors import TooExpensiveError
from symbayes.models.fixed_ratio.names import Names
from symbayes.models.fixed_ratio.priors import PolytopeDirichlet
from symbayes.numbers.labelled import Table
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.posterior.specification import Piece
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.ordering import Ordering, add_to
from symbayes.structure.parametrization import Parametrization
from symbayes.structure.peeling import components, holders
from symbayes.structure.polytope import Simplex, triangulate

# Each is an integral of its own, and takes about a millisecond before its cost is even known.
# A budget of over a minute allows more in proportion.
_MOST_PIECES, _SECONDS_EACH, _BYTES_EACH = 5_000, 0.012, 1e5


class _OnSimplices(Parametrization):
    def variable(self, column: int) -> str:
        label = self.table.column_labels[column]
        return label if label.startswith("u_") else super().variable(column)


def pieces(matrix: RatioMatrix, alpha: Sequence[Scalar], budget: Budget) -> Iterator[Piece]:
    room = max(
        _MOST_PIECES, int(min(budget.seconds / _SECONDS_EACH, budget.bytes / _BYTES_EACH, 1e9))
    )
    core, triangulations = matrix.dominated.core, []
    for part in components([matrix.z[i] for i in core]):
        rows = [core[k] for k in part]
        try:
            triangulations.append(triangulate([matrix.z[i] for i in rows], limit=room))
        except TooExpensiveError as error:
            raise TooExpensiveError(
                f"no valid order was found for rows {matrix.row_names(rows)} of Z, and {error}. "
                "Merge rows or columns, or set negligible ratios to 0; a larger budget= in "
                "posterior() allows more simplices"
            ) from None
        room //= len(triangulations[-1])
    return (_piece(matrix, alpha, simplices) for simplices in product(*triangulations))


def _piece(matrix: RatioMatrix, alpha: Sequence[Scalar], simplices: Sequence[Simplex]) -> Piece:
    (core, order, _), width, one = matrix.dominated, len(alpha), fmpq(1)
    rows: list[dict[int, Scalar]] = []
    weights: dict[int, dict[int, fmpq]] = {j: {} for j in holders(matrix.z, core)}
    end = width
    for vertices, _ in simplices:
        rows.append(dict.fromkeys(range(end, end + len(vertices)), one))
        for u, vertex in zip(rows[-1], vertices, strict=True):
            for j, value in vertex.items():
                weights[j][u] = value
        end += len(vertices)
    for i in order:
        rows.append({})
        for j, entry in matrix.z[i].items():
            add_to(rows[-1], entry, weights.get(j, {j: one}).items())
    labels = (*Names("lambda", width), *Names("u", end - width))
    table = Table(
        (*Names("simplex", len(simplices)), *(matrix.table.row_labels[i] for i in order)),
        labels,
        tuple(rows),
    )
    ordering = Ordering.of(rows, fmpq, range(len(rows)))
    assert ordering is not None
    form = _OnSimplices(table, ordering)
    lambdas = [
        Polynomial.sum(form.rho(u) * c for u, c in weights[j].items())
        if j in weights
        else form.lambda_(j)
        for j in range(width)
    ]
    volumes = ((Polynomial.constant(simplex.volume), one) for simplex in simplices)
    powers = ((lambdas[j], alpha[j] - 1) for j in weights if alpha[j] != 1)
    integrand = PolytopeDirichlet([*alpha, *[1] * (end - width)]).integrand(form)
    return Piece(integrand.times((*volumes, *powers)), dict(zip(labels, lambdas, strict=False)))
