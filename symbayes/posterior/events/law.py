"""The one place that picks how a probability or a density is computed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import inf
from time import process_time
from typing import TypeAlias

from flint import fmpq

from symbayes.engine.factoring import is_linear
from symbayes.engine.integral import Integral, ratio, run_jobs, working_precision, zero_integral
from symbayes.engine.integrand import Integrand
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.planner import check_budget
from symbayes.engine.request import Request, Value
from symbayes.errors import ImproperError, NoExactFormError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.events.changes import absorbed
from symbayes.posterior.events.conditions import Conditions, blocks_of, cases, slopes
from symbayes.posterior.events.orders import order_plan
from symbayes.posterior.events.regions import Cutting, on_level, restrict
from symbayes.posterior.events.totals import Totals
from symbayes.posterior.events.views import View, charted, flattened

Route: TypeAlias = Callable[[Request], Plan]
Cutter: TypeAlias = Callable[[Integrand, list[Polynomial], Cutting], list[Integrand]]

FAILURES = (NotApplicable, NoExactFormError, TooExpensiveError, ImproperError)

# A plan this quick is taken without looking for a better one.
_QUICK_SECONDS = 0.25
_PLANNING_SECONDS = 0.2
_SECONDS_PER_TERM = 5e-5


def scaled(request: Request, factor: float) -> Request:
    """With that many times the seconds."""
    return replace(request, budget=replace(request.budget, seconds=request.budget.seconds * factor))


class Law:
    """The joint posterior of some variables. ``uses`` is how many queries are expected."""

    def __init__(self, distribution: Distribution, names: Collection[str], uses: int = 1) -> None:
        self.distribution, self.names, self._uses = distribution, names, uses
        self.view = [p for p in charted(distribution, names) if not p.integral.reduced.is_zero]
        if not self.view:
            raise zero_integral()
        self._known: dict[tuple[tuple[str, ...], ...], Totals] = {}
        self._best: dict[tuple[str, bool], tuple[int, float]] = {}

    @cached_property
    def flat_view(self) -> View:
        return flattened(self.distribution, self.names)

    def probability(self, conditions: Conditions, request: Request) -> Value:
        """That every polynomial is positive."""
        direct = [partial(route, conditions) for route in (self._tail, self._order)]
        return self._cheapest("mass", [*direct, *self._cuts(_over, conditions)], request)

    def density(self, level: Polynomial, request: Request) -> Value:
        """Of the polynomial, just above 0."""
        return self._cheapest("density", self._cuts(_along, [level]), request)

    def share(self, condition: Polynomial) -> tuple[Totals, str, fmpq]:
        """Two totals, one's name and a point, if the condition puts its share below the point."""
        integrand, linear = self._one_case([condition])
        tables = slopes(blocks_of(integrand.blocks, linear), linear)
        sides = sorted((column, tuple(names)) for column, names in tables[0].items() if any(column))
        if len(tables) > 1 or len(linear) > 1 or len(sides) != 2:
            raise NotApplicable
        ((low,), inside), ((high,), outside) = sides
        return self._totals(tuple(sorted((inside, outside)))), inside[0], high / (high - low)

    def _totals(self, groups: tuple[tuple[str, ...], ...]) -> Totals:
        if groups not in self._known:
            self._known[groups] = Totals(self._absorbed, groups)
        return self._known[groups]

    def _one_case(self, conditions: Conditions) -> tuple[Integrand, list[Polynomial]]:
        piece, *others = self.view
        inner = [each.substitute(piece.variables) for each in conditions]
        found = [] if others else cases(piece.integrand.blocks, inner)
        if len(found) != 1 or not found[0] or not all(map(is_linear, found[0])):
            raise NotApplicable
        return self._absorbed, found[0]

    @cached_property
    def _absorbed(self) -> Integrand:
        return absorbed(self.view[0].integrand)

    def _tail(self, conditions: Conditions, request: Request) -> Plan:
        if len(conditions) > 1 or self._absorbed.has_symbols:
            raise NotApplicable
        totals, name, x = self.share(conditions[0])

        def run() -> list[Value]:
            return [totals.betas(name, scaled(request, self._uses)).cdf(x, request)]

        return Plan("a mixture of Betas", totals.beta_seconds(request) / self._uses, 0, run)

    def _order(self, conditions: Conditions, request: Request) -> Plan:
        return order_plan(*self._one_case(conditions), request)

    def _cuts(self, cutter: Cutter, conditions: Conditions) -> list[Route]:
        seen: list[list[Integrand]] = []

        def plan(flat: bool, cutting: Cutting, request: Request) -> Plan:
            view, pieces = self.flat_view if flat else self.view, []
            for piece in view:
                inner = [each.substitute(piece.variables) for each in conditions]
                pieces += cutter(absorbed(piece.integrand), inner, cutting)
            if pieces in seen:
                raise NotApplicable
            seen.append(pieces)
            return _ratio_plan(pieces, [p.integral for p in view], request)

        first, *others = [partial(plan, flat, each) for flat in (False, True) for each in Cutting]
        return [first, partial(self._collapsed, cutter, conditions), *others]

    def _collapsed(self, cutter: Cutter, conditions: Conditions, request: Request) -> Plan:
        """Integrate out all but the totals that linear conditions compare, and cut those."""
        piece, *others = self.view
        inner = [each.substitute(piece.variables) for each in conditions]
        blocks = blocks_of(self._absorbed.blocks, inner)
        if (
            others
            or len(blocks) != 1
            or not (all(map(is_linear, inner)) and self._absorbed.is_rational)
        ):
            raise NotApplicable
        table = sorted(slopes(blocks, inner)[0].items(), key=lambda item: len(item[1]))
        if not 2 < len(table) < len(self._absorbed.parameters):
            raise NotApplicable
        totals = self._totals(tuple(tuple(names) for _, names in table))
        forms = [
            Polynomial.linear({names[0]: column[i] for column, names in table})
            for i in range(len(inner))
        ]

        def run() -> list[Value]:
            whole = totals.integral(scaled(request, self._uses))
            pieces = cutter(whole.integrand, forms, Cutting.TOTALS)
            return _ratio_plan(pieces, [whole], request).run()

        seconds = (
            totals.seconds(request) / self._uses + totals.size * len(table) * _SECONDS_PER_TERM
        )
        return Plan("cuts of a mixture of Dirichlets", seconds, 0, run)

    def _cheapest(self, kind: str, routes: Sequence[Route], request: Request) -> Value:
        """The route that won last time goes first, and wins again unless its cost has jumped."""
        key, budget = (kind, request.bits is None), request.budget.seconds
        first, before = self._best.get(key, (0, 0.0))
        pending = sorted(range(len(routes)), key=lambda i: i != first)
        plans: dict[int, Plan] = {}
        unplanned: list[Exception] = []
        unfinished: list[Exception] = []
        start = process_time()
        with working_precision(request):
            while pending or plans:
                least = min((plan.seconds for plan in plans.values()), default=inf)
                # Looking further is not worth more time than the best plan would take.
                enough = min(max(_QUICK_SECONDS, 4 * before, 2 * (process_time() - start)), budget)
                if pending and least > enough:
                    index = pending.pop(0)
                    try:
                        plans[index] = routes[index](request)
                    except FAILURES as error:
                        unplanned.append(error)
                    continue
                index = min(plans, key=lambda i: plans[i].seconds)
                plan = plans.pop(index)
                try:
                    check_budget(plan.seconds, plan.bytes, request)
                    (value,) = plan.run()
                except FAILURES as error:
                    unfinished.append(error)
                else:
                    self._best[key] = index, plan.seconds
                    return value
        raise _refusal([*unfinished, *unplanned])


