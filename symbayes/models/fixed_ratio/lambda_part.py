"""Lambda's side of the posterior, (1.9), in the simplest variables that Z and the prior allow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial

from flint import fmpq

from symbayes.engine.request import Budget
from symbayes.errors import ImproperError, TooExpensiveError
from symbayes.models.fixed_ratio import triangulated
from symbayes.models.fixed_ratio.names import Names, Variables
from symbayes.models.fixed_ratio.priors import (
    LambdaPrior,
    PolytopeDirichlet,
    ProductDirichlet,
    total,
)
from symbayes.models.fixed_ratio.propriety import divergence
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, is_negative
from symbayes.numbers.text import listed
from symbayes.posterior.approximate.quotients import SpaceWithRatios
from symbayes.posterior.specification import Chart, Layout, Part, Piece, Space
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.parametrization import ONE, Parametrization
from symbayes.structure.product_form import ProductForm


class LambdaSide:
    """``own`` holds the variables of the prior or of rho; it is None if Z has no valid order."""

    def __init__(self, matrix: RatioMatrix, prior: LambdaPrior, budget: Budget) -> None:
        self.matrix, self.prior, self.budget = matrix, prior, budget
        self.labels = matrix.table.column_labels
        self.names = Names("lambda", len(self.labels))
        self.own: Parametrization | None = None
        if not isinstance(prior, PolytopeDirichlet):
            self.own = prior.parametrization(matrix)
            return
        try:
            self.own = matrix.parametrization
        except TooExpensiveError:
            if matrix.is_irrational:
                raise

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
        return list(triangulated.pieces(self.matrix, self.prior.alphas(self.labels), self.budget))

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
        if self.own is None:
            return Space(sums, tuple(powers), lambdas)
        rho, ordering = Names("rho", len(self.labels)), self.own.ordering

        def share(column: int, whole: bool) -> Polynomial:
            new, z = ordering.new[i := ordering.owner(column)], self.matrix.z[i]
            if len(new) == 1:
                return ONE
            return Polynomial.linear({self.names[j]: z[j] for j in (new if whole else [column])})

        tops, bottoms = (Variables({rho: partial(share, whole=each)}) for each in (False, True))
        return SpaceWithRatios(sums, tuple(powers), lambdas, tops, bottoms)

    def _powers(self, counts: Sequence[Scalar]) -> list[tuple[Sequence[int], Scalar]]:
        """The density on the polytope, as powers of sums of lambdas, if it might diverge there."""
        sums: list[tuple[Sequence[int], Scalar]] = []
        if self.own is None:
            b = self.prior.alphas(self.labels)
        else:
            b, masses = self.prior.exponents(self.own)
            new, slack = self.own.ordering.new, self.own.ordering.slack
            vanishing = (
                n + total(counts, new[i]) for i, n in masses.items() if slack[i].constant == 0
            )
            if not any(map(is_negative, vanishing)):
                return []
            sums = [(new[i], n + 1 - total(b, new[i])) for i, n in masses.items()]
        return [((j,), b[j] + r - 1) for j, r in enumerate(counts)] + sums

    def _require_proper(self, counts: Sequence[Scalar], what: str) -> None:
        """The engine sees a divergence along one variable, which is all that a product form has."""
        if isinstance(self.simplest, ProductForm) or self.matrix.is_irrational:
            return
        powers = self._powers(counts)
        rational = all(type(n) is fmpq for _, n in powers)
        if (
            rational
            and any(n < 0 for _, n in powers)
            and (face := divergence(self.matrix.z, powers))
        ):
            raise ImproperError(
                f"lambda's {what} is improper: its integral diverges where columns "
                f"{listed(self.labels[j] for j in face)} are all near 0. Give them a larger alpha"
            )

    def part(self, counts: Sequence[Scalar]) -> Part:
        self._require_proper(counts, "posterior")
        chart = Chart(self._variables(self.own) if self.own else self.names, lambda: self._pieces)
        seen = zip(map(Polynomial.variable, self.names), counts, strict=True)
        likelihood = tuple(factor for factor in seen if factor[1] != 0)
        check_prior = partial(self._require_proper, [fmpq(0)] * len(counts), "prior")
        return Part("lambda", (chart,), self._space, likelihood, check_prior)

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
