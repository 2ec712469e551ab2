"""Published integrals from their printed polynomials, and a smoothed histogram."""

import tomllib
from collections import defaultdict
from fractions import Fraction
from math import comb, factorial, prod
from pathlib import Path
from random import Random

from row import Row

import symbayes as sb

PUBLISHED = Path(__file__).parents[2] / "examples" / "published"


def example(name):
    return tomllib.loads((PUBLISHED / f"{name}.toml").read_text("utf-8"))


def reference(file, query):
    """The exact value on file, which was computed without symbayes."""
    return next(
        Fraction(claim["figure"])
        for claim in reversed(file["claims"])
        if claim["query"].endswith(query) and "*" not in claim["figure"]
    )


def constant_row(label, name, seconds, random):
    file = example(name)
    factors = file.get("factors") or [
        (text.lstrip("46*"), count)
        for text, count in zip(file["outcomes"].values(), file["counts"], strict=True)
    ]
    factors = random.sample(factors, len(factors))
    return Row(
        label,
        lambda: sb.posterior(
            list(map(sb.Dirichlet, file["dirichlet"])), factors
        ).normalizing_constant(),
        lambda value: value == reference(file, "normalizing_constant()"),
        seconds,
        1000,
    )


def crime_row():
    file = example("crime-survey-improper")
    counts = {tuple(row[:2]): row[2] for row in file["counts"]}

    def run():
        post = sb.IncompleteTable(file["levels"], sb.Dirichlet(0)).posterior(counts)
        return post.mean("theta"), post.cov("theta")

    def check(result):
        means, covariances = result
        return (
            list(means) == [reference(file, f"mean(theta_{i})") for i in (1, 2, 3, 4)]
            and covariances[0, 0] == reference(file, "var(theta_1)")
            and all(sum(row) == 0 for row in covariances)
        )

    return Row("crime table, means and covariances", run, check, 0.1, 1000)


def banded_constant(counts):
    """Under the (1, 2, 1) filter and a flat prior, up to a factor that depends only on N.

    Each bin's count is shared among three components, and the state is what two of them hold.
    """
    k = len(counts)
    share = [Fraction(1, 3 if j in (0, k - 1) else 4) for j in range(k)]
    states = {(0, 0): 1.0}
    for i, n in enumerate(counts):
        c = [float(w * share[j]) if 0 <= j < k else 0 for j, w in ((i - 1, 1), (i, 2), (i + 1, 1))]
        following = defaultdict(float)
        for (left, own), value in states.items():
            for x in range(n + 1):
                for y in range(n - x + 1):
                    z = n - x - y
                    ways = comb(n, x) * comb(n - x, y) * prod(map(pow, c, (x, y, z)))
                    following[own + y, z] += value * ways * factorial(left + x)
        states = following
    return sum(value * factorial(own) for (own, _), value in states.items())


def smooth_row(label, counts):
    k, middle = len(counts), len(counts) // 2

    def run():
        post = sb.CensoredModel(k, sb.FilteredDirichlet(sb.smoothing_filter(k))).posterior(counts)
        return post.mean("theta"), post.sd("theta")

    def check(result):
        means, sds = result
        base, once, twice = (
            banded_constant([n + extra * (i == middle) for i, n in enumerate(counts)])
            for extra in (0, 1, 2)
        )
        total = k + sum(counts)
        mean = once / base / total
        variance = twice / base / total / (total + 1) - mean * mean
        errors = float(means[middle]) / mean - 1, float(sds[middle]) ** 2 / variance - 1
        return sum(means) == 1 and max(map(abs, errors)) < 1e-9

    return Row(label, run, check, 0.5, 1000)


def rows(seed):
    random = Random(seed)
    yield constant_row("Swiss francs", "swiss-francs", 0.2, random)
    yield constant_row("schizophrenia table", "schizophrenia", 1, random)
    yield constant_row("two coins, N = 242", "two-coins-242", 1, random)
    yield crime_row()
    counts = [3 + (7 * i * i + 3 * i) % 9 for i in range(30)]
    yield smooth_row("smooth30_x1, means and sds", counts)
    yield smooth_row("smooth30_x1 shuffled, means and sds", random.sample(counts, 30))
