"""Timing one call in a process of its own, so that its memory shows and it can be stopped."""

import gc
import multiprocessing
import os
import resource
import signal
from contextlib import suppress
from time import perf_counter, process_time
from typing import Any, NamedTuple

_ADDRESS_SPACE = 12e9
_REPEAT_BELOW = 0.1


class Seconds(float):
    """What a peer returns when it keeps its own clock."""


class Measured(NamedTuple):
    """What a call returns when it keeps its own clock and counts its own memory."""

    value: Any
    seconds: float
    megabytes: float


class Timing(NamedTuple):
    seconds: float | None
    megabytes: float
    verdict: str


def measure(run, check, limit, repeat=True):
    """Wall time. A short call is repeated, and the quickest counts."""
    ours, theirs = multiprocessing.Pipe()
    arguments = run, check, limit / 3 if repeat else 0, theirs
    process = multiprocessing.get_context("fork").Process(target=_child, args=arguments)
    process.start()
    theirs.close()
    seconds, megabytes, verdict = None, 0.0, f"over {limit:g} s"
    try:
        if ours.poll(limit):
            seconds, megabytes = ours.recv()
            verdict = ours.recv()
    except EOFError:
        verdict = "failed"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return Timing(seconds, megabytes, verdict)


def work(run, limit):
    """The CPU time of one call, and the memory that it adds. Other processes disturb neither."""

    def once():
        before, started = _peak_megabytes(), process_time()
        return Measured(run(), process_time() - started, _peak_megabytes() - before)

    return measure(once, bool, limit, repeat=False)


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def _child(run, check, spare, pipe):
    os.setpgrp()
    # A collection would otherwise copy the parent's whole heap, on the clock.
    gc.freeze()
    resource.setrlimit(resource.RLIMIT_DATA, (int(_ADDRESS_SPACE),) * 2)
    times = []
    try:
        # Repeats must not be what passes the limit.
        while not times or (min(times) < _REPEAT_BELOW and len(times) < 7 and sum(times) < spare):
            started = perf_counter()
            value = run()
            seconds, megabytes = perf_counter() - started, _peak_megabytes()
            if isinstance(value, Measured):
                value, seconds, megabytes = value
            times.append(value if isinstance(value, Seconds) else seconds)
    except Exception as error:
        pipe.send((None, 0.0))
        pipe.send(f"failed: {error!r:.80}")
        return
    pipe.send((float(min(times)), megabytes))
    pipe.send("right" if isinstance(value, Seconds) or check(value) else "WRONG")