def _over(integrand: Integrand, conditions: list[Polynomial], cutting: Cutting) -> list[Integrand]:
    return restrict([(integrand, conditions)], cutting)


def _along(integrand: Integrand, levels: list[Polynomial], cutting: Cutting) -> list[Integrand]:
    return on_level(integrand, levels[0], cutting)


def _ratio_plan(pieces: list[Integrand], bottom: Sequence[Integral], request: Request) -> Plan:
    if not pieces or pieces == [absorbed(each.integrand) for each in bottom]:
        return Plan("the event is certain or impossible", 0, 0, lambda: [fmpq(bool(pieces))])
    top = list(map(Integral, pieces))
    integrals, start = [*top, *bottom], process_time()
    work, seconds = [], 0.0
    for done, integral in enumerate(integrals, 1):
        work += (jobs := integral.jobs((), request, mass=True))
        seconds += sum(each.job.plan.seconds for each in jobs)
        # Planning many pieces is slow too, so the first few speak for the rest.
        if done > 2 and (planning := process_time() - start) > _PLANNING_SECONDS:
            seconds = (seconds + planning) * len(integrals) / done
            break

    def run() -> list[Value]:
        run_jobs(work, request)
        return [ratio(top, bottom, request)]

    return Plan("cuts", seconds, max((each.job.plan.bytes for each in work), default=0), run)


def _refusal(errors: Iterable[Exception]) -> Exception:
    """The most helpful of the routes' reasons: a cost if there is one, and always a way on."""
    reasons = [each for each in errors if isinstance(each, TooExpensiveError | NoExactFormError)]
    for kind in (TooExpensiveError, NoExactFormError):
        for reason in reasons:
            if isinstance(reason, kind) and "sample()" in str(reason):
                return reason
    cause = reasons[0] if reasons else "no method applies to this event"
    return TooExpensiveError(f"{cause}. Estimate it from draws, with sample()")
