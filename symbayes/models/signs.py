"""Checks of a polynomial on a product of simplices: is it zero, and is it negative somewhere?"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import Any, TypeAlias

from flint import arb, ctx, fmpq, fmpq_poly

from symbayes.engine.factoring import Homes, blocks_in, positive_form
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, normal

Point: TypeAlias = dict[str, fmpq]
Blocks: TypeAlias = Sequence[Sequence[str]]

_STARTS = 6
# Terms that one search may evaluate, which keeps it to a fraction of a second.
_WORK = 20_000
# Past this degree, homogenising and finding roots are slow, and a line is tried on a grid.
_HIGH_DEGREE = 40
_GRID = 32


def _random_point(blocks: Blocks, random: Random, bits: int) -> Point:
    point: Point = {}
    for block in blocks:
        parts = [1 + random.getrandbits(bits) for _ in block]
        total = sum(parts)
        point |= {name: fmpq(part, total) for name, part in zip(block, parts, strict=True)}
    return point


def generic_point(blocks: Blocks) -> Point:
    """A polynomial that vanishes here vanishes everywhere, but for a chance near degree / 2^64."""
    return _random_point(blocks, Random(0), 64)


def _enclosure(polynomial: Polynomial, point: Point) -> arb:
    # Terms of high degree cancel, at a cost of about two bits a degree.
    with ctx.workprec(256 + 2 * polynomial.degree()):
        return polynomial.evaluate({v: arb(point[v]) for v in polynomial.variables}, to_ball)


def vanishes(polynomial: Polynomial, point: Point) -> bool:
    if polynomial.is_rational and _enclosure(polynomial, point) != 0:
        return False
    value = normal(polynomial.evaluate(point))
    return (value if type(value) is fmpq else value.expand().cancel()) == 0


def negative_point(polynomial: Polynomial, homes: Homes) -> Point | None:
    """A point where the polynomial is proven negative, if a search finds one.

    The search minimises along lines that trade one variable of a block for another. With one
    free variable and a moderate degree, that finds the least value.
    """
    if any(type(c) is not fmpq and c.free_symbols for c in polynomial.terms.values()):
        return None
    degree = polynomial.degree()
    signed = positive_form(polynomial, homes) if degree <= _HIGH_DEGREE else polynomial
    if all(c > 0 for c in signed.terms.values()):
        return None
    nearby = Polynomial({m: _rational(c) for m, c in polynomial.terms.items()})
    blocks = _blocks(polynomial, homes)
    lines = [block for block in blocks if len(block) > 1]
    freedom = sum(len(block) - 1 for block in lines)
    starts = _STARTS if freedom > 1 else 1
    steps = min(4 * freedom - 3, _WORK // (starts * len(nearby.terms) * (1 + degree // 8)))
    random = Random(0)
    for _ in range(starts):
        point = _random_point(blocks, random, 8)
        for step in range(max(steps, 1) if lines else 0):
            point |= _lowest(nearby, point, *random.sample(lines[step % len(lines)], 2))
        if _enclosure(polynomial, point) < 0:
            return point
    return None


def _blocks(polynomial: Polynomial, homes: Homes) -> Blocks:
    """The polynomial's variables by block, with one more to stand for the rest of each."""
    used = polynomial.variables
    return [
        [name for name in block if name in used] + [n for n in block if n not in used][:1]
        for block in blocks_in(polynomial, homes)
    ]


def _rational(value: Scalar) -> fmpq:
    if type(value) is fmpq:
        return value
    mantissa, exponent = to_ball(value).mid().man_exp()
    return mantissa * fmpq(2) ** exponent


def _lowest(polynomial: Polynomial, point: Point, first: str, second: str) -> Point:
    total = point[first] + point[second]

    def at(share: Any) -> dict[str, Any]:
        return {first: total * share, second: total * (1 - share)}

    if polynomial.degree() > _HIGH_DEGREE:
        grid = (at(fmpq(i, _GRID)) for i in range(_GRID + 1))
        return min(grid, key=lambda moved: _enclosure(polynomial, point | moved).mid())
    along = polynomial.evaluate(point | at(fmpq_poly([0, 1])), lambda c: fmpq_poly([c]))
    turns = along.derivative().complex_roots() if along.degree() > 1 else []
    roots = (float(root.real) for root, _ in turns)
    shares = [fmpq(round(root * 2**48), 2**48) for root in roots if 0 < root < 1]
    return at(min([fmpq(0), fmpq(1), *shares], key=along))
