"""Branch and bound: the boxes of the grid that matter, and a bound on the sum over the rest.

How boxes are chosen affects only the time and the width of the result. Whatever is dropped is
added to the error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from math import inf, log
from typing import NamedTuple

import numpy as np
from flint import arb

from symbayes.engine.proven.grid import Grid
from symbayes.engine.proven.problem import Box, Problem
from symbayes.engine.proven.survey import cut_axis, survey

_CELLS = (6, 8, 11, 16, 23, 32, 48)
_AXES_TRIED = 8
# Past this many entries a box is split for the sake of memory.
_LARGEST_BOX = 4e6


def survey_seconds(problem: Problem, sizes: Sequence[int], cells: int) -> float:
    powers, buckets = problem.entries([min(size, cells + 1) for size in sizes])
    return (3e-4 + 6e-6 * cells) * len(sizes) + 8e-9 * powers + 4e-8 * buckets


def survey_bytes(problem: Problem, sizes: Sequence[int], cells: int) -> float:
    powers, buckets = problem.entries([min(size, cells + 1) for size in sizes])
    return 8 * (powers + 4 * buckets)


def first_cells(problem: Problem) -> int:
    """As many as cost little more than the fewest do in a small problem."""
    sizes = [_CELLS[-1]] * len(problem.axes)
    cheap = [c for c in _CELLS if survey_seconds(problem, sizes, c) < 8e-4 * len(sizes)]
    return max(cheap, default=_CELLS[0])


def search(
    grid: Grid, seconds: Callable[[Sequence[int]], float]
) -> Iterator[float | tuple[list[Box], arb]]:
    """Yields the cost so far after each step, so that it can be paused, and then the result.

    ``seconds`` prices the sum over a box from its sizes.
    """
    problem = grid.problem
    waiting = [(-inf, grid.box, first_cells(problem))]
    kept: list[tuple[float, Box]] = []
    dropped, threshold, spent = [-inf], -inf, 0.0
    margin = grid.bits * log(2) + log(16 * len(grid.box))
    while waiting:
        priority, box, cells = heappop(waiting)
        bound, sizes = -priority, grid.sizes(box)
        cost, look = seconds(sizes), survey_seconds(problem, sizes, cells)
        if bound <= threshold:
            dropped.append(bound)
            continue
        following = []
        if cost > 2 * look:
            spent += look
            found = survey(grid, box, cells)
            bound, threshold = found.bound, max(threshold, found.estimate - margin)
            if bound <= threshold:
                dropped.append(bound)
                continue
            before = box
            box, faces = found.trim(threshold)
            dropped += faces
            sizes = grid.sizes(box)
            halved = any(2 * (b - a) < d - c for (a, b), (c, d) in zip(box, before, strict=True))
            if seconds(sizes) < 0.6 * cost or halved:
                following = [(box, cells)]
            else:
                following = _refine(grid, box, cells, seconds)
        for part, count in following:
            heappush(waiting, (-bound, part, count))
        if not following:
            kept.append((bound, box))
            spent += seconds(sizes)
        yield spent
    dropped += [bound for bound, _ in kept if bound <= threshold]
    boxes = [box for bound, box in kept if bound > threshold]
    rest = float(np.logaddexp.reduce(dropped))
    rounding = 0.01 + 1e-15 * len(dropped) * abs(rest)
    yield boxes, arb(0) if rest == -inf else (arb(rest) + rounding).exp()


def _refine(
    grid: Grid, box: Box, cells: int, seconds: Callable[[Sequence[int]], float]
) -> list[tuple[Box, int]]:
    """When trimming stalls: look closer, or halve the box, or (with nothing) leave it be."""
    sizes = grid.sizes(box)
    if finer := _finer(grid.problem, sizes, cells, seconds(sizes)):
        return [(box, finer)]
    axes, most = _ways_to_halve(grid, sizes, cells, seconds(sizes))
    corners = grid.corners(box) if axes else ()
    for i in axes:
        first, *middle, last = cut_axis(grid, box, i, 2, corners)
        cut = middle[0] if middle else (first + last) // 2
        halves = [(*box[:i], half, *box[i + 1 :]) for half in ((first, cut), (cut + 1, last))]
        if sum(seconds(grid.sizes(half)) for half in halves) < most:
            return [(half, cells) for half in halves]
    return []


def _finer(problem: Problem, sizes: Sequence[int], cells: int, cost: float) -> int | None:
    """More cells, if a survey with them is still cheap beside the sum."""
    finer = next((count for count in _CELLS if count > cells), None)
    if finer and cells < max(sizes):
        closer = survey_seconds(problem, sizes, finer)
        return finer if closer < min(cost / 10, 0.02 * len(sizes)) else None
    return None


def _ways_to_halve(
    grid: Grid, sizes: Sequence[int], cells: int, cost: float
) -> tuple[list[int], float]:
    """The axes to try, and what the halves may cost together."""
    is_large = max(grid.problem.bucket_entries(sizes)) > _LARGEST_BOX
    if not is_large and cost < 10 * survey_seconds(grid.problem, sizes, cells):
        return [], cost
    longest = sorted(range(len(sizes)), key=lambda i: -sizes[i])[:_AXES_TRIED]
    axes = [i for i in longest if sizes[i] > (3 if is_large else grid.nats / 2)]
    # Halving an axis repeats the work of the tables that do not have it.
    return axes, cost * (1.5 if is_large else 1.15)


class Forecast(NamedTuple):
    """The search ends in so many ``boxes`` of these ``sizes``, surveyed with so many ``cells``."""

    boxes: float
    sizes: list[int]
    cells: int


def forecast(grid: Grid, sizes: list[int], seconds: Callable[[Sequence[int]], float]) -> Forecast:
    """How the search would divide a box of these sizes, if it could trim nothing."""
    boxes, cells = 1.0, first_cells(grid.problem)
    while True:
        cost = seconds(sizes)
        while finer := _finer(grid.problem, sizes, cells, cost):
            cells = finer
        axes, most = _ways_to_halve(grid, sizes, cells, cost)
        halves = ([*sizes[:i], (sizes[i] + 1) // 2, *sizes[i + 1 :]] for i in axes)
        if not (half := next((each for each in halves if 2 * seconds(each) < most), None)):
            return Forecast(boxes, sizes, cells)
        boxes *= max(a / b for a, b in zip(sizes, half, strict=True))
        sizes = half
