"""Deriving each example of Smith and Queen with symbolic counts, beside SymPy's integrate."""

import random
from functools import partial

import sympy
from row import Row

import symbayes as sb

HALF = sympy.Rational(1, 2)


def sets(*rows):
    return [[int(j + 1 in row) for j in range(max(map(max, rows)))] for row in rows]


EXAMPLES = {
    "4.1": [[1, 1, 0, 0, 0], [0, HALF, 1, 0, 0], [0, 0, 1, 1, 1]],
    "4.2": [
        [1, 1, 0, 0, 0, 0, 0],
        [0, 1, 1, 1, 0, 0, 0],
        [0, 0, HALF, 1, 1, 1, 0],
        [0, 0, 0, 0, 0, HALF, 1],
    ],
    "5_Z": sets({1, 2, 3}, {2, 3, 4}, {2, 5}),
    "5_Z_prime": sets({1, 2}, {2, 3, 4}, {2, 4, 5}),
    "5.1": sets({3, 4}, {1, 2, 3}, {1, 2, 5, 6}, {5, 6, 7}),
    "5.2": sets({1, 2, 3, 4, 5}, {4, 5, 6, 7}, {4, 5, 7, 8}, {1, 2, 3, 9}, {1, 2, 3, 10}),
    "G1": sets({1, 2}, {2, 3}, {3, 4}, {1, 4}),
}


def count_symbols(Z):
    return sympy.symbols(f"r_1:{len(Z[0]) + 1}", integer=True, nonnegative=True)


def derive(Z):
    derivation = sb.derive(sb.FixedRatioModel(Z))
    return derivation.to_latex(), derivation["lambda constant"] * derivation["theta constant"]


def is_right(Z, counts, found):
    value = found[1].subs(dict(zip(count_symbols(Z), counts, strict=True))).doit()
    return value == sb.FixedRatioModel(Z).posterior(counts).normalizing_constant()


def integrate(Z):
    """Only lambda's side, and only its likelihood: a small part of the derivation."""
    form = sb.FixedRatioModel(Z).parametrization
    integrand, limits = form.likelihood(count_symbols(Z)), []
    for *free, last in reversed(form.blocks):
        integrand = integrand.subs(last, 1 - sum(free))
        limits += [(free[k], 0, 1 - sum(free[:k])) for k in reversed(range(len(free)))]
    value = sympy.integrate(integrand, *limits)
    if value.has(sympy.Integral):
        raise ArithmeticError("integrate left an integral unevaluated")
    return value


def rows(seed):
    rng = random.Random(seed)
    for name, Z in EXAMPLES.items():
        counts = [rng.randrange(6) for _ in Z[0]]
        peers = {"sympy.integrate": partial(integrate, Z)}
        check = partial(is_right, Z, counts)
        yield Row(f"derive_{name}", partial(derive, Z), check, seconds=1, peers=peers)
