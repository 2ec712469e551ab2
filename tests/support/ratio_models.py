"""Matrices from Smith and Queen (1996), and seeded random ones."""

from fractions import Fraction
from itertools import combinations

from flint import fmpq, fmpq_mat


def matrix(text):
    """From "1 1 0; 0 1/2 1"."""
    return [[Fraction(entry) for entry in row.split()] for row in text.split(";")]


def sets(text):
    """The 0/1 matrix of "123,34". The letters a, b and c are columns 10, 11 and 12."""
    rows = [{int(digit, 36) for digit in row} for row in text.split(",")]
    return [[int(j + 1 in row) for j in range(max(map(max, rows)))] for row in rows]


EXAMPLE_4_1 = matrix("1 1 0 0 0; 0 1/2 1 0 0; 0 0 1 1 1")
EXAMPLE_4_2 = matrix("1 1 0 0 0 0 0; 0 1 1 1 0 0 0; 0 0 1/2 1 1 1 0; 0 0 0 0 0 1/2 1")
G1 = sets("12,23,34,14")
G2 = sets("67,156,125,235,345,456,78c,89c,9ac,abc,7bc")
G3 = sets("12345,4567,4578,1239,123a")
G4 = sets("123,234,25")
G5 = sets("34,123,1256,567")


def random_z(rng, rows, columns, entries=(0, 0, 0, 1, 1, Fraction(1, 2), Fraction(1, 4))):
    """Any matrix of ratios, feasible or not."""
    while True:
        z = [[Fraction(rng.choice(entries)) for _ in range(columns)] for _ in range(rows)]
        for j in range(columns):
            if all(row[j] != 1 for row in z):
                rng.choice(z)[j] = Fraction(1)
        if all(map(any, z)):
            return z


def quasi_incremental(rng, rows, shrinks=(1, 1, Fraction(1, 2), Fraction(1, 3)), widest=2):
    """Each row takes part of an earlier one, perhaps shrunk, and some new columns."""
    made, width = [], 0
    for _ in range(rows):
        parent = rng.choice(made) if made else {}
        kept = rng.sample(sorted(parent), rng.randrange(len(parent))) if parent else []
        new = rng.randint(1 if made else 2, max(2, widest))
        made.append({j: parent[j] * rng.choice(shrinks) for j in kept})
        made[-1].update(dict.fromkeys(range(width, width + new), Fraction(1)))
        width += new
    return [[row.get(j, Fraction(0)) for j in range(width)] for row in made]


def shuffled(rng, z):
    """The matrix, and where its rows and columns came from."""
    rows, columns = rng.sample(range(len(z)), len(z)), rng.sample(range(len(z[0])), len(z[0]))
    return [[z[i][j] for j in columns] for i in rows], rows, columns


def vertices(z):
    """Of {lambda >= 0, Z lambda = 1}, by trying every set of independent columns."""
    found, width = set(), len(z[0])
    for size in range(1, len(z) + 1):
        for chosen in combinations(range(width), size):
            entries = [[fmpq(*Fraction(row[j]).as_integer_ratio()) for j in chosen] for row in z]
            echelon, rank = fmpq_mat([[*row, 1] for row in entries]).rref()
            if rank == size and all(echelon[k, k] and echelon[k, size] > 0 for k in range(size)):
                values = {j: Fraction(str(echelon[k, size])) for k, j in enumerate(chosen)}
                found.add(tuple(values.get(j, Fraction(0)) for j in range(width)))
    return found
