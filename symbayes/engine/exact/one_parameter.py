"""One free parameter, by a short recurrence and binary splitting. The cost is nearly linear in N.

With Q = prod f and R = Q * sum n f' / f, the product P = prod f^n satisfies Q P' = R P. So each
coefficient c_k of P follows from the last deg Q, and each Beta weight (a)_k (b)_(N - k) from the
last one. A run of steps is a matrix M, the rows T of its partial sums, and a denominator.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import isqrt, lcm, log2, prod
from typing import Any, TypeAlias

import numpy as np
from flint import fmpq, fmpq_poly, fmpz, fmpz_poly

from symbayes.engine import cost
from symbayes.engine.closed import GammaProduct, rising
from symbayes.engine.exact.rings import Array, objects
from symbayes.engine.factoring import homogenise
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.parallel import flint_threads, is_shared_out, spread, workers
from symbayes.engine.plan import Plan
from symbayes.engine.queries import MonomialQueries
from symbayes.engine.request import Request, Value

Runs: TypeAlias = tuple[Array, Array, Array]
"""M, T and the denominator of consecutive runs, stacked along the first axis."""

# Numerators and denominators of a run of L steps share about L!^2. It is taken out at these L.
_CANCEL_AT = (256, 16_384)
_PIECE = 1 << 17


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    if core.dimension != 1 or len(core.blocks) != 1:
        return
    if not (core.is_polynomial and core.is_rational) or any(
        f.degree() > 64 for f, _ in core.factors
    ):
        return
    (x, a), (y, b) = core.blocks[0].items()
    factors = []
    for polynomial, power in core.factors:
        form = homogenise(polynomial, (x, y))
        by_degree = {dict(monomial).get(x, 0): c for monomial, c in form.terms.items()}
        if 0 not in by_degree:
            return
        coefficients = [by_degree.get(i, 0) for i in range(form.degree() + 1)]
        factors.append((fmpq_poly(coefficients), form.degree(), int(power)))
    wanted = MonomialQueries(queries)
    exponents = [(dict(each).get(x, 0), dict(each).get(y, 0)) for each in wanted.monomials]
    order = max(1, sum(f.degree() for f, _, _ in factors))
    steps = cost.real(sum(degree * n for _, degree, n in factors))
    height = sum(f.numer().height_bits() for f, _, _ in factors)
    bits = steps * (height + 2 * log2(steps + 2) + max(a.height_bits(), b.height_bits()) / 4)
    products = order**3 + len(exponents) * (order + order**2) + 1
    seconds = 2e-4 + products * (steps * 1.5e-7 + 0.8 * cost.multiply(bits))
    seconds += len(exponents) * cost.gcd(bits / 3)
    yield Plan(
        "one-parameter recurrence",
        seconds,
        (order + len(exponents) + 2) * order * bits,
        lambda: wanted.combine(_run(a, b, factors, exponents, seconds, request)),
        f"order {order}",
    )


def _run(
    a: fmpq,
    b: fmpq,
    factors: list[tuple[fmpq_poly, int, int]],
    exponents: list[tuple[int, int]],
    seconds: float,
    request: Request,
) -> list[Value]:
    total = sum(degree * n for _, degree, n in factors)
    k = fmpq_poly([0, 1])
    weights = [
        prod((k + a + i for i in range(up)), start=k**0)
        * prod(b + total + i - k for i in range(down))
        for up, down in exponents
    ]
    step = _step(a, b, total, factors, [weight.numer() for weight in weights])
    groups = workers(request) if is_shared_out(seconds, request) else 1
    pieces = groups * (total // _PIECE // groups + 1)
    ends = [total * i // pieces for i in range(pieces + 1)]
    ranges = [(step, low, high) for low, high in pairwise(ends) if low < high]
    runs = spread(_multiply_range, ranges, seconds, request, "one-parameter recurrence")
    ends = [len(runs) * i // groups for i in range(groups + 1)]
    stacks = [(_stack(runs[low:high]),) for low, high in pairwise(ends) if low < high]
    runs = spread(_multiply, stacks, seconds, request)
    with flint_threads(request if groups > 1 else None):
        matrix, sums, denominator = (each[0] for each in _multiply(_stack(runs)))
    closed = GammaProduct()
    for argument, sign in ((b + total, 1), (b, -1), (a + b, 1), (a + b + total, -1)):
        closed.times_gamma(argument, sign)
    for polynomial, _, n in factors:
        closed.times_power(polynomial[0], fmpq(n))
    scale = closed.exact()
    return [
        fmpq(row[0] + weight.numer()(total) * matrix[0, 0], denominator[0, 0])
        * (scale / (weight.denom() * rising(a + b + total, sum(pair))))
        for row, weight, pair in zip(sums, weights, exponents, strict=True)
    ]


def _step(
    a: fmpq, b: fmpq, total: int, factors: list[tuple[fmpq_poly, int, int]], weights: list[Any]
) -> list[list[list[list[fmpz]]]]:
    """Step k's M, T and denominator. Each entry is a polynomial in k, given by its coefficients."""
    k = fmpq_poly([0, 1])
    q: Any = prod(f for f, _, _ in factors)
    r: Any = sum(n * f.derivative() * (q // f) for f, _, n in factors)
    order = max(1, q.degree())
    lead = q[0] * (k + 1)
    rows = [[r[i] - q[i + 1] * (k - i) for i in range(order)]]
    rows += [[lead * int(i == j) for j in range(order)] for i in range(order - 1)]
    rows = [[entry * (k + a) for entry in row] for row in rows]
    bottom = lead * (b + total - 1 - k)
    shared = bottom
    for entry in (entry for row in rows for entry in row):
        shared = shared.gcd(entry)
    rows, bottom = [[entry // shared for entry in row] for row in rows], bottom // shared
    common = lcm(int(bottom.denom()), *(int(entry.denom()) for row in rows for entry in row))
    sums = [[bottom * weight * int(j == 0) for j in range(order)] for weight in weights]
    return [
        [[(entry * common).numer().coeffs() for entry in row] for row in part]
        for part in (rows, sums, [[bottom]])
    ]


def _multiply_range(step: list[Any], low: int, high: int) -> Runs:
    """Steps are first multiplied a few at a time as polynomials in k, which evaluate in C."""
    parts = [objects([fmpz_poly(c) for row in part for c in row]) for part in step]
    shapes = [(-1, len(part), len(part[0])) for part in step]

    def at(polynomials: Sequence[Array], points: Sequence[Any]) -> Any:
        return tuple(
            objects([p(point) for point in points for p in entries]).reshape(shape)
            for entries, shape in zip(polynomials, shapes, strict=True)
        )

    length = min(16, 1 << isqrt(high - low).bit_length() >> 2) or 1
    several = _multiply(at(parts, [fmpz_poly([i, 1]) for i in range(length)]))
    whole = range(low, high - length + 1, length)
    runs = [at([each.ravel() for each in several], whole)]
    if (left := low + length * len(whole)) < high:
        runs.append(_multiply(at(parts, range(left, high))))
    return _multiply(_stack(runs), length)


def _stack(runs: Sequence[Runs]) -> Any:
    return tuple(np.concatenate(parts) for parts in zip(*runs, strict=True))


def _multiply(runs: Runs, length: int = 0) -> Runs:
    """All runs as one, by halving their number. If given, ``length`` is how many steps each has."""
    while (size := len(runs[0])) > 1:
        (m1, t1, q1), (m2, t2, q2) = (
            [part[start : size - 1 + start : 2] for part in runs] for start in (0, 1)
        )
        paired = (m2 @ m1, t1 * q2 + t2 @ m1, q1 * q2)
        runs = _stack([paired, tuple(part[-1:] for part in runs)]) if size % 2 else paired  # type: ignore[list-item]
        length *= 2
        if length in _CANCEL_AT:
            for matrix, sums, denominator in zip(*runs, strict=True):
                shared = fmpz_poly([*denominator.flat, *sums.flat, *matrix.flat]).content()
                matrix //= shared
                sums //= shared
                denominator //= shared
    return runs
