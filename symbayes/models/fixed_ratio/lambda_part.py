"""Lambda's side of the posterior, (1.9), in the simplest variables that Z and the prior allow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from flint import fmpq

from symbayes.engine.integrand import Integrand
from symbayes.errors import TooExpensiveError
from symbayes.models.fixed_ratio.names import Names, Variables
from symbayes.models.fixed_ratio.priors import LambdaPrior, PolytopeDirichlet, ProductDirichlet
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.posterior.specification import Chart, Layout, Part, Piece, Space
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.parametrization import Parametrization
from symbayes.structure.polytope import Simplex, triangulate


def simplex_piece(simplex: Simplex, alpha: Sequence[Scalar]) -> Piece:
    """PolytopeDirichlet on one simplex, where each lambda is linear in the vertices' weights."""
    corners = {f"u_{k + 1}": vertex for k, vertex in enumerate(simplex.vertices)}
    lambdas = [
        Polynomial.linear({u: vertex[j] for u, vertex in corners.items() if j in vertex})
        for j in range(len(alpha))
    ]
    powers = ((value, a - 1) for value, a in zip(lambdas, alpha, strict=True) if a != 1)
    factors = (Polynomial.constant(simplex.volume), fmpq(1)), *powers
    variables = dict(zip(Names("lambda", len(alpha)), lambdas, strict=True))
    return Piece(Integrand((dict.fromkeys(corners, fmpq(1)),), factors), variables)


class LambdaSide:
    """``own`` holds the variables of the prior or of rho; it is None if Z has no valid order."""

    def __init__(self, matrix: RatioMatrix, prior: LambdaPrior) -> None:
        self.matrix, self.prior = matrix, prior
        self.labels = matrix.table.column_labels
        self.names = Names("lambda", len(self.labels))
        self.own: Parametrization | None = None
        if not isinstance(prior, PolytopeDirichlet):
            self.own = prior.parametrization(matrix)
            return
        try:
            self.own = matrix.parametrization
        except TooExpensiveError:
            # This prior needs no order, unless Z has entries that cannot be triangulated.
            matrix.require_feasible()

    @property
    def simplest(self) -> Parametrization | None:
        if self.own is None or isinstance(self.prior, ProductDirichlet):
            return self.own
        return self.matrix.product_form or self.own

    def _variables(self, form: Parametrization) -> Variables:
        families = {self.names: form.lambda_, Names("rho", len(self.labels)): form.rho}
        if not isinstance(self.prior, ProductDirichlet):
            return Variables(families)
        shares = (name for block in form.shares for name in block if not name.startswith("rho_"))
        return Variables(families, {name: Polynomial.variable(name) for name in shares})

    @cached_property
    def _pieces(self) -> list[Piece]:
        if form := self.simplest:
            return [Piece(self.prior.integrand(form), self._variables(form))]
        alpha = self.prior.alphas(self.labels)
        return [simplex_piece(simplex, alpha) for simplex in triangulate(self.matrix.z)]

    def _space(self) -> Space:
        if self.own is not None and not isinstance(self.prior, PolytopeDirichlet):
            integrand = self.prior.integrand(self.own)
            sums = tuple(dict.fromkeys(block, fmpq(1)) for block in integrand.blocks)
            powers = ((Polynomial.variable(u), b - 1) for u, b in integrand.parameters.items())
            return Space(sums, (*powers, *integrand.factors), self._variables(self.own))
        rows = self.own.rows if self.own else range(len(self.matrix.z))
        sums = tuple({self.names[j]: c for j, c in self.matrix.z[i].items()} for i in rows)
        lambdas = {name: Polynomial.variable(name) for name in self.names}
        alpha = self.prior.alphas(self.labels)
        powers = ((value, a - 1) for value, a in zip(lambdas.values(), alpha, strict=True))
        return Space(sums, tuple(powers), lambdas)

    def part(self, counts: Sequence[Scalar]) -> Part:
        chart = Chart(self._variables(self.own) if self.own else self.names, lambda: self._pieces)
        seen = zip(map(Polynomial.variable, self.names), counts, strict=True)
        return Part("lambda", (chart,), self._space, tuple(f for f in seen if f[1] != 0))

    def vectors(self) -> dict[str, Layout]:
        letters = ("lambda", "rho") if self.own else ("lambda",)
        return {each: Layout(self.labels, Names(each, len(self.labels))) for each in letters}

    def notes(self) -> list[str]:
        if self.own is None:
            return [
                "No order of the rows was found in which rho ranges over whole simplices, so there "
                "is no rho, and lambda's polytope is triangulated."
            ]
        notes = [f"rho takes the rows of Z in the order {self.matrix.row_names(self.own.rows)}."]
        if self.matrix.symbols:
            symbols = ", ".join(sorted(map(str, self.matrix.symbols)))
            more = "".join(f", and {condition}" for condition in self.own.conditions)
            notes.append(f"Formulas hold for {symbols} strictly between 0 and 1{more}.")
        return notes
