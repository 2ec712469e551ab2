"""Proven digits in a part's own space, where its equalities form trees. Else NotApplicable.

A row's private columns share its slack as a Dirichlet does, so only shared columns are axes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

from flint import arb, arb_mat, ctx, fmpq

from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import NotApplicable
from symbayes.engine.planner import check_budget
from symbayes.engine.proven.spreads import SpreadRequest
from symbayes.engine.request import Request
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.posterior.specification import Part

if TYPE_CHECKING:
    from symbayes.engine.proven.interior import Node, Powers

# The box is chosen in doubles.
_LARGEST = 1e18
# Logs of the kernels are as large as the counts, and their rounding adds up along a chain.
_GUARD_BITS = 128


class Forest:
    """The density prod x_j^a_j on {x >= 0, each sum c x = 1}, in balls."""

    def __init__(self, part: Part) -> None:
        self.space = space = part.space()
        self.rows = [{v: to_ball(c) for v, c in row.items()} for row in space.constraints]
        self.homes: dict[str, list[int]] = defaultdict(list)
        for i, row in enumerate(self.rows):
            for name in row:
                self.homes[name].append(i)
        for name in self.homes:
            if space.variables.get(name) != Polynomial.variable(name):
                raise NotApplicable
        self.powers = self._powers((*space.factors, *part.likelihood))
        self.private = [
            {name: self.powers[name] + 1 for name in row if len(self.homes[name]) == 1}
            for row in self.rows
        ]
        numbers = (value for each in (*self.rows, *self.private) for value in each.values())
        if not all(self.private) or not all(1 / _LARGEST < value < _LARGEST for value in numbers):
            raise NotApplicable
        self.trees: list[list[Node]] = []
        self.places: dict[str | int, tuple[int, int]] = {}
        for name, homes in self.homes.items():
            if len(homes) > 1 and name not in self.places:
                self._grow(name)
        if not self.trees:
            raise NotApplicable

    def _powers(self, factors: Product) -> dict[str, arb]:
        powers = dict.fromkeys(self.homes, arb(0))
        for f, n in factors:
            name = next(iter(f.variables), "")
            if name not in powers or f != Polynomial.variable(name):
                raise NotApplicable
            powers[name] += to_ball(n)
        return powers

    def _grow(self, root: str) -> None:
        """Columns go by their names, and rows by their numbers."""
        from symbayes.engine.proven.interior import Node

        nodes: list[Node] = []
        pending: list[tuple[Any, Any, arb]] = [(root, None, arb(0))]
        while pending:
            key, above, c = pending.pop()
            if key in self.places:
                raise NotApplicable
            self.places[key] = len(self.trees), len(nodes)
            links: dict[Any, arb]
            if is_row := isinstance(key, int):
                power = sum(self.private[key].values(), arb(-1))
                links = {v: z for v, z in self.rows[key].items() if v not in self.private[key]}
            else:
                power, links = self.powers[key], {i: self.rows[i][key] for i in self.homes[key]}
            if above is None:
                nodes.append(Node(power, is_row, None, {}))
            else:
                parent = self.places[above][1]
                nodes[parent].links[len(nodes)] = c
                nodes.append(Node(power, is_row, parent, {parent: c}))
            pending += [(other, key, z) for other, z in links.items() if other != above]
        self.trees.append(nodes)

    def split(self, monomial: Monomial) -> tuple[arb, dict[int, Powers]]:
        """A closed factor, and the monomial that is left on each tree."""
        closed = arb(1)
        exponents: Counter[str | int] = Counter()
        for name, e in monomial:
            if name not in self.homes:
                raise NotApplicable
            if name in self.places:
                exponents[name] = e
                continue
            b, c = self.private[i := self.homes[name][0]], self.rows[i][name]
            closed *= b[name].rising(e) / c**e / sum(b.values(), arb(exponents[i])).rising(e)
            exponents[i] += e
        left: dict[int, Powers] = defaultdict(tuple)
        for (t, k), e in sorted(
            (self.places[v], e) for v, e in exponents.items() if v in self.places
        ):
            left[t] += ((k, e),)
        return closed, left

    def integrals(
        self, wanted: Mapping[int, Collection[Powers]], request: Request
    ) -> dict[tuple[int, Powers], arb]:
        """All trees are priced before any is summed."""
        from symbayes.engine.proven.interior import Box

        boxes = {}
        for t, monomials in wanted.items():
            if not all(1 < node.power < _LARGEST for node in self.trees[t]):
                raise NotApplicable
            bits = request.bits or 0
            if isinstance(request, SpreadRequest):
                bits += int(sum(float(node.power) for node in self.trees[t])).bit_length()
            boxes[t] = Box(self.trees[t], list(dict.fromkeys([(), *monomials])), bits)
        plans = {t: box.schedule(request) for t, box in boxes.items()}
        check_budget(sum(seconds for _, seconds in plans.values()), 0, request)
        return {
            (t, monomial): value
            for t, box in boxes.items()
            for monomial, value in zip(
                box.monomials, box.integrals(plans[t][0], request), strict=True
            )
        }

    def mass(self, request: Request) -> arb:
        """Under the measure prod delta(sum c x - 1) dx."""
        logs = arb(0)
        for row, b in zip(self.rows, self.private, strict=True):
            logs += sum(b[v].lgamma() - b[v] * row[v].log() for v in b)
            logs -= sum(b.values(), arb(0)).lgamma()
        masses = self.integrals(dict.fromkeys(range(len(self.trees)), ()), request)
        return prod(masses.values(), start=logs.exp())

    def scale(self, prior: Integrand, variables: Mapping[str, Polynomial]) -> arb:
        """The prior's density in that measure over its density in a chart.

        Both describe one law, so the ratio is the same everywhere. It is taken at the centre.
        """
        solved = {next(iter(b)): row for row, b in zip(self.rows, self.private, strict=True)}
        free = [name for name in self.homes if name not in solved]
        moves = [(v, next(iter(block))) for block in prior.blocks for v in list(block)[1:]]
        if len(moves) != len(free):
            raise NotApplicable
        u = {v: arb(fmpq(1, len(block))) for block in prior.blocks for v in block}

        def at(f: Polynomial) -> arb:
            return to_ball(f.evaluate(u, to_ball))

        def slopes(f: Polynomial) -> Sequence[arb]:
            partial = defaultdict(arb, {v: at(f.derivative(v)) for v in f.variables})
            return [partial[up] - partial[down] for up, down in moves]

        value = abs(arb_mat([slopes(variables[name]) for name in free]).det())
        value /= prod(row[name] for name, row in solved.items())
        value *= prod(at(variables[v]) ** a for v, a in self._powers(self.space.factors).items())
        value /= prod(u[v] ** to_ball(b - 1) for v, b in prior.parameters.items())
        return value / prod(at(f) ** to_ball(n) for f, n in prior.factors)


def _precision(request: Request) -> Any:
    return ctx.workprec(max(ctx.prec, (request.bits or 0) + _GUARD_BITS))


def moments(part: Part, monomials: Collection[Monomial], request: Request) -> dict[Monomial, arb]:
    with _precision(request):
        forest = Forest(part)
        splits = {monomial: forest.split(monomial) for monomial in monomials}
        wanted = defaultdict(list)
        for _, left in splits.values():
            for t, powers in left.items():
                wanted[t].append(powers)
        found = forest.integrals(wanted, request)
        return {
            monomial: prod((found[t, p] / found[t, ()] for t, p in left.items()), start=closed)
            for monomial, (closed, left) in splits.items()
        }


def constant(
    part: Part, prior: Integral, variables: Mapping[str, Polynomial], request: Request
) -> arb:
    """The prior expectation of the likelihood, if one chart's integral is the whole prior."""
    with _precision(request):
        forest = Forest(part)
        mass = forest.mass(request)
        charted = ratio([prior], [Integral(Integrand((), ()))], request)
        return mass / forest.scale(prior.integrand, variables) / to_ball(charted)
