"""Choosing the order of elimination: greedily, by the product of each tally's messages."""

from __future__ import annotations

from collections import Counter, defaultdict
from enum import Enum, auto
from heapq import heappop, heappush
from itertools import combinations, count

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Box
from symbayes.engine.exact.closing import Close
from symbayes.engine.exact.joins import Convolve, Pair
from symbayes.engine.exact.lines import Slide
from symbayes.engine.exact.rings import Ring
from symbayes.engine.exact.steps import Power, Step
from symbayes.engine.exact.substitution import Substitute
from symbayes.engine.exact.tallies import Network

# No budget reaches a message this large, so planning stops there.
_HOPELESS_SIZE = 10**12
_MOST_COMPARED, _MOST_PAIRED = 12, 5
_FEWEST_SLID = 1000


class Hopeless(Exception):
    """Planning stopped. The steps so far would already take this long."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Rule(Enum):
    """Which tally goes next. Each rule is the best on some problems."""

    RANK = auto()
    """The fewest dimensions, then the fewest points: small counts cannot lure it into a band."""
    SWEEP = auto()
    """The newest product, then as RANK: two long messages never have to meet."""
    SIZE = auto()
    """The fewest points, for lopsided counts."""


def _can_slide(wide: Step, line: Step, box: Box) -> bool:
    return len(line.box.axes) == 1 and len(wide.box.axes) == len(box.axes)


class Ordering:
    """``steps`` form a tree, children before parents, whose last step gives one number."""

    def __init__(self, network: Network, ring: Ring, rule: Rule, patience: float) -> None:
        self.tallies, self.ring, self._rule = network.tallies, ring, rule
        self.steps: list[Step] = []
        self._patience, self._seconds = patience, 0.0
        self._age: dict[Step, int] = {}
        self.closer: dict[int, Step] = {}
        self._holders: dict[int, dict[Step, None]] = defaultdict(dict)
        self._brackets = {i for i, tally in enumerate(self.tallies) if tally.definition}
        self._awaited = Counter(t for index in self._brackets for t in self._mentions(index))
        self._most_shift: dict[int, int] = defaultdict(int)
        for shifts, _ in (term for query in network.queries for term in query):
            for tally in self._brackets.intersection(shifts):
                self._most_shift[tally] = max(self._most_shift[tally], shifts[tally])
        self._queue: list[tuple[float, int, int, bool]] = []
        self._ticket, self._latest = count(), dict[int, int]()
        self._finished: list[Step] = []
        starts = [self._add(Power(terms, n, ring)) for terms, n in network.powers]
        for step in starts:
            self._settle(step)
        for index in sorted(self._brackets):
            self._offer(index, 0)
        self._eliminate()
        result = self._finished.pop() if self._finished else self._add(Power([({}, 1)], 1, ring))
        for other in self._finished:
            result = self._add(Pair(result, other, result.box, ring))

    def _mentions(self, index: int) -> set[int]:
        return {tally for vector, _ in self.tallies[index].definition or () for tally in vector}

    def _add(self, step: Step) -> Step:
        self._seconds += step.seconds
        if self._seconds > self._patience or step.box.size > _HOPELESS_SIZE:
            raise Hopeless(max(self._seconds, cost.real(step.box.size) * cost.CALL))
        for child in step.children:
            for tally in child.box.spans:
                del self._holders[tally][child]
        for tally in step.box.spans:
            self._holders[tally][step] = None
        for tally in step.bases:
            self.closer[tally] = step
        ages = [self._age[child] for child in step.children]
        self._age[step] = len(self.steps) if len(ages) > 1 else max(ages, default=0)
        self.steps.append(step)
        return step

    def _is_complete(self, tally: int, holders: int) -> bool:
        return len(self._holders[tally]) <= holders and not self._awaited[tally]

    def _settle(self, step: Step) -> Step:
        """Close all that one message can close alone, and queue its other tallies."""
        while complete := [t for t in step.box.spans if self._is_complete(t, 1)]:
            if weights := [tally for tally in complete if tally not in self._brackets]:
                close = Close(step, weights, self.tallies, self.ring)
                if isinstance(step, Substitute):
                    step.closed_by(close, self.ring)
                step = self._add(close)
            else:
                step = self._substitute(step, complete[0])
        for tally in step.box.spans:
            self._offer(tally, self._price([step]))
        if not step.box.spans:
            self._finished.append(step)
        return step

    def _substitute(self, step: Step, index: int) -> Step:
        self._brackets.remove(index)
        self._awaited.subtract(self._mentions(index))
        tally, most = self.tallies[index], self._most_shift[index]
        step = self.closer[index] = self._add(Substitute(step, index, tally, most, self.ring))
        return step

    def _price(self, steps: list[Step], tally: int | None = None) -> int:
        """Of the messages' product. Without the tally that it closes, a lower bound."""
        box = Box.of_product([step.box for step in steps]) if steps[1:] else steps[0].box
        if self._rule is Rule.SIZE:
            return box.size
        age = max(self._age[step] for step in steps) if self._rule is Rule.SWEEP else 0
        # A chain's end leaves one dimension fewer than its middle, from a like product.
        left = len(box.axes) - 1 if tally is None else len(box.without([tally]).axes)
        return box.size + (len(box.axes) + left - 2000 * age) * _HOPELESS_SIZE

    def _offer(self, tally: int, size: float, is_priced: bool = False) -> None:
        """Unless it is priced, ``size`` is a lower bound: most entries are never looked at."""
        if not self._awaited[tally]:
            ticket = self._latest[tally] = next(self._ticket)
            heappush(self._queue, (size, ticket, tally, is_priced))

    def _eliminate(self) -> None:
        while self._queue:
            _, ticket, tally, is_priced = heappop(self._queue)
            holders = list(self._holders[tally])
            if ticket != self._latest[tally]:
                continue
            if not holders:
                if tally in self._brackets:
                    unit = self._add(Power([({}, 1)], 1, self.ring))
                    self._settle(self._substitute(unit, tally))
            elif len(holders) > _MOST_COMPARED and not is_priced:
                self._offer(tally, float("inf"), True)
            elif not is_priced:
                self._offer(tally, self._price(holders, tally), True)
            else:
                while len(self._holders[tally]) > 1:
                    self._settle(self._add(self._join(list(self._holders[tally]))))

    def _join(self, steps: list[Step]) -> Step:
        """The cheapest way to multiply the two messages, of the smallest, that suit best."""
        smallest = sorted(steps, key=lambda step: (step.box.size, step.bits))[:_MOST_PAIRED]
        products = [(Box.of_product([a.box, b.box]), a, b) for a, b in combinations(smallest, 2)]
        box, left, right = min(products, key=lambda product: product[0].size)
        options: list[Step] = [Pair(left, right, box, self.ring)]
        if self.ring.has_convolution:
            options.append(Convolve(left, right, box, self.ring))
            if len(box.axes) > 1 and box.size > _FEWEST_SLID:
                orders = (left, right), (right, left)
                options += [Slide(a, b, box, self.ring) for a, b in orders if _can_slide(a, b, box)]
        shared = [t for t in left.box.spans if t in right.box.spans and self._is_complete(t, 2)]
        closing = sum(t not in self._brackets for t in shared)
        for index in shared:
            tally = self.tallies[index]
            if [sign for _, sign in tally.risings] == [1] and box.spans[index].step:
                rest = box.without([index])
                options.append(Pair(left, right, rest, self.ring, (index, tally)))
                options.append(Pair(right, left, rest, self.ring, (index, tally)))
                break
        # What a join leaves open is paid for by the next step.
        return min(
            options,
            key=lambda step: (
                step.seconds
                + bool(closing - len(step.bases))
                * (
                    1e-4
                    + min(step.box.size, _HOPELESS_SIZE) * self.ring.weighing_seconds(step.bits)
                )
            ),
        )
