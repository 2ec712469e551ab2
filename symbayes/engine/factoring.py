"""One polynomial at a time: its simplest forms, given that each block sums to 1."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from math import comb, prod
from typing import NamedTuple, TypeAlias

from flint import fmpq

from symbayes.numbers.polynomial import Monomial, Polynomial, multiply_monomials, raise_monomial
from symbayes.numbers.scalars import Scalar

Homes: TypeAlias = Mapping[str, tuple[str, ...]]
"""For each variable, the variables of its block."""

# Factoring is only a short cut, so it is not tried where it could be slow.
_MOST_TERMS, _MOST_VARIABLES, _HIGHEST_DEGREE = 300, 12, 64
_MOST_POSITIVE_TERMS, _MOST_BLOCKS = 20_000, 24


class Factored(NamedTuple):
    constant: Scalar
    monomial: Monomial
    factors: tuple[tuple[Polynomial, int], ...]


def homes_of(blocks: Iterable[Iterable[str]]) -> dict[str, tuple[str, ...]]:
    return {name: block for block in map(tuple, blocks) for name in block}


def blocks_in(polynomial: Polynomial, homes: Homes) -> list[tuple[str, ...]]:
    found = {homes[name][0]: homes[name] for name in polynomial.variables}
    return [found[first] for first in sorted(found)]


def is_linear(polynomial: Polynomial) -> bool:
    return all(not m or (len(m) == 1 and m[0][1] == 1) for m in polynomial.terms)


def has_negative_term(polynomial: Polynomial) -> bool:
    return any(type(c) is fmpq and c.p < 0 for c in polynomial.terms.values())


def homogenise(polynomial: Polynomial, block: Sequence[str]) -> Polynomial:
    """Raise every term to the same degree in the block, with powers of the block's sum."""
    names = polynomial.variables.intersection(block)
    layers: dict[int, dict[Monomial, Scalar]] = defaultdict(dict)
    for monomial, c in polynomial.terms.items():
        layers[sum(e for name, e in monomial if name in names)][monomial] = c
    if len(layers) < 2:
        return polynomial
    total = Polynomial.linear(dict.fromkeys(block, fmpq(1)))
    result = Polynomial({})
    for degree in range(min(layers), max(layers) + 1):
        result = result * total + Polynomial(layers[degree])
    return result


def dehomogenise(polynomial: Polynomial, homes: Homes) -> Polynomial:
    """The normal form, without the last variable of any block: equal functions get equal forms."""
    return polynomial.substitute(
        {
            block[-1]: Polynomial.linear(dict.fromkeys(block[:-1], -1), 1)
            for block in blocks_in(polynomial, homes)
        }
    )


def positive_form(polynomial: Polynomial, homes: Homes) -> Polynomial:
    """An equal polynomial without negative terms, if homogenising finds one, or else the same.

    Only the parts that still have a negative term are homogenised, one block after another,
    so 1 - x(1 - y(1 - ...)) stays as short as it is.
    """
    terms: list[tuple[Monomial, Scalar]] = []
    pending: list[tuple[Monomial, Polynomial]] = [((), polynomial)]
    while pending:
        prefix, part = pending.pop()
        negative = [m for m, c in part.terms.items() if type(c) is fmpq and c < 0]
        if not negative:
            terms += [(multiply_monomials(prefix, m), c) for m, c in part.terms.items()]
            continue
        shortest = min(negative, key=len)
        if not part.variables or len(terms) + len(pending) > _MOST_POSITIVE_TERMS:
            return polynomial
        # The block that leaves the fewest terms undoes an expanded s a + (1 - s) b.
        blocks = blocks_in(part, homes)
        if shortest and (_is_chain(part) or len(blocks) > _MOST_BLOCKS):
            blocks = [homes[shortest[0][0]]]
        blocks = [
            each for each in blocks if _homogeneous_size(part, [each]) <= _MOST_POSITIVE_TERMS
        ]
        if not blocks:
            return polynomial
        block, form = min(
            ((each, homogenise(part, each)) for each in blocks), key=lambda pair: len(pair[1].terms)
        )
        slices: dict[Monomial, dict[Monomial, Scalar]] = defaultdict(dict)
        for monomial, c in form.terms.items():
            inside = tuple(pair for pair in monomial if homes[pair[0]][0] == block[0])
            slices[inside][tuple(pair for pair in monomial if pair not in inside)] = c
        pending += [(multiply_monomials(prefix, m), Polynomial(s)) for m, s in slices.items()]
    return Polynomial.collect(terms) if has_negative_term(polynomial) else polynomial


def shorter_form(polynomial: Polynomial, homes: Homes) -> Polynomial:
    """The positive form if that has fewer terms, as a mixture typed with 1 - p does."""
    if _is_chain(polynomial) or not has_negative_term(polynomial):
        return polynomial
    if len(blocks_in(polynomial, homes)) > _MOST_BLOCKS:
        return polynomial
    positive = positive_form(polynomial, homes)
    return positive if len(positive.terms) < len(polynomial.terms) else polynomial


