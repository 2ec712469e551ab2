"""Smith and Queen's model: P(y_j | x_i) = z_ij lambda_j with Z known, and only y is seen."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from symbayes.engine.request import Budget
from symbayes.errors import InputError
from symbayes.models.fixed_ratio.lambda_part import LambdaSide
from symbayes.models.fixed_ratio.names import Names, Variables
from symbayes.models.fixed_ratio.priors import LambdaPrior, PolytopeDirichlet, ProductDirichlet
from symbayes.models.priors import conjugate, linear, theta_part, updated
from symbayes.numbers.labelled import read_counts
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import Scalar, normal
from symbayes.numbers.text import quoted
from symbayes.numbers.vectors import Matrix
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.specification import Experiment, Layout, Specification
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.parametrization import Parametrization
from symbayes.structure.product_form import ProductForm

if TYPE_CHECKING:
    from symbayes.models.fixed_ratio.tracking import Track
    from symbayes.structure.structure import Structure


class FixedRatioModel:
    """Z has a row for each x and a column for each y, in any order. Each column's largest is 1.

    Its variables count from 1: lambda_j, psi_j and rho_j by column, theta_i by row, and p_i_j.
    """

    def __init__(self, Z: Any) -> None:
        self.matrix = RatioMatrix(Z)
        self.matrix.require_feasible()
        self.row_labels = self.matrix.table.row_labels
        self.column_labels = self.matrix.table.column_labels

    def posterior(
        self, counts: Any = None, theta_prior: Any = None, lambda_prior: Any = None, **options: Any
    ) -> Posterior:
        """Either prior may be an earlier posterior. Without counts, this answers for the prior."""
        experiment = FixedRatioExperiment(self, theta_prior, lambda_prior, options.get("budget"))
        return Posterior(experiment, {} if counts is None else counts, **options)

    @cached_property
    def Z(self) -> Matrix:
        columns = range(len(self.column_labels))
        zero = exact(normal(0))
        rows = ([exact(row[j]) if j in row else zero for j in columns] for row in self.matrix.z)
        return Matrix(self.row_labels, self.column_labels, rows, "Z")

    @cached_property
    def structure(self) -> Structure:
        from symbayes.structure.structure import Structure

        return Structure(self.matrix)

    @property
    def parametrization(self) -> Parametrization:
        """Lambda as a function of rho, in the user's order of rows if that is valid."""
        if self.matrix.parametrization is None:
            raise InputError(
                f"rho does not range over whole simplices: {self.matrix.why_no_order()}"
            )
        return self.matrix.parametrization

    def conjugate_analysis(self, counts: Any = None, lambda_prior: Any = None) -> ProductDirichlet:
        """Lambda's posterior as independent Dirichlets, when Z has a product form."""
        side = FixedRatioExperiment(self, None, lambda_prior).lambdas
        if not isinstance(form := side.simplest, ProductForm):
            raise InputError(f"Z has no product form: {self.structure.witness('product_form')}")
        seen = read_counts({} if counts is None else counts, self.column_labels)
        return ProductDirichlet.of(form, side.prior.integrand(form)).updated(
            self.column_labels, seen
        )

    def odds_ratio(self, row: Any, other_row: Any, column: Any, other_column: Any) -> Any:
        """Equation (6.1): the odds of one column against the other, in one row over the other.

        As in any matrix, an integer is a position from 0, and anything else is a label.
        """
        try:
            top = self.Z[row, column] * self.Z[other_row, other_column]
            bottom = self.Z[other_row, column] * self.Z[row, other_column]
        except IndexError:
            raise InputError(
                "odds_ratio: a position is outside Z; positions count from 0"
            ) from None
        if bottom != 0:
            return top / bottom
        if top == 0:
            raise InputError(
                f"the odds ratio of rows {quoted(row)}, {quoted(other_row)} and columns "
                f"{quoted(column)}, {quoted(other_column)} is 0/0: one of them holds two zeros"
            )
        import sympy

        return sympy.oo

    def track(
        self, series: Any, *, window: Any = None, discount: Any = None, **options: Any
    ) -> Track:
        """Theta and lambda through time, from a row of counts for each period.

        The last ``window`` periods count, each weighted by ``discount`` to the power of its age.
        Either may map "theta" and "lambda" to values of their own. Options are ``posterior``'s.
        """
        from symbayes.models.fixed_ratio.tracking import Track

        return Track(self, series, window, discount, **options)

    def __repr__(self) -> str:
        n, m = self.matrix.table.shape
        return f"FixedRatioModel with {n:,} rows and {m:,} columns"


