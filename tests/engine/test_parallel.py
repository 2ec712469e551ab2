"""Long jobs on executors: the same values, progress, and a worker that dies."""

import os
import pickle
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from random import Random

import pytest
from flint import ctx, fmpz
from loky import ProcessPoolExecutor
from support.integrands import FAMILIES, linear_forms, many_forms, random_queries

import symbayes as sb
from symbayes.engine import dataflow, parallel
from symbayes.engine.exact import (
    contiguity,
    cubature,
    elimination,
    expansion,
    generating,
    joins,
    moduli,
)
from symbayes.engine.exact.rings import objects
from symbayes.engine.integral import Integral
from symbayes.engine.request import Request
from symbayes.models.carlson import carlson_integrand

BAND = [[max(0, 2 - abs(i - j)) for j in range(10)] for i in range(10)]
WIDE = [[1 + (i * i + 3 * j * i) % 31 for j in range(3)] for i in range(25)]
MANY = [[1 + (i * i + 5 * j * i + j * j) % 37 for j in range(14)] for i in range(7)]
POWERS = "recurrence in the powers"
JOBS = {
    "exact cubature": ([1] * 7, MANY, [1, 2] * 7),
    POWERS: ([1] * 3, [[9, 2, 1], [1, 7, 3], [2, 1, 8]], [700, 600, 500]),
    "one-parameter recurrence": ([1, 1], [[3, 0, 1], [2, 1, 0]], [5000, 1500, 1400]),
    "elimination": ([1] * 10, BAND, [70] * 10),
    "generating function": (["1/2"] * 25, WIDE, [12, 9, 14]),
}


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


class Pickling(Executor):
    """As separate processes would, it shares nothing with the caller."""

    submitted = 0

    def __init__(self, workers):
        self._max_workers = workers

    def submit(self, *call):
        self.submitted += 1
        assert ctx.threads == 1
        (function, *arguments), future = pickle.loads(pickle.dumps(call)), Future()
        try:
            future.set_result(pickle.loads(pickle.dumps(function(*arguments))))
        except Exception as error:
            future.set_exception(error)
        return future


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(parallel, "_WORTH_SENDING", 0)


@pytest.fixture
def tiny_pieces(eager, monkeypatch):
    for module, name, value in [
        (contiguity, "_SHORTEST_SHARED", 0),
        (contiguity, "_ROUND_SECONDS", 2e-4),
        (cubature, "_CHUNK_ENTRIES", 0),
        (cubature, "_MOST_STORED", 12),
        (elimination, "_ORDERING_SECONDS", 0),
        (joins, "_SHORTEST_SHARED", 0),
        (dataflow, "_SHORTEST_SENT", 0),
        (dataflow, "SECONDS_PER_BYTE", 1e-12),
        (dataflow, "_BUNDLE_JOURNEYS", 1e5),
        (dataflow, "_BUNDLE_SECONDS", 4e-4),
    ]:
        monkeypatch.setattr(module, name, value)


def pieces_sent(method, family, seeds, **options):
    """Having compared the method's shared-out plans with plain expansion."""
    sent = 0
    for seed in seeds:
        rng = Random(seed)
        for core in Integral(family(rng, **options)).reduced.cores:
            queries, executor = random_queries(rng, core, seed % 3 * 2), Pickling(2 + seed % 2)
            plain = next(expansion.propose(core, queries, Request()))
            plans = method.propose(core, queries, Request(executor=executor))
            for plan in (p for p in plans if max(p.seconds, plain.seconds) < 0.05):
                assert plan.run() == plain.run(), (seed, str(plan))
            sent += executor.submitted
    return sent


@pytest.mark.parametrize("family", FAMILIES)
def test_elimination_in_pieces_equals_expansion(family, tiny_pieces):
    assert pieces_sent(elimination, family, range(25)) > 10


@pytest.mark.parametrize("short_bits", [0, 128])
def test_the_recurrence_by_moduli_equals_expansion(short_bits, tiny_pieces, monkeypatch):
    monkeypatch.setattr(moduli, "_SHORT_BITS", short_bits)
    assert pieces_sent(contiguity, linear_forms, range(120), most=25) > 200
    assert pieces_sent(contiguity, many_forms, range(30)) > 50


def test_cubature_in_pieces_equals_expansion(tiny_pieces):
    assert pieces_sent(cubature, linear_forms, range(60), most=9) > 30


def divide_by(divisor, state, modulus=None):
    if modulus is None:
        return state // divisor
    modulus.owe(divisor)
    return state


@pytest.mark.parametrize("divisor", [7, 23])
def test_a_divisor_that_a_modulus_shares_is_survived(divisor, eager):
    # 18 bits take the moduli 2^11 - 1 = 23 * 89 and 2^13 - 1.
    advance, state = partial(divide_by, divisor), objects([fmpz(divisor * (2**18 - 1))])
    assert moduli.by_moduli(advance, state, 18, 2, Request(executor=Pickling(2))) == [2**18 - 1]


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
    assert all(b >= a - 1e-9 for (_, a), (_, b) in pairwise(reports))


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


def test_many_workers_do_not_put_a_job_past_its_memory(eager):
    job, budget = JOBS["elimination"], sb.Budget(60, 5e8)
    assert sb.carlson_r(*job, budget=budget, executor=Pickling(1000)) == sb.carlson_r(*job)


class Uncollected(Executor):
    """A large pool, which counts the pieces whose results have not been asked for."""

    _max_workers = 1000
    running = most = 0

    def submit(self, function, *piece):
        def result():
            self.running -= 1
            return function(*piece)

        self.running += 1
        self.most = max(self.most, self.running)
        future = Future()
        future.set_result(None)
        future.result = result
        return future


@pytest.mark.parametrize(
    ("name", "method"),
    [("generating function", generating), ("exact cubature", cubature), (POWERS, contiguity)],
)
@pytest.mark.parametrize("room", [1.5, 4.5])
def test_no_more_pieces_run_at_once_than_memory_holds(name, method, room, eager, monkeypatch):
    monkeypatch.setattr(cubature, "piece_count", lambda *_: 9)
    (core,), executor = Integral(carlson_integrand(*JOBS[name])).reduced.cores, Uncollected()
    size = next(method.propose(core, [()], Request(executor=executor))).bytes
    request = Request(budget=sb.Budget(60, room * size), executor=executor)
    alone = next(method.propose(core, [()], Request())).run()
    assert next(method.propose(core, [()], request)).run() == alone
    # The recurrence also keeps its tables at home. With room for one piece, none is sent.
    assert executor.most == (int(room) - (method is contiguity) if room > 2 else 0)


def test_an_interrupt_cancels_what_has_not_started():
    started = []

    def interrupt(*_):
        raise KeyboardInterrupt

    class Lazy(Counting):
        def submit(self, function, *piece):
            started.append(Future() if started else super().submit(function, *piece))
            return started[-1]

    with Lazy(2) as executor, pytest.raises(KeyboardInterrupt):
        request = Request(executor=executor, progress=interrupt)
        parallel.spread(abs, [(-1,)] * 9, 10, request, "task")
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
