"""Changes of variables that turn Dirichlet blocks into independent axes.

A block becomes either one Gamma variable for each of its own, which keeps sparse factors sparse,
or the shares of a binary tree, which has one axis fewer.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import combinations
from math import comb, prod
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq

from symbayes.engine.integrand import Block, Integrand, Product, expand
from symbayes.engine.proven.problem import Axis, Key, Power, Problem
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.scalars import Scalar, normal

Terms: TypeAlias = dict[Monomial, Scalar]

# A linear form has up to 2^(size - 1) terms in the shares of a block.
_LARGEST_TREE = 9
_MOST_TERMS = 20_000
# Tables with this many axes are seldom affordable, so their factors share that limit.
_WIDE = 7
# The most axes in one table: 16 cannot be afforded even with a few nodes on each.
WIDEST = 15


def problems(core: Integrand, queries: Sequence[Product]) -> Iterator[Problem]:
    """The core in shares, and with its larger blocks in Gamma variables."""
    allowed = []
    if all(to_ball(power) > 0 for _, power in core.factors):
        allowed = [i for i, block in enumerate(core.blocks) if _suits_gamma(core, block)]
    large = [i for i, block in enumerate(core.blocks) if len(block) > _LARGEST_TREE]
    if set(large) <= set(allowed):
        for gammas in [large] if large == allowed else [large, allowed]:
            if _stays_small(core, gammas):
                yield _Change(core, gammas).problem([expand(query) for query in queries])


def _stays_small(core: Integrand, gammas: Collection[int]) -> bool:
    """No factor can have very many terms in the shares. One that does links too many axes."""
    trees = {name: i for i, block in enumerate(core.blocks) if i not in gammas for name in block}
    shared = 0
    for f, _ in core.factors:
        blocks = [core.blocks[i] for i in {trees[name] for name in f.variables if name in trees}]
        terms = prod((f.degree(block) + 1) ** (len(block) - 1) for block in blocks)
        shared += terms if sum(len(block) - 1 for block in blocks) >= _WIDE else 0
        gamma_axes = sum(name not in trees for name in f.variables)
        if max(terms, shared) > _MOST_TERMS or gamma_axes > WIDEST:
            return False
    return True


def _suits_gamma(core: Integrand, block: Block) -> bool:
    return len(block) > 2 and all(
        len({sum(e for name, e in monomial if name in block) for monomial in f.terms}) == 1
        for f, _ in core.factors
        if not f.variables.isdisjoint(block)
    )


class _Change:
    """Rewrites the factors block by block. A share takes over the name of a variable."""

    def __init__(self, core: Integrand, gammas: Collection[int]) -> None:
        self.factors = [(dict(f.terms), power) for f, power in core.factors]
        self.supports = [set(f.variables) for f, _ in core.factors]
        self.low: dict[str, Scalar] = {}
        self.total: dict[str, Scalar] = {}
        self.paths: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self.radial: dict[str, tuple[int, arb]] = {}
        self.log_scale = self.log_constant = arb(0)
        for i, block in enumerate(core.blocks):
            mass = to_ball(sum(block.values(), fmpq(0)))
            self.log_scale += mass.lgamma() - sum(to_ball(b).lgamma() for b in block.values())
            if i not in gammas:
                self._split(block)
                continue
            for f, power in core.factors:
                mass += to_ball(power) * f.degree(block)
            self.log_scale -= mass.lgamma()
            self.low |= block
            for name in block:
                self.radial[name] = i, mass
                self.paths[name].append((name, 0))

    def _split(self, block: Block) -> None:
        """Join first the variables that the heavier factors treat alike."""
        groups, mass = {name: [name] for name in block}, dict(block)
        inside = [i for i, each in enumerate(self.supports) if not each.isdisjoint(block)]
        weights = [abs(float(to_ball(self.factors[i][1]))) for i in inside]

        def difference(pair: tuple[str, str]) -> float:
            counts = [len(self.supports[i].intersection(pair)) for i in inside]
            return sum(w * (0, 1, -1)[count] for w, count in zip(weights, counts, strict=True))

        while len(groups) > 1:
            left, right = min(combinations(groups, 2), key=difference)
            for side, group in enumerate((groups[left], groups[right])):
                for name in group:
                    self.paths[name].append((right, side))
            groups[left] += groups.pop(right)
            self.low[right] = mass[left]
            self.total[right] = mass[left] = mass[left] + mass[right]
            for i in inside:
                terms, power = self.factors[i]
                if self.supports[i] & {left, right}:
                    self.supports[i].add(left)
                    terms, degree = _join(terms, left, right)
                    self.factors[i] = terms, power
                    self.total[right] += power * degree
        (root,) = groups
        for i in inside:
            terms, power = self.factors[i]
            rest = ((tuple(p for p in m if p[0] != root), c) for m, c in terms.items())
            self.factors[i] = Polynomial.collect(rest).terms, power

    def problem(self, queries: Sequence[Polynomial]) -> Problem:
        factors = [each for factor in self.factors if (each := self._tidy(*factor))]
        names = _elimination_order(self.low, [variables for variables, _, _ in factors])
        number = {name: i for i, name in enumerate(names)}
        powers = []
        members: dict[int, list[Power]] = defaultdict(list)
        for variables, terms, power in factors:
            axes = tuple(sorted(number[name] for name in variables))
            exponents = np.array([[row.get(names[i], 0) for i in axes] for row, _ in terms])
            powers.append(Power(axes, exponents, [to_ball(c) for _, c in terms], normal(power)))
            for i in axes:
                members[i].append(powers[-1])
        scale = (self.log_scale + self.log_constant).exp()
        combined = [
            [self._term(monomial, scale * to_ball(c), number) for monomial, c in q.terms.items()]
            for q in queries
        ]
        extra = [0] * len(names)
        for axis, i, j in {part for query in combined for _, key in query for part in key}:
            extra[axis] = max(extra[axis], i + j)
        found = tuple(
            Axis(
                self.low[name],
                self.total.get(name),
                sum((each.power * each.degrees[i] for each in members[i]), fmpq(0)),
                extra[i],
                tuple(members[i]),
            )
            for i, name in enumerate(names)
        )
        return Problem(found, tuple(powers), combined, self.log_constant)

    def _tidy(self, terms: Terms, power: Scalar) -> tuple[set[str], list[Any], Scalar] | None:
        """Move a factor's common monomial into the densities, and a constant into the scale."""
        rows = [(dict(monomial), c) for monomial, c in terms.items()]
        for name in list(rows[0][0]):
            least = min(row.get(name, 0) for row, _ in rows)
            if least:
                self.low[name] += power * least
                for row, _ in rows:
                    row[name] -= least
        if len(rows) == 1:
            self.log_constant += to_ball(power) * to_ball(rows[0][1]).log()
            return None
        return {name for row, _ in rows for name, e in row.items() if e}, rows, power

    def _term(self, monomial: Monomial, c: arb, number: dict[str, int]) -> tuple[arb, Key]:
        exponents: dict[int, list[int]] = defaultdict(lambda: [0, 0])
        raised: Counter[int] = Counter()
        for name, exponent in monomial:
            for axis, side in self.paths[name]:
                exponents[number[axis]][side] += exponent
            if name in self.radial:
                block, mass = self.radial[name]
                c /= (mass + raised[block]).rising(exponent)
                raised[block] += exponent
        return c, tuple((axis, i, j) for axis, (i, j) in sorted(exponents.items()))


