"""Summing the boxes, each in the fastest number type that its share of the total allows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import inf, log, sqrt
from typing import Any

import numpy as np
from flint import arb, ctx

from symbayes.engine.parallel import is_shared_out, spread
from symbayes.engine.plan import NotApplicable
from symbayes.engine.proven.grid import Grid, Nodes
from symbayes.engine.proven.moments import box_sums
from symbayes.engine.proven.packing import pack, run_packed, unpack
from symbayes.engine.proven.problem import Box, Key, Problem
from symbayes.engine.proven.spreads import Part, SpreadRequest
from symbayes.engine.proven.survey import survey
from symbayes.engine.proven.tables import OutOfRange
from symbayes.engine.request import Request

# Seconds for an entry of a power's table and of a bucket's, and bytes for an entry.
_PRICES = {
    np.float64: (3e-9, 5e-9, 8),
    np.longdouble: (3.5e-8, 6e-8, 16),
    object: (1.5e-6, 4e-7, 120),
}
# Half of each type's epsilon, the coarsest first. Some platforms' long doubles are doubles.
_UNITS: dict[Any, float] = {
    kind: float(np.finfo(kind).eps) / 2
    for kind in (np.float64, np.longdouble)
    if kind is np.float64 or np.finfo(kind).eps < np.finfo(float).eps
} | {object: 0.0}
# A box that costs more seconds than this in a finer type first sheds its outer shell.
_WORTH_PEELING = 0.1
# A type this many times too coarse for the centre of a bell still serves for most of its box.
_SHELL_REACH = 1e4


class Summing:
    def __init__(self, grid: Grid, request: Request) -> None:
        self.grid, self.problem, self.request = grid, grid.problem, request
        self.centred = isinstance(request, SpreadRequest)
        self.slower = 1 + (ctx.prec / 500) ** 1.6
        self.target = 2.0 ** (1 - min(request.bits or 0, 200))
        self.passes = _passes(self.problem)
        axes, count = len(grid.box), sum(abs(each.n) for each in self.problem.powers)
        # With all axes in one table, the parts of a box cost no more than the whole.
        self.peels = 2 < axes == self.problem.width
        # The low end of the roundings that tables.py counts, in a wide box and in a narrow one.
        units = 1500 * axes + min(150 * count, 300 * axes * sqrt(count))
        self.centre = self._kind(units)
        self.first = self._kind(units / _SHELL_REACH) if self.peels else self.centre
        # Variances typically gather three times as many, give or take a factor of three.
        excess = units * (3 if self.centred else 1) * _UNITS[self.centre] / self.target
        self.risk = min(log(max(3 * excess, 1), 9), 1)

    def _kind(self, units: float) -> Any:
        """The fastest number type that will do if so many roundings add up."""
        return next(k for k, unit in _UNITS.items() if not unit or units * unit <= self.target)

    def seconds(self, sizes: Sequence[int], kind: Any = None) -> float:
        if kind is None:
            seconds = self.seconds(sizes, self.first)
            return seconds + (
                self.first is not self.centre and self.seconds(_centre(sizes), self.centre)
            )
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

    def bytes(self, sizes: Sequence[int], kind: Any = None) -> float:
        if kind is None:
            return max(self.bytes(sizes, self.first), self.bytes(_centre(sizes), self.centre))
        entries = self.problem.bucket_entries(sizes)
        kept = sum(n * e / size for n, e, size in zip(self.passes, entries, sizes, strict=True))
        each = _PRICES[kind][2] + (ctx.prec / 4 if kind is object else 0)
        return each * (sum(entries) + 4 * max(entries) + kept)

    def expected(self, sizes: Sequence[int]) -> tuple[float, float]:
        """Seconds and bytes, hedged against having to sum again in a finer type."""
        seconds, size = self.seconds(sizes), self.bytes(sizes)
        if self.risk:
            again = _centre(sizes) if self.peels else sizes, _next(self.centre)
            seconds *= (1 + self.seconds(*again) / seconds) ** self.risk
            size *= max(1, self.bytes(*again) / size) ** self.risk
        return seconds, size

    def parts(self, boxes: list[Box]) -> list[Part]:
        """Sum them all coarsely, and again more finely those whose rounding matters."""
        budget, grid = self.request.budget, self.grid
        spent = 5e-7 * self.slower * max(map(grid.folded, boxes))
        kinds: dict[Box, Any] = dict.fromkeys(boxes, self.first)
        done: dict[Box, Part | None] = {}
        best: list[Part] = []
        while todo := [(box, kind) for box, kind in kinds.items() if box not in done]:
            sized = [(grid.sizes(box), kind) for box, kind in todo]
            seconds = sum(self.seconds(*each) for each in sized)
            size = max(self.bytes(*each) for each in sized)
            spent += seconds
            if spent > budget.seconds or size > budget.bytes:
                break
            done.update(zip((box for box, _ in todo), self._sum(todo, seconds, size), strict=True))
            parts = {box: part for box, part in done.items() if part}
            errors = dict.fromkeys(done, inf) | self._errors(parts)
            # The bits asked for include a guard, so a near miss is worth more than a refusal.
            best = list(parts.values()) if sum(errors.values()) <= 256 * self.target else best
            if sum(errors.values()) <= self.target:
                break
            worst, rest = sorted(errors, key=errors.__getitem__), 0.0
            for number, box in enumerate(worst):
                rest += errors[box]
                if rest > self.target / 2 and kinds[box] is not object:
                    allowed = self.target / 4 / (len(worst) - number)
                    del done[box]
                    kinds |= self._finer(box, kinds.pop(box), errors[box] / allowed)
        if not best:
            raise NotApplicable("quadrature to this precision would exceed the budget")
        return best

    def _finer(self, box: Box, kind: Any, excess: float) -> dict[Box, Any]:
        """The box in a finer type. Its shell may stay as it is, if that holds little enough."""
        finer = _next(kind)
        if not self.peels:
            enough = self._kind(self.target * excess / 2 / _UNITS[kind]) if excess < inf else finer
            return {box: max(finer, enough, key=list(_UNITS).index)}
        whole = self.seconds(self.grid.sizes(box), finer)
        if whole > _WORTH_PEELING and excess < inf:
            found = survey(self.grid, box, 16)
            inner, _ = found.trim(
                found.bound - log(excess * len(box) * (32 if self.centred else 2))
            )
            if self.seconds(self.grid.sizes(inner), finer) < 0.7 * whole:
                return dict.fromkeys(_shell(box, inner), kind) | {inner: finer}
        return {box: finer}

    def _errors(self, parts: dict[Box, Part]) -> dict[Box, float]:
        """What each box adds to the relative error of the keys, and of their variances."""
        keys = {key: k for k, key in enumerate(self.problem.keys)}
        rows = [list(sums) for sums, _ in parts.values()]
        totals = [sum(column, arb(0)).mid() for column in zip(*rows, strict=True)]
        for key, k in keys.items() if self.centred and rows else ():
            if key and (square := keys.get(_squared(key))):
                centre = (totals[k] / totals[0]).mid()
                for row in rows:
                    row.append(row[square] - centre * (2 * row[k] - centre * row[0]))
                # A variance that the grid cannot resolve is not worth finer rounding.
                least = totals[square] * self.grid.error / self.target
                totals.append(max(sum((row[-1] for row in rows), arb(0)).mid(), least.mid()))
        return {
            box: max(
                float((error * v.abs_upper() + v.rad()) / total) if total > 0 else inf
                for v, total in zip(row, totals, strict=True)
            )
            if error
            else 0.0
            for (box, (_, error)), row in zip(parts.items(), rows, strict=True)
        }

    def _sum(self, todo: list[tuple[Box, Any]], seconds: float, size: float) -> list[Part | None]:
        def arguments(box: Box, kind: Any) -> tuple[Any, ...]:
            return self.problem, self.grid.points(box), kind, self.centred

        if len(todo) > 1 and is_shared_out(seconds, self.request):
            pieces = [(pack(arguments(*each)),) for each in todo]
            work = partial(run_packed, _attempt, ctx.prec)
            packed = spread(work, pieces, seconds, self.request, "quadrature", size)
            return list(map(unpack, packed))
        return spread(
            lambda *each: _attempt(*arguments(*each)), todo, 0, self.request, "quadrature"
        )


def _next(kind: Any) -> Any:
    kinds = list(_UNITS)
    return kinds[kinds.index(kind) + 1]


def _centre(sizes: Sequence[int]) -> list[int]:
    return [size // 2 + 1 for size in sizes]


def _attempt(problem: Problem, points: list[Nodes], kind: Any, centred: bool) -> Part | None:
    try:
        return box_sums(problem, points, kind, centred)
    except OutOfRange:
        return None


def _squared(key: Key) -> Key:
    return tuple((axis, 2 * i, 2 * j) for axis, i, j in key)


def _shell(box: Box, inner: Box) -> list[Box]:
    """Disjoint slabs that make up the box without its inner part."""
    return [
        (*inner[:i], span, *box[i + 1 :])
        for i, ((first, last), (start, end)) in enumerate(zip(box, inner, strict=True))
        for span in ((first, start - 1), (end + 1, last))
        if span[0] <= span[1]
    ]


def _passes(problem: Problem) -> list[int]:
    """How many different messages the queries send through each bucket."""
    seen: list[set[Key]] = [set() for _ in problem.axes]
    for key in problem.keys:
        for count, (axis, _, _) in enumerate(key, 1):
            stop = key[count][0] if count < len(key) else axis + 1
            while axis < stop and key[:count] not in seen[axis]:
                seen[axis].add(key[:count])
                scope = problem.buckets[axis].scope
                axis = scope[1] if len(scope) > 1 else stop
    return [len(each) for each in seen]
