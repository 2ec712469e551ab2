"""Integrals over cut triangles and squares in plain fractions, as an independent route."""

from fractions import Fraction
from itertools import pairwise

import sympy

X, Y, T = sympy.symbols("X Y T")
TRIANGLE = [(0, 0), (1, 0), (0, 1)]
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]


def clip(polygon, form):
    """The part of a convex polygon where a linear expression in X and Y is positive."""
    kept = []
    for a, b in pairwise([*polygon, *polygon[:1]]):
        here, there = (Fraction(str(form.subs({X: p[0], Y: p[1]}))) for p in (a, b))
        if here >= 0:
            kept.append(a)
        if here * there < 0:
            share = here / (here - there)
            kept.append(tuple(u + share * (v - u) for u, v in zip(a, b, strict=True)))
    return kept


def integrate(expression, polygon):
    """By Green's theorem, along the edges."""
    terms = sympy.Poly(expression, X, Y).integrate(X).terms()
    total = sympy.Integer(0)
    for (x0, y0), (x1, y1) in pairwise([*polygon, *polygon[:1]]):
        x, y = (sympy.Poly([b - a, a], T, domain="QQ") for a, b in ((x0, x1), (y0, y1)))
        along = sum((x**i * y**j * c for (i, j), c in terms), sympy.Poly(0, T))
        total += along.integrate().eval(1) * sympy.Rational(y1 - y0)
    return total


def probability(density, polygon, forms):
    part = polygon
    for form in forms:
        part = clip(part, form)
    return integrate(density, part) / integrate(density, polygon)