def _lambda_prior(prior: Any, matrix: RatioMatrix) -> LambdaPrior:
    if prior is None:
        return PolytopeDirichlet()
    if isinstance(prior, Posterior) and isinstance(prior.experiment, FixedRatioExperiment):
        if prior.experiment.model.matrix.z != matrix.z:
            raise InputError("lambda_prior: that posterior is of another Z, so of another lambda")
        prior = prior.family
    prior = prior["lambda"] if isinstance(prior, dict) and "lambda" in prior else prior
    if not isinstance(prior, LambdaPrior):
        raise InputError(
            "lambda_prior must be a PolytopeDirichlet, IndependentDirichlet, NestedDirichlet or "
            f"ProductDirichlet, or an earlier posterior of this Z, not {quoted(prior)}"
        )
    return prior


class FixedRatioExperiment(Experiment):
    """A model with its two priors."""

    def __init__(
        self, model: FixedRatioModel, theta_prior: Any, lambda_prior: Any, budget: Any = None
    ) -> None:
        self.model = model
        self.theta_prior = conjugate(theta_prior, model.row_labels)
        self.lambda_prior = _lambda_prior(lambda_prior, model.matrix)
        self.lambdas = LambdaSide(model.matrix, self.lambda_prior, Budget.read(budget))
        self.columns = model.matrix.table.transposed().rows

    def read(self, counts: Any) -> dict[Hashable, Scalar]:
        labels = self.model.column_labels
        return dict(zip(labels, read_counts(counts, labels), strict=True))

    def _in_order(self, counts: Mapping[Hashable, Scalar]) -> list[Scalar]:
        return [counts[label] for label in self.model.column_labels]

    def specify(self, counts: Mapping[Hashable, Scalar]) -> Specification:
        matrix, seen = self.model.matrix, self._in_order(counts)
        rows, columns = self.model.row_labels, self.model.column_labels
        thetas, lambdas = self.theta_prior.thetas, self.lambdas.names
        xi = [linear(column, thetas) for column in self.columns]
        likelihood = tuple((form, r) for form, r in zip(xi, seen, strict=True) if r != 0)
        psi, p = Names("psi", len(columns)), Names("p", len(rows), len(columns))
        derived = Variables(
            {
                psi: lambda j: xi[j] * Polynomial.variable(lambdas[j]),
                p: lambda i, j: Polynomial.linear({lambdas[j]: matrix.z[i].get(j, 0)}),
            }
        )
        vectors = self.lambdas.vectors() | self.theta_prior.vectors()
        vectors |= {"psi": Layout(columns, psi), "p": Layout(rows, p, columns)}
        notes = self.lambdas.notes()
        if direction := matrix.dependence[1]:
            notes.append(
                f"theta is not identifiable: rows {matrix.row_names(direction)} of Z are "
                "dependent, so no counts tell some values of theta apart."
            )
        parts = self.lambdas.part(seen), theta_part(self.theta_prior, rows, likelihood)
        return Specification(parts, derived, vectors, tuple(notes))

    def arrangements(self, counts: Mapping[Hashable, Scalar]) -> Sequence[Sequence[Scalar]]:
        return [self._in_order(counts)]

    def family(self, counts: Mapping[Hashable, Scalar]) -> dict[str, Any]:
        return self.after(self._in_order(counts), self._in_order(counts))

    def after(
        self, theta_counts: Sequence[Scalar], lambda_counts: Sequence[Scalar]
    ) -> dict[str, Any]:
        """Each side updated by counts of its own, which may be fractional."""
        theta = updated(self.theta_prior, self.model.row_labels, self.columns, theta_counts)
        lambdas = self.lambda_prior.updated(self.model.column_labels, lambda_counts)
        return {"theta": theta, "lambda": lambdas}
