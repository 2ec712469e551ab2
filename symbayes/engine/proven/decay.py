"""Whether an integral with negative powers converges, and how fast its integrand decays.

Up to a constant, a positive polynomial is its largest term. So along a ray log u = -s * r the
integrand is of order exp(-s * decay(r)), with decay piecewise linear in r. It is concave wherever
the leading terms of the negative powers stay the same, so it is least on an edge of such a cone.
"""

from __future__ import annotations

from itertools import combinations, product
from math import comb, prod

import numpy as np
from flint import arb, fmpq

from symbayes.engine.integrand import Integrand
from symbayes.engine.plan import NotApplicable
from symbayes.errors import ImproperError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial

_MOST_RAYS = 200_000
# Below this bound on a determinant, elimination in doubles cannot misplace it by a half.
_LARGEST_MINOR = 1e8


def envelope(core: Integrand) -> tuple[arb, float]:
    """Log C and a rate r > 0 such that prod u^b * prod f^n <= C * prod u^r on the simplices."""
    parameters = core.parameters
    names = list(parameters)
    exponents = [
        np.array([[dict(monomial).get(name, 0) for name in names] for monomial in f.terms])
        for f, _ in core.factors
    ]
    poles = [
        rows
        for rows, (f, n) in zip(exponents, core.factors, strict=True)
        if to_ball(n) < 0 and _may_vanish(f, core)
    ]
    rays = _rays(core, poles)
    orders = np.column_stack([rays, *((rays @ each.T).min(axis=1) for each in exponents)])
    weights = [*parameters.values(), *(power for _, power in core.factors)]
    rates = []
    for ray, row in zip(rays.tolist(), orders.tolist(), strict=True):
        decay = to_ball(sum((w * k for w, k in zip(weights, row, strict=True) if k), fmpq(0)))
        if decay <= 0:
            small = ", ".join(name for name, k in zip(names, ray, strict=True) if k)
            raise ImproperError(
                f"the integral diverges towards {small} = 0, where the negative powers outweigh "
                "the rest: raise the prior's parameters there, or check the powers"
            )
        rates.append(float(decay.lower()) / sum(ray))
    rate = 0.99 * min(rates)
    if not rate > 0:
        raise NotApplicable("the integral is too near to diverging")
    # The largest variable of a block is at least 1 / size, and the rays take it to be 1.
    spread = arb(max(map(len, core.blocks))).log()
    height = rate * len(names) * spread
    for f, power in core.factors:
        n, coefficients = to_ball(power), [to_ball(c) for c in f.terms.values()]
        if n > 0:
            height += n * sum(coefficients, arb(0)).log()
        else:
            height += n * (min(c.lower() for c in coefficients).log() - f.degree() * spread)
    return height.upper(), rate


def _may_vanish(f: Polynomial, core: Integrand) -> bool:
    """It cannot if at every corner of its simplices one of its terms is positive."""
    blocks = [block for block in core.blocks if not f.variables.isdisjoint(block)]
    supports = {frozenset(name for name, _ in monomial) for monomial in f.terms}
    return prod(map(len, blocks)) * len(supports) > _MOST_RAYS or not all(
        any(support.issubset(corner) for support in supports) for corner in product(*blocks)
    )


def _rays(core: Integrand, negative: list[np.ndarray]) -> np.ndarray:
    """Integer directions, zero somewhere in each block, that include every edge of the cones."""
    sizes = [len(block) for block in core.blocks]
    count, dimension = sum(sizes), core.dimension
    if not negative:
        return np.eye(count, dtype=int)[np.repeat(sizes, sizes) > 1]
    steps = [a - b for each in negative for a, b in combinations(each, 2)]
    walls = _directions(np.vstack([np.eye(count, dtype=int), *steps]))
    starts = np.cumsum([0, *sizes[:-1]])
    # Walls r_i = r_j and r_i = 0 meet only in directions made of zeros and ones.
    plain = (np.abs(walls).sum(axis=1) <= 2).all() and (np.abs(walls.sum(axis=1)) <= 1).all()
    if prod(sizes) * 2**dimension > _MOST_RAYS:
        raise NotApplicable("negative powers in too many dimensions")
    found, spent = [], 0
    for zeros in product(*map(range, sizes)):
        free = np.delete(np.arange(count), starts + zeros)
        if plain or dimension == 1:
            edges = np.array(list(product((0, 1), repeat=dimension)))
        else:
            normals = _directions(walls[:, free])
            spent += comb(len(normals), dimension - 1)
            longest = np.linalg.norm(normals, axis=1).max()
            if spent > _MOST_RAYS or longest ** (dimension - 1) > _LARGEST_MINOR:
                raise NotApplicable("the negative powers have too many terms")
            chosen = normals[list(combinations(range(len(normals)), dimension - 1))]
            minors = [(-1) ** i * np.linalg.det(np.delete(chosen, i, 2)) for i in range(dimension)]
            edges = _directions(np.rint(minors).T.astype(int))
            edges = edges[(edges >= 0).all(axis=1)]
        rays = np.zeros((len(edges), count), dtype=int)
        rays[:, free] = edges
        found.append(rays)
    return _directions(np.vstack(found))


def _directions(vectors: np.ndarray) -> np.ndarray:
    """The distinct lines, each as its shortest integer vector with a positive first entry."""
    vectors = vectors[vectors.any(axis=1)]
    first = vectors[np.arange(len(vectors)), (vectors != 0).argmax(axis=1)]
    return np.unique(vectors // (np.gcd.reduce(vectors, axis=1) * np.sign(first))[:, None], axis=0)
