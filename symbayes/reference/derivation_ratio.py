"""The derivation of a fixed ratio model: sections 1, 4 and 5 of Smith and Queen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import sympy
from flint import fmpq

from symbayes.engine.factoring import dehomogenise, homes_of
from symbayes.engine.formulas.search import Search
from symbayes.engine.formulas.sums import beta_product, integral_formula
from symbayes.engine.formulas.tidy import tidy
from symbayes.engine.integrand import Block, Factor, Integrand
from symbayes.models.fixed_ratio.model import FixedRatioExperiment
from symbayes.models.fixed_ratio.priors import PolytopeDirichlet, ProductDirichlet
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.scalars import Scalar, to_sympy
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.specification import Part
from symbayes.reference.derivation_document import PROPORTIONAL, Step
from symbayes.reference.derivation_math import Name, label, letter, subscript, table
from symbayes.reference.derivation_steps import (
    GIVEN,
    SPACE,
    Writer,
    conjugate_blocks,
    joined,
    without_small_betas,
)
from symbayes.structure.parametrization import Parametrization
from symbayes.structure.product_form import ProductForm

LAMBDA, THETA, RHO, COUNTS = map(letter, ("lambda", "theta", "rho", "r"))
L_1, L_2 = letter("L_1"), letter("L_2")
# With numeric counts of up to this total, an integral is shown multiplied out.
_SMALL_TOTAL = 6
# The chain has an integral for each row, so it stops sooner than a single formula would.
_MOST_INDICES = 5


class RatioWriter(Writer):
    kind = "fixed likelihood ratio model"

    def __init__(self, posterior: Posterior, labels: bool) -> None:
        super().__init__(posterior, labels)
        self.experiment: FixedRatioExperiment = posterior.experiment  # type: ignore[assignment]
        self.model, self.prior = self.experiment.model, self.experiment.lambda_prior
        self.counts = [posterior.counts[column] for column in self.model.column_labels]
        self.rows, self.columns = (
            given if labels else [str(k + 1) for k in range(len(given))]
            for given in (self.model.row_labels, self.model.column_labels)
        )
        for j, column in enumerate(self.columns, 1):
            for stem in ("lambda", "psi", "xi", "rho", "sigma", "omega", "r"):
                self.names[f"{stem}_{j}"] = subscript(stem, column)
        for i, row in enumerate(self.rows, 1):
            self.names[f"theta_{i}"] = subscript("theta", row)
            dot = subscript("lambda", row)
            self.names[f"d_{i}"] = Name(
                dot.text.replace("lambda", "lambdadot", 1), r"\dot" + dot.latex
            )

    def write(self) -> None:
        self._model()
        side = self.experiment.lambdas
        if form := self.model.matrix.parametrization if side.own else None:
            for i in form.rows if not self.labels else ():
                for k, j in enumerate(form.ordering.new[i], 1):
                    self.names[f"rho_{j + 1}"] = joined(subscript("rho", k), f"({i + 1})")
            self._reparametrize(form)
            self._invert(form)
            if form.shares:
                self._factor(form)
            if form.shares and not isinstance(self.prior, ProductDirichlet):
                self._conditionals(form, self._density(form))
        if isinstance(simplest := self._simplest(), ProductForm) and simplest.shares:
            self._product_form(simplest)
        self._constants()

    def _model(self) -> None:
        step = self.step("The model")
        z = self.model.matrix.z
        step.say(
            "Row i of Z is a value of X, with probability ", letter("theta_i"),
            ", and column j is a value of Y, which was seen ", letter("r_j"),
            " times. The probability of column j given row i is ",
            Name("z_ij lambda_j", r"z_{ij} \lambda_j"), ".",
        )  # fmt: skip
        entries = [[to_sympy(row.get(j, fmpq(0))) for j in range(len(self.columns))] for row in z]
        if matrix := table(entries, self.names):
            step.show(letter("Z"), matrix)
        if not self.is_symbolic:
            step.show(COUNTS, sympy.Function("")(*map(to_sympy, self.counts)))
        step.say("Each row's probabilities sum to 1, which is (1.10):")
        for row in z:
            total = Polynomial.linear({f"lambda_{j + 1}": c for j, c in row.items()})
            step.show(total.to_sympy(), sympy.S.One)
        step.say(
            "Column j has probability ", Name("lambda_j xi_j", r"\lambda_j \xi_j"), ", with ",
            Name("xi_j = sum_i z_ij theta_i", r"\xi_j = \sum_i z_{ij} \theta_i"),
            ". So the likelihood separates as in (1.6), and independent priors on ", THETA, " and ",
            LAMBDA, " give independent posteriors:",
        )  # fmt: skip
        for name, part in zip((L_2, L_1), self.posterior.distribution.parts, strict=True):
            self.formulas[f"{part.name} likelihood"] = self.product(part.likelihood)
            step.show(joined(name, "(", letter(part.name), ")"), self.product(part.likelihood))
        self.notes(step)

    def _reparametrize(self, form: Parametrization) -> None:
        step = self.step("Lambda as a function of rho")
        step.say(
            "A row's new columns are those that no earlier row has. It leaves them the mass ",
            Name("lambdadot", r"\dot\lambda"), ", of which ", RHO,
            " are the shares. By (4.6), and then by substitution:",
        )  # fmt: skip
        for i in form.rows:
            constant, slopes = form.ordering.remainder(i)
            rest = Polynomial.linear({f"lambda_{j + 1}": c for j, c in slopes.items()}, constant)
            mass = sympy.Symbol(f"d_{i + 1}")
            forms = dict.fromkeys([rest.to_sympy(), self.expression(form.mass(i))])
            step.show(mass, *forms)
        step.say("By (4.5):")
        for j, value in enumerate(form.lambdas):
            step.show(sympy.Symbol(f"lambda_{j + 1}"), value)
        self.formulas["lambda"] = {f"lambda_{j}": v for j, v in enumerate(form.lambdas, 1)}
        if form.shares:
            step.say("The constraints are now only these, on positive shares:")
        for block in form.blocks:
            step.show(sympy.Add(*block), sympy.S.One)

    def _invert(self, form: Parametrization) -> None:
        self.formulas["inverse"], self.formulas["jacobian"] = (
            form.inverse,
            self.product(form.jacobian),
        )
        if not form.shares:
            return
        step = self.step("The inverse and the Jacobian")
        for name, value in form.inverse.items():
            step.show(sympy.Symbol(name), value)
        step.say(
            "Leave out the last new column of each row. The derivative of ", LAMBDA,
            " with respect to ", RHO, " is then triangular, and its determinant is",
        )  # fmt: skip
        step.show(letter("J"), self._with_masses(form, form.jacobian))

    def _with_masses(self, form: Parametrization, factors: Sequence[Factor]) -> sympy.Expr:
        """A product in which each mass that is a sum keeps its name."""
        named = {
            form.mass(i): Polynomial.variable(f"d_{i + 1}")
            for i in reversed(form.rows)
            if len(form.mass(i).terms) > 1
        }
        return self.product((named.get(f, f), n) for f, n in factors)

    def _likelihood(self, form: Parametrization) -> list[Factor]:
        factors: list[Factor] = []
        for j, r in enumerate(self.counts):
            i = form.ordering.owner(j)
            factors += [(form.mass(i), r), (form.rho(j) * (1 / self.model.matrix.z[i][j]), r)]
        return [factor for factor in factors if factor[1] != 0]

    def _block_rows(self, form: Parametrization) -> list[str]:
        return [self.rows[i] for i in form.rows if len(form.ordering.new[i]) > 1]

    def _factor(self, form: Parametrization) -> None:
        step = self.step("The factored likelihood")
        factors, rows = self._likelihood(form), self._block_rows(form)
        self.formulas["likelihood"] = self.product(factors)
        step.say(
            "By (4.7), ", L_2, " is the product of these. Each factor goes with the last ", RHO,
            " in it, and constants with the first.",
        )  # fmt: skip
        for row, group in zip(rows, _by_block(form, factors), strict=True):
            step.show(_likelihood_name(row), self._with_masses(form, group))

    def _density(self, form: Parametrization) -> Integrand:
        step = self.step("The posterior density")
        prior = self.prior.integrand(form)
        step.say(f"The prior is {type(self.prior).__name__}. As a density in ", RHO, ":")
        posterior = prior.times(self._likelihood(form))
        for left, integrand in ((RHO, prior), (joined(RHO, GIVEN, COUNTS), posterior)):
            factors = [(Polynomial.variable(u), b - 1) for u, b in integrand.parameters.items()]
            kernel = self._with_masses(form, [*factors, *integrand.factors])
            step.show(joined("f(", left, ")"), _varying(kernel), relation=PROPORTIONAL)
        return prior

    def _conditionals(self, form: Parametrization, prior: Integrand) -> None:
        step = self.step("The chain of conditionals")
        rows, blocks = self._block_rows(form), prior.blocks
        likelihoods = _by_block(form, self._likelihood(form))
        priors = _by_block(form, prior.factors)
        independent = all(not f.variables for f, _ in prior.factors)
        independent &= not any(to_sympy(b).is_nonpositive for b in prior.parameters.values())
        scales = [
            without_small_betas(beta_product(b.values())) if independent else sympy.S.One
            for b in blocks
        ]
        priors = [[] if independent else group for group in priors]
        step.say("Up to a constant, the prior is the product of these:")
        for row, block, group, scale in zip(rows, blocks, priors, scales, strict=True):
            factors = [(Polynomial.variable(u), b - 1) for u, b in block.items()]
            step.show(subscript("f", row), self._with_masses(form, [*factors, *group]) / scale)
        step.say("As in Example 4.2, the posterior is the product of these conditional densities:")
        for t in reversed(range(len(rows))):
            later = [SPACE, subscript("I", rows[t + 1])] if t + 1 < len(rows) else []
            earlier = [_rho(row) for row in rows[:t]]
            earlier[1:-1] = [Name("...", r"\dots")] if t > 3 else earlier[1:-1]
            given = [part for name in earlier for part in (name, ", ")]
            step.show(
                joined("f(", _rho(rows[t]), GIVEN, *given, COUNTS, ")"),
                joined(_likelihood_name(rows[t]), SPACE, subscript("f", rows[t]), *later, " / ",
                       subscript("I", rows[t])),
            )  # fmt: skip
        step.say("Each I is the integral of its numerator, and depends on the earlier ", RHO, ":")
        integrals = self.formulas["integrals"] = {}
        for t in reversed(range(len(rows))):
            factors = [f for group in (*likelihoods[t:], *priors[t:]) for f in group]
            find = partial(self._short, *_given(blocks, t, factors), sympy.Mul(*scales[t:]))
            found = self.attempt(step, subscript("I", rows[t]), find)
            if found is None:
                break
            integrals[rows[t]] = found
        if rows[0] in integrals:
            factors = [f for group in (*likelihoods, *priors) for f in group]
            kernel = self.kernel(Integrand(blocks, tuple(factors)))
            self.formulas["density"] = kernel / sympy.Mul(*scales) / integrals[rows[0]]

    def _short(self, integrand: Integrand, meanings: dict, scale: sympy.Expr) -> sympy.Expr:
        formula = integral_formula(integrand, Search(self.is_symbolic, _MOST_INDICES))
        formula = formula.xreplace(meanings) / scale
        small = not self.is_symbolic and sum(self.counts) <= _SMALL_TOTAL
        return tidy(formula.doit()) if small else formula

    def _simplest(self) -> Parametrization | None:
        """Theorem 5.1's tau, sigma and omega, where they split the same rho."""
        form = self.experiment.lambdas.simplest
        if isinstance(form, ProductForm) and isinstance(self.prior, PolytopeDirichlet):
            simple = self.model.structure.simple_form
            if simple is not None and simple.ordering.new == form.ordering.new:
                return simple
        return form

    def _product_form(self, form: ProductForm) -> None:
        step = self.step("Independent Dirichlets")
        step.say("As in Theorem 5.1, every ", LAMBDA, " is a product of shares:")
        for j, value in enumerate(form.lambdas, 1):
            step.show(sympy.Symbol(f"lambda_{j}"), value)
        own = self.formulas.get("inverse", {})
        if new := {u: v for u, v in form.inverse.items() if own.get(u) != v and u != "1-tau"}:
            step.say("where")
        for name, value in new.items():
            step.show(sympy.Symbol(name), value)
        likelihood = [(form.lambda_(j), r) for j, r in enumerate(self.counts)]
        self.formulas["product likelihood"] = self.product(likelihood)
        step.say("The likelihood is a monomial,")
        step.show(L_2, self.formulas["product likelihood"])
        step.say("so these are independent in the posterior:")
        self.dirichlets(step, conjugate_blocks(self.prior.integrand(form).times(likelihood)) or ())

    def _constants(self) -> None:
        lambdas, thetas = self.posterior.distribution.parts
        step = self.step("Lambda's constant and means")
        name = subscript("C", 2)
        step.say("The prior expectation of ", L_2, " is")
        constant = self.constant(step, name, lambdas, "lambda constant")
        step.say(
            "The posterior mean of ", letter("lambda_j"), " is ", name, " with ", letter("r_j"),
            " raised by 1, over ", name, ".",
        )  # fmt: skip
        self.means(step, [f"lambda_{j + 1}" for j in range(len(self.columns))], constant)
        self._theta(self.step("Theta's side"), thetas)

    def _theta(self, step: Step, part: Part) -> None:
        (piece,) = self.posterior.distribution.pieces(part)
        self.filter(step, piece.variables)
        step.show(
            joined("f(", THETA, GIVEN, COUNTS, ")"),
            self.kernel(piece.integrand),
            relation=PROPORTIONAL,
        )
        step.say("The prior expectation of ", L_1, " is")
        constant = self.constant(step, subscript("C", 1), part, "theta constant")
        self.means(step, [f"theta_{i + 1}" for i in range(len(self.rows))], constant)
        step = self.step("The evidence")
        step.say("With N observations in all, the probability of the counts is")
        step.show(
            probability := joined("P(", COUNTS, ")"),
            Name("C_1 C_2 N! / prod_j r_j!", r"C_1 \, C_2 \, \frac{N!}{\prod_j r_j!}"),
        )
        if not self.is_symbolic:
            self.decimal(step, probability, self.posterior.evidence)


