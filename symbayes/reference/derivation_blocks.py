"""The derivation of a censored or polynomial model: factors over Dirichlet blocks."""

from __future__ import annotations

from collections.abc import Hashable

import sympy

from symbayes.engine.integrand import Integrand
from symbayes.engine.reduction import Reduced
from symbayes.models.censored import CensoredModel
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.text import quoted
from symbayes.posterior.specification import Part
from symbayes.reference.derivation_document import PROPORTIONAL
from symbayes.reference.derivation_math import Name, letter, subscript
from symbayes.reference.derivation_steps import Writer

L, C = letter("L"), letter("C")
# A count with a longer label keeps its number, as a line cannot break inside a subscript.
_LONGEST_NAME = 30


class BlocksWriter(Writer):
    @property
    def kind(self) -> str:
        censored = isinstance(self.posterior.experiment, CensoredModel)
        return "censored model" if censored else "polynomial model"

    def write(self) -> None:
        (part,) = self.posterior.distribution.parts
        (piece,) = self.posterior.distribution.pieces(part)
        self._name_things()
        self._model(part)
        step = self.step("The posterior density")
        kernel = self.formulas["kernel"] = self.kernel(piece.integrand)
        step.say("The prior's density times the likelihood:")
        step.show(letter("f"), kernel, relation=PROPORTIONAL)
        self._reduction(piece.integral.reduced, piece.integrand)
        step = self.step("The constant and the means")
        step.say("The prior expectation of ", L, " is")
        constant = self.constant(step, C, part, "constant")
        step.say(
            "The posterior mean of a variable is the prior expectation of ", L,
            " times that variable, over ", C, ".",
        )  # fmt: skip
        shown = [name for name in piece.variables if not name.startswith("1-")]
        self.means(step, shown, constant)

    def _name_things(self) -> None:
        model = self.posterior.experiment
        if self.labels and isinstance(model, CensoredModel):
            for i, category in enumerate(model.categories, 1):
                self.names[f"theta_{i}"] = subscript("theta", category)
        for j, (key, count) in enumerate(self.posterior.counts.items() if self.labels else (), 1):
            if str(count) == f"n_{j}" and not isinstance(key, Polynomial):
                name = subscript("n", *self._members(key))
                if len(name.text) <= _LONGEST_NAME:
                    self.names[f"n_{j}"] = name

    def _members(self, key: Hashable) -> list[str]:
        if not isinstance(key, frozenset):
            return [str(key)]
        return [c for c in getattr(self.posterior.experiment, "categories", ()) if c in key]

    def _model(self, part: Part) -> None:
        step = self.step("The model")
        (prior,) = self.posterior.distribution.prior_pieces(part)
        blocks, factors = prior.integrand.blocks, prior.integrand.factors
        step.say("The prior is" + (" made of independent blocks:" if len(blocks) > 1 else ""))
        self.dirichlets(step, blocks)
        if factors:
            step.say("with its density multiplied by")
            step.show(letter("w"), self.product(factors))
        self.filter(step, prior.variables)
        legend: list[str | sympy.Expr] = []
        for key, count in self.posterior.counts.items():
            if (
                is_symbolic(count)
                and str(count) not in self.names
                and not isinstance(key, Polynomial)
            ):
                seen = " or ".join(map(quoted, self._members(key)))
                legend += ["; " if legend else "Here ", count, f" counts {seen}"]
        if legend:
            step.say(*legend, ".")
        step.say("The likelihood is")
        likelihood = self.formulas["likelihood"] = self.product(part.likelihood)
        step.show(L, likelihood)
        self.notes(step)

    def _reduction(self, reduced: Reduced, integrand: Integrand) -> None:
        """Groups split into a total and shares, and the blocks that come out as Dirichlets."""
        free = [block for block in reduced.free if len(block) > 1]
        paths = {name: list(reduced.path(name)) for name in integrand.parameters}
        grouped = {name: path for name, path in paths.items() if len(path) > 1}
        if not free:
            return
        step = self.step("Independent Dirichlets")
        # A share keeps its variable's name in the engine, so here it needs another.
        renamed = {name: f"share#{name}" for name in grouped}
        for name, share in renamed.items():
            shown = self.name(name)
            self.names[share] = Name(
                f"share({shown.text})", rf"\operatorname{{share}}({shown.latex})"
            )
        totals = dict.fromkeys(total for path in grouped.values() for total in path[1:])
        for k, total in enumerate(totals, 1):
            self.names[total] = subscript("tau", k)
        if grouped:
            step.say("Write each group of variables as its total, times the shares within it:")
        for name, path in grouped.items():
            factors = map(sympy.Symbol, [renamed[name], *path[1:]])
            step.show(self.expression(Polynomial.variable(name)), sympy.Mul(*factors))
        rest = " of each other, and of the rest" if reduced.cores else ""
        step.say(f"In the posterior, these are independent{rest}:")
        self.dirichlets(step, ({renamed.get(u, u): b for u, b in each.items()} for each in free))