def _join(terms: Terms, left: str, right: str) -> tuple[Terms, int]:
    """Put left = s x / (1 + x) and right = s / (1 + x), then call s left and x right.

    Returns the numerator, and the power of 1 + x below it.
    """
    rows = [(dict(monomial), c) for monomial, c in terms.items()]
    degree = max(row.get(left, 0) + row.get(right, 0) for row, _ in rows)
    lines: dict[Monomial, list[Scalar]] = defaultdict(lambda: [fmpq(0)] * (degree + 1))
    for row, c in rows:
        i, j = row.pop(left, 0), row.pop(right, 0)
        line = lines[(*row.items(), (left, i + j))]
        for k in range(degree - i - j + 1):
            line[i + k] += c * comb(degree - i - j, k)
    while degree and all(quotients := [_over_one_plus_x(line) for line in lines.values()]):
        lines, degree = dict(zip(lines, quotients, strict=True)), degree - 1
    joined = {
        tuple(sorted(pair for pair in (*rest, (right, k)) if pair[1])): c
        for rest, line in lines.items()
        for k, c in enumerate(line)
        if c != 0
    }
    return joined, degree


def _over_one_plus_x(line: list[Scalar]) -> list[Scalar]:
    """The quotient if it is exact and has no negative coefficient, and otherwise nothing."""
    quotient = [line[0]]
    for c in line[1:]:
        quotient.append(normal(c - quotient[-1]))
    return quotient if quotient.pop() == 0 and all(to_ball(c) >= 0 for c in quotient) else []


def _elimination_order(names: Iterable[str], scopes: Iterable[set[str]]) -> list[str]:
    """Fewest neighbours first."""
    near = {name: {name} for name in names}
    for scope in scopes:
        for name in scope:
            near[name] |= scope
    waiting = [(len(others), name) for name, others in near.items()]
    heapify(waiting)
    order = []
    while waiting:
        size, name = heappop(waiting)
        if name in near and size == len(near[name]):
            order.append(name)
            others = near.pop(name) - {name}
            for other in others:
                near[other] = (near[other] | others) - {name}
                heappush(waiting, (len(near[other]), other))
    return order
