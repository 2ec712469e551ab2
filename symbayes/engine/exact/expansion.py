"""Plain expansion: multiply the product out in FLINT, and integrate it term by term.

The cost is the number of terms, about N^dimension. Every other method is tested against this
one, so it stays plain.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import comb, lcm, log2, prod
from operator import mul
from typing import Any

from flint import fmpq, fmpz, fmpz_mpoly_ctx

from symbayes.engine import cost
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import Plan
from symbayes.engine.queries import MonomialQueries
from symbayes.engine.request import Request, Value
from symbayes.numbers.polynomial import Polynomial


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    if not (core.is_polynomial and core.is_rational):
        return
    names = list(core.parameters)
    lengths: dict[str, float] = {}
    terms, bits, seconds, total = 1.0, 0.0, 0.0, 0
    homogeneous = True
    for polynomial, power in core.factors:
        n = int(power)
        highest: dict[str, int] = {}
        for monomial in polynomial.terms:
            highest.update({v: e for v, e in monomial if e > highest.get(v, 0)})
        for name, exponent in highest.items():
            lengths[name] = lengths.get(name, 1.0) + cost.real(n * exponent)
        orders = {sum(e for _, e in monomial) for monomial in polynomial.terms}
        homogeneous = homogeneous and len(orders) == 1
        total += n * max(orders)
        own = _multisets(n, len(polynomial.terms))
        sides = sorted(lengths.values())
        box = min(prod(sides[: len(sides) - homogeneous]), 1e100)
        own_bits = cost.real(n) * (1 + max(c.height_bits() for c in polynomial.terms.values()))
        heap = terms * own * (cost.multiply(bits, own_bits) - 0.7 * cost.CALL)
        bits += own_bits
        terms = min(terms * own, box, _multisets(total, len(sides) + 1 - homogeneous))
        seconds += min(heap, 3 * cost.multiply(box * (bits + 64)))
    weight_bits = cost.real(total) * log2(total + 2)
    each_term = len(names) * (
        3 * cost.CALL + cost.multiply(weight_bits / len(names), weight_bits / 2)
    )
    seconds += 1e-4 + terms * (each_term + 2 * len(queries) * cost.add(weight_bits))
    size = cost.storage(terms, 2 * bits + weight_bits + 500 * len(names))
    yield Plan("expansion", seconds, size, lambda: _run(core, queries), f"{terms:.3g} terms")


def _multisets(size: int, kinds: int) -> float:
    return cost.real(comb(size + kinds - 1, min(size, kinds - 1, 200)))


def _run(core: Integrand, queries: Sequence[Product]) -> list[Value]:
    names = list(core.parameters)
    context = fmpz_mpoly_ctx.get(("x", len(names)), "lex")
    expanded, scale = context.constant(1), fmpq(1)
    for polynomial, power in core.factors:
        denominator = lcm(*(int(c.q) for c in polynomial.terms.values()))
        expanded *= _integral_form(polynomial * denominator, names, context) ** int(power)
        scale /= fmpz(denominator) ** int(power)
    if expanded.is_zero():
        return [fmpq(0)] * len(queries)
    columns = (list(map(int, column)) for column in zip(*expanded.monoms(), strict=True))
    exponents = dict(zip(names, columns, strict=True))
    weights = expanded.coeffs()
    tallies = []
    for block in core.blocks:
        # E prod u^e = prod (b)_e / (b_+)_(e_+), with every b = p / q counted in units of 1 / q.
        q = lcm(*(int(b.q) for b in block.values()))
        starts = {name: int((b * q).p) for name, b in block.items()}
        sums = list(map(sum, zip(*(exponents[name] for name in block), strict=True)))
        whole = sum(starts.values())
        for name, start in starts.items():
            if highest := max(exponents[name]):
                table = _partial_products(range(start, start + q * highest, q))
                weights = [w * table[e] for w, e in zip(weights, exponents[name], strict=True)]
        rest = _partial_products(range(whole + q * (max(sums) - 1), whole - 1, -q))[::-1]
        if min(sums) < max(sums):
            weights = [w * rest[e] for w, e in zip(weights, sums, strict=True)]
        scale /= rest[0]
        tallies.append((q, starts, whole, sums))

    def moment(monomial: Any) -> fmpq:
        values, divisor = weights, fmpz(1)
        for q, starts, whole, sums in tallies:
            steps = [(v, i) for v, e in monomial if v in starts for i in range(e)]
            for done, (name, i) in enumerate(steps):
                pairs = zip(values, exponents[name], strict=True)
                values = [w * (starts[name] + q * (e + i)) for w, e in pairs]
                bottoms = {e: whole + q * (e + done) for e in set(sums)}
                common = fmpz(lcm(*bottoms.values()))
                divisor *= common
                if len(bottoms) > 1:
                    factors = {e: common // bottom for e, bottom in bottoms.items()}
                    values = [w * factors[e] for w, e in zip(values, sums, strict=True)]
        return fmpq(sum(values), divisor) * scale

    wanted = MonomialQueries(queries)
    return wanted.combine([moment(monomial) for monomial in wanted.monomials])


def _integral_form(polynomial: Polynomial, names: list[str], context: Any) -> Any:
    return context.from_dict({m: c.p for m, c in polynomial.to_flint(names).terms()})


def _partial_products(factors: range) -> list[fmpz]:
    return list(accumulate(factors, mul, initial=fmpz(1)))
