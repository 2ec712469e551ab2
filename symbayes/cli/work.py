"""Long jobs at the command line: workers, a cluster, and a progress bar."""

from __future__ import annotations

import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.text import require, terminal_text

_PATIENCE_SECONDS = 0.5


def _end_with(parent: int) -> None:
    """Ctrl-C ends a worker at once, as it does the command. So does the command's own end."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_workers(jobs: int) -> Iterator[Any]:
    from concurrent.futures import BrokenExecutor

    from loky import ProcessPoolExecutor

    class Workers(ProcessPoolExecutor):
        def submit(self, *arguments: Any, **options: Any) -> Any:
            future = super().submit(*arguments, **options)
            # loky fails to kill its workers if it meets a cancelled future.
            future.cancel = lambda: False
            return future

    # After Ctrl-C, loky's tracker frees the semaphores. With this option it does so silently.
    sys.warnoptions.append("ignore:resource_tracker")
    # loky replaces a worker that has grown, and would blame a memory leak.
    warnings.filterwarnings("ignore", "A worker was restarted")
    executor = Workers(jobs, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield executor
    except BrokenExecutor:
        raise TooExpensiveError("a worker died, perhaps out of memory: use fewer --jobs") from None
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    if not re.fullmatch(r"\w+://\S+|\S+:\d+", address):
        raise InputError("--scheduler: give an address of the form tcp://HOST:PORT")
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=5, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


class _ProgressBar:
    """On standard error, once a job has proved long. It leaves nothing behind."""

    def __init__(self) -> None:
        self.display: Any = None
        self.since = 0.0

    def __enter__(self) -> _ProgressBar:
        self.since = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, task: str, fraction: float) -> None:
        if self.display is None:
            if time.monotonic() - self.since < _PATIENCE_SECONDS:
                return
            self._start()
        self.display.update(0, description=terminal_text(task), completed=fraction, refresh=False)

    def _start(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        self.display = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self.display.add_task("", total=1)
        self.display.start()
        # Ctrl-C ends the process at once, which would leave the cursor hidden.
        self.display.console.show_cursor(True)

    def clear(self) -> None:
        if self.display is not None:
            self.display.stop()
            self.display = None


progress_bar = _ProgressBar()
