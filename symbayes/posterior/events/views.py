"""The posterior of some variables, as a sum of integrals in which they are polynomials."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product
from math import prod
from typing import TypeAlias

from flint import fmpq

from symbayes.engine.factoring import factor, homes_of, is_linear, positive_form
from symbayes.engine.integral import Integral
from symbayes.engine.integrand import Factor, Integrand
from symbayes.engine.plan import NotApplicable
from symbayes.errors import TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.posterior.distribution import Distribution, PosteriorPiece
from symbayes.posterior.events.changes import fresh_names, substituted
from symbayes.posterior.events.linear import MOST_PIECES, barycentric
from symbayes.posterior.specification import Part, Space
from symbayes.structure.polytope import triangulate

View: TypeAlias = list[PosteriorPiece]


def charted(distribution: Distribution, names: Collection[str]) -> View:
    """In the coordinates that the model computes in."""
    owned = _by_part(distribution, names)
    return _joined([distribution.pieces(part, own) for part, own in owned.items()], owned)


def flattened(distribution: Distribution, names: Collection[str]) -> View:
    """On triangulations of the priors' own spaces, where variables such as lambda are linear."""
    owned = _by_part(distribution, names)
    views = [distribution.pieces(part, own) for part, own in owned.items()]
    curved = [
        not all(is_linear(piece.variables[name]) for piece in view for name in own)
        for view, own in zip(views, owned.values(), strict=True)
    ]
    if not any(curved):
        raise NotApplicable
    return _joined(
        [
            _triangulated(part, own) if is_curved else view
            for (part, own), view, is_curved in zip(owned.items(), views, curved, strict=True)
        ],
        owned,
    )


def space_factors(distribution: Distribution, form: Polynomial) -> dict[Polynomial, fmpq] | None:
    """The density's factors and powers on the priors' own spaces, if the form is linear there."""
    powers: dict[Polynomial, fmpq] = defaultdict(fmpq)
    for part, names in _by_part(distribution, form.variables).items():
        space = part.space()
        if not (is_linear(form) and _is_linear_in(space, names)):
            return None
        rows = space.constraints
        homes = homes_of(rows)
        on_simplices = sum(map(len, rows)) == len(homes) and all(
            c == 1 for row in rows for c in row.values()
        )
        for f, power in (*space.factors, *substituted(part.likelihood, space.variables)):
            if type(power) is not fmpq or not f.is_rational:
                return None
            parts = [(f, 1)]
            if on_simplices or len(f.terms) == 1:
                _, monomial, sums = factor(f, homes, whole_power=False)
                parts = [(Polynomial.variable(name), e) for name, e in monomial]
                parts += [(positive_form(each, homes), e) for each, e in sums]
            for each, times in parts:
                powers[each] += times * power
    return powers


def _is_linear_in(space: Space, names: Sequence[str]) -> bool:
    rational = all(type(c) is fmpq for row in space.constraints for c in row.values())
    return rational and all(n in space.variables and is_linear(space.variables[n]) for n in names)


def _by_part(distribution: Distribution, names: Collection[str]) -> dict[Part, list[str]]:
    owned: dict[Part, list[str]] = {}
    for name in sorted(names):
        owned.setdefault(distribution.owner(name), []).append(name)
    return owned


def _triangulated(part: Part, names: Sequence[str]) -> View:
    space = part.space()
    if not _is_linear_in(space, names):
        raise NotApplicable
    coordinates = list(dict.fromkeys(name for row in space.constraints for name in row))
    factors = (*space.factors, *substituted(part.likelihood, space.variables))
    view = []
    for vertices, volume in triangulate(space.constraints, limit=MOST_PIECES):
        block, forms = barycentric(vertices, coordinates, fresh_names(coordinates))
        weight = Polynomial.constant(volume), fmpq(1)
        integrand = Integrand((block,), (weight, *substituted(factors, forms)))
        variables = {name: space.variables[name].substitute(forms) for name in names}
        view.append(PosteriorPiece(Integral(integrand), variables))
    return view


def _joined(views: list[View], owned: dict[Part, list[str]]) -> View:
    """The product of independent parts. Hidden variables may share names, so all are tagged."""
    if len(views) == 1:
        return views[0]
    if prod(map(len, views)) > MOST_PIECES:
        raise TooExpensiveError(f"the posterior falls into more than {MOST_PIECES} pieces")
    joined = []
    for pieces in product(*views):
        blocks, factors, variables = [], list[Factor](), dict[str, Polynomial]()
        for tag, (piece, names) in enumerate(zip(pieces, owned.values(), strict=True)):
            integrand = piece.integrand
            tagged = {name: Polynomial.variable(f"{tag}:{name}") for name in integrand.parameters}
            blocks += [{f"{tag}:{n}": b for n, b in block.items()} for block in integrand.blocks]
            factors += substituted(integrand.factors, tagged)
            variables |= {name: piece.variables[name].substitute(tagged) for name in names}
        joined.append(PosteriorPiece(Integral(Integrand(tuple(blocks), tuple(factors))), variables))
    return joined
