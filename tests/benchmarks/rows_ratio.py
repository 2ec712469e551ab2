"""The structure of large sparse matrices, and a large product form."""

import random
from fractions import Fraction
from functools import partial

from row import Row

import symbayes as sb

PROPERTIES = "dnh graphical decomposable recursive quasi_incremental feasible identifiable"


def shuffled(rng, rows):
    width = max(map(max, rows)) + 1
    names = rng.sample(range(width), width)
    return dict(
        enumerate({names[j]: z for j, z in row.items()} for row in rng.sample(rows, len(rows)))
    )


def tree(rng, size):
    """Three entries in each row: one shared with an earlier row, and two new."""
    rows = [{0: 1, 1: 1, 2: 1}]
    for i in range(1, size):
        shared = {rng.randrange(2 * i + 1): Fraction(rng.randint(1, 9), 10)}
        rows.append(shared | {2 * i + 1: 1, 2 * i + 2: 1})
    return shuffled(rng, rows)


def describe(z):
    found = sb.structure(z)
    answers = [getattr(found, f"is_{name}") for name in PROPERTIES.split()]
    return answers, found.dimension, found.graph.number_of_edges(), found.product_form


def is_tree(size, found):
    return found == ([False] + [True] * 6, size + 1, 3 * size, None)


def splits(rng, size, nested=False):
    """Each row is an earlier one with one of its new columns split in two.

    If ``nested``, that is always the row before, so the depth is the number of rows.
    Also returns, for each column, the path of (row, which of its two new columns) that leads to it.
    """
    rows, paths = [{0: 1, 1: 1}], {0: [(0, 0)], 1: [(0, 1)]}
    for i in range(1, size):
        split = rng.randrange(2 * i - 2 if nested else 0, 2 * i)
        rows.append({j: 1 for j in rows[split // 2] if j != split} | {2 * i: 1, 2 * i + 1: 1})
        paths |= {2 * i + side: [*paths[split], (i, side)] for side in (0, 1)}
    return rows, paths


def beta_means(paths, counts):
    """Each split is a Beta. The flat prior on the polytope gives it one for each split below."""
    weights = {}
    for j, path in paths.items():
        for step in path:
            weights[step] = weights.get(step, 1) + counts[j] + (step != path[-1] and j % 2)
    for path in paths.values():
        mean = Fraction(1)
        for i, side in path:
            mean *= Fraction(weights[i, side], weights[i, 0] + weights[i, 1])
        yield mean


def rows(seed):
    rng = random.Random(seed)
    for size, seconds in (1000, 2), (10_000, 20):
        run = partial(describe, tree(rng, size))
        yield Row(f"structure of a tree, {size:,} rows", run, partial(is_tree, size), seconds)
    yield product_form(rng, "product form", nested=False)
    yield product_form(rng, "fully nested product form", nested=True)


def product_form(rng, name, nested):
    z, paths = splits(rng, 1000, nested)
    counts = [rng.randrange(10**6) for _ in paths]
    counts[0] += abs(10**9 - sum(counts))
    z = dict(enumerate(rng.sample(z, len(z))))
    return Row(
        f"{name}, 1,000 rows, N = 10^9: lambda's means",
        lambda: sb.FixedRatioModel(z).posterior(counts).mean("lambda"),
        lambda means: list(means) == list(beta_means(paths, counts)),
        2,
    )
