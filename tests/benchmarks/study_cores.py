"""Jobs of about twenty seconds, on one core and on two processes."""

from functools import partial
from multiprocessing import SimpleQueue
from random import Random
from time import perf_counter

import workloads
from loky import ProcessPoolExecutor
from study_planner import carlson_posterior
from timing import Measured, measure

import symbayes as sb

COIN = [f"s*t^{4 - i}*(1 - t)^{i} + (1 - s)*r^{4 - i}*(1 - r)^{i}" for i in range(5)]


def constant(problem, **options):
    return sb.carlson_r(*problem, **options)


def spreads(problem, **options):
    return list(carlson_posterior(*problem, **options).var())


def lambdas(size, every, **options):
    Z, counts = workloads.chain(*size)
    posterior = sb.FixedRatioModel(Z).posterior(counts, **options)
    return list(posterior.var("lambda")) if every else posterior.mean(f"lambda_{len(counts)}")


def coin(counts, **options):
    factors = dict(zip(COIN, counts, strict=True))
    return sb.posterior(list(map(sb.Beta, "str")), factors, **options).normalizing_constant()


def drawn(size, supports, count):
    G = workloads.rates(Random(0), size, supports)
    return [1] * size, G, [count] * len(supports)


def jobs():
    for name in NAMED:
        yield name, partial(constant, workloads.named(name))
    yield "30 x 7, dense", partial(constant, drawn(30, [range(30)] * 7, 7))
    yield "8 x 52, dense", partial(constant, drawn(8, [range(8)] * 52, 1))
    yield "a path of 30", partial(constant, drawn(30, [(i, i + 1) for i in range(29)], 1100))
    yield "chain(4, 1000), last lambda", partial(lambdas, (4, 1000), False)
    yield "chain(95, 2), last lambda", partial(lambdas, (95, 2), False)
    yield "two coins", partial(coin, [306, 108, 438, 150, 450])
    for name in "generic3_x5700", "smooth12_x20", "linkage_x17000":
        yield f"{name}, every variance", partial(spreads, workloads.named(name))
    yield "chain(4, 340), every variance", partial(lambdas, (4, 340), True)


NAMED = [
    "generic3_x5700",
    "generic4_x2100",
    "generic5_x800",
    "dense5_x1350",
    "theta_x2000",
    "crime_x1000",
    "smooth12_x30",
    "linkage_x42000",
]


def _on_two_cores(job):
    """Starting the workers counts, and stopping them does not."""
    started = perf_counter()
    with ProcessPoolExecutor(2) as executor:
        return Measured(job(budget=600, executor=executor), perf_counter() - started, 0)


def _on_one_core(job, methods):
    return job(budget=600, progress=lambda method, done: done == 0 and methods.put(method))


def _compare(name, job):
    """Both sides start from a fresh process. A shared machine drifts, so each has two tries."""
    methods, fingerprints = SimpleQueue(), SimpleQueue()

    def record(value):
        fingerprints.put(hash(tuple(value) if isinstance(value, list) else value))
        return True

    sides = partial(_on_one_core, job, methods), partial(_on_two_cores, job)
    timings = [measure(side, record, 600) for side in sides * 2]
    if any(each.verdict != "right" for each in timings):
        raise SystemExit(f"{name}: {[each.verdict for each in timings]}")
    if len({fingerprints.get() for _ in timings}) > 1:
        raise SystemExit(f"{name}: one core and two give different values")
    one, two = (min(each.seconds for each in timings[side::2]) for side in (0, 1))
    return (
        f"{name}, by {methods.get()}: {one:.1f} s on one core, {two:.1f} s on two, "
        f"{one / two:.2f} times faster"
    )


def cores():
    for name, job in jobs():
        print(_compare(name, job), flush=True)
