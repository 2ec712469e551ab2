"""The one place that picks a method."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib import import_module

from symbayes.engine.factoring import homes_of, positive_form
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import NotApplicable, Plan, describe_cost
from symbayes.engine.request import Request, Value
from symbayes.errors import NoExactFormError, TooExpensiveError

EXACT_METHODS = ("one_parameter", "expansion", "elimination", "contiguity", "generating")
"""Modules of ``engine.exact``, those that plan quickest first."""

# Looking further costs about this much for each factor, so a quicker plan is taken at once.
_PLANNING_SECONDS = 2e-4


def proposals(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    """Every plan that some method offers. Methods load, and plan, only when they are reached."""
    if request.bits is not None or core.is_rational or core.has_symbols:
        for name in EXACT_METHODS:
            method = import_module(f"symbayes.engine.exact.{name}")
            yield from method.propose(core, queries, request)
    if request.bits is not None:
        family = "proven"
    elif core.has_symbols and not core.is_polynomial:
        family = "formulas"
    else:
        return
    homes = homes_of(core.blocks)
    positive = {f: positive_form(f, homes) for f, _ in core.factors}
    factors, *products = (
        tuple((positive.get(f, f), n) for f, n in product) for product in (core.factors, *queries)
    )
    methods = import_module(f"symbayes.engine.{family}.methods")
    yield from methods.propose(Integrand(core.blocks, factors), products, request)


class Job:
    """The queries on one core, and the best plan found for them."""

    def __init__(self, core: Integrand, queries: Sequence[Product], request: Request) -> None:
        self.core, self.queries, self.request = core, queries, request
        self._unseen = proposals(core, queries, request)
        self._seen: list[Plan] = []
        self.plan = self._next_plan()

    def _next_plan(self) -> Plan:
        budget = self.request.budget
        for plan in self._unseen:
            self._seen.append(plan)
            if plan.seconds < _PLANNING_SECONDS * len(self.core.factors) and plan.fits(budget):
                break
        if not self._seen:
            raise self._no_method()
        self._seen.sort(key=lambda plan: (not plan.fits(budget), plan.seconds))
        return self._seen.pop(0)

    def _no_method(self) -> Exception:
        if self.request.bits is not None:
            return TooExpensiveError(
                f"no method proves digits of this {self.core.dimension}-dimensional integral. "
                "Use sample() or laplace() for an estimate"
            )
        cause = "irrational numbers" if self.core.is_polynomial else "negative or fractional powers"
        return NoExactFormError(
            f"the integral has {cause}, and no exact form was found. "
            "Ask for proven digits with digits=, or for an estimate with sample() or laplace()"
        )

    def run(self) -> list[Value]:
        while True:
            self.request.report(self.plan.method, 0.0)
            try:
                values = self.plan.run()
            except NotApplicable:
                self.plan = self._next_plan()
                check_budget(self.plan.seconds, self.plan.bytes, self.request)
            else:
                self.request.report(self.plan.method, 1.0)
                return values


def check_budget(seconds: float, size: float, request: Request) -> None:
    budget = request.budget
    if seconds > budget.seconds or size > budget.bytes:
        exact = request.bits is None
        raise TooExpensiveError(
            f"{'the exact value' if exact else 'proving these digits'} would need "
            f"{describe_cost(seconds, size)}, past the budget of {budget.seconds:g} s and "
            f"{budget.bytes / 1e6:.0f} MB. Try {'digits=' if exact else 'fewer digits'}, "
            "sample(), laplace(), or a larger budget="
        )
