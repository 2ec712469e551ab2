"""Whether a polynomial is constant on a posterior's support: balls cannot show a zero."""

from __future__ import annotations

from typing import TYPE_CHECKING

from flint import arb

from symbayes.engine.factoring import dehomogenise, homes_of
from symbayes.engine.request import Value
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial

if TYPE_CHECKING:
    from symbayes.posterior.distribution import Distribution, PosteriorPiece


def is_fixed(distribution: Distribution, polynomial: Polynomial) -> bool:
    # Normal forms grow exponentially along a chain, and two values mostly settle the question.
    if not _value_at(distribution, polynomial, 0).overlaps(_value_at(distribution, polynomial, 1)):
        return False
    forms = _flattened(distribution, polynomial)
    return len(forms) == 1 and not forms[0].variables


def is_zero(distribution: Distribution, polynomial: Polynomial) -> bool:
    return is_fixed(distribution, polynomial) and not _flattened(distribution, polynomial)[0]


def _value_at(distribution: Distribution, polynomial: Polynomial, tilt: int) -> arb:
    """At the centre of each part's first piece or, with a tilt, at another point."""
    point = {}
    for part in dict.fromkeys(map(distribution.owner, polynomial.variables)):
        names = [name for name in polynomial.variables if distribution.owner(name) is part]
        piece, u = distribution.pieces(part, names)[0], {}
        for block in piece.integrand.blocks:
            weights = {v: 1 + tilt * k * k for k, v in enumerate(block)}
            total = sum(weights.values())
            u.update({v: arb(weight) / total for v, weight in weights.items()})
        point.update({name: piece.variables[name].evaluate(u, to_ball) for name in names})
    return to_ball(polynomial.evaluate(point, to_ball))


def _flattened(distribution: Distribution, polynomial: Polynomial) -> list[Polynomial]:
    """Its distinct normal forms over the pieces."""
    forms = [polynomial]
    for part in dict.fromkeys(map(distribution.owner, polynomial.variables)):
        names = [name for name in polynomial.variables if distribution.owner(name) is part]
        forms = [
            _restrict(form, piece, names, part.name)
            for piece in distribution.pieces(part, names)
            for form in forms
        ]
        forms = list(dict.fromkeys(forms))
    return forms


def _restrict(form: Polynomial, piece: PosteriorPiece, names: list[str], tag: str) -> Polynomial:
    homes = homes_of(piece.integrand.blocks)
    # Tagged, as a piece's own variables may be named like another part's.
    tagged = {name: Polynomial.variable(f"{tag}:{name}") for name in homes}
    return form.substitute(
        {name: dehomogenise(piece.variables[name], homes).substitute(tagged) for name in names}
    )


def straddles_zero(value: Value) -> bool:
    return isinstance(value, arb) and value.contains(0)
