"""Gauss rules with certified nodes and weights, for any measure whose moments are known."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from flint import arb, arb_poly, ctx

from symbayes.engine.plan import NotApplicable


def gauss_rule(moments: Callable[[], list[arb]], count: int) -> list[tuple[arb, arb]]:
    """Increasing nodes and their weights, to the current precision.

    ``moments`` gives the first 2 * count of them. They determine the rule badly, so it is called
    at a higher precision, and again if that was not enough.
    """
    wanted = ctx.prec
    for doubling in range(6):
        with ctx.workprec((wanted + 12 * count + 32) << doubling):
            rule = _solve(moments(), count)
        if rule and all(x.rel_accuracy_bits() >= wanted for pair in rule for x in pair):
            return rule
    raise NotApplicable("the nodes of a Gauss rule could not be certified")


def _solve(moments: list[arb], count: int) -> list[tuple[arb, arb]]:
    # Chebyshev's algorithm: row holds the moments of x^k times the newest orthogonal polynomial.
    before, polynomial = arb_poly([0]), arb_poly([1])
    earlier, row = [arb(0)] * len(moments), moments
    norm, last = arb(1), arb(0)
    centres, links = [], []
    for k in range(count):
        if not row[k] > 0:
            return []
        link, norm = row[k] / norm, row[k]
        centre, last = row[k + 1] / norm - last, row[k + 1] / norm
        before, polynomial = polynomial, arb_poly([-centre, 1]) * polynomial - link * before
        later = [
            row[j + 1] - centre * row[j] - link * earlier[j] for j in range(k + 1, len(row) - 1)
        ]
        earlier, row = row, row[: k + 1] + later
        centres.append(centre)
        links.append(link)
    shift = centres[0].mid()
    matrix = np.diag([float(centre - shift) for centre in centres])
    matrix += np.diag([float(link.sqrt()) for link in links[1:]], -1)
    if not np.isfinite(matrix).all():
        return []
    slope = polynomial.derivative()
    rule: list[tuple[arb, arb]] = []
    for guess in np.linalg.eigvalsh(matrix).tolist():
        x = shift + guess
        for _ in range(ctx.prec.bit_length() + 2):
            x = x.mid()
            step = polynomial(x) / slope(x)
            x -= step
            if step.contains(0):
                break
        # A change of sign in each of count disjoint intervals finds every root.
        node = arb(x.mid(), 4 * x.rad() + abs(x.mid()) * arb(2) ** (8 - ctx.prec))
        crosses = polynomial(node.lower()) * polynomial(node.upper()) < 0
        if not crosses or (rule and not node > rule[-1][0]):
            return []
        rule.append((node, norm / (before(node) * slope(node))))
    return rule
