"""Running an elimination's steps, here or on a worker."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symbayes.engine.dataflow import Task, run_tasks
from symbayes.engine.exact.boxes import Vector
from symbayes.engine.exact.joins import Pair
from symbayes.engine.exact.rings import Ring, Scaled
from symbayes.engine.exact.steps import Step
from symbayes.engine.parallel import flint_threads
from symbayes.engine.request import Request

METHOD = "elimination"


def inner_products(
    tasks: Mapping[int, Task], meetings: list[list[int]], request: Request, is_shared: bool
) -> list[tuple[Any, Any]]:
    """Of each pair of tasks' messages, with its scale."""
    kept = {number for pair in meetings for number in pair}
    messages = run_tasks(tasks, kept, request, METHOD, is_shared)
    pairs = (map(messages.__getitem__, pair) for pair in meetings)
    return [(up.dot(down), first * second) for (up, first), (down, second) in pairs]


def unit(ring: Ring) -> Scaled:
    return np.ones(1, dtype=object), ring.scale(1)


def message(
    ring: Ring,
    step: Step,
    shifts: Vector,
    child: int | None,
    *inputs: Scaled,
    request: Request | None = None,
) -> Scaled:
    """The step's own message, or the one down to a child. With a request it takes all cores."""
    arrays = [values for values, _ in inputs]
    if request and child is None and isinstance(step, Pair) and step.splits:
        values, scale = step.forward_on(request, ring, arrays, shifts)
    else:
        with flint_threads(request):
            if child is None:
                values, scale = step.forward(ring, arrays, shifts)
            else:
                siblings = [arrays[-1]] * len(step.children)
                values, scale = step.backward(ring, arrays[0], child, siblings, shifts)
    for _, each in inputs:
        scale = scale * each
    return values, scale
