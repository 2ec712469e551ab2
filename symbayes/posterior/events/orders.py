"""Orders among the cells of a plain Dirichlet: chains, "which is largest", and any other tree.

The cells are independent Gamma variables over their sum, and the sum cancels from c u > c' u'.
With whole shapes each density is a polynomial times exp(-y), and sums of such functions stay so
under products and integration up to a point. So the tree is integrated out from its leaves.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import log2, prod
from typing import TypeAlias

from flint import fmpq, fmpq_poly, fmpz

from symbayes.engine import cost
from symbayes.engine.integrand import Integrand, is_count
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.request import Request
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.scalars import Scalar, normal
from symbayes.posterior.events.conditions import Conditions, blocks_of, slopes
from symbayes.posterior.events.order_digits import Link, seconds, tree_probability

Function: TypeAlias = dict[fmpq, fmpq_poly]
"""The sum of p(y) exp(-rate y), as {rate: p}."""

_METHOD = "a tree of Gamma variables"
_MOST_PRODUCTS = 5000


def order_plan(integrand: Integrand, conditions: Conditions, request: Request) -> Plan:
    blocks = blocks_of(integrand.blocks, conditions)
    if len(blocks) != 1 or blocks_of(blocks, [f for f, _ in integrand.factors]):
        raise NotApplicable
    cells = {
        column: names for column, names in slopes(blocks, conditions)[0].items() if any(column)
    }
    shapes = [normal(sum(blocks[0][name] for name in names)) for names in cells.values()]
    rows = [{i: c for i, c in enumerate(row) if c} for row in zip(*cells, strict=True)]
    if any(map(is_symbolic, shapes)) or any(len(row) != 2 for row in rows):
        raise NotApplicable
    links = _forest(rows)
    plans = list(_exact_plan(shapes, links))
    if bits := request.bits:
        time = seconds(len(shapes), bits)
        plans.append(Plan(_METHOD, time, 0, lambda: [tree_probability(shapes, links, bits)]))
    if not plans:
        raise NotApplicable
    return min(plans, key=lambda plan: plan.seconds)


def _exact_plan(shapes: list[Scalar], links: list[Link]) -> Iterator[Plan]:
    if not all(map(is_count, shapes)):
        return
    rates, products = [{fmpq(1)} for _ in shapes], 0
    for child, parent, scale, above in links:
        sent = {rate * scale for rate in rates[child]} | (set() if above else {fmpq(0)})
        products += len(sent) * len(rates[parent])
        if products > _MOST_PRODUCTS:
            return
        rates[parent] = {a + b for a in rates[parent] for b in sent}
    degree = cost.real(sum(shapes))
    size = degree * log2(degree * len(shapes) + 2)
    yield Plan(
        _METHOD,
        products * degree * (cost.gcd(size) / 2 + 1e-6),
        cost.storage(3 * degree * max(map(len, rates)), size),
        lambda: [_integrate(list(map(int, shapes)), links)],
    )


def _forest(rows: list[dict[int, fmpq]]) -> list[Link]:
    """Links from the leaves inwards. Cells that lie above go first: they add no new rates."""
    rows, links = list(rows), []
    while rows:
        uses = Counter(cell for row in rows for cell in row)
        leaves = [
            (c < 0, k, i) for k, row in enumerate(rows) for i, c in row.items() if uses[i] == 1
        ]
        if not leaves:
            raise NotApplicable
        below, k, child = min(leaves)
        row = rows.pop(k)
        (parent,) = row.keys() - {child}
        links.append(Link(child, parent, -row[parent] / row[child], not below))
    return links


def _tail(p: fmpq_poly, rate: fmpq) -> fmpq_poly:
    """The q for which q(y) exp(-rate y) is the integral of p exp(-rate y) beyond y."""
    terms, term = [], fmpq(0)
    for k, c in reversed(list(enumerate(p.coeffs()))):
        terms.append(term := (c + (k + 1) * term) / rate)
    return fmpq_poly(terms[::-1])


def _integrate(shapes: list[int], links: list[Link]) -> fmpq:
    functions: list[Function] = [
        {fmpq(1): fmpq_poly([0] * (a - 1) + [1], fmpz.fac_ui(a - 1))} for a in shapes
    ]
    for child, parent, scale, above in links:
        stretch = fmpq_poly([0, scale])
        sent = {rate * scale: _tail(p, rate)(stretch) for rate, p in functions[child].items()}
        if not above:
            whole = sum(q[0] for q in sent.values())
            sent = {rate: -q for rate, q in sent.items()} | {fmpq(0): fmpq_poly([whole])}
        joined: Function = defaultdict(fmpq_poly)
        for rate, p in functions[parent].items():
            for other, q in sent.items():
                joined[rate + other] += p * q
        functions[parent] = joined
    roots = set(range(len(shapes))) - {link.child for link in links}
    return prod(sum(_tail(p, rate)[0] for rate, p in functions[root].items()) for root in roots)
