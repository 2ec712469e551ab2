"""The benchmark's problems: named ones with known values, and fresh ones from a seed.

A workload is (b, G, n), the arguments of ``carlson_r``. A name is a family, an optional size and
a multiple of its counts, as in ``smooth12_x10``.
"""

import re
from fractions import Fraction as F

EXAMPLE_4_2 = [
    [1, 1, 0, 0, 0, 0, 0],
    [0, 1, 1, 1, 0, 0, 0],
    [0, 0, F(1, 2), 1, 1, 1, 0],
    [0, 0, 0, 0, 0, F(1, 2), 1],
]
EXAMPLE_COUNTS = [7, 12, 9, 14, 6, 11, 8]


def from_columns(size, columns):
    """A matrix from its columns, each {row: entry}."""
    return [[column.get(i, 0) for column in columns] for i in range(size)]


def uneven_counts(size):
    return [3 + j * (7 * j + 3) % 9 for j in range(size)]


def two_way_table(rows, columns):
    """Every cell of a table, then its rows, then its columns."""
    size = rows * columns
    sets = [[i] for i in range(size)]
    sets += [range(i * columns, (i + 1) * columns) for i in range(rows)]
    sets += [range(j, size, columns) for j in range(columns)]
    return from_columns(size, [dict.fromkeys(each, 1) for each in sets])


def band(size):
    """The (1, 2, 1) filter, cut off at the edges and scaled to keep its mass."""
    weights = {-1: 1, 0: 2, 1: 1}
    masses = [3 if i in (0, size - 1) else 4 for i in range(size)]
    return [[F(weights.get(i - j, 0), masses[i]) for j in range(size)] for i in range(size)]


def square(size, entry):
    return [[entry(i, j) for j in range(size)] for i in range(size)], [
        3 + i % 4 for i in range(size)
    ]


_NAMED = {
    # Rao's genetic linkage counts, and Kadane's crime survey.
    "linkage": lambda _: ([[3, 0, 1], [2, 1, 0]], [125, 38, 34]),
    "crime": lambda _: (two_way_table(2, 2), [392, 55, 76, 38, 33, 9, 31, 7]),
    "theta": lambda _: (EXAMPLE_4_2, EXAMPLE_COUNTS),
    "smooth": lambda k: (band(k), uneven_counts(k)),
    "dense": lambda k: square(k, lambda i, j: F(8 if i == j else 1 + (i - j) % 3, 20)),
    "generic": lambda k: square(
        k, lambda i, j: F((605 if i == j else 5) + 3 ** (7 * i + j * (i + j) + 5) % 89, 1000)
    ),
}


def named(name):
    family, size, multiple = re.fullmatch(r"([a-z]+)(\d*)_x(\d+)", name).groups()
    G, counts = _NAMED[family](int(size or 0))
    return [1] * len(G), G, [count * int(multiple) for count in counts]


def chain(rows, multiple):
    """Z and counts of a fixed ratio model whose rows each share one column with the next."""
    width = 2 * rows + 1
    entries = [{2 * i: F(1, 2) if i else 1, 2 * i + 1: 1, 2 * i + 2: 1} for i in range(rows)]
    Z = [[row.get(j, 0) for j in range(width)] for row in entries]
    return Z, [count * multiple for count in uneven_counts(width)]


def shuffled(rng, G, counts):
    """Rows and columns in a random order, and each count moved by up to a tenth."""
    rows, columns = rng.sample(G, len(G)), rng.sample(range(len(counts)), len(counts))
    varied = [round(counts[j] * rng.uniform(0.9, 1.1)) for j in columns]
    return [[row[j] for j in columns] for row in rows], varied, columns


def rates(rng, size, supports):
    columns = [{i: F(rng.randint(1, 99), 100) for i in support} for support in supports]
    return from_columns(size, columns)


def _intervals(rng, size):
    starts = [rng.randrange(size) for _ in range(2 * size)]
    ends = [rng.choice([size, min(size, start + rng.randint(1, 3))]) for start in starts]
    return from_columns(size, [dict.fromkeys(range(*p), 1) for p in zip(starts, ends, strict=True)])


def _noisy(rng, size):
    noise = F(rng.randint(1, 9), 100)
    return [[noise + (1 - size * noise) * (i == j) for j in range(size)] for i in range(size)]


SHAPES = {
    "one parameter": lambda rng: rates(rng, 2, [range(2)] * rng.randint(1, 3)),
    "table": lambda rng: two_way_table(2, rng.randint(2, 3)),
    "tree": lambda rng: rates(
        rng, k := rng.randint(4, 9), [(rng.randrange(max(0, i - 2), i), i) for i in range(1, k)]
    ),
    "band": lambda rng: rates(
        rng, k := rng.randint(5, 14), [range(i, i + 3) for i in range(k - 2)]
    ),
    "dense": lambda rng: rates(rng, k := rng.randint(3, 6), [range(k)] * rng.randint(2, 5)),
    "sparse": lambda rng: rates(
        rng, k := rng.randint(4, 6), [rng.sample(range(k), 3) for _ in range(rng.randint(3, 6))]
    ),
    "wide": lambda rng: rates(rng, k := rng.randint(12, 30), [range(k)] * rng.randint(2, 4)),
    "many forms": lambda rng: rates(rng, k := rng.randint(5, 9), [range(k)] * rng.randint(8, 12)),
    "noise": lambda rng: _noisy(rng, rng.randint(3, 9)),
    "intervals": lambda rng: _intervals(rng, rng.randint(5, 12)),
}


def fresh(rng, shape, typical_count):
    G = SHAPES[shape](rng)
    counts = [max(1, round(typical_count * rng.uniform(0.2, 1.8))) for _ in G[0]]
    b = rng.choice([1, 1, F(1, 2), 3])
    return [b] * len(G), G, counts
