"""Elimination along the graph of factors, in integers, balls or symbols.

The product is never multiplied out. Factors join pairwise into messages, and a tally is summed
away as soon as one message holds all of it (see ``tallies``). A message is as large as the rank
of its open tallies makes it: one dimension on a chain, two on a band, one for each column in a
mixture of tables. A moment changes a few steps, so it costs a few more: the messages below those
steps, and the transposed messages above them, are shared.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

from symbayes.engine.exact.messages import METHOD
from symbayes.engine.exact.ordering import Hopeless, Ordering, Rule
from symbayes.engine.exact.passes import Passes
from symbayes.engine.exact.rings import Balls, Integers, Ring
from symbayes.engine.exact.symbols import Symbols
from symbayes.engine.exact.tallies import networks
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.request import Request, Value

_ORDERING_SECONDS = 6e-5
# Planning goes on to these seconds in any case, so that a refusal can say what a job would need.
_LONGEST_PLANNED = 10_000
# No other order or number type makes up this large a factor.
_BEYOND_TUNING = 1e9


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    # Orders are tried until finding them has cost as much as the best plan would.
    spent = price = _ORDERING_SECONDS * sum(len(f.terms) ** 2 for f, _ in core.factors)
    if (best := request.to_beat) < spent:
        return
    patience = min(2 * request.to_beat, max(_LONGEST_PLANNED, 2 * request.budget.seconds))
    for label, network in networks(core, queries):
        rings: list[Ring] = [Integers()] if core.is_rational else []
        if request.bits is not None and not core.has_symbols:
            rings.append(Balls(request.bits, network.cancelled_bits()))
        rules = list(Rule)
        for ring in rings or [Symbols(network.scalars(), core)]:
            for rule in rules:
                if best < spent:
                    return
                spent += price
                name = METHOD + ring.name
                try:
                    ordering = Ordering(network, ring, rule, patience)
                except Hopeless as hopeless:
                    if hopeless.seconds < request.to_beat:
                        yield Plan(name, hopeless.seconds, inf, _give_up)
                    if hopeless.seconds > _BEYOND_TUNING * patience:
                        rules.clear()
                    continue
                passes = Passes(network, ordering, request)
                # Workers each hold a message, which must not put a job past the budget.
                if request.executor is not None and passes.cost[1] > request.budget.bytes:
                    passes = Passes(network, ordering, replace(request, executor=None))
                rank = max(len(step.box.axes) for step in passes.steps)
                steps = f"{len(passes.steps)} steps of rank up to {rank}"
                plan = Plan(name, *passes.cost, passes.run, f"{label}, {steps}".lstrip(", "))
                yield plan
                best = min(best, plan.seconds) if plan.fits(request.budget) else best
                if rank < 2:
                    break


def _give_up() -> list[Value]:
    raise NotApplicable
