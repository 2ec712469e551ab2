"""Orders among the cells of a plain Dirichlet: chains, "which is largest", and any other tree.

The cells are independent Gamma variables over their sum, and the sum cancels from c u > c' u'.
With whole shapes each density is a polynomial times exp(-y), and sums of such functions stay so
under products and integration up to a point. So the tree is integrated out from its leaves.
"""

from __future__ import annotations

from collections import defaultdict
from math import log2
from typing import Any, TypeAlias

from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz

from symbayes.engine import cost
from symbayes.engine.integrand import Integrand, is_count
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.request import Request, Value
from symbayes.posterior.events.conditions import Conditions, blocks_of, slopes

Function: TypeAlias = dict[fmpq, Any]
"""The sum of p(y) exp(-rate y), as {rate: p}."""
Link: TypeAlias = tuple[int, int, fmpq, bool]
"""A cell, its parent, and whether the cell lies above (or else below) scale * parent."""

_MOST_RATES = 5000


def order_plan(integrand: Integrand, conditions: Conditions, request: Request) -> Plan:
    blocks = blocks_of(integrand.blocks, conditions)
    if len(blocks) != 1 or blocks_of(blocks, [f for f, _ in integrand.factors]):
        raise NotApplicable
    cells = {
        column: names for column, names in slopes(blocks, conditions)[0].items() if any(column)
    }
    shapes = [sum(blocks[0][name] for name in names) for names in cells.values()]
    rows = [{i: c for i, c in enumerate(row) if c} for row in zip(*cells, strict=True)]
    if not all(map(is_count, shapes)) or any(len(row) != 2 for row in rows):
        raise NotApplicable
    links, roots = _forest(rows, len(shapes))
    rates = [{fmpq(1)} for _ in shapes]
    products = 0
    for cell, parent, scale, above in links:
        sent = {rate * scale for rate in rates[cell]} | (set() if above else {fmpq(0)})
        products += len(sent) * len(rates[parent])
        if products > _MOST_RATES:
            raise NotApplicable
        rates[parent] = {a + b for a in rates[parent] for b in sent}
    degree = cost.real(sum(shapes))
    if request.bits is None:
        bits = degree * log2(degree * len(shapes) + 2)
        step = cost.gcd(bits) / 2 + 1e-6
    else:
        bits, step = request.bits + 64, 1e-5 * (1 + request.bits / 300)

    def run() -> list[Value]:
        return [_integrate([int(a) for a in shapes], links, roots, request.bits is None)]

    size = cost.storage(3 * degree * max(map(len, rates)), bits)
    return Plan("a tree of Gamma variables", products * degree * step, size, run)


def _forest(rows: list[dict[int, fmpq]], size: int) -> tuple[list[Link], list[int]]:
    """Links from the leaves inwards. Cells that lie above go first: they add no new rates."""
    rows, links = list(rows), []
    while rows:
        uses = [cell for row in rows for cell in row]
        leaves = [(c < 0, k, cell) for k, row in enumerate(rows) for cell, c in row.items()]
        leaves = [leaf for leaf in leaves if uses.count(leaf[2]) == 1]
        if not leaves:
            raise NotApplicable
        below, k, cell = min(leaves)
        row = rows.pop(k)
        (parent,) = row.keys() - {cell}
        links.append((cell, parent, -row[parent] / row[cell], not below))
    return links, sorted(set(range(size)) - {link[0] for link in links})


def _integrate(shapes: list[int], links: list[Link], roots: list[int], exact: bool) -> Value:
    ring, number = (fmpq_poly, fmpq) if exact else (arb_poly, arb)
    factorial = fmpz.fac_ui if exact else arb.fac_ui
    functions: list[Function] = [
        {fmpq(1): ring([0] * (a - 1) + [1 / number(factorial(a - 1))])} for a in shapes
    ]

    def tail(p: Any, rate: fmpq, scale: fmpq) -> Any:
        """The q for which q(y) exp(-rate scale y) integrates p exp(-rate y) beyond scale y."""
        terms, term = [], number(0)
        for k, c in reversed(list(enumerate(p.coeffs()))):
            term = (c + (k + 1) * term) / rate
            terms.append(term if scale == 1 else term * number(scale) ** k)
        return ring(terms[::-1])

    for cell, parent, scale, above in links:
        sent = {rate * scale: tail(p, rate, scale) for rate, p in functions[cell].items()}
        if not above:
            whole = sum(q[0] for q in sent.values())
            sent = {rate: -q for rate, q in sent.items()} | {fmpq(0): ring([whole])}
        joined: Function = defaultdict(ring)
        for rate, p in functions[parent].items():
            for other, q in sent.items():
                joined[rate + other] += p * q
        functions[parent] = joined
    value = number(1)
    for root in roots:
        value *= sum(tail(p, rate, fmpq(1))[0] for rate, p in functions[root].items())
    return value
