"""Independent pieces of one long job, run here or on the user's executor."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from math import ceil, inf
from typing import TYPE_CHECKING, Any, TypeVar

from flint import ctx

from symbayes.engine.request import Request

if TYPE_CHECKING:
    from concurrent.futures import Executor

Result = TypeVar("Result")

# Shorter work stays in this process: starting workers and sending numbers would cost more.
_WORTH_SENDING = 1.0


def is_shared_out(seconds: float, request: Request) -> bool:
    return request.executor is not None and seconds >= _WORTH_SENDING


def _pool_size(request: Request) -> int | None:
    """The standard pools and loky's keep their size."""
    return getattr(request.executor, "_max_workers", None)


def workers(request: Request) -> int:
    """An executor of unknown size is taken to match this machine."""
    return max(2, _pool_size(request) or os.cpu_count() or 2)


def room_for(size: float, request: Request) -> float:
    """How many pieces of so many bytes the budget holds at once."""
    return request.budget.bytes / size if size else inf


@contextmanager
def flint_threads(request: Request | None) -> Iterator[None]:
    """Let FLINT's long products use the cores that the request's idle workers leave.

    Nothing may be submitted meanwhile: a forked worker would wait for threads that it lacks.
    """
    before = ctx.threads
    try:
        if request is not None:
            ctx.threads = min(workers(request), os.cpu_count() or 1)
        yield
    finally:
        if request is not None:
            ctx.threads = before


def piece_count(seconds: float, request: Request) -> int:
    """For work that splits freely: even shares, of about a second, so that it stops soon."""
    sharing = workers(request) if is_shared_out(seconds, request) else 1
    return sharing * ceil(seconds / sharing)


def elapsed(seconds: float, request: Request) -> float:
    """How long work that splits is expected to take. An executor is taken to have two workers."""
    return seconds if request.executor is None else seconds * 0.55


def spread(
    function: Callable[..., Result],
    pieces: Sequence[tuple[Any, ...]],
    seconds: float,
    request: Request,
    task: str | None = None,
    size: float = 0,
) -> list[Result]:
    """``function(*piece)`` for each piece, in order. Both must pickle, so balls cannot go.

    ``seconds`` is the estimate for all of them, and ``size`` the bytes that one needs while it
    runs. Progress is reported if ``task`` names the work.
    """
    # A pool cannot cancel what it has queued, so it is given only one piece ahead.
    ahead = (_pool_size(request) or inf) + 1
    at_once = int(min(len(pieces), room_for(size, request), ahead))
    finished: Generator[tuple[int, Result], None, None]
    if request.executor is not None and is_shared_out(seconds, request) and at_once > 1:
        finished = _as_finished(request.executor, function, pieces, at_once)
    else:
        finished = ((number, function(*piece)) for number, piece in enumerate(pieces))
    results: dict[int, Result] = {}
    with closing(finished):
        for number, result in finished:
            results[number] = result
            if task:
                request.report(task, len(results) / len(pieces))
    return [results[number] for number in range(len(pieces))]


def _as_finished(
    executor: Executor,
    function: Callable[..., Result],
    pieces: Sequence[tuple[Any, ...]],
    at_once: int,
) -> Generator[tuple[int, Result], None, None]:
    from concurrent.futures import FIRST_COMPLETED, wait

    waiting, running = enumerate(pieces), dict[Any, int]()
    try:
        while True:
            for number, piece in islice(waiting, at_once - len(running)):
                running[executor.submit(function, *piece)] = number
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()
