"""The one place that picks a method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import product
from typing import Any

from flint import fmpq

from symbayes.engine.exact import (
    contiguity,
    cubature,
    elimination,
    expansion,
    generating,
    one_parameter,
)
from symbayes.engine.factoring import homes_of, positive_form, shorter_form
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.parallel import is_shared_out, spread
from symbayes.engine.plan import NotApplicable, Plan, describe_cost
from symbayes.engine.request import Budget, Request, Value
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial

EXACT_METHODS = (one_parameter, expansion, generating, cubature, contiguity, elimination)
"""Those that plan quickest come first."""

# A plan takes about this long to make, for each term. Planning quadrature is like several plans.
_PLANNING_SECONDS, _QUADRATURE_PLANS = 3e-5, 5
_FEWEST_SHARED = 4


def proposals(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    """Every plan that some method offers. A method plans only when it is reached."""
    homes = homes_of(core.blocks)
    # An irrational coefficient can stand as a symbol. An irrational parameter is left to digits.
    plain = all(isinstance(b, fmpq) for b in core.parameters.values())
    if request.bits is not None or plain or core.has_symbols:
        shorter = {f: new for f, _ in core.factors if (new := shorter_form(f, homes)) is not f}
        problems = [_rewritten(core, queries, shorter)] * bool(shorter) + [(core, queries)]
        for problem, method in product(problems, EXACT_METHODS):
            for plan in method.propose(*problem, request):
                yield plan
                if plan.fits(request.budget) and plan.seconds < request.to_beat:
                    request = replace(request, to_beat=plan.seconds)
    if request.bits is not None:
        family = "proven"
    elif core.has_symbols and not core.is_polynomial:
        family = "formulas"
    else:
        return
    positive = {f: positive_form(f, homes) for f, _ in core.factors}
    methods = import_module(f"symbayes.engine.{family}.methods")
    yield from methods.propose(*_rewritten(core, queries, positive), request)


def _rewritten(
    core: Integrand, queries: Sequence[Product], forms: Mapping[Polynomial, Polynomial]
) -> tuple[Integrand, Sequence[Product]]:
    factors, *products = (
        tuple((forms.get(f, f), n) for f, n in each) for each in (core.factors, *queries)
    )
    return Integrand(core.blocks, factors), products


class Job:
    """The queries on one core, and the best plan found for them."""

    def __init__(self, core: Integrand, queries: Sequence[Product], request: Request) -> None:
        self.core, self.queries, self.request = core, queries, request
        self._unseen = proposals(core, queries, request)
        self._seen: list[Plan] = []
        self.plan = self._next_plan()

    def _next_plan(self) -> Plan:
        budget, terms = self.request.budget, sum(len(f.terms) for f, _ in self.core.factors)
        for plan in self._unseen:
            self._seen.append(plan)
            # Looking further is not worth it, once planning costs as much as running would.
            plans = len(self._seen) + _QUADRATURE_PLANS * (self.request.bits is not None)
            enough = _PLANNING_SECONDS * terms * plans
            if any(each.seconds < enough and each.fits(budget) for each in self._seen):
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
        cause = (
            "irrational parameters" if self.core.is_polynomial else "negative or fractional powers"
        )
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


def run_all(jobs: Sequence[Job], request: Request) -> list[list[Value]]:
    """Many exact jobs, such as a polytope's pieces, are shared out whole."""
    seconds = sum(job.plan.seconds for job in jobs)
    if (
        len(jobs) < _FEWEST_SHARED
        or not is_shared_out(seconds, request)
        or request.bits is not None
        or not all(job.core.is_rational for job in jobs)
    ):
        done, results = 0.0, []
        for job in jobs:
            results.append(job.run())
            done += job.plan.seconds
            if len(jobs) >= _FEWEST_SHARED:
                request.report(f"{len(jobs)} integrals", done / seconds)
        return results
    problems = [(job.core, job.queries) for job in jobs]
    length = len(jobs) // 32 + 1
    pieces = [(problems[i : i + length], request.budget) for i in range(0, len(jobs), length)]
    size = max(job.plan.bytes for job in jobs)
    parts = spread(_solve, pieces, seconds, request, f"{len(jobs)} integrals", size)
    return [values for part in parts for values in part]


def _solve(problems: Sequence[Any], budget: Budget) -> list[list[Value]]:
    # A plan does not pickle, so the worker makes it again.
    return [Job(core, queries, Request(budget=budget)).run() for core, queries in problems]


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
