"""A prior's own space {x >= 0, A x = 1}: in floating point, and in exact coordinates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from flint import fmpq, fmpq_mat

from symbayes.engine.integrand import Product
from symbayes.errors import InputError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.posterior.approximate.density import Array, to_float
from symbayes.posterior.specification import Part, Space

Constraints: TypeAlias = Sequence[Mapping[str, Scalar]]


def variables_of(constraints: Constraints) -> list[str]:
    return list(dict.fromkeys(name for row in constraints for name in row))


def are_simplices(constraints: Constraints) -> bool:
    entries = [c for row in constraints for c in row.values()]
    return len(entries) == len(variables_of(constraints)) and all(c == 1 for c in entries)


def posterior_factors(part: Part, space: Space) -> Product:
    seen = ((f.substitute(space.variables), n) for f, n in part.likelihood)
    return tuple((f, n) for f, n in (*space.factors, *seen) if n != 0)


class Coordinates:
    """Each variable as an affine form in the ``free`` ones. ``order`` says which to solve for."""

    def __init__(self, order: Sequence[str], constraints: Constraints) -> None:
        if not all(isinstance(c, fmpq) for row in constraints for c in row.values()):
            raise InputError("this needs a Z of rational numbers")
        rows = [[row.get(name, 0) for name in order] + [1] for row in constraints]
        echelon, rank = fmpq_mat(rows).rref()
        self.solved: dict[str, Polynomial] = {}
        for *row, constant in echelon.tolist()[:rank]:
            (pivot, _), *rest = ((name, -c) for name, c in zip(order, row, strict=True) if c)
            self.solved[pivot] = Polynomial.linear(dict(rest), constant)
        self.free = [name for name in order if name not in self.solved]
        self.forms = self.solved | {name: Polynomial.variable(name) for name in self.free}

    def basis(self, names: Sequence[str], free: Sequence[str]) -> list[list[fmpq]]:
        """The derivatives of ``names``, one row for each, in some of the free variables."""
        return [[self.forms[v].terms.get(((t, 1),), fmpq(0)) for t in free] for v in names]


class Region:
    """``matrix`` holds independent rows of A, and the columns of ``directions`` span its kernel."""

    def __init__(self, names: Sequence[str], constraints: Constraints) -> None:
        place = {name: j for j, name in enumerate(names)}
        matrix = np.zeros((len(constraints), len(names)))
        for i, row in enumerate(constraints):
            matrix[i, [place[name] for name in row]] = [to_float(c) for c in row.values()]
        self.matrix = matrix[sorted(independent_columns(matrix.T))]
        self.directions = np.linalg.svd(self.matrix)[2][len(self.matrix) :].T
        self.size, self.dimension = self.directions.shape

    def project(self, logs: Array) -> Array:
        """The points inside that are nearest in relative entropy to exp(logs), by Newton steps."""
        logs = logs - logs.max(axis=0)
        for _ in range(500):
            x = np.exp(logs)
            residual = 1 - self.matrix @ x
            if np.abs(residual).max() < 1e-14:
                break
            curvature = (self.matrix * x.T[:, None, :]) @ self.matrix.T
            step = self.matrix.T @ np.linalg.solve(curvature, residual.T[..., None])[..., 0].T
            logs = logs + step / np.maximum(1, np.abs(step).max(axis=0))
        return np.exp(logs)

    def scattered(self, count: int, rng: np.random.Generator, spread: float = 2) -> Array:
        """Points inside, from the middle out towards the faces."""
        return self.project(rng.normal(size=(self.size, count)) * np.linspace(0.2, spread, count))


def independent_columns(matrix: Array, most: int | None = None) -> list[int]:
    """Columns that span the rest, each chosen as the furthest from those before it."""
    rest, chosen = matrix.copy(), list[int]()
    floor = 1e-11 * np.abs(matrix).max(initial=0)
    while len(chosen) < (min(matrix.shape) if most is None else most):
        lengths = np.linalg.norm(rest, axis=0)
        lengths[chosen] = -1
        j = int(lengths.argmax())
        if lengths[j] <= floor and most is None:
            break
        chosen.append(j)
        if lengths[j] > 0:
            unit = rest[:, j] / lengths[j]
            rest -= np.outer(unit, unit @ rest)
    return chosen
