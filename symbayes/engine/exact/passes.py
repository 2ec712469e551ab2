"""An elimination's messages: which are needed for the queries, their cost, and running them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce
from heapq import nlargest
from operator import add
from typing import Any, TypeAlias

from flint import arb, fmpq

from symbayes.engine import cost
from symbayes.engine.closed import GammaProduct, rising
from symbayes.engine.dataflow import SECONDS_PER_BYTE, Task, run_tasks
from symbayes.engine.exact.boxes import Vector
from symbayes.engine.exact.closing import Close
from symbayes.engine.exact.joins import Pair
from symbayes.engine.exact.lines import Slide
from symbayes.engine.exact.messages import METHOD, inner_products, message, unit
from symbayes.engine.exact.ordering import Ordering
from symbayes.engine.exact.rings import Integers
from symbayes.engine.exact.steps import Step
from symbayes.engine.exact.tallies import Network
from symbayes.engine.parallel import elapsed, is_shared_out, workers
from symbayes.engine.plan import NotApplicable
from symbayes.engine.request import Request, Value
from symbayes.numbers.scalars import normal

Changes: TypeAlias = tuple[tuple[Step, tuple[tuple[int, int], ...]], ...]
"""The steps that a query changes, each with its shifts."""

# Past this many queries times steps, a pass for each query is not worth pricing.
_MOST_REPEATED = 1500
# Each part repeats the other steps, so more would gain little.
_MOST_PARTS = 4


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
        # Queries meet at one junction, or else each where it makes its deepest change.
        junctions: list[Step | None] = [None] * (len(self._changes) > 2)
        if len(self._changes) * len(self.steps) <= _MOST_REPEATED or not junctions:
            junctions.append(self._best_junction())
        options = []
        for junction in junctions:
            self._junction = junction
            self._tasks = self._schedule()
            options += [(*each, self._junction, self._tasks) for each in self._estimates()]
        best = min(options, key=lambda option: option[0])
        self.cost, self._divided, self._junction, self._tasks = best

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
        """For the message up from a step, or down to it. Numbers grow along either way."""
        if is_up:
            return step.seconds
        parent = self._parent[step]
        return parent.transposed_seconds(self.ring.bits(self.steps[-1].bits - parent.bits), step)

    def _best_junction(self) -> Step:
        """Of the steps on the heaviest path through the deepest change."""
        below: dict[Step, float] = {}
        for step in self.steps:
            below[step] = self._every_version(step, True) + sum(below[c] for c in step.children)
        path = [self._deepest(self._changes.values())]
        while path[-1].children:
            path.append(max(path[-1].children, key=below.__getitem__))
        path.reverse()
        while path[-1] in self._parent:
            path.append(self._parent[path[-1]])
        prices, down = {}, 0.0
        for step in reversed(path):
            if parent := self._parent.get(step):
                down += self._every_version(step, False)
                down += sum(below[child] for child in parent.children if child is not step)
            meetings = len(self._changes) * self._meeting_seconds(step)
            prices[step] = self._elapsed(below[step] + down, max(below[step], down)) + meetings
        return min(prices, key=prices.__getitem__)

    def _every_version(self, step: Step, is_up: bool) -> float:
        """The seconds for a message, made once for each set of changes that it can see."""
        versions = {self._task(is_up, step, changes) for changes in self._changes.values()}
        return len(versions) * self._seconds(step, is_up)

    def _meeting_seconds(self, step: Step) -> float:
        """For the inner product of the messages up from a step and down to it."""
        above = self.ring.bits(self.steps[-1].bits - step.bits)
        return cost.real(step.box.size) * (cost.multiply(step.bits, above) + cost.add(above))

    def _elapsed(self, work: float, longest_path: float) -> float:
        return max(elapsed(work, self.request), longest_path) if self._is_shared(work) else work

    def _is_shared(self, work: float) -> bool:
        return isinstance(self.ring, Integers) and is_shared_out(work, self.request)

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

    def _bytes(self, task: Any) -> float:
        is_up, step, _ = task
        return cost.storage(cost.real(step.box.size), (step if is_up else self.steps[-1]).bits)

    def _estimates(self) -> Iterator[tuple[tuple[float, float], Slide | None]]:
        """Seconds and bytes: by branch, and perhaps with one step's lines divided."""
        ring, final = self.ring, self.steps[-1].bits
        sharing = 1 if self.request.executor is None else workers(self.request)
        work = kept = 0.0
        peaks = [0.0]
        earliest: dict[Any, float] = {}
        divisible: dict[Slide, float] = defaultdict(float)
        for task, needs in self._tasks.items():
            earliest[task] = max(map(earliest.__getitem__, needs), default=0.0)
            if step := self._worker(task):
                work += (seconds := self._seconds(task[1], task[0]))
                earliest[task] += seconds * step.serial_share(task[0])
                copies = sharing if isinstance(step, Pair) and step.splits else 1
                peaks += [step.peak_bytes(task[0])] * copies
                kept += self._bytes(task)
                # Closing the lines that a part leaves empty costs little.
                source = step.children[0] if task[0] and isinstance(step, Close) else step
                if isinstance(source, Slide):
                    divisible[source] += seconds
        ending = ring.closing_seconds(self._constant())
        for changes in self._changes.values():
            ending += self._meeting_seconds(self._meeting(changes)[0][1])
            ending += 3e-5 + ring.finishing_seconds(final)
        kept = 0 if self._junction else kept
        is_shared = self._is_shared(work)
        # Branches would have to send the wide products, where parts send nothing.
        sent = sum(self._bytes(t) for t in self._tasks if isinstance(t[1], Slide) and is_shared)
        branches = self._elapsed(work, max(earliest.values())) + sent * SECONDS_PER_BYTE
        seconds = min(work, branches) + ending
        size = 3 * sum(nlargest(sharing if is_shared else 1, peaks)) + kept
        yield (seconds * ring.slowness, size * ring.slowness), None
        for step, own in divisible.items() if is_shared else ():
            seconds = work - own + elapsed(own, self.request) + ending
            yield (seconds, min(sharing, _MOST_PARTS) * (3 * max(peaks) + kept)), step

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
        numbers = {task: number for number, task in enumerate(self._tasks)}
        meetings = [[numbers[t] for t in self._meeting(c)] for c in self._changes.values()]
        if self._divided:
            parts = self._in_parts(self._divided, numbers, meetings)
        else:
            tasks = {numbers[task]: self._work(task, numbers, self.request) for task in self._tasks}
            is_shared = self._is_shared(sum(task.seconds for task in tasks.values()))
            parts = [inner_products(tasks, meetings, self.request, is_shared)]
        for key, *products in zip(self._changes, *parts, strict=True):
            raised = self.ring.scale(1)
            for index, shift in key:
                for start, sign in self.network.tallies[index].risings:
                    raised *= (
                        self.ring.scale(rising(normal(start + self._base(index)), shift)) ** sign
                    )
            yield key, reduce(add, (self.ring.finish(v, scale * raised) for v, scale in products))

    def _in_parts(self, divided: Slide, numbers: Mapping[Any, int], meetings: Any) -> list[Any]:
        """Each worker does everything, with a part of one step's lines. Their answers add up."""
        count, wholes = min(workers(self.request), _MOST_PARTS), {}
        for number in range(count):
            swap: dict[Step, Step] = {divided: divided.part(number, count)}
            tasks = {numbers[task]: self._work(task, numbers, None, swap) for task in self._tasks}
            run = partial(inner_products, tasks, meetings, Request(), False)
            wholes[number] = Task(run, [], self.cost[0], 0.0, run)
        return list(run_tasks(wholes, wholes, self.request, METHOD, True).values())

    def _work(
        self,
        task: Any,
        numbers: Mapping[Any, int],
        request: Request | None,
        swap: Mapping[Step, Step] = {},
    ) -> Task:
        is_up, step, changes = task
        if (worker := self._worker(task)) is None:
            run = partial(unit, self.ring)
            return Task(run, [], 0.0, 0.0, run)
        shifts = dict(dict(changes).get(worker, ()))
        child = None if is_up else list(worker.children).index(step)
        run = partial(message, self.ring, swap.get(worker, worker), shifts, child)
        needs = [numbers[each] for each in self._tasks[task]]
        seconds = self._seconds(step, is_up)
        return Task(run, needs, seconds, self._bytes(task), partial(run, request=request))
