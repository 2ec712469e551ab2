"""Proven digits in a part's own space, where its equalities form trees. Else NotApplicable.

A row's private columns share its slack as a Dirichlet does, so only shared columns are axes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any, TypeAlias

from flint import arb, arb_mat, ctx, fmpq

from symbayes.engine.integral import Integral, PlannedWork, ratio
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.planner import check_budget
from symbayes.engine.proven.spreads import SpreadRequest
from symbayes.engine.request import Request, Value
from symbayes.errors import TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.posterior.specification import Part

if TYPE_CHECKING:
    from symbayes.engine.proven.interior import Node, Powers

_Finish: TypeAlias = "Callable[[Mapping[tuple[int, Powers], arb]], list[Value]]"

# The box is chosen in doubles.
_LARGEST = 1e18
# Logs of the kernels are as large as the counts, and their rounding adds up along a chain.
_GUARD_BITS = 128
# A plan this quick needs no rival: a chart's or, with more axes than this, a tree's.
_QUICK_SECONDS = 0.2
_LONG = 12
# Planning a chain in its chart takes about this long, times the cube of its axes.
_PLANNING_SECONDS = 3e-6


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

    def plan(
        self, wanted: Mapping[int, Collection[Powers]], finish: _Finish, request: Request
    ) -> Plan:
        """``finish`` gets each tree's integrals, that of the empty monomial among them."""
        from symbayes.engine.proven.interior import Box

        boxes = {}
        for t, monomials in wanted.items():
            if not all(1 < node.power < _LARGEST for node in self.trees[t]):
                raise NotApplicable
            bits = request.bits or 0
            if isinstance(request, SpreadRequest):
                bits += int(sum(float(node.power) for node in self.trees[t])).bit_length()
            boxes[t] = Box(self.trees[t], list(dict.fromkeys([(), *monomials])), bits)
        schedules = {t: box.schedule(request) for t, box in boxes.items()}
        seconds = sum(each[1] for each in schedules.values())
        size = max((each[2] for each in schedules.values()), default=0)
        precision = ctx.prec

        def run() -> list[Value]:
            check_budget(seconds, size, request)
            found: dict[tuple[int, Powers], arb] = {}
            with ctx.workprec(precision):
                for t, box in boxes.items():
                    values = box.integrals(schedules[t][0], request)
                    found.update(zip(((t, m) for m in box.monomials), values, strict=True))
                return finish(found)

        sizes = [axis.size for box in boxes.values() for axis in box.axes]
        detail = f"{len(sizes)} axes of up to {max(sizes, default=0)} nodes"
        return Plan("midpoint rules on a tree", seconds, size, run, detail)

    def mass(self, request: Request, weight: Callable[[], arb] = lambda: arb(1)) -> Plan:
        """Under the measure prod delta(sum c x - 1) dx, times a weight."""
        logs = arb(0)
        for row, b in zip(self.rows, self.private, strict=True):
            logs += sum(b[v].lgamma() - b[v] * row[v].log() for v in b)
            logs -= sum(b.values(), arb(0)).lgamma()
        return self.plan(
            dict.fromkeys(range(len(self.trees)), ()),
            lambda found: [prod(found.values(), start=logs.exp() * weight())],
            request,
        )

    def scale(self, prior: Integrand, variables: Mapping[str, Polynomial]) -> arb:
        """The prior's density in that measure over its density in a chart.

        Both describe one law, so the ratio is the same everywhere. It is taken at the centre.
        """
        solved = {next(iter(b)): row for row, b in zip(self.rows, self.private, strict=True)}
        free = [name for name in self.homes if name not in solved]
        moves = [(v, next(iter(block))) for block in prior.blocks for v in list(block)[1:]]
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


def plan_moments(part: Part, monomials: Collection[Monomial], request: Request) -> Plan:
    with _precision(request):
        forest = Forest(part)
        splits = list(map(forest.split, monomials))
        wanted = defaultdict(list)
        for _, left in splits:
            for t, powers in left.items():
                wanted[t].append(powers)

        def finish(found: Mapping[tuple[int, Powers], arb]) -> list[Value]:
            return [
                prod((found[t, p] / found[t, ()] for t, p in left.items()), start=closed)
                for closed, left in splits
            ]

        return forest.plan(wanted, finish, request)


def plan_constant(
    part: Part, prior: Integral, variables: Mapping[str, Polynomial], request: Request
) -> Plan:
    """The prior expectation of the likelihood, if one chart's integral is the whole prior."""

    def weight() -> arb:
        charted = ratio([prior], [Integral(Integrand((), ()))], request)
        return 1 / forest.scale(prior.integrand, variables) / to_ball(charted)

    with _precision(request):
        forest = Forest(part)
        if prior.integrand.dimension != len(forest.homes) - len(forest.rows):
            raise NotApplicable
        return forest.mass(request, weight)


def is_quicker(
    plan: Plan, axes: float, charted: Callable[[Request], Sequence[PlannedWork]], request: Request
) -> bool:
    """Than the work in a chart of so many axes, which is planned only if that can pay."""
    fits = plan.fits(request.budget)
    if fits and axes > _LONG and plan.seconds < max(_QUICK_SECONDS, _PLANNING_SECONDS * axes**3):
        return True
    try:
        rivals = [each.job.plan for each in charted(replace(request, to_beat=plan.seconds))]
    except TooExpensiveError:
        return True
    seconds = sum(rival.seconds for rival in rivals)
    if seconds > request.budget.seconds or not all(r.fits(request.budget) for r in rivals):
        return fits or plan.seconds < seconds
    return fits and max(plan.seconds, _QUICK_SECONDS) < seconds
