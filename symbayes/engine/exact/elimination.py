"""Elimination along the graph of factors, in integers, balls or symbols.

The product is never multiplied out. Factors join pairwise into messages, and a tally is summed
away as soon as one message holds all of it (see ``tallies``). A message is as large as the rank
of its open tallies makes it: one dimension on a chain, two on a band, one for each column in a
mixture of tables. A moment changes a few steps, so it costs a few more: the messages below those
steps, and the transposed messages above them, are shared.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import inf
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq

from symbayes.engine import cost
from symbayes.engine.closed import GammaProduct, rising
from symbayes.engine.exact.boxes import Vector
from symbayes.engine.exact.joins import Pair
from symbayes.engine.exact.ordering import Hopeless, Ordering, Rule
from symbayes.engine.exact.rings import Balls, Integers, Ring, Scaled
from symbayes.engine.exact.steps import Step
from symbayes.engine.exact.symbols import Symbols
from symbayes.engine.exact.tallies import Network, networks
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.parallel import elapsed, is_shared_out
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.request import Request, Value
from symbayes.numbers.scalars import normal

Changes: TypeAlias = tuple[tuple[Step, tuple[tuple[int, int], ...]], ...]
"""The steps that a query changes, each with its shifts."""

# Past this many queries times steps, a pass for each query is not worth pricing.
_MOST_REPEATED = 1500
_SHORTEST_SHARED = 0.05
_ORDERING_SECONDS = 6e-5
# Planning goes on to these seconds in any case, so that a refusal can say what a job would need.
_LONGEST_PLANNED = 10_000
# No other order or number type makes up this large a factor.
_BEYOND_TUNING = 1e9


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    # Ordering dense factors is slow, and not worth it if a plan as quick is already known.
    if request.to_beat < _ORDERING_SECONDS * sum(len(f.terms) ** 2 for f, _ in core.factors):
        return
    patience = min(2 * request.to_beat, max(_LONGEST_PLANNED, 2 * request.budget.seconds))
    for label, network in networks(core, queries):
        rings: list[Ring] = [Integers()] if core.is_rational else []
        if request.bits is not None and not core.has_symbols:
            rings.append(Balls(request.bits, network.cancelled_bits()))
        rules = list(Rule)
        for ring in rings or [Symbols(network.scalars(), core)]:
            for rule in rules:
                name = "elimination" + ring.name
                try:
                    passes = Passes(network, Ordering(network, ring, rule, patience), request)
                except Hopeless as hopeless:
                    if hopeless.seconds < request.to_beat:
                        yield Plan(name, hopeless.seconds, inf, _give_up)
                    if hopeless.seconds > _BEYOND_TUNING * patience:
                        rules.clear()
                    continue
                rank = max(len(step.box.axes) for step in passes.steps)
                steps = f"{len(passes.steps)} steps of rank up to {rank}"
                yield Plan(name, *passes.cost, passes.run, f"{label}, {steps}".lstrip(", "))
                if rank < 2:
                    break


def _give_up() -> list[Value]:
    raise NotApplicable


def _key(shifts: Vector) -> tuple[tuple[int, int], ...]:
    return tuple(sorted(shifts.items()))


class Passes:
    """Messages up and down the tree of steps, remembered by the changes that they include."""

    def __init__(self, network: Network, ordering: Ordering, request: Request) -> None:
        self.network, self.request = network, request
        self.steps, self.ring, self._closer = ordering.steps, ordering.ring, ordering.closer
        self._parent = {child: step for step in self.steps for child in step.children}
        # A step's descendants are numbered from its own number up to its end.
        self._number, self._end = {self.steps[-1]: 0}, dict[Step, int]()
        sizes: dict[Step, int] = {}
        for step in self.steps:
            sizes[step] = 1 + sum(sizes[child] for child in step.children)
        self._depth = {self.steps[-1]: 0}
        for step in reversed(self.steps):
            number = self._number[step] + 1
            self._end[step] = number + sizes[step] - 1
            for child in step.children:
                self._number[child], self._depth[child] = number, self._depth[step] + 1
                number += sizes[child]
        shifted = (shifts for query in network.queries for shifts, _ in query)
        self._changes = {_key(shifts): self._changes_of(shifts) for shifts in shifted}
        self._messages: dict[tuple[bool, Step, Changes], Scaled] = {}
        # Queries meet at one junction, or else each where it makes its deepest change.
        junctions: list[Step | None] = [None] * (len(self._changes) > 2)
        if len(self._changes) * len(self.steps) <= _MOST_REPEATED or not junctions:
            junctions.append(self._best_junction())
        options = []
        for junction in junctions:
            self._junction = junction
            self._tasks = self._schedule()
            options.append((self._estimate(), self._junction, self._tasks))
        self.cost, self._junction, self._tasks = min(options, key=lambda option: option[0])

    def _changes_of(self, shifts: Vector) -> Changes:
        by_step: dict[Step, list[tuple[int, int]]] = {}
        for tally, shift in _key(shifts):
            if tally in self._closer:
                by_step.setdefault(self._closer[tally], []).append((tally, shift))
        return tuple((step, tuple(pairs)) for step, pairs in by_step.items())

    def _task(self, is_up: bool, step: Step, changes: Changes) -> tuple[bool, Step, Changes]:
        """An upward message sees the changes in its subtree, and a downward one the others."""
        first, end = self._number[step], self._end[step]
        seen = (change for change in changes if (first <= self._number[change[0]] < end) == is_up)
        return is_up, step, tuple(seen) if changes else ()

    def _deepest(self, queries: Iterable[Changes]) -> Step:
        changed = (step for changes in queries for step, _ in changes)
        return max(changed, key=self._depth.__getitem__, default=self.steps[-1])

    def _seconds(self, step: Step, is_up: bool) -> float:
        """Numbers grow along the way, so each direction is quickest near its own start."""
        if is_up:
            return elapsed(step.seconds, self.request) if self._splits(step) else step.seconds
        return step.transposed_seconds(self.ring.bits(self.steps[-1].bits - step.bits))

    def _splits(self, step: Step) -> bool:
        is_long = isinstance(step, Pair) and step.seconds > _SHORTEST_SHARED
        return is_long and isinstance(self.ring, Integers)

    def _best_junction(self) -> Step:
        """Below the junction each query has its own messages, and above it they share them."""
        step = self._deepest(self._changes.values())
        best, least, seconds = step, 0.0, 0.0
        while step in self._parent:
            step = self._parent[step]
            seconds += len(self._changes) * self._seconds(step, True) - self._seconds(step, False)
            if seconds <= least:
                best, least = step, seconds
        return best

    def _meeting(self, changes: Changes) -> list[Any]:
        """The two messages whose inner product answers a query."""
        step = self._junction or self._deepest([changes])
        return [self._task(True, step, changes), self._task(False, step, changes)]

    def _needs(self, is_up: bool, step: Step, changes: Changes) -> list[Any]:
        if is_up:
            return [self._task(True, child, changes) for child in step.children]
        if step not in self._parent:
            return []
        parent = self._parent[step]
        siblings = [self._task(True, c, changes) for c in parent.children if c is not step]
        return [self._task(False, parent, changes), *siblings]

    def _schedule(self) -> dict[Any, list[Any]]:
        """Every message that is needed, each after those that it is made from."""
        order: dict[Any, list[Any]] = {}
        for changes in self._changes.values():
            stack: list[Any] = [(task, None) for task in self._meeting(changes)]
            while stack:
                task, needs = stack.pop()
                if needs is not None:
                    order[task] = needs
                elif task not in order:
                    needs = self._needs(*task)
                    stack += [(task, needs), *((each, None) for each in needs)]
        return order

    def _worker(self, task: Any) -> Step | None:
        return task[1] if task[0] else self._parent.get(task[1])

    def _estimate(self) -> tuple[float, float]:
        ring, final = self.ring, self.steps[-1].bits
        seconds = kept = peak = 0.0
        for task in self._tasks:
            if step := self._worker(task):
                seconds += self._seconds(step, task[0])
                peak = max(peak, cost.storage(step.peak, step.bits))
                kept += cost.storage(cost.real(task[1].box.size), step.bits if task[0] else final)
        for changes in self._changes.values():
            size = cost.real(self._meeting(changes)[0][1].box.size)
            seconds += 3e-5 + size * cost.multiply(final / 2) + ring.finishing_seconds(final)
        seconds += ring.closing_seconds(self._constant())
        size = 3 * peak + (0 if self._junction else kept)
        return seconds * ring.slowness, size * ring.slowness

    def _base(self, index: int) -> int:
        step = self._closer.get(index)
        return self.network.tallies[index].offset + (step.bases.get(index, 0) if step else 0)

    def _constant(self) -> GammaProduct:
        """The weights up to where the steps' own tables start."""
        closed = GammaProduct()
        for argument, sign in self.network.gammas:
            closed.times_gamma(argument, sign)
        for base, power in self.network.constants:
            closed.times_power(base, power)
        for index, tally in enumerate(self.network.tallies):
            for start, sign in tally.risings if (base := self._base(index)) else ():
                closed.times_gamma(start + base, sign)
                closed.times_gamma(start, -sign)
        return closed

    def run(self) -> list[Value]:
        with self.ring.precision():
            constant = self.ring.closed(self._constant())
            answers = dict(self._answers())
            if any(isinstance(v, arb) and v.rel_accuracy_bits() < 16 for v in answers.values()):
                raise NotApplicable("more bits cancelled than were allowed for")
            scale = self.ring.scale
            return [
                sum((scale(c) * answers[_key(shifts)] for shifts, c in query), fmpq(0)) * constant
                for query in self.network.queries
            ]

    def _answers(self) -> Iterator[tuple[Any, Value]]:
        meetings = {key: self._meeting(changes) for key, changes in self._changes.items()}
        last_use = {each: task for task, needs in self._tasks.items() for each in needs}
        last_use.update({task: None for pair in meetings.values() for task in pair})
        times = [self._seconds(w, t[0]) if (w := self._worker(t)) else 0 for t in self._tasks]
        total, done = sum(times), 0.0
        report = partial(self.request.report, "elimination")
        for (task, needs), seconds in zip(self._tasks.items(), times, strict=True):
            inputs = [self._messages[each] for each in needs]
            self._messages[task] = self._compute(task, inputs, total)
            for each in needs:
                if last_use[each] == task:
                    del self._messages[each]
            done += seconds
            report(done / total)
        for key, pair in meetings.items():
            (up, up_scale), (down, down_scale) = (self._messages[task] for task in pair)
            scale = up_scale * down_scale
            for index, shift in key:
                for start, sign in self.network.tallies[index].risings:
                    scale *= (
                        self.ring.scale(rising(normal(start + self._base(index)), shift)) ** sign
                    )
            yield key, self.ring.finish(up.dot(down), scale)
        self._messages.clear()

    def _compute(self, task: Any, inputs: list[Scaled], seconds: float) -> Scaled:
        is_up, step, changes = task
        worker = self._worker(task)
        if worker is None:
            return np.ones(1, dtype=object), self.ring.scale(1)
        shifts = dict(dict(changes).get(worker, ()))
        arrays = [values for values, _ in inputs]
        shared = self._splits(worker) and is_shared_out(seconds, self.request)
        if is_up and shared and isinstance(worker, Pair):
            values, scale = worker.forward_on(self.request, seconds, self.ring, arrays, shifts)
        elif is_up:
            values, scale = worker.forward(self.ring, arrays, shifts)
        else:
            child = list(worker.children).index(step)
            siblings = [arrays[-1]] * len(worker.children)
            values, scale = worker.backward(self.ring, arrays[0], child, siblings, shifts)
        for _, each in inputs:
            scale = scale * each
        return values, scale
