"""Small posteriors for testing samplers, with truths found without symbayes."""

import numpy as np

import symbayes as sb

CYCLE = [[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [1, 0, 0, 1]]
# Two by three tables with fixed margins, scaled so that the largest entry of each column is 1.
HEXAGON = [
    ["2/3", "2/3", "2/3", 0, 0, 0],
    [0, 0, 0, "2/3", "2/3", "2/3"],
    [1, 0, 0, 1, 0, 0],
    [0, 1, 0, 0, 1, 0],
    [0, 0, 1, 0, 0, 1],
]


def flat(names, factors):
    return sb.posterior([sb.Dirichlet(dict.fromkeys(names, 1))], factors)


def betas(names, factors):
    return sb.posterior([sb.Beta(name, 1, 1) for name in names], factors)


def linkage(scale=1):
    return betas("p", {"(2 + p)/4": 125 * scale, "(1 - p)/4": 38 * scale, "p/4": 34 * scale})


def square_rule(nodes=120):
    """Gauss-Legendre points and weights on the unit square."""
    x, w = np.polynomial.legendre.leggauss(nodes)
    u, v = np.meshgrid((x + 1) / 2, (x + 1) / 2)
    return u.ravel(), v.ravel(), np.outer(w, w).ravel() / 4


def triangle_rule():
    """Points (a, b, c) and weights for the flat Dirichlet."""
    u, v, w = square_rule()
    return u, (1 - u) * v, (1 - u) * (1 - v), 2 * w * (1 - u)


def hexagon_rule():
    """Lambda's six components, and weights, for the uniform distribution on HEXAGON's polytope."""
    a, b, c, w = triangle_rule()
    corners = np.array([[2, 1, 0], [2, 0, 1], [1, 0, 2], [0, 1, 2], [0, 2, 1], [1, 2, 0]]) / 2
    top = np.hstack(
        [np.outer(corners[k], a) + np.outer(corners[k - 1], b) + c / 2 for k in range(len(corners))]
    )
    return np.vstack([top, 1 - top]), np.tile(w, 6) / 6


def within_errors(estimate, truth, errors=4.5):
    return abs(estimate - truth) <= errors * estimate.standard_error
