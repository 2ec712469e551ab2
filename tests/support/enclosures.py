"""Seeded integrals whose values are known by routes that share nothing with quadrature."""

from itertools import product
from math import prod

import mpmath
import numpy as np
from flint import arb, ctx, fmpq

from symbayes.engine.integrand import Integrand, expand
from symbayes.engine.plan import NotApplicable
from symbayes.engine.proven.methods import propose
from symbayes.engine.request import Budget, Request
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import read_number

PARAMETERS = [fmpq(1, 1000), fmpq(1, 2), fmpq(1), fmpq(1), fmpq(7, 3), fmpq(40), fmpq(10**6)]
COEFFICIENTS = [fmpq(1), fmpq(1), fmpq(2), fmpq(1, 3), fmpq(1, 1000), fmpq(50)]


def integrand(blocks, *factors):
    return Integrand(
        tuple({name: read_number(b, name) for name, b in block.items()} for block in blocks),
        tuple((read_polynomial(f), read_number(n, f)) for f, n in factors),
    )


def query(text):
    return ((read_polynomial(text), fmpq(1)),)


def plans(core, queries=((),), bits=34, seconds=30):
    """One for each system of coordinates, the quickest first."""
    offered = propose(core, queries, Request(bits, Budget(seconds)))
    return sorted((p for p in offered if "spread" not in p.detail), key=lambda p: p.seconds)


def solve(core, queries=((),), bits=34, seconds=60):
    offered = propose(core, queries, Request(bits, Budget(seconds)))
    for plan in sorted(offered, key=lambda plan: plan.seconds):
        try:
            return plan.run()
        except NotApplicable:
            continue
    raise NotApplicable


def assert_encloses(balls, values, bits):
    with ctx.workprec(bits + 300):
        for ball, value in zip(balls, values, strict=True):
            assert ball.contains(value), f"{ball} misses {arb(value)}"
            assert ball.rel_accuracy_bits() >= bits - 3


def expanded(core, queries):
    """Multiply out, and take the Dirichlet moment of each term."""

    def rising(b, k):
        return prod((b + j for j in range(k)), start=fmpq(1))

    def moment(monomial):
        powers, value = dict(monomial), fmpq(1)
        for block in core.blocks:
            value *= prod(rising(b, powers.get(name, 0)) for name, b in block.items())
            value /= rising(sum(block.values()), sum(powers.get(name, 0) for name in block))
        return value

    likelihood = expand(core.factors)
    return [sum(c * moment(m) for m, c in (likelihood * expand(q)).terms.items()) for q in queries]


def random_polynomial_case(rng):
    """Up to three dimensions, with zero and lopsided counts, and products that make ridges."""
    sizes = rng.choice([[2], [3], [3], [4], [2, 2], [2, 3], [2, 2, 2]])
    blocks = tuple(
        {f"u{i}_{j}": rng.choice(PARAMETERS) for j in range(size)} for i, size in enumerate(sizes)
    )
    names = [name for block in blocks for name in block]

    def monomial():
        picked = [rng.choice(list(block)) for block in blocks if rng.random() < 0.95]
        return prod(map(Polynomial.variable, picked), start=Polynomial.constant(1))

    def polynomial():
        return Polynomial.sum(
            monomial() * rng.choice(COEFFICIENTS) for _ in range(rng.choice([2, 3]))
        )

    large = 150 if len(names) == 2 else 70 if len(names) == 3 else 20
    counts = [rng.choice([1, 5, large]), *(rng.choice([0, 1, 3]) for _ in range(2))]
    factors = tuple((polynomial(), fmpq(n)) for n in counts if n)
    x, y = (Polynomial.variable(rng.choice(names)) for _ in range(2))
    queries = [(), ((x, fmpq(1)),), ((x, fmpq(2)), (y, fmpq(1))), ((factors[0][0], fmpq(1)),)]
    core = Integrand(blocks, factors)
    return core, queries, expanded(core, queries)


def random_real_case(rng):
    """Real powers at any count, with a closed form.

    Under w = z u / (z.u), the integrand (z.u)^-(B + N) prod (partial sums of z u)^n is a
    Dirichlet(b) density times nested sums of w, whose mean is a product of Beta functions.
    """
    size = rng.choice([2, 3, 3, 4])
    names = [f"u{i}" for i in range(size)]
    scale = rng.choice([1, 1, 30, 10**4, 10**8])
    b = [rng.choice(PARAMETERS[:5]) * (scale if rng.random() < 0.8 else 1) for _ in names]
    z = [rng.choice([fmpq(1), fmpq(2), fmpq(3, 2), fmpq(1, 3), fmpq(5)]) for _ in names]
    forms = [Polynomial.linear(dict(zip(names[:k], z, strict=False))) for k in range(size + 1)]
    factors, total = [], fmpq(0)
    with ctx.workprec(600):
        log_value = -sum(arb(each) * arb(c).log() for each, c in zip(b, z, strict=True))
        for k in range(2, size):
            inner = sum(b[:k])
            n = rng.choice([fmpq(0), fmpq(3, 10), fmpq(5, 2) * scale, -(inner + total) / 3])
            total += n
            factors += [(forms[k], n)] if n else []
            log_value += arb(inner + total).lgamma() - arb(inner).lgamma()
            log_value -= arb(inner + b[k] + total).lgamma() - arb(inner + b[k]).lgamma()
        factors.append((forms[size], -sum(b) - total))
        return (
            Integrand((dict(zip(names, b, strict=True)),), tuple(factors)),
            [()],
            [log_value.exp()],
        )


def hermite_integral(b, G, n):
    """Carlson's R by a Gauss-Hermite rule at the mode, in plain mpmath.

    With an inner mode and N observations, its relative error is of order N^-4.
    """
    with mpmath.workdps(70):
        b, n = [mpmath.mpf(str(x)) for x in b], [mpmath.mpf(x) for x in n]
        columns = [[mpmath.mpf(str(x)) for x in column] for column in zip(*G, strict=True)]

        def log_density(*t):
            g = [*map(mpmath.exp, t), 1]
            forms = [mpmath.log(mpmath.fdot(column, g)) for column in columns]
            return mpmath.fdot(b, t) + mpmath.fdot(n, forms) - sum(b + n) * mpmath.log(sum(g))

        u, rates = np.ones(len(b)), np.array(G, dtype=float)
        for _ in range(3000):
            u = np.array(b, dtype=float) + u * (rates @ (np.array(n, dtype=float) / (u @ rates)))
        mode, unit = np.log(u[:-1] / u[-1]).tolist(), np.eye(len(b) - 1, dtype=int)
        curvature = [
            [-mpmath.diff(log_density, mode, (i + j).tolist()) for i in unit] for j in unit
        ]
        root = mpmath.cholesky(2 * mpmath.matrix(curvature) ** -1)
        rule = list(zip(*mpmath.gauss_quadrature(12, "hermite"), strict=True))
        total = 0
        for points in product(rule, repeat=len(mode)):
            z = mpmath.matrix([x for x, _ in points])
            height = log_density(*(root * z + mpmath.matrix(mode))) + mpmath.fdot(z, z)
            total += prod(w for _, w in points) * mpmath.exp(height)
        return total * mpmath.det(root) * mpmath.gamma(sum(b)) / prod(map(mpmath.gamma, b))
