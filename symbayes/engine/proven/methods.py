"""Plans for proven digits by quadrature, and what they cost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, log2, prod
from operator import itemgetter

import numpy as np
from flint import arb, ctx

from symbayes.engine.integrand import Integrand, Product, is_count
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.proven.bell import bell_sizes, kept_share
from symbayes.engine.proven.coordinates import WIDEST, problems
from symbayes.engine.proven.decay import envelope
from symbayes.engine.proven.grid import GaussRule, Grid
from symbayes.engine.proven.problem import Box, Problem
from symbayes.engine.proven.search import (
    first_cells,
    forecast,
    search,
    survey_bytes,
    survey_seconds,
)
from symbayes.engine.proven.spreads import Moment, Part, Quadrature, SpreadRequest
from symbayes.engine.proven.summing import Summing
from symbayes.engine.request import Request, Value
from symbayes.numbers.balls import to_ball

# Past this the doubles that steer the search cannot tell one node from the next.
_LARGEST = 1e18
# For each box that is kept: its own surveys, and those of its ancestors and its dropped kin.
_SURVEYS = 3
# How much larger than foreseen a box often is.
_SLACK = 1.5


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    """Raises ImproperError if the integral diverges."""
    if request.bits is None or not core.dimension or not _applies(core, queries):
        return
    size = sum(abs(float(to_ball(n))) * f.degree() for f, n in core.factors)
    size += sum(abs(float(to_ball(b))) for b in core.parameters.values())
    precision = max(request.bits, 64) + 48 + 2 * int(log2(min(size, _LARGEST) + 1))
    with ctx.workprec(precision), np.errstate(under="ignore"):
        try:
            negative = any(to_ball(n) < 0 for _, n in core.factors)
            outline = envelope(core) if negative else None
        except NotApplicable:
            return
        if size > _LARGEST or not all(to_ball(b) > 1 / _LARGEST for b in core.parameters.values()):
            return
        narrow = [each for each in problems(core, queries) if each.width <= WIDEST]
        jobs = [_Job(each, outline, request) for each in narrow]
        offers = sorted(((job.problem.width, job.plans()) for job in jobs), key=itemgetter(0))
    # What is spread out in one system is so in a wider one, which therefore waits its turn.
    for width, plans in offers:
        narrowest, firsts = offers[0]
        waits = width > narrowest and plans[0].seconds > firsts[0].seconds
        least = firsts[-1].seconds if waits else 0
        yield from (replace(plan, seconds=max(plan.seconds, least)) for plan in plans)


def _applies(core: Integrand, queries: Sequence[Product]) -> bool:
    factors = [factor for query in queries for factor in query]
    return (
        not core.times(factors).has_symbols
        and all(is_count(power) for _, power in factors)
        and all(f and all(to_ball(c) > 0 for c in f.terms.values()) for f, _ in core.factors)
    )


def _cancelled_bits(problem: Problem) -> int:
    """A variance is seldom less than the squared mean over the counts that meet on an axis."""
    counts = [
        float(to_ball(axis.low)) + sum(abs(each.n) * each.degrees[i] for each in axis.powers)
        for i, axis in enumerate(problem.axes)
    ]
    totals = [axis.rate for axis in problem.axes]
    return ceil(log2(max(*counts, *totals)))


class _Job:
    def __init__(
        self, problem: Problem, outline: tuple[arb, float] | None, request: Request
    ) -> None:
        self.problem, self.request, self.precision = problem, request, ctx.prec
        cancelled = _cancelled_bits(problem) if isinstance(request, SpreadRequest) else 0
        self.grid = Grid(problem, (request.bits or 0) + cancelled, outline)
        self.summing = Summing(self.grid, request)
        self.seconds = self.summing.seconds
        self.steps = search(self.grid, self.seconds)

    def plans(self) -> list[Plan]:
        """Priced for a single bell. A search that finds much more hands back to the planner."""
        whole, widest = self.grid.sizes(self.grid.box), self.problem.width
        seconds, size = self._cost(whole)
        exact = all(isinstance(rule, GaussRule) for rule in self.grid.rules)
        name = "Gauss rules" if exact else "trapezoid and Gauss rules"
        detail = f"{len(whole)} axes, {widest} at a time"
        budget, patience = self.request.budget.seconds, 8 * seconds + 1
        if self.seconds(whole) < patience or budget < 2 * patience:
            patience = budget
        plans = [Plan(name, seconds, size, partial(self.run, patience), detail)]
        if patience < budget:
            longer, detail = (
                min(self.seconds(whole), 3 * patience, budget),
                f"{detail}, if spread out",
            )
            plans.append(Plan(name, longer, size, partial(self.run, budget), detail))
        return plans

    def _cost(self, whole: list[int]) -> tuple[float, float]:
        """Seconds and bytes: zooming in on the bell, dividing it into boxes, and summing them."""
        problem, cells = self.problem, first_cells(self.problem)
        start = min(self.grid.nats, 100) ** 2 * 1.2e-6 * min(len(whole), 6)
        if self.seconds(whole) <= 2 * survey_seconds(problem, whole, cells):
            seconds, size = self.summing.expected(whole)
            return start + seconds, size
        sizes, correlations = bell_sizes(self.grid)
        zooms = log2(max(1, *(a / b for a, b in zip(whole, sizes, strict=True)))) / 2
        start += zooms * survey_seconds(problem, sizes, cells)
        # Trimming stalls on a box that is still too large, and goes on with more cells.
        loose = [min(a, ceil(_SLACK * b)) for a, b in zip(whole, sizes, strict=True)]
        start += 2 * survey_seconds(problem, loose, forecast(self.grid, loose, self.seconds).cells)
        boxes, each, cells = forecast(self.grid, sizes, self.seconds)
        boxes = max(1, boxes * kept_share(np.divide(each, sizes), correlations))
        # Surveys are skipped where summing is as cheap. Their share grows with the width.
        most = max(problem.width - 2, 1) / 4 * self.seconds(each)
        looks = min(_SURVEYS * survey_seconds(problem, each, cells), most)
        seconds, size = self.summing.expected(each)
        size = max(_SLACK * size, survey_bytes(problem, sizes, cells))
        return start + boxes * (seconds + looks), size

    def _search(self, patience: float) -> tuple[list[Box], arb]:
        """It goes on from where an earlier plan gave up."""
        for step in self.steps:
            if isinstance(step, tuple):
                return step
            if step > patience:
                break
        raise NotApplicable("the integrand is too spread out for quadrature")

    def run(self, patience: float) -> list[Value]:
        with ctx.workprec(self.precision), np.errstate(under="ignore"):
            boxes, dropped = self._search(patience)
            parts = self.summing.parts(boxes)
            tops = [
                self.grid.rules[i].node(last)[0].exp() if self.problem.axes[i].total is None else 1
                for i, (_, last) in enumerate(self.grid.box)
            ]
            rest, slack = (dropped + self.grid.beyond) / 2 * arb(1, 1), []
            for k, key in enumerate(self.problem.keys):
                outside = rest * prod(tops[axis] ** i for axis, i, _ in key)
                total = sum((sums[k] * arb(1, error) for sums, error in parts), outside)
                slack.append(outside + total * arb(0, self.grid.error))
            combine = self.problem.combine
            found = Quadrature(
                [Part(combine(sums), error) for sums, error in parts],
                combine(slack),
                combine([arb(1)] * len(slack)),
            )
            return [Moment.of(found, k) for k in range(len(self.problem.queries))]
