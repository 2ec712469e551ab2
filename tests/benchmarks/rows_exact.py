"""Exact values: the named workloads, their variations, and fresh shapes at two sizes."""

from fractions import Fraction
from functools import partial
from itertools import product
from math import prod
from operator import getitem, mul
from random import Random

import sympy
import workloads
from flint import arb, fmpq, nmod, nmod_poly
from peers import HAS_PYMC, exact_peers, pymc_seconds
from row import Row

import symbayes as sb
from symbayes.engine.integral import Integral
from symbayes.engine.planner import proposals
from symbayes.engine.request import Request
from symbayes.models.carlson import carlson_integrand

PRIME = 2**61 - 1
# Name: the target in seconds, and the value modulo PRIME, computed by independent routes.
NAMED = {
    "linkage_x1": (0.001, 1109539257388742542),
    "linkage_x100": (0.02, 845762678847521961),
    "linkage_x5000": (2.5, 755878367303481157),
    "crime_x1": (0.002, 1805058825132225310),
    "crime_x10": (0.01, 1211221139058897521),
    "crime_x100": (0.3, 268027788637651818),
    "theta_x10": (0.008, 2072418071010412543),
    "theta_x100": (1, 2011979349553925709),
    "smooth6_x1": (0.004, 1708973924227928744),
    "smooth100_x1": (0.1, 1026347050399881359),
    "smooth12_x10": (10, 449372687351370043),
    "dense3_x100": (0.3, 178765596690266346),
    "dense5_x4": (1, 825413840852662798),
    "generic3_x1000": (3, 362874046096450322),
    "generic4_x50": (0.5, 2132999197903320901),
    "generic5_x20": (2, 782116425818776781),
}
CHAINS = {
    (4, 80): (0.5, 738705527676673827),
    (20, 3): (0.2, 1331615450583780550),
    (50, 2): (3, 1219675308483258524),
}
# Where the slower peers can still finish.
SMALL = ["linkage_x10", "crime_x2", "theta_x4", "smooth6_x1", "dense3_x10", "dense5_x2"]


def has_residue(residue, value):
    return int(value.p % PRIME) == residue * int(value.q % PRIME) % PRIME


def close(expected, value, tolerance=1e-6):
    if isinstance(value, fmpq):
        value = sympy.Rational(int(value.p), int(value.q))
    return value == expected if value.is_Rational else abs(value / expected - 1) < tolerance


def matches_residue(residue, problem, value):
    """An approximate peer is held against the exact value, which its own row has checked."""
    if hasattr(value, "p"):
        return has_residue(residue, value)
    return close(sb.carlson_r(*problem), value)


def series_residue(b, G, n):
    """The coefficient of t^n in prod_i (1 - G_i.t)^-b_i, by truncated products modulo PRIME."""

    def residue(value):
        return nmod(Fraction(value).numerator, PRIME) / Fraction(value).denominator

    def rising(start, length):
        return prod((residue(start + i) for i in range(length)), start=residue(1))

    strides = [prod(2 * m + 1 for m in n[:j]) for j in range(len(n))]
    places = {sum(map(mul, e, strides)): e for e in product(*(range(m + 1) for m in n))}
    total = nmod_poly([1], PRIME)
    for start, row in zip(b, G, strict=True):
        heads = [rising(start, i) for i in range(sum(n) + 1)]
        tails = [[residue(g) ** i / rising(1, i) for i in range(max(n) + 1)] for g in row]
        series, kept = nmod_poly([], PRIME), nmod_poly([], PRIME)
        for place, e in places.items():
            series[place], kept[place] = (
                prod(map(getitem, tails, e), start=heads[sum(e)]),
                total[place],
            )
        total = kept * series
    return int(total[max(places)] * prod(rising(1, m) for m in n) / rising(sum(b), sum(n)))


def another_route_agrees(problem, value):
    """Another method if one is quick enough, else quadrature, else plain series."""
    if not close(sb.carlson_r(*problem), value):
        return False
    for core in Integral(carlson_integrand(*problem)).reduced.cores:
        plans = sorted(proposals(core, [()], Request()), key=lambda plan: plan.seconds)
        others = [p for p in plans if p.method != plans[0].method and p.seconds < 5]
        if not others:
            others = sorted(proposals(core, [()], Request(30)), key=lambda plan: plan.seconds)
            others = [p for p in others if p.method != plans[0].method and p.seconds < 60]
        if not others:
            return has_residue(series_residue(*problem), sb.carlson_r(*problem))
        best, other = plans[0].run()[0], others[0].run()[0]
        if not (best == other if isinstance(other, fmpq) else other.overlaps(arb(best))):
            return False
    return True


