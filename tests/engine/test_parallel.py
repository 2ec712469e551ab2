"""Long jobs on executors: the same values, progress, and a worker that dies."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from loky import ProcessPoolExecutor

import symbayes as sb
from symbayes.engine import parallel
from symbayes.engine.request import Request

BAND = [[max(0, 2 - abs(i - j)) for j in range(10)] for i in range(10)]
WIDE = [[1 + (i * i + 3 * j * i) % 31 for j in range(3)] for i in range(25)]
JOBS = {
    "one-parameter recurrence": ([1, 1], [[3, 0, 1], [2, 1, 0]], [5000, 1500, 1400]),
    "elimination": ([1] * 10, BAND, [70] * 10),
    "generating function": (["1/2"] * 25, WIDE, [12, 9, 14]),
}


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_SENDING", 0)


@pytest.mark.parametrize("method", JOBS)
def test_each_method_splits_and_gives_the_same_value(method, eager):
    reports = []
    with Counting(2) as executor:
        value = sb.carlson_r(
            *JOBS[method], executor=executor, progress=lambda *r: reports.append(r)
        )
    assert executor.submitted > 1
    assert value == sb.carlson_r(*JOBS[method])
    assert {task for task, _ in reports} == {method}
    assert any(0 < fraction < 1 for _, fraction in reports)


def test_pieces_travel_to_other_processes(eager):
    model = sb.FixedRatioModel([[1, 1, 1, "1/2", "1/3", "1/4"], ["1/5", "1/2", "2/3", 1, 1, 1]])
    counts = [3, 1, 2, 2, 1, 3]
    with ProcessPoolExecutor(2) as executor:
        for job in JOBS.values():
            assert sb.carlson_r(*job, executor=executor) == sb.carlson_r(*job)
        shared = model.posterior(counts, executor=executor).mean("lambda")
    assert shared == model.posterior(counts).mean("lambda")


def test_a_small_job_stays_at_home():
    with Counting(2) as executor:
        sb.carlson_r(*JOBS["generating function"], executor=executor)
    assert executor.submitted == 0


def test_an_interrupt_cancels_what_has_not_started():
    started = []

    def interrupt(*_):
        raise KeyboardInterrupt

    class Lazy(Counting):
        def submit(self, function, *piece):
            from concurrent.futures import Future

            started.append(Future() if started else super().submit(function, *piece))
            return started[-1]

    with Lazy(1) as executor, pytest.raises(KeyboardInterrupt):
        request = Request(executor=executor, progress=interrupt)
        parallel.spread(abs, [(-1,), (-2,), (-3,)], 10, request, "task")
    assert [future.cancelled() for future in started] == [False, True, True]


def test_a_cluster_survives_a_worker_killed_midway(eager):
    distributed = pytest.importorskip("distributed")
    job, killed = (["1/2"] * 25, WIDE, [30, 25, 28]), []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        processes = list(client.run(os.getpid).values())

        def kill_one(_, fraction):
            if 0 < fraction < 1 and not killed:
                killed.append(fraction)
                os.kill(processes[0], 9)

        value = sb.carlson_r(*job, executor=client.get_executor(pure=False), progress=kill_one)
    assert killed
    assert value == sb.carlson_r(*job)
