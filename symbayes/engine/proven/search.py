"""Branch and bound: the boxes of the grid that matter, and a bound on the sum over the rest.

How boxes are chosen affects only the time and the width of the result. Whatever is dropped is
added to the error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from math import inf, log

import numpy as np
from flint import arb

from symbayes.engine.proven.grid import Grid
from symbayes.engine.proven.problem import Box, Problem
from symbayes.engine.proven.survey import cut_axis, survey

_CELLS = (6, 8, 11, 16, 23, 32, 48)
_AXES_TRIED = 8
# Past this many entries a box is split for the sake of memory.
LARGEST_BOX = 4e6


def survey_seconds(problem: Problem, sizes: Sequence[int], cells: int) -> float:
    powers, buckets = problem.entries([min(size, cells + 1) for size in sizes])
    return (3e-4 + 6e-6 * cells) * len(sizes) + 8e-9 * powers + 4e-8 * buckets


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
    problem, sizes = grid.problem, grid.sizes(box)
    cost, look = seconds(sizes), survey_seconds(problem, sizes, cells)
    finer = next((count for count in _CELLS if count > cells), None)
    if finer and cells < max(sizes):
        closer = survey_seconds(problem, sizes, finer)
        if closer < min(cost / 10, 0.02 * len(sizes)):
            return [(box, finer)]
    largest = max(problem.bucket_entries(sizes))
    if cost < 10 * look and largest < LARGEST_BOX:
        return []
    # Halving an axis repeats the work of the tables that do not have it.
    repeats = 1.5 if largest > LARGEST_BOX else 1.15
    corners = grid.corners(box)
    for i in sorted(range(len(box)), key=lambda i: -sizes[i])[:_AXES_TRIED]:
        if sizes[i] > (3 if largest > LARGEST_BOX else grid.nats / 2):
            first, *middle, last = cut_axis(grid, box, i, 2, corners)
            cut = middle[0] if middle else (first + last) // 2
            halves = [(*box[:i], half, *box[i + 1 :]) for half in ((first, cut), (cut + 1, last))]
            if sum(seconds(grid.sizes(half)) for half in halves) < repeats * cost:
                return [(half, cells) for half in halves]
    return []
