"""Proven digits for a tree of comparisons among Gamma variables, at any shapes.

In x = log g, shifted so that each comparison is plain, the line is cut into cells. On a cell every
function is a polynomial in 0 <= s <= 1 whose ball coefficients hold it at each s. As s^k >= 0
there, products and integrals of such polynomials hold the products and integrals of the functions.

Two errors are added. A density exp(a x - e^x) is entire, so Cauchy's estimate on |s| = 4 bounds
the rest of its series. And it is taken as 0 outside a window, whose outside has mass at most
exp(-a (e^d - 1 - d)) on each side, by Chernoff's bound at distance d from log a.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, log, log2
from typing import NamedTuple

from flint import arb, arb_poly, arb_series, ctx, fmpq

from symbayes.engine.plan import NotApplicable
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar

# The most that the log densities together may change on the circle of Cauchy's estimate.
_GROWTH = 24
_SPARE_BITS = (24, 80, 250, 1000)


class Link(NamedTuple):
    """The variable ``child`` lies above, or else below, ``scale`` times its ``parent``."""

    child: int
    parent: int
    scale: fmpq
    above: bool


class _Density(NamedTuple):
    shape: arb
    shift: arb
    start: arb
    stop: arb

    def growth(self, x: arb, radius: arb) -> arb:
        y = (x + self.shift).exp()
        return abs(self.shape - y) * radius + y * (radius.expm1() - radius)

    def on_cell(self, x: arb, width: arb, terms: int) -> arb_poly:
        t = x + self.shift
        y, s = t.exp(), arb_series([0, width], prec=terms)
        series = (self.shape * s - y * (s.exp() - 1)).exp()
        rest = self.growth(x, 4 * width).exp() * 2 / 4**terms
        height = (self.shape * t - y - self.shape.lgamma()).exp() * width
        return (arb_poly(series.coeffs()) + arb(0, rest.abs_upper())) * height


def seconds(size: int, bits: int) -> float:
    return size * (bits + 24) * (size + 4) * 2e-5 * (1 + (bits / 60) ** 2)


def tree_probability(shapes: Sequence[Scalar], links: Sequence[Link], bits: int) -> arb:
    """``links`` run from the leaves inwards. Smaller probabilities need wider windows."""
    cap, terms = ctx.cap, bits // 2 + _GROWTH
    lost = ceil(2 * log2(2 + float(to_ball(sum(shapes)))))
    try:
        ctx.cap = terms
        with ctx.workprec(ctx.prec + lost):
            for spare in _SPARE_BITS:
                value = _integrate(shapes, links, (bits + spare) * log(2), terms)
                if value.rel_accuracy_bits() >= bits:
                    return value
    finally:
        ctx.cap = cap
    raise NotApplicable


def _integrate(shapes: Sequence[Scalar], links: Sequence[Link], depth: float, terms: int) -> arb:
    shifts = [arb(0)] * len(shapes)
    for link in reversed(links):
        shifts[link.child] = shifts[link.parent] + arb(link.scale).log()
    densities, outside = [], arb(0)
    for shape, shift in zip(map(to_ball, shapes), shifts, strict=True):
        ends = [(shape.log() - shift + _reach(shape, depth, side)).mid() for side in (-1, 1)]
        for distance in (end + shift - shape.log() for end in ends):
            outside += (-shape * (distance.expm1() - distance)).exp()
        densities.append(_Density(shape, shift, *ends))
    cells = _cells(densities)
    # For each variable, its function on the cells of its window.
    functions = [
        {
            k: each.on_cell(x, w, terms)
            for k, (x, w) in enumerate(cells)
            if each.start <= x < each.stop
        }
        for each in densities
    ]
    for child, parent, _, above in links:
        passed = arb(0)
        for k in sorted(functions[child].keys() | functions[parent].keys(), reverse=above):
            partial = functions[child].get(k, arb_poly()).integral()
            whole = partial(1)
            if k in functions[parent]:
                mass = passed + whole - partial if above else passed + partial
                functions[parent][k] = _truncated(functions[parent][k] * mass, terms)
            passed += whole
    value = arb(1)
    for root in set(range(len(shapes))) - {link.child for link in links}:
        value *= sum((p.integral()(1) for p in functions[root].values()), arb(0))
    return value + arb(0, outside.abs_upper())


def _reach(shape: arb, depth: float, side: int) -> arb:
    """A signed distance from log(shape) at which the log density has fallen by ``depth``."""
    distance = (side * min(arb(1), 1 / shape.sqrt().mid())).mid()
    while not shape * (distance.expm1() - distance) > depth:
        distance = (distance * 1.1).mid()
    return distance


def _cells(densities: Sequence[_Density]) -> list[tuple[arb, arb]]:
    """Starts and widths of cells that cover every window, and begin anew where one does."""
    cells, width = [], arb(1)
    x = min(each.start for each in densities)
    while True:
        active = [each for each in densities if each.start <= x < each.stop]
        ahead = [each.start for each in densities if each.start > x]
        if active:
            width *= 2
            while not sum(each.growth(x, 4 * width) for each in active) < _GROWTH:
                width /= 2
            end = min([(x + width).mid(), *ahead])
            cells.append((x, end - x))
            x = end
        elif ahead:
            x = min(ahead)
        else:
            return cells


def _truncated(polynomial: arb_poly, terms: int) -> arb_poly:
    coefficients = polynomial.coeffs()
    rest = sum(map(abs, coefficients[terms:]), arb(0))
    return arb_poly(coefficients[:terms]) + arb(0, rest.abs_upper())
