"""The planner's choices, and its estimates of time and memory, against the truth."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import workloads
from rows_exact import count_for
from timing import work

import symbayes as sb
from symbayes.engine.planner import proposals
from symbayes.engine.proven.spreads import SpreadRequest
from symbayes.engine.request import Request
from symbayes.errors import SymbayesError

PUBLISHED = Path(__file__).parents[2] / "examples" / "published"
# Proven digits of these need quadrature on many linked axes, or along a ridge.
HARD = ["child-obesity", "slovenia-plebiscite", "climate-icons", "hiv-assays", "ridge-100000"]
QUERIES = ["constant", "means", "sds"]
_FACTOR = 5
_LIMIT = 20
# Less than this is lost in what a forked process touches anyway.
_NOISE_MEGABYTES = 20


class Trial(NamedTuple):
    """Each figure is the truth over the estimate, or for ``regret`` over the best plan's time."""

    name: str
    time: float
    memory: float | None
    regret: float


def jobs(posterior, query, digits):
    distribution, bits = posterior.distribution, digits and int(digits * 3.33) + 7
    wanted = [] if query == "constant" else list(distribution.select().polynomials)
    request = Request(bits)
    if query == "sds":
        wanted, request = wanted + [f * f for f in wanted], SpreadRequest(bits)
    try:
        return [each.job for each in distribution.jobs(wanted, request, mass=True)]
    except SymbayesError:
        return []


def carlson_posterior(b, G, n, **options):
    return sb.CensoredModel(len(b), prior=sb.Dickey(b, G, n)).posterior({}, **options)


def exact_cases(seed):
    for shape, repeat in product(workloads.SHAPES, range(3)):
        problem = count_for(f"{seed} {repeat}", shape, 0.05)
        yield shape, carlson_posterior(*problem), QUERIES[repeat // 2], None


def digits_cases(seed):
    for shape, count in product(workloads.SHAPES, (20, 300, 10**4, 10**7)):
        rng = Random(f"{seed} {shape} {count}")
        posterior = carlson_posterior(*workloads.fresh(rng, shape, count))
        yield f"{shape} x {count}", posterior, rng.choice(QUERIES), rng.choice([3, 6, 10, 15, 30])
    for name, (query, digits) in product(HARD, [("means", 3), ("sds", 6)]):
        yield name, sb.load(PUBLISHED / f"{name}.toml").posterior(), query, digits


def trial(name, job):
    """The job's time includes any plan that it falls back on. A failure counts as endless."""
    plan, timing = job.plan, work(job.run, _LIMIT)
    seconds = best = timing.seconds or float("inf")
    plausible = min(15 * plan.seconds, _LIMIT)
    for rival in proposals(job.core, job.queries, replace(job.request, to_beat=plausible)):
        is_other = str(rival) != str(plan) and "spread out" not in rival.detail
        if is_other and rival.seconds < plausible:
            best = min(best, work(rival.run, min(best, _LIMIT) + 1).seconds or best)
    memory = None
    if max(timing.megabytes, plan.bytes / 1e6) > _NOISE_MEGABYTES and timing.seconds:
        memory = max(timing.megabytes, _NOISE_MEGABYTES) / max(plan.bytes / 1e6, _NOISE_MEGABYTES)
    found = f"{seconds:.2g} s and {timing.megabytes:.0f} MB" if timing.seconds else timing.verdict
    regret = seconds / best if seconds > best else 1
    return Trial(
        f"{name}: {found}, {regret:.1f} x the best, by {plan}",
        seconds / plan.seconds,
        memory,
        regret,
    )


def planner(seed):
    """Run the chosen plan of fresh problems, and every plausible rival."""
    for title, cases in ("exact", exact_cases), ("digits", digits_cases):
        trials = [
            trial(f"{name}, {query}" + (f", {digits} digits" if digits else ""), job)
            for name, posterior, query, digits in cases(seed)
            for job in jobs(posterior, query, digits)
            if 0.01 < job.plan.seconds < _LIMIT / _FACTOR
        ]
        regrets = [each.regret for each in trials]
        print(
            f"planner, {title}, {len(trials)} problems: {sum(r > 2 for r in regrets)} choices "
            f"over twice the best (worst {max(regrets):.1f})\n"
            f"    time / estimate: {_range(each.time for each in trials)}\n"
            f"    memory / estimate: {_range(each.memory for each in trials)}"
        )
        for each in trials:
            if each.regret > 2 or _is_off(each.time) or _is_off(each.memory or 1):
                print(f"    MISSED {each.name}", flush=True)


def _is_off(ratio):
    return not 1 / _FACTOR <= ratio <= _FACTOR


def _range(ratios):
    if not (ratios := list(filter(None, ratios))):
        return "too small to measure"
    return f"{min(ratios):.2f} to {max(ratios):.2f}, median {median(ratios):.2f} of {len(ratios)}"
