"""The steps of a derivation that hold for any model: density, Dirichlets, constant and means."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import sympy

from symbayes.engine.formulas.sums import power_product
from symbayes.engine.integrand import Block, Factor, Integrand
from symbayes.errors import ImproperError, NoExactFormError, SymbayesError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import decimal_text
from symbayes.numbers.scalars import Scalar, to_sympy
from symbayes.posterior.expansion import Formulas
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.specification import Part
from symbayes.reference.derivation_document import ABOUT, DISTRIBUTED, Step
from symbayes.reference.derivation_math import Name, letter

# About two pages. A longer formula is kept in ``formulas``, and not printed.
_MOST_PRINTED_NODES = 4000
_MOST_PRINTED_BITS = 200
_DIGITS = 10


def joined(*parts: Name | str) -> Name:
    names = [Name(part, part) if isinstance(part, str) else part for part in parts]
    return Name("".join(name.text for name in names), "".join(name.latex for name in names))


GIVEN = Name(" | ", r"\mid ")
SPACE = Name(" ", r"\,")


class Writer:
    """Gathers steps, the names of their symbols, and the formulas that a user may take away."""

    def __init__(self, posterior: Posterior, labels: bool) -> None:
        self.posterior, self.labels = posterior, labels
        self.steps: list[Step] = []
        self.names: dict[str, Name] = {}
        self.formulas: dict[str, Any] = {}
        self.is_symbolic = any(to_sympy(n).free_symbols for n in posterior.counts.values())

    def step(self, title: str) -> Step:
        self.steps.append(Step(title))
        return self.steps[-1]

    def name(self, variable: str) -> Name:
        return self.names.get(variable) or letter(variable)

    def expression(self, polynomial: Polynomial) -> sympy.Expr:
        """The hidden second variable of a Beta is written as 1 minus the first."""
        hidden = [name for name in polynomial.variables if name.startswith("1-")]
        rests = {sympy.Symbol(name): 1 - sympy.Symbol(name[2:]) for name in hidden}
        return polynomial.to_sympy().xreplace(rests)

    def product(self, factors: Iterable[Factor]) -> sympy.Expr:
        return power_product((self.expression(f), to_sympy(n)) for f, n in factors)

    def kernel(self, integrand: Integrand) -> sympy.Expr:
        monomials = ((Polynomial.variable(u), b - 1) for u, b in integrand.parameters.items())
        return self.product((*monomials, *integrand.factors))

    def dirichlets(self, step: Step, blocks: Iterable[Block]) -> None:
        for block in blocks:
            variables = [self.expression(Polynomial.variable(name)) for name in block]
            parameters = map(to_sympy, block.values())
            if len(block) > 1:
                left, law = sympy.Function("")(*variables), sympy.Function("Dirichlet")(*parameters)
                step.show(left, law, relation=DISTRIBUTED)

    def attempt(self, step: Step, left: Name, find: Callable[[], sympy.Expr]) -> sympy.Expr | None:
        """Show a formula, or say why there is none."""
        try:
            formula = find()
        except (TooExpensiveError, NoExactFormError, ImproperError) as error:
            step.say("There is no formula for ", left, f": {error}.")
            return None
        if _is_printable(formula):
            step.show(left, formula)
        else:
            step.say("The formula for ", left, " is too long to print.")
        return formula

    def constant(self, step: Step, left: Name, part: Part, key: str) -> sympy.Expr | None:
        formulas = Formulas(self.posterior.distribution, self.is_symbolic)
        formula = self.attempt(step, left, lambda: without_small_betas(formulas.of_part(part)))
        if formula is not None:
            self.formulas[key] = formula
        return formula

    def means(self, step: Step, variables: Sequence[str], constant: sympy.Expr | None) -> None:
        """Those that are short: in closed form, or else as decimals."""
        if constant is None or (constant.free_symbols and not _is_short(constant)):
            return
        for variable in variables:
            left = joined(Name("E[", r"\operatorname{E}["), self.name(variable), "]")
            if constant.free_symbols:
                self.attempt(step, left, partial(self.posterior.mean, variable))
            else:
                self.decimal(step, left, partial(self.posterior.mean, variable))

    def decimal(self, step: Step, left: Name, find: Callable[..., Any]) -> None:
        try:
            text = decimal_text(find(digits=_DIGITS + 2), _DIGITS)
        except SymbayesError:
            return
        mantissa, _, exponent = text.partition("e")
        latex = rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else text
        step.show(left, Name(text, latex), relation=ABOUT)

    def filter(self, step: Step, variables: Mapping[str, Polynomial]) -> None:
        """The public variables that are not the prior's own."""
        mixed = {name: f for name, f in variables.items() if name not in f.variables}
        if mixed:
            step.say("The prior's own variables give")
        for name, polynomial in mixed.items():
            step.show(sympy.Symbol(name), self.expression(polynomial))

    def notes(self, step: Step) -> None:
        for note in self.posterior.distribution.specification.notes:
            step.say(note)


def without_small_betas(formula: sympy.Expr) -> sympy.Expr:
    """1 / B(1, 2) as 2, and the like."""
    small = (f for f in formula.atoms(sympy.beta) if all(x.is_Integer and x < 9 for x in f.args))
    return formula.xreplace({f: f.doit() for f in small})


def _is_short(constant: sympy.Expr) -> bool:
    series = constant.atoms(sympy.hyper, sympy.appellf1)
    return not constant.has(sympy.Sum) and sum(len(each.free_symbols) for each in series) <= 6


def _is_printable(formula: sympy.Expr) -> bool:
    for count, node in enumerate(sympy.preorder_traversal(formula)):
        long = node.is_Rational and max(abs(node.p), node.q).bit_length() > _MOST_PRINTED_BITS
        if long or count > _MOST_PRINTED_NODES:
            return False
    return True


def conjugate_blocks(integrand: Integrand) -> list[Block] | None:
    """The Dirichlet blocks that it is, if every factor is a monomial."""
    b: dict[str, Scalar] = integrand.parameters
    for polynomial, power in integrand.factors:
        if len(polynomial.terms) > 1:
            return None
        for name, exponent in next(iter(polynomial.terms)):
            b[name] = b[name] + exponent * power
    return [{name: b[name] for name in block} for block in integrand.blocks]