def _is_chain(polynomial: Polynomial) -> bool:
    """Whether each term holds the last one's variables, as in 1 - x(1 - y(1 - z))."""
    ordered = sorted(polynomial.terms, key=len)
    return len(ordered) > 3 and all(set(a) < set(b) for a, b in pairwise(ordered))


def factor(polynomial: Polynomial, homes: Homes, whole_power: bool = True) -> Factored:
    """Split off the constant and the monomial, and factor the rest into primitive polynomials.

    Under a power that is not whole, factors that might change sign are left together.
    """
    if len(polynomial.terms) < 2:
        monomial, c = next(iter(polynomial.terms.items()), ((), fmpq(0)))
        return Factored(c, tuple([pair for pair in monomial if len(homes[pair[0]]) > 1]), ())
    if lone := [name for name in polynomial.variables if len(homes[name]) == 1]:
        ones = dict.fromkeys(lone, Polynomial.constant(1))
        return factor(polynomial.substitute(ones), homes, whole_power)
    blocks = blocks_in(polynomial, homes)
    if is_linear(polynomial):
        if len(blocks) == 1:
            if () in polynomial.terms:
                return factor(homogenise(polynomial, blocks[0]), homes, whole_power)
            first, *others = polynomial.terms.values()
            if len(others) + 1 == len(blocks[0]) and all(c == first for c in others):
                return Factored(first, (), ())
        return _primitive(polynomial, homes, whole_power)
    content = _monomial_content(polynomial)
    if content:
        parts = [(Polynomial({content: 1}), 1), (_without(polynomial, content), 1)]
    else:
        parts = _split(polynomial, blocks, homes, whole_power)
    if not parts:
        return _primitive(polynomial, homes, whole_power)
    constant, monomial = fmpq(1), ()
    factors: list[tuple[Polynomial, int]] = []
    for part, times in parts:
        piece = factor(part, homes, whole_power)
        constant = constant * piece.constant**times
        monomial = multiply_monomials(monomial, raise_monomial(piece.monomial, times))
        factors += [(each, e * times) for each, e in piece.factors]
    return Factored(constant, monomial, tuple(factors))


def _homogeneous_size(polynomial: Polynomial, blocks: Sequence[Sequence[str]]) -> int:
    return prod(comb(polynomial.degree(block) + len(block) - 1, len(block) - 1) for block in blocks)


def _split(
    polynomial: Polynomial, blocks: Sequence[Sequence[str]], homes: Homes, whole_power: bool
) -> list[tuple[Polynomial, int]]:
    """Proper factors, of the polynomial as it is or once homogenised; none if there are none."""
    signed = has_negative_term(polynomial)
    if (
        not polynomial.is_rational
        or (len(polynomial.terms) == 2 and not signed)
        or len(polynomial.terms) > _MOST_TERMS
        or len(polynomial.variables) > _MOST_VARIABLES
        or polynomial.degree() > _HIGHEST_DEGREE
    ):
        return []
    forms = [polynomial]
    if signed and len(blocks) <= 4 and _homogeneous_size(polynomial, blocks) <= _MOST_TERMS:
        forms.append(reduce(homogenise, blocks, polynomial))
    for form in forms:
        if len(form.terms) < 2:
            return [(form, 1)]
        names = sorted(form.variables)
        constant, found = form.to_flint(names).factor()
        if len(found) == 1 and found[0][1] == 1:
            continue
        parts = [(Polynomial.from_flint(part, names), int(times)) for part, times in found]
        if not whole_power:
            signs = [_sign(part, homes) for part, _ in parts]
            constant *= prod(sign**times for sign, (_, times) in zip(signs, parts, strict=True))
            parts = [(part * sign, times) for sign, (part, times) in zip(signs, parts, strict=True)]
            if constant < 0 or any(has_negative_term(positive_form(p, homes)) for p, _ in parts):
                continue
        return [(Polynomial.constant(constant), 1), *parts]
    return []


def _monomial_content(polynomial: Polynomial) -> Monomial:
    first, *others = polynomial.terms
    shared = dict(first)
    for monomial in others:
        shared = {name: min(e, shared[name]) for name, e in monomial if name in shared}
        if not shared:
            break
    return tuple(shared.items())


def _without(polynomial: Polynomial, content: Monomial) -> Polynomial:
    shared = dict(content)
    return Polynomial(
        {
            tuple((n, left) for n, e in monomial if (left := e - shared.get(n, 0))): c
            for monomial, c in polynomial.terms.items()
        }
    )


def _sign(polynomial: Polynomial, homes: Homes) -> int:
    """The sign at the centre of the simplices."""
    if not has_negative_term(polynomial):
        return 1
    centre = {name: fmpq(1, len(homes[name])) for name in polynomial.variables}
    return -1 if polynomial.evaluate(centre) < 0 else 1


def _primitive(polynomial: Polynomial, homes: Homes, whole_power: bool) -> Factored:
    """Scaled to coprime integer coefficients, so that proportional factors become equal."""
    if not polynomial.is_rational:
        return Factored(fmpq(1), (), ((polynomial, 1),))
    content = reduce(fmpq.gcd, polynomial.terms.values())
    if whole_power and _sign(polynomial, homes) < 0:
        content = -content
    return Factored(content, (), ((polynomial if content == 1 else polynomial * (1 / content), 1),))
