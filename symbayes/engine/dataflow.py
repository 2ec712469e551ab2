"""Tasks that need each other's results, with independent ones on the executor side by side."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from time import monotonic
from typing import Any, NamedTuple

from symbayes.engine.parallel import workers
from symbayes.engine.request import Request

SECONDS_PER_BYTE = 4e-9
# At this size, copying and fresh pages double a message's cost for each byte.
_BULKY = 2e8
_SHORTEST_SENT = 0.01
# Tasks that follow each other travel together, so that less comes back: for this long, or for
# so many times as long as a result that nothing else needs would be on its way.
_BUNDLE_SECONDS, _BUNDLE_JOURNEYS = 0.6, 40
# Tasks run side by side if this share of the remaining work lies off the longest path.
_LEAST_ASIDE = 1 / 3
_REPORT_SECONDS = 0.5


class Task(NamedTuple):
    """``run`` takes the results of ``needs``, and must pickle. ``bytes`` is its result's size."""

    run: Callable[..., Any]
    needs: list[Any]
    seconds: float
    bytes: float
    on_all_cores: Callable[..., Any]
    """The same as ``run``, for when nothing else is running."""


def run_tasks(
    tasks: Mapping[Any, Task], kept: Collection[Any], request: Request, name: str, is_shared: bool
) -> dict[Any, Any]:
    """The results of the ``kept`` tasks. Each task must be listed after its needs."""
    flow = _Flow(tasks, kept, request, name)
    if is_shared:
        flow.share_out()
    else:
        for key, task in tasks.items():
            flow.run_here(key, task.run)
    return flow.results


def _run_bundle(
    tasks: list[tuple[Any, Callable[..., Any], list[Any]]], results: dict[Any, Any], kept: list[Any]
) -> dict[Any, Any]:
    for key, run, needs in tasks:
        results[key] = run(*map(results.get, needs))
    return {key: results[key] for key in kept}


class _Sent(NamedTuple):
    bundle: list[Any]
    seconds: float
    started: float


class _Flow:
    def __init__(
        self, tasks: Mapping[Any, Task], kept: Collection[Any], request: Request, name: str
    ) -> None:
        self.tasks, self.kept, self.request, self.name = tasks, kept, request, name
        self.results: dict[Any, Any] = {}
        self.running: dict[Any, _Sent] = {}
        self.users: dict[Any, list[Any]] = defaultdict(list)
        for key, task in tasks.items():
            for each in task.needs:
                self.users[each].append(key)
        self.uses = Counter({key: len(users) for key, users in self.users.items()})
        self.uses.update(kept)
        self.total = self.left = sum(task.seconds for task in tasks.values())

    def run_here(self, key: Any, run: Callable[..., Any]) -> None:
        self._finish([key], {key: run(*map(self.results.get, self.tasks[key].needs))})

    def _finish(self, keys: list[Any], results: dict[Any, Any]) -> None:
        self.results.update(results)
        for task in map(self.tasks.__getitem__, keys):
            self.left -= task.seconds
            for each in task.needs:
                self.uses[each] -= 1
                if not self.uses[each]:
                    self.results.pop(each, None)
        self._report()

    def _report(self) -> None:
        """What is on a worker is taken to advance at its estimated pace."""
        under_way = sum(min(s.seconds, monotonic() - s.started) for s in self.running.values())
        self.request.report(self.name, min(1.0, 1 - (self.left - under_way) / self.total))

    def share_out(self) -> None:
        from concurrent.futures import FIRST_COMPLETED, wait

        # How long the longest run of tasks takes that starts with each one.
        ahead: dict[Any, float] = {}
        for key in reversed(list(self.tasks)):
            later = max(map(ahead.__getitem__, self.users[key]), default=0.0)
            ahead[key] = self.tasks[key].seconds + later
        waiting = dict.fromkeys(sorted(ahead, key=ahead.__getitem__, reverse=True))
        running = self.running
        try:
            while waiting or running:
                # Before any more work here, so that no worker waits for it.
                for future in [each for each in running if each.done()]:
                    self._finish(running.pop(future).bundle, future.result())
                ready = [key for key in waiting if self._is_ready(key)]
                light = next((key for key in ready if not self._is_worth_sending(key)), None)
                heavy = next(filter(self._is_worth_sending, ready), None)
                has_room = heavy is not None and len(running) < workers(self.request)
                is_alone = not running and all(not self._is_worth_sending(k) for k in ready[1:])
                # Quick tasks go first, as a bundle ends where one of them is missing.
                has_room &= light is None or self.tasks[light].seconds > _SHORTEST_SENT
                if has_room and not is_alone and ahead[heavy] < (1 - _LEAST_ASIDE) * self.left:
                    self._submit(self._bundle(heavy, waiting))
                elif light is not None or (heavy is not None and not running):
                    key = heavy if light is None else light
                    del waiting[key]
                    task = self.tasks[key]
                    self.run_here(key, task.run if running else task.on_all_cores)
                else:
                    wait(running, _REPORT_SECONDS, FIRST_COMPLETED)
                    self._report()
        finally:
            for future in running:
                future.cancel()

    def _is_ready(self, key: Any, bundle: Collection[Any] = ()) -> bool:
        return all(each in self.results or each in bundle for each in self.tasks[key].needs)

    def _is_worth_sending(self, key: Any) -> bool:
        task = self.tasks[key]
        size = task.bytes + sum(self.tasks[each].bytes for each in task.needs)
        return task.seconds > max(_SHORTEST_SENT, size * SECONDS_PER_BYTE * (1 + size / _BULKY))

    def _bundle(self, key: Any, waiting: dict[Any, None]) -> list[Any]:
        """A task and some that follow it, which stop waiting."""
        bundle, seconds = list[Any](), 0.0
        while key is not None:
            del waiting[key]
            bundle.append(key)
            seconds += self.tasks[key].seconds
            journey = self.tasks[key].bytes * SECONDS_PER_BYTE * (self.uses[key] == 1)
            room = max(_BUNDLE_SECONDS, _BUNDLE_JOURNEYS * journey) - seconds
            following = (k for k in waiting if k in self.users[key] and self._is_ready(k, bundle))
            key = next((k for k in following if self.tasks[k].seconds < room), None)
        return bundle

    def _submit(self, bundle: list[Any]) -> None:
        tasks = [(key, self.tasks[key].run, self.tasks[key].needs) for key in bundle]
        inputs = {k: self.results[k] for _, _, needs in tasks for k in needs if k not in bundle}
        kept = [k for k in bundle if k in self.kept or set(self.users[k]) - set(bundle)]
        assert self.request.executor is not None
        future = self.request.executor.submit(_run_bundle, tasks, inputs, kept)
        self.running[future] = _Sent(
            bundle, sum(self.tasks[k].seconds for k in bundle), monotonic()
        )
