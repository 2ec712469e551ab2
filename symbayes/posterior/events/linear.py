"""Linear conditions cut simplices into polytopes, and those fall into simplices again.

On each new simplex the old variables are linear forms, so u^(b - 1) becomes one more factor.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from flint import fmpq

from symbayes.engine.integrand import Block, Integrand
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import normal
from symbayes.posterior.events.changes import fresh_names, grouped, substituted
from symbayes.posterior.events.conditions import Conditions, blocks_of, slopes
from symbayes.structure.polytope import triangulate

MOST_PIECES = 500


def barycentric(
    vertices: Sequence[dict[str, fmpq]], variables: Sequence[str], names: Iterator[str]
) -> tuple[Block, dict[str, Polynomial]]:
    """A flat block with one variable for each vertex, and the variables as forms in it."""
    corners = dict(zip(names, vertices, strict=False))
    forms = {
        name: Polynomial.linear({new: vertex.get(name, 0) for new, vertex in corners.items()})
        for name in variables
    }
    return dict.fromkeys(corners, fmpq(1)), forms


def cut(
    integrand: Integrand, conditions: Conditions, merge: bool, wall: bool = False
) -> list[Integrand]:
    """Integrands whose sum is the integral over the event.

    With ``merge``, variables that the conditions treat alike are cut as one total: fewer pieces,
    but factors that are no longer linear. With ``wall``, the sum is instead the integral over
    0 < f < h of the one condition f, divided by h, as h falls to 0.
    """
    tables = slopes(blocks_of(integrand.blocks, conditions), conditions)
    columns: list[dict[str, tuple]] = []
    for table in tables:
        columns.append({})
        for column, names in table.items():
            # Within one simplex the event is a cone, which leaves the other variables alone.
            if len(tables) == 1 and not any(column):
                continue
            if merge:
                integrand, total, _ = grouped(integrand, names)
                names = [total]
            columns[-1] |= dict.fromkeys(names, column)
    moved = {name: column for each in columns for name, column in each.items()}
    rows = [{name: column[i] for name, column in moved.items()} for i in range(len(conditions))]
    parameters = integrand.parameters
    touched = [block for block in integrand.blocks if not moved.keys().isdisjoint(block)]
    others = [block for block in integrand.blocks if moved.keys().isdisjoint(block)]
    left = {name: b for block in touched for name, b in block.items() if name not in moved}
    sums = [dict.fromkeys(each, fmpq(1)) for each in columns]
    pieces = []
    for vertices, volume in triangulate(sums, rows, MOST_PIECES):
        if wall:
            heights = [sum(rows[0][name] * c for name, c in each.items()) for each in vertices]
            vertices = tuple(v for v, height in zip(vertices, heights, strict=True) if not height)
            if len(vertices) < len(heights) - 1 or not (vertices or left):
                continue
            volume = volume / max(heights)
        block, forms = barycentric(vertices, list(moved), fresh_names(parameters))
        factors = (
            (Polynomial.constant(volume), fmpq(1)),
            *((forms[name], normal(parameters[name] - 1)) for name in moved),
            *substituted(integrand.factors, forms),
        )
        pieces.append(Integrand((*others, block | left), tuple(f for f in factors if f[1] != 0)))
    return pieces
