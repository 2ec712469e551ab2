"""Covariances, without the digits that a difference of moments would lose."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from typing import Any

from flint import arb, fmpq

from symbayes.engine.integral import (
    working_precision,
)
from symbayes.engine.proven.spreads import Pair, SpreadRequest
from symbayes.engine.request import Request, Value
from symbayes.errors import TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.posterior import constancy
from symbayes.posterior.distribution import Distribution, PosteriorPiece, shares
from symbayes.posterior.specification import Part


def covariances(
    distribution: Distribution, pairs: Sequence[tuple[Polynomial, Polynomial]], request: Request
) -> list[Value]:
    singles = list(dict.fromkeys(f for pair in pairs for f in pair))
    names = {name for f in singles for name in f.variables}
    of_name = _components(distribution, names)
    components = {f: {c for name in f.variables for c in of_name[name]} for f in singles}
    linked = [(f, g) for f, g in dict.fromkeys(pairs) if components[f] & components[g]]
    products, squares = [f * g for f, g in linked], []
    if request.bits is not None:
        # A covariance's error is bounded through the variances of its monomials.
        request = SpreadRequest(**vars(request))
        monomials = dict.fromkeys(m for pair in linked for f in pair for m in f.terms)
        squares = [Polynomial({monomial: fmpq(1)}) ** 2 for monomial in monomials]
    values = distribution.moments([*singles, *products, *squares], request)
    sharper = _sharper(distribution, request)
    means = dict(zip(singles, values, strict=False))
    found, is_fixed = {}, cache(partial(constancy.is_fixed, distribution))
    with working_precision(request):
        for (f, g), joint in zip(linked, values[len(singles) :], strict=False):
            value = joint - means[f] * means[g]
            if isinstance(value, arb) and value.rel_accuracy_bits() < request.bits:
                with suppress(KeyError, TooExpensiveError):
                    value = min(value, to_ball(sharper(f, g)), key=arb.rad)
            if not (constancy.straddles_zero(value) and (is_fixed(f) or is_fixed(g))):
                found[f, g] = value
    return [found.get(pair, fmpq(0)) for pair in pairs]


def _sharper(
    distribution: Distribution, request: Request
) -> Callable[[Polynomial, Polynomial], Value]:
    """Covariances that are built up from those of monomials in the cores."""

    @cache
    def weighted(pieces: tuple[PosteriorPiece, ...]) -> list[tuple[Value, PosteriorPiece]]:
        live = [piece for piece in pieces if not piece.integral.reduced.is_zero]
        return list(zip(shares(live, request), live, strict=True))

    @cache
    def in_part(part: Part, m: Monomial, n: Monomial) -> Pair:
        each = [
            (w, piece.integral.pair(piece.product(m), piece.product(n), request))
            for w, piece in weighted(tuple(distribution.pieces(part, dict(m + n))))
        ]
        if len(each) == 1:
            return each[0][1]
        first, second = (sum(w * pair[side] for w, pair in each) for side in (0, 1))
        between = sum(w * (c + (a - first) * (b - second)) for w, (a, b, c) in each)
        return Pair(first, second, between)

    def of_monomials(m: Monomial, n: Monomial) -> Value:
        left, right = dict(distribution.split(m)), dict(distribution.split(n))
        pairs = (in_part(p, left.get(p, ()), right.get(p, ())) for p in left | right)
        return reduce(Pair.times, pairs).covariance

    return lambda f, g: sum(
        to_ball(c) * to_ball(d) * of_monomials(m, n)
        for m, c in f.terms.items()
        for n, d in g.terms.items()
        if m and n
    )


def _components(distribution: Distribution, names: Collection[str]) -> dict[str, set[Any]]:
    """For each variable, what it depends on: those that share nothing are independent."""
    found: dict[str, set[Any]] = {}
    for part in distribution.parts:
        own = [name for name in names if distribution.owner(name) is part]
        if not own:
            continue
        first, *others = distribution.pieces(part, own)
        for name in own:
            inside = {0} if others else first.integral.components(first.variables[name])
            found[name] = {(part, component) for component in inside}
    return found
