"""Plans for proven digits by quadrature, and what they cost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from math import log2, prod, sqrt
from typing import Any

import numpy as np
from flint import arb, ctx

from symbayes.engine.integrand import Integrand, Product, is_count
from symbayes.engine.parallel import is_shared_out, spread
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.proven.coordinates import problems
from symbayes.engine.proven.decay import envelope
from symbayes.engine.proven.grid import GaussRule, Grid
from symbayes.engine.proven.moments import box_sums
from symbayes.engine.proven.packing import pack, run_packed, unpack
from symbayes.engine.proven.problem import Box, Problem
from symbayes.engine.proven.search import LARGEST_BOX, first_cells, search, survey_seconds
from symbayes.engine.proven.tables import OutOfRange
from symbayes.engine.request import Request, Value
from symbayes.numbers.balls import to_ball

# Seconds for an entry of a power's table and of a bucket's, and bytes for an entry.
_PRICES = {
    np.float64: (3e-9, 5e-9, 8),
    np.longdouble: (3.5e-8, 6e-8, 16),
    object: (1.5e-6, 4e-7, 120),
}
# Past this the doubles that steer the search cannot tell one node from the next.
_LARGEST = 1e18
# The most axes in one table: 16 cannot be afforded even with a few nodes on each.
_WIDEST = 15


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    """Raises ImproperError if the integral diverges."""
    if request.bits is None or not core.dimension or not _applies(core, queries):
        return
    size = sum(abs(float(to_ball(n))) * f.degree() for f, n in core.factors)
    size += sum(abs(float(to_ball(b))) for b in core.parameters.values())
    precision = max(request.bits, 64) + 48 + 2 * int(log2(min(size, _LARGEST) + 1))
    with ctx.workprec(precision):
        try:
            negative = any(to_ball(n) < 0 for _, n in core.factors)
            outline = envelope(core) if negative else None
        except NotApplicable:
            return
        if size > _LARGEST or not all(to_ball(b) > 1 / _LARGEST for b in core.parameters.values()):
            return
        narrow = [each for each in problems(core, queries) if each.width <= _WIDEST]
        jobs = [_Job(Grid(each, request.bits, outline), request) for each in narrow]
        plans = [plan for job in jobs for plan in job.plans()]
    yield from plans


def _applies(core: Integrand, queries: Sequence[Product]) -> bool:
    factors = [factor for query in queries for factor in query]
    return (
        not core.times(factors).has_symbols
        and all(is_count(power) for _, power in factors)
        and all(f and all(to_ball(c) > 0 for c in f.terms.values()) for f, _ in core.factors)
    )


class _Job:
    def __init__(self, grid: Grid, request: Request) -> None:
        self.grid, self.problem, self.request = grid, grid.problem, request
        self.precision = ctx.prec
        self.slower = 1 + (self.precision / 500) ** 1.6
        self.target = 2.0 ** (1 - min(grid.bits, 200))
        self.passes = _passes(self.problem)
        axes, count = len(grid.box), sum(abs(each.n) for each in self.problem.powers)
        # The low end of the roundings that tables.py counts, in a wide box and in a narrow one.
        self.kinds = self._kinds(1500 * axes + min(150 * count, 300 * axes * sqrt(count)))

    def _kinds(self, units: float) -> list[Any]:
        """The number types that would do if so many roundings add up, the fastest first."""
        floats = {np.finfo(kind).eps: kind for kind in (np.longdouble, np.float64)}
        enough = [kind for eps, kind in floats.items() if units * eps / 2 <= self.target]
        return [*reversed(enough), object]

    def seconds(self, sizes: Sequence[int], kind: Any = None) -> float:
        kind = kind or self.kinds[0]
        power, bucket, _ = _PRICES[kind]
        powers, buckets = self.problem.entries(sizes)
        entries = self.problem.bucket_entries(sizes)
        queries = sum(
            n * (size * bucket + 5e-5) for n, size in zip(self.passes, entries, strict=True)
        )
        share = 1 if kind is object else 0.15
        tables = powers * power + buckets * bucket + share * queries
        nodes = 1.5e-5 * sum(sizes) + 1.5e-4 * (len(sizes) + len(self.problem.powers))
        return self.slower * (tables + nodes)

    def bytes(self, sizes: Sequence[int], kind: Any) -> float:
        entries = self.problem.bucket_entries(sizes)
        kept = sum(n * e / size for n, e, size in zip(self.passes, entries, sizes, strict=True))
        each = _PRICES[kind][2] + (self.precision / 4 if kind is object else 0)
        return each * (sum(entries) + 4 * max(entries) + kept)

    def plans(self) -> Iterator[Plan]:
        """The cost of a single bell. A search that finds much more hands back to the planner."""
        whole = self.grid.sizes(self.grid.box)
        sizes = [min(size, self._window(i)) for i, size in enumerate(whole)]
        look = survey_seconds(self.problem, sizes, first_cells(self.problem))
        zooms = 2 + log2(max(a / b for a, b in zip(whole, sizes, strict=True))) / 2
        seconds = min(self.seconds(whole), self.seconds(sizes) + zooms * look)
        seconds += min(self.grid.nats, 100) ** 2 * 2e-6 * min(len(sizes), 6)
        widest = self.problem.width
        size = self.bytes(sizes, self.kinds[0])
        if widest == len(sizes):
            size = min(size, self.bytes([LARGEST_BOX ** (1 / widest)] * widest, self.kinds[0]))
        exact = all(isinstance(rule, GaussRule) for rule in self.grid.rules)
        name = "Gauss rules" if exact else "trapezoid and Gauss rules"
        detail = f"{len(sizes)} axes, {widest} at a time"
        budget, patience = self.request.budget.seconds, 8 * seconds + 1
        if self.seconds(whole) < patience or budget < 2 * patience:
            patience = budget
        yield Plan(name, seconds, size, partial(self.run, patience), detail)
        if patience < budget:
            longer = min(self.seconds(whole), 3 * patience, budget)
            yield Plan(name, longer, size, partial(self.run, budget), f"{detail}, if spread out")

    def _window(self, i: int) -> int:
        """The nodes that a single bell covers, and more if it leans on an end of the axis."""
        axis = self.problem.axes[i]
        leans = any(to_ball(axis.order(side)) < 3 for side in axis.sides)
        return int(self.grid.nats * (1.5 if leans else 1.1))

    def run(self, patience: float) -> list[Value]:
        with ctx.workprec(self.precision), np.errstate(under="ignore"):
            boxes, dropped = search(self.grid, self.seconds, patience)
            sums = dict(zip(self.problem.keys, self._sum(boxes), strict=True))
            tops = [
                self.grid.rules[i].node(last)[0].exp() if self.problem.axes[i].total is None else 1
                for i, (_, last) in enumerate(self.grid.box)
            ]
            rest, relative = (dropped + self.grid.beyond) / 2, arb(1, self.grid.error)
            for key in sums:
                most = rest * prod(tops[axis] ** i for axis, i, _ in key)
                sums[key] = (sums[key] + most * arb(1, 1)) * relative
            return [sum((c * sums[key] for c, key in q), arb(0)) for q in self.problem.queries]

    def _sum(self, boxes: list[Box]) -> list[arb]:
        """In the fastest number type whose rounding turns out small enough."""
        budget, sizes = self.request.budget, [self.grid.sizes(box) for box in boxes]
        kinds, best = self.kinds, None
        spent = 5e-7 * self.slower * max(map(self.grid.folded, boxes))
        while kinds:
            kind, *kinds = kinds
            seconds = sum(self.seconds(each, kind) for each in sizes)
            spent += seconds
            if spent > budget.seconds or max(self.bytes(s, kind) for s in sizes) > budget.bytes:
                break
            try:
                sums, error = self._sum_in(boxes, kind, seconds)
            except OutOfRange:
                continue
            if error <= self.target:
                return sums
            # The bits asked for include a guard, so a near miss is worth more than a refusal.
            best = sums if error <= 256 * self.target else None
            enough = self._kinds(2 * error / np.finfo(kind).eps)
            kinds = [each for each in kinds if each in enough]
        if best is None:
            raise NotApplicable("quadrature to this precision would exceed the budget")
        return best

    def _sum_in(self, boxes: list[Box], kind: Any, seconds: float) -> tuple[list[arb], float]:
        if len(boxes) > 1 and is_shared_out(seconds, self.request):
            pieces = [(pack((self.problem, self.grid.points(box), kind)),) for box in boxes]
            work = partial(run_packed, box_sums, self.precision)
            parts = list(map(unpack, spread(work, pieces, seconds, self.request, "quadrature")))
        else:
            parts = spread(
                lambda box: box_sums(self.problem, self.grid.points(box), kind),
                [(box,) for box in boxes],
                0,
                self.request,
                "quadrature",
            )
        sums = [sum(column, arb(0)) for column in zip(*parts, strict=True)]
        return sums, 0.0 if kind is object else max(float(each.rad() / each.mid()) for each in sums)


def _passes(problem: Problem) -> list[int]:
    """How many different messages the queries send through each bucket."""
    seen: list[set[Any]] = [set() for _ in problem.axes]
    for key in problem.keys:
        for count, (axis, _, _) in enumerate(key, 1):
            stop = key[count][0] if count < len(key) else axis + 1
            while axis < stop and key[:count] not in seen[axis]:
                seen[axis].add(key[:count])
                scope = problem.buckets[axis].scope
                axis = scope[1] if len(scope) > 1 else stop
    return [len(each) for each in seen]
