"""Priors on lambda. Each is conjugate, and each takes one alpha for every column of Z."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

from flint import fmpq

from symbayes.engine.integrand import Integrand
from symbayes.errors import InputError
from symbayes.numbers.labelled import read_vector
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import Scalar, normal
from symbayes.numbers.text import quoted
from symbayes.numbers.vectors import Vector
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.parametrization import Parametrization
from symbayes.structure.peeling import peel
from symbayes.structure.product_form import ProductForm


def total(values: Sequence[Scalar], among: Iterable[int]) -> Scalar:
    return normal(sum((values[j] for j in among), fmpq(0)))


def _text(values: Any) -> str:
    if isinstance(values, Vector):
        return "[" + ", ".join(map(str, values)) + "]"
    return str(values)


def _kept(values: Any) -> Any:
    """A copy, as a posterior reads its prior later."""
    return list(values) if isinstance(values, Iterator) else copy(values)


class LambdaPrior:
    """A density on a parametrization's simplices: Dirichlets, times powers of the masses d_i."""

    def __init__(self, alpha: Any = 1) -> None:
        self.alpha = _kept(alpha)

    def parametrization(self, matrix: RatioMatrix) -> Parametrization:
        """The variables in which the density is defined."""
        form = None if peel(matrix.z).core else matrix.parametrization
        if form is None:
            raise InputError(
                f"{type(self).__name__} needs an order of rows in which rho ranges over whole "
                f"simplices, and Z has none: {matrix.why_no_order()}. Use PolytopeDirichlet"
            )
        return form

    def integrand(self, form: Parametrization) -> Integrand:
        """Unnormalised, on rho's simplices or on any that split them."""
        b, powers = self.exponents(form)
        blocks = tuple(
            {name: total(b, part) for name, part in each.items()} for each in form.shares
        )
        return Integrand(blocks, tuple((form.mass(i), n) for i, n in powers.items() if n != 0))

    def exponents(self, form: Parametrization) -> tuple[list[Scalar], dict[int, Scalar]]:
        """Each column's Dirichlet parameter, and each row's power of d_i."""
        raise NotImplementedError

    def alphas(self, labels: Sequence[str]) -> list[Scalar]:
        return read_vector(self.alpha, labels, f"{type(self).__name__}'s alpha")

    def updated(self, labels: Sequence[str], counts: Sequence[Scalar]) -> LambdaPrior:
        """The posterior. Counts may be fractional."""
        return type(self)(_sum(labels, self.alphas(labels), counts, "alpha"))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({_text(self.alpha)})"


def _sum(labels: Sequence[str], a: Iterable[Scalar], b: Iterable[Scalar], name: str) -> Vector:
    return Vector(labels, (exact(normal(x + y)) for x, y in zip(a, b, strict=True)), name)


class PolytopeDirichlet(LambdaPrior):
    """Proportional to prod lambda_j^(alpha_j - 1) on {Z lambda = 1}, for any feasible Z.

    It does not depend on the order of rows or columns. It is proper if every alpha is at least 1.
    """

    def exponents(self, form: Parametrization) -> tuple[list[Scalar], dict[int, Scalar]]:
        alpha = self.alphas(form.table.column_labels)
        return alpha, {i: total(alpha, form.ordering.new[i]) - 1 for i in form.rows}


class NestedDirichlet(LambdaPrior):
    """Section 4's nested generalized Dirichlet: prod lambda_j^alpha_j, as a density in rho."""

    def exponents(self, form: Parametrization) -> tuple[list[Scalar], dict[int, Scalar]]:
        alpha = self.alphas(form.table.column_labels)
        return [a + 1 for a in alpha], {i: total(alpha, form.ordering.new[i]) for i in form.rows}


class IndependentDirichlet(LambdaPrior):
    """Each row's rho is Dirichlet, independently, as in Example 4.2.

    Data makes the rows dependent, so the posterior is this times prod lambda_j^counts_j.
    """

    def __init__(self, alpha: Any = 1, counts: Any = 0) -> None:
        super().__init__(alpha)
        self.counts = _kept(counts)

    def _counts(self, labels: Sequence[str]) -> list[Scalar]:
        return read_vector(self.counts, labels, "IndependentDirichlet's counts")

    def exponents(self, form: Parametrization) -> tuple[list[Scalar], dict[int, Scalar]]:
        labels = form.table.column_labels
        counts = self._counts(labels)
        b = [normal(a + r) for a, r in zip(self.alphas(labels), counts, strict=True)]
        return b, {i: total(counts, form.ordering.new[i]) for i in form.rows}

    def updated(self, labels: Sequence[str], counts: Sequence[Scalar]) -> LambdaPrior:
        return IndependentDirichlet(
            self.alpha, _sum(labels, self._counts(labels), counts, "counts")
        )

    def __repr__(self) -> str:
        if not isinstance(self.counts, Vector) and self.counts == 0:
            return super().__repr__()
        return f"IndependentDirichlet({_text(self.alpha)}, counts={_text(self.counts)})"


class ProductDirichlet(LambdaPrior):
    """Independent Dirichlets on the blocks of a product form: the analysis of Theorem 5.1.

    ``form`` is a structure's ``simple_form`` or ``product_form``. ``alpha`` maps its variables to
    their parameters, 1 unless given; the rest of tau is called "1-tau".
    """

    def __init__(self, form: ProductForm, alpha: Any = 1) -> None:
        if not isinstance(form, ProductForm):
            raise InputError(
                "ProductDirichlet takes the simple_form or product_form of sb.structure(Z), not "
                f'{quoted(form)}; if Z has none, witness("product_form") says why'
            )
        self.form, names = form, [name for block in form.shares for name in block]
        if isinstance(alpha, Mapping):
            given = {str(name).replace(" ", ""): value for name, value in alpha.items()}
            alpha = dict.fromkeys(names, 1) | given
        self.alpha = Vector(names, map(exact, read_vector(alpha, names, "alpha")), "alpha")

    @classmethod
    def of(cls, form: ProductForm, integrand: Integrand) -> ProductDirichlet:
        """From Dirichlet blocks times powers of monomials."""
        alpha = integrand.parameters
        for monomial, power in integrand.factors:
            for name in monomial.variables:
                alpha[name] += power
        return cls(form, alpha)

    def parametrization(self, matrix: RatioMatrix) -> Parametrization:
        if self.form.table.rows != matrix.z:
            raise InputError("ProductDirichlet's form belongs to another Z: take it from this one")
        return self.form

    def integrand(self, form: Parametrization) -> Integrand:
        alpha = dict(self.alpha.items())
        return Integrand(tuple({n: normal(alpha[n]) for n in block} for block in form.shares))

    def updated(self, labels: Sequence[str], counts: Sequence[Scalar]) -> ProductDirichlet:
        likelihood = ((self.form.lambda_(j), r) for j, r in enumerate(counts))
        return self.of(self.form, self.integrand(self.form).times(likelihood))

    def __repr__(self) -> str:
        return (
            "; ".join(
                f"({', '.join(block)}) ~ Dirichlet({', '.join(str(self.alpha[n]) for n in block)})"
                for block in self.form.shares
            )
            or "lambda is fixed by Z"
        )
