"""Sums of products of polynomials, kept factored. FLINT multiplies out and factors again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import comb, prod
from typing import Any, TypeAlias

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symbayes.numbers.scalars import normal, to_sympy

Term: TypeAlias = tuple[fmpq, dict[sympy.Expr, Any]]
"""A coefficient, and the exponent of each base: an int, or else a SymPy expression."""

# Past these sizes a sum is left as it stands, so that tidying is never the slow step.
_MOST_TERMS = 50_000
_MOST_FACTORING_WORK = 3e8
_MOST_FACTORED_DEGREE = 400


def multiply(terms: Sequence[Term]) -> Term:
    coefficient, powers = fmpq(1), {}  # type: Term
    for c, factors in terms:
        coefficient *= c
        for base, exponent in factors.items():
            powers[base] = powers[base] + exponent if base in powers else exponent
    return coefficient, {base: _plain(e) for base, e in powers.items() if e != 0}


def power(term: Term, exponent: int) -> Term:
    return term[0] ** exponent, {base: e * exponent for base, e in term[1].items()}


def _plain(exponent: Any) -> Any:
    return exponent if type(exponent) is int or not exponent.is_Integer else int(exponent)


def primitive(polynomial: sympy.Expr) -> Term:
    """An expanded polynomial as a rational times one that is not negative at 1/2, 1/2..."""
    if polynomial.is_Rational:
        return normal(polynomial), {}
    content, rest = polynomial.primitive()
    middle = fmpq(0)
    for term in sympy.Add.make_args(rest):
        c, monomial = term.as_coeff_Mul()
        degree = 0 if term.is_Rational else sum(map(int, monomial.as_powers_dict().values()))
        middle += normal(c) / 2**degree
    if middle < 0 or (middle == 0 and rest.could_extract_minus_sign()):
        content, rest = -content, -rest
    return normal(content), {rest: 1}


def is_linear(expr: sympy.Expr) -> bool:
    """Is it a rational combination of symbols, plus a rational?"""
    return all(
        term.is_Rational or term.as_coeff_Mul(rational=True)[1].is_Symbol
        for term in sympy.Add.make_args(expr)
    )


def length(term: Term) -> int:
    """Roughly the number of terms that it prints."""
    return sum(len(sympy.Add.make_args(base)) for base in term[1])


def add(terms: Sequence[Term]) -> Term | None:
    """The factored sum of products of expanded polynomials, or None if it would be too large.

    Every exponent is a positive int.
    """
    bases = {base for _, factors in terms for base in factors}
    symbols = sorted(
        set().union(*(base.free_symbols for base in bases)), key=sympy.default_sort_key
    )
    if not symbols:
        return sum((c for c, _ in terms), fmpq(0)), {}
    ring = fmpq_mpoly_ctx.get(("x", len(symbols)), "lex")
    position = {symbol: i for i, symbol in enumerate(symbols)}
    converted = {base: _to_flint(base, position, ring) for base in bases}
    if sum(_size({base: (converted[base], e) for base, e in f.items()}) for _, f in terms) > (
        _MOST_TERMS + len(terms)
    ):
        return None
    parts = [
        prod((converted[base] ** e for base, e in factors.items()), start=ring.constant(c))
        for c, factors in terms
    ]
    while len(parts) > 1:
        parts = [sum(parts[i + 1 : i + 2], parts[i]) for i in range(0, len(parts), 2)]
    if parts[0].is_zero():
        return fmpq(0), {}
    content, factors = _factor(parts[0])
    found = [power(primitive(_to_sympy(f, symbols)), int(e)) for f, e in factors]
    return multiply([(fmpq(content), {}), *found])


def _size(factors: dict[sympy.Expr, tuple[fmpq_mpoly, int]]) -> int:
    """A bound on the number of terms in a product."""
    choices = prod(comb(len(f) + e - 1, e) for f, e in factors.values())
    if choices == 1:
        return 1
    degrees: Counter[int] = Counter()
    for f, e in factors.values():
        degrees.update({i: int(d) * e for i, d in enumerate(f.degrees()) if d})
    total = sum(int(f.total_degree()) * e for f, e in factors.values())
    return min(choices, prod(d + 1 for d in degrees.values()), comb(total + len(degrees), total))


def _factor(polynomial: fmpq_mpoly) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]]]:
    degree = int(polynomial.total_degree())
    bits = max(c.height_bits() for c in polynomial.coeffs())
    if degree > _MOST_FACTORED_DEGREE or len(polynomial) * degree * bits > _MOST_FACTORING_WORK:
        return polynomial.factor_squarefree()
    return polynomial.factor()


def _to_flint(base: sympy.Expr, position: dict[sympy.Expr, int], ring: Any) -> fmpq_mpoly:
    terms = {}
    for term in sympy.Add.make_args(base):
        c, monomial = term.as_coeff_Mul()
        exponents = [0] * len(position)
        if not term.is_Rational:
            for symbol, exponent in monomial.as_powers_dict().items():
                exponents[position[symbol]] = int(exponent)
        terms[tuple(exponents)] = normal(c)
    return ring.from_dict(terms)


def _to_sympy(polynomial: fmpq_mpoly, symbols: Sequence[sympy.Expr]) -> sympy.Expr:
    return sympy.Add(
        *(
            sympy.Mul(to_sympy(c), *(s ** int(e) for s, e in zip(symbols, es, strict=True) if e))
            for es, c in polynomial.terms()
        )
    )
