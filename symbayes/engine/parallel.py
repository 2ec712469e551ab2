"""Independent pieces of one long job, run here or on the user's executor."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil, inf
from typing import TYPE_CHECKING, Any, TypeVar

from flint import ctx

from symbayes.engine.request import Request

if TYPE_CHECKING:
    from concurrent.futures import Future

Result = TypeVar("Result")

# Shorter work stays in this process: starting workers and sending numbers would cost more.
_WORTH_SENDING = 1.0


def is_shared_out(seconds: float, request: Request) -> bool:
    return request.executor is not None and seconds >= _WORTH_SENDING


def workers(request: Request) -> int:
    """The standard pools and loky's keep their size. Any other is taken to match this machine."""
    return max(2, getattr(request.executor, "_max_workers", None) or os.cpu_count() or 2)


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
    results: list[Result] = []
    futures: list[Future[Result]] = []
    at_once = int(min(len(pieces), room_for(size, request)))
    executor = request.executor if is_shared_out(seconds, request) and at_once > 1 else None
    try:
        for done, piece in enumerate(pieces):
            if executor is not None:
                following = pieces[len(futures) : done + at_once]
                futures.extend(executor.submit(function, *each) for each in following)
            results.append(futures[done].result() if futures else function(*piece))
            if task:
                request.report(task, (done + 1) / len(pieces))
    finally:
        for future in futures[len(results) :]:
            future.cancel()
    return results
