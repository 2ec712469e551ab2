"""A posterior as a probabilistic program, in no particular language."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from symbayes.engine.factoring import homes_of, positive_form
from symbayes.errors import TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.posterior.approximate.density import Array, to_float
from symbayes.posterior.approximate.draws import main_names
from symbayes.posterior.approximate.region import Region, are_simplices, variables_of
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.specification import Part

# Stan's and C++'s words, ArviZ's dimensions, and the program's own names.
_RESERVED = re.compile(
    "for|in|while|repeat|until|if|then|else|true|false|target|functions|model|data|parameters|"
    "quantities|transformed|generated|profile|return|break|continue|print|reject|fatal_error|"
    "int|real|complex|array|tuple|void|lower|upper|offset|multiplier|jacobian|simplex|ordered|"
    "positive_ordered|(\\w+_)?(vector|matrix)|cholesky_factor_\\w+|var|struct|typedef|export|auto|"
    "extern|static|get_lp|increment_log_prob|chain|draw|powers|factors|likelihood|v_\\w*|"
    "(block|prior|free|centre|directions|gauge|reach|jacobian)_[0-9]+|\\w*(__|_lpdf|_lpmf|_lupdf|_lupmf)"
)


def identifier(name: str) -> str:
    """The name itself where every language allows it, and otherwise a safe one that is its own."""
    if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and not _RESERVED.fullmatch(name):
        return name
    return "v_" + re.sub("[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):x}x", name)


@dataclass(frozen=True)
class Simplex:
    """A block with the density prod x^(b - 1), which need not be proper."""

    b: list[float]


@dataclass(frozen=True)
class Polytope:
    """x = centre + step * (1 - exp(-g)) / g, for step = directions * free.

    The gauge g = max(-step / centre) is 1 where the step meets a face, so this maps all of R^d
    onto the inside. Its log Jacobian is -g + (d - 1) log((1 - exp(-g)) / g).
    """

    centre: Array
    directions: Array


@dataclass
class Program:
    """Variables are placed as (block, position). ``outputs`` holds scalars and vectors by name."""

    blocks: list[Simplex | Polytope] = field(default_factory=list)
    places: dict[str, tuple[int, int]] = field(default_factory=dict)
    factors: list[Polynomial] = field(default_factory=list)
    powers: list[float] = field(default_factory=list)
    outputs: dict[str, Polynomial | list[Polynomial]] = field(default_factory=dict)

    def add_block(self, names: list[str], block: Simplex | Polytope) -> None:
        self.blocks.append(block)
        self.places.update({name: (len(self.blocks), j) for j, name in enumerate(names)})

    def expression(self, polynomial: Polynomial, first: int, power: str) -> str:
        """With positions counted from ``first``. Nothing that a user wrote is in it but numbers."""
        terms = []
        for monomial, c in polynomial.terms.items():
            words = [] if c == 1 and monomial else [repr(to_float(c))]
            for name, exponent in monomial:
                block, position = self.places[name]
                word = f"block_{block}[{position + first}]"
                words.append(word if exponent == 1 else f"{word}{power}{exponent}")
            terms.append(" * ".join(words))
        return " + ".join(terms).replace("+ -", "- ") or "0.0"


def program_of(distribution: Distribution) -> Program:
    program, values = Program(), dict[str, Polynomial]()
    for part in distribution.parts:
        values |= _add_part(program, distribution, part)
    for name in main_names(distribution):
        selection = distribution.select(name)
        if all(v in values for f in selection.polynomials for v in f.variables):
            each = [f.substitute(values) for f in selection.polynomials]
            program.outputs[identifier(name)] = each[0] if selection.is_scalar else each
    return program


def _add_part(program: Program, distribution: Distribution, part: Part) -> Mapping[str, Polynomial]:
    """On simplices where the prior has a single chart, and otherwise on its polytope."""
    space = part.space()
    try:
        pieces = distribution.prior_pieces(part)
    except TooExpensiveError:
        pieces = []
    blocks: tuple[dict[str, Scalar], ...] = ()
    if len(pieces) == 1 or are_simplices(space.constraints):
        blocks, factors = pieces[0].integrand.blocks, pieces[0].integrand.factors
        variables = pieces[0].variables
    else:
        names, factors, variables = variables_of(space.constraints), space.factors, space.variables
        region = Region(names, space.constraints)
        centre = region.project(np.zeros((region.size, 1)))[:, 0]
        program.add_block(names, Polytope(centre, region.directions))
    lone = {name: Polynomial.constant(1) for block in blocks if len(block) == 1 for name in block}
    for block in blocks:
        if len(block) > 1:
            program.add_block(list(block), Simplex([to_float(b) for b in block.values()]))
    homes = homes_of(blocks)
    for f, power in (*factors, *((f.substitute(variables), n) for f, n in part.likelihood)):
        f = f.substitute(lone)
        if power != 0 and f.variables:
            program.factors.append(positive_form(f, homes) if blocks else f)
            program.powers.append(to_float(power))
    return {name: variables[name].substitute(lone) for name in variables}