def beside_peers(name, problem, check, seconds=None):
    peers = {label: partial(peer, *problem) for label, peer in exact_peers(problem[0]).items()}
    return Row(name, partial(sb.carlson_r, *problem), check, seconds, peers=peers)


def last_lambda(Z, counts, column, digits=None, **priors):
    return sb.FixedRatioModel(Z).posterior(counts, **priors).mean(f"lambda_{column}", digits)


def equals_unshuffled(Z, counts, columns, value):
    in_order = [counts[columns.index(j)] for j in range(len(counts))]
    return value == last_lambda(Z, in_order, len(counts))


def example_moments():
    counts = [10 * count for count in workloads.EXAMPLE_COUNTS]
    return sb.FixedRatioModel(workloads.EXAMPLE_4_2).posterior(counts).summary()


def example_is_consistent(table):
    means = {name: mean for name, mean, _ in table.rows}
    lambdas = [means[f"lambda_{j + 1}"] for j in range(7)]
    rows = [sum(z * x for z, x in zip(row, lambdas, strict=True)) for row in workloads.EXAMPLE_4_2]
    b, G, n = workloads.named("theta_x10")
    first = sb.carlson_r(b, G, [n[0] + 1, *n[1:]]) / sb.carlson_r(b, G, n)
    return rows == [1] * 4 and means["theta_1"] == first


def every_mean(b, G, n, digits=None):
    return list(
        sb.CensoredModel(len(b), prior=sb.Dickey(b, G, n)).posterior({}).mean(digits=digits)
    )


def means_agree(problem, means):
    return all(abs(x / y - 1) < 1e-10 for x, y in zip(means, every_mean(*problem), strict=True))


def count_for(seed, shape, seconds):
    """The problem of this shape whose plan is first estimated to take that long."""
    count = 1.0
    while True:
        problem = workloads.fresh(Random(f"{seed} {shape}"), shape, count)
        try:
            sb.carlson_r(*problem, budget=seconds)
        except sb.TooExpensiveError:
            return problem
        count *= 1.5


def rows(seed):
    rng = Random(seed)
    for name, (seconds, residue) in NAMED.items():
        _, G, n = problem = workloads.named(name)
        yield beside_peers(name, problem, partial(matches_residue, residue, problem), seconds)
        varied = ([Fraction(1, 2)] * len(G), *workloads.shuffled(rng, G, n)[:2])
        run, check = partial(sb.carlson_r, *varied), partial(another_route_agrees, varied)
        yield Row(f"{name}: shuffled, other counts, b = 1/2", run, check, 2 * seconds)
    for size, (seconds, residue) in CHAINS.items():
        Z, counts = workloads.chain(*size)
        run = partial(last_lambda, Z, counts, len(counts))
        yield Row(f"chain{size}", run, partial(has_residue, residue), seconds)
        mixed, varied, columns = workloads.shuffled(rng, Z, counts)
        run = partial(last_lambda, mixed, varied, columns.index(len(counts) - 1) + 1)
        check = partial(equals_unshuffled, Z, varied, columns)
        yield Row(f"chain{size}: shuffled, other counts", run, check, 2 * seconds)
    yield Row(
        "Example 4.2, N = 670: means and sds", example_moments, example_is_consistent, 0.5, 300
    )
    for name in SMALL:
        problem = workloads.named(name)
        yield beside_peers(f"small {name}", problem, partial(another_route_agrees, problem))
    for shape in workloads.SHAPES:
        for seconds in (0.003, 0.1):
            problem = count_for(seed, shape, seconds)
            name = f"fresh {shape}, {len(problem[0])} x {len(problem[2])}, N = {sum(problem[2])}"
            yield beside_peers(name, problem, partial(another_route_agrees, problem))
    for name in ("crime_x1", "theta_x10", "smooth12_x1", "dense5_x4"):
        problem = workloads.named(name)
        peers = {"PyMC, 3 digits": partial(pymc_seconds, *problem)} if HAS_PYMC else {}
        run, check = partial(every_mean, *problem, 10), partial(means_agree, problem)
        yield Row(f"{name}: 10 digits of every mean", run, check, peers=peers)