def _rho(row: str) -> Name:
    return joined(RHO, "(", label(row), ")")


def _likelihood_name(row: str) -> Name:
    return Name(f"L_2^({label(row).text})", f"L_2^{{({label(row).latex})}}")


def _varying(product: sympy.Expr) -> sympy.Expr:
    variables = [s for s in product.free_symbols if s.name.startswith(("rho_", "d_"))]
    return product.as_independent(*variables, as_Add=False)[1]


def _by_block(form: Parametrization, factors: Sequence[Factor]) -> list[list[Factor]]:
    place = {name: t for t, block in enumerate(form.shares) for name in block}
    groups: list[list[Factor]] = [[] for _ in form.shares]
    for polynomial, power in factors:
        parts: list[Factor] = [(polynomial, power)]
        if len(polynomial.terms) == 1:
            ((monomial, c),) = polynomial.terms.items()
            parts = [(Polynomial.variable(name), e * power) for name, e in monomial]
            parts += [(Polynomial.constant(c), power)] if c != 1 else []
        for part in parts:
            groups[max((place[name] for name in part[0].variables), default=0)].append(part)
    return groups


def _given(
    blocks: Sequence[Block], t: int, factors: Sequence[Factor]
) -> tuple[Integrand, dict[sympy.Expr, sympy.Expr]]:
    """The integrand over the blocks from t on, and what its own symbols stand for.

    Earlier variables move into the coefficients. A long coefficient gets a symbol, to save time.
    """
    earlier = {name for block in blocks[:t] for name in block}
    homes = homes_of(blocks)
    symbols: dict[sympy.Expr, sympy.Expr] = defaultdict(sympy.Dummy)

    def coefficient(terms: dict[Monomial, Scalar]) -> Scalar:
        value = Polynomial(terms)
        if len(terms) > 3 or value.degree() > 3:
            return symbols[value.to_sympy()]
        return dehomogenise(value, homes).to_sympy()

    def collected(polynomial: Polynomial) -> Polynomial:
        slices: dict[Monomial, dict[Monomial, Scalar]] = defaultdict(dict)
        for monomial, c in polynomial.terms.items():
            inside = tuple(pair for pair in monomial if pair[0] not in earlier)
            slices[inside][tuple(pair for pair in monomial if pair[0] in earlier)] = c
        return Polynomial({monomial: coefficient(terms) for monomial, terms in slices.items()})

    integrand = Integrand(tuple(blocks[t:]), tuple((collected(f), n) for f, n in factors))
    return integrand, {symbol: value for value, symbol in symbols.items()}
