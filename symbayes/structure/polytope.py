"""Bounded polytopes {x >= 0, A x = 1, C x >= 0}, in exact arithmetic.

Vertices come from the double description method. A face is the set of its vertices, held as the
bits of an integer, and the triangulation joins a face's first vertex to each facet that misses it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mat

from symbayes.errors import TooExpensiveError

MOST_SIMPLICES = 20_000
_MOST_VERTICES = 1_000
_MOST_DIMENSIONS = 200
_MOST_CELLS = 1_000_000
_MOST_STEPS = 3_000_000


class Simplex(NamedTuple):
    """With x = sum u_k vertices[k], dx is ``volume`` times Lebesgue's measure on the u simplex.

    dx is Lebesgue's measure in the coordinates that A x = 1 leaves free, whatever C is. So a whole
    standard simplex has volume 1, and a product of simplices keeps its usual measure.
    """

    vertices: tuple[dict[Any, fmpq], ...]
    volume: fmpq


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _refuse(what: str) -> TooExpensiveError:
    return TooExpensiveError(f"the polytope is too large to triangulate: it has {what}")


class Polytope:
    """Rows of A and C map variables to coefficients. Every variable must be in some row of A."""

    def __init__(
        self,
        equalities: Sequence[Mapping[Any, fmpq]],
        inequalities: Sequence[Mapping[Any, fmpq]] = (),
    ) -> None:
        self.variables = list(dict.fromkeys(name for row in equalities for name in row))
        size = len(self.variables)
        if size - len(equalities) > _MOST_DIMENSIONS or size * len(equalities) > _MOST_CELLS:
            raise _refuse(f"{size:,} variables and {len(equalities):,} constraints")
        # The cone over the polytope has one more coordinate, t, with A x = t.
        echelon, rank = fmpq_mat(
            [[*(row.get(name, 0) for name in self.variables), -1] for row in equalities]
        ).rref()
        rows = echelon.tolist()[:rank]
        pivots = {next(j for j, c in enumerate(row) if c): row for row in rows}
        self._free = [j for j in range(size + 1) if j not in pivots]
        self.dimension = len(self._free) - 1
        rays = []
        for free in self._free if size not in pivots else ():
            ray = [-pivots[j][free] if j in pivots else fmpq(j == free) for j in range(size + 1)]
            point = dict(zip(self.variables, ray, strict=False))
            cuts = (
                sum((c * point[name] for name, c in row.items()), fmpq(0)) for row in inequalities
            )
            rays.append([*ray, *cuts])
        walls = size + 1 + len(inequalities)
        rays = _extreme_rays(rays, self._free, [*pivots, *range(size + 1, walls)])
        # Pulling the vertices that lie on the most walls first gives the fewest simplices.
        rays.sort(key=lambda ray: sum(map(bool, ray)))
        self._points = [[c / ray[size] for c in ray[: size + 1]] for ray in rays]
        self.vertices = [
            {name: c for name, c in zip(self.variables, point, strict=False) if c}
            for point in self._points
        ]
        self.whole = (1 << len(rays)) - 1
        self._walls = [
            sum(1 << k for k, ray in enumerate(rays) if not ray[j]) for j in range(walls)
        ]
        self.zeros = dict(zip(self.variables, self._walls, strict=False))
        """The face on which each variable vanishes."""

    def face_dimension(self, face: int) -> int:
        points = [[self._points[k][j] for j in self._free] for k in members(face)]
        return fmpq_mat(points).rank() - 1

    def _far_facets(self, face: int) -> list[int]:
        """The facets of a face that miss its first vertex."""
        facets: list[int] = []
        cuts = sorted({face & wall for wall in self._walls} - {face}, key=int.bit_count)
        for cut in reversed(cuts):
            if all(cut & facet != cut for facet in facets):
                facets.append(cut)
        return [facet for facet in facets if not facet & face & -face]

    def simplices(self, limit: int = MOST_SIMPLICES) -> list[Simplex]:
        """They cover the polytope once. There are none if it has no interior."""
        if not self.whole or self.face_dimension(self.whole) < self.dimension:
            return []
        far_facets = cache(self._far_facets)

        @cache
        def count(face: int) -> int:
            total = 0
            for facet in far_facets(face):
                total += count(facet) if facet else 1
                if total > limit:
                    raise _refuse(f"more than {limit:,} simplices")
            return total

        def corners(face: int) -> Iterator[tuple[int, ...]]:
            first = next(members(face))
            if face.bit_count() == 1:
                yield (first,)
            else:
                yield from ((first, *rest) for facet in far_facets(face) for rest in corners(facet))

        count(self.whole)
        return [
            Simplex(
                tuple(self.vertices[k] for k in simplex),
                abs(fmpq_mat([[self._points[k][j] for j in self._free] for k in simplex]).det()),
            )
            for simplex in corners(self.whole)
        ]


def _extreme_rays(
    rays: list[list[fmpq]], met: Iterable[int], walls: Iterable[int]
) -> list[list[fmpq]]:
    """Cut a simplicial cone, on which coordinates ``met`` are >= 0, by each of the other walls."""
    dimension, steps = len(rays), 0
    tight = [sum(1 << j for j in met if not ray[j]) for ray in rays]
    for wall in walls:
        inside = [k for k, ray in enumerate(rays) if ray[wall] > 0]
        outside = [k for k, ray in enumerate(rays) if ray[wall] < 0]
        kept = [
            (ray, bits | (not ray[wall]) << wall)
            for ray, bits in zip(rays, tight, strict=True)
            if ray[wall] >= 0
        ]
        for a in inside:
            for b in outside:
                common = tight[a] & tight[b]
                if common.bit_count() < dimension - 2:
                    continue
                steps += len(tight)
                # Two rays span an edge when no third lies on all the walls that they share.
                if sum(bits & common == common for bits in tight) == 2:
                    share = rays[a][wall] / (rays[a][wall] - rays[b][wall])
                    ray = [x + share * (y - x) for x, y in zip(rays[a], rays[b], strict=True)]
                    kept.append((ray, common | 1 << wall))
            steps += len(outside)
            if len(kept) > _MOST_VERTICES or steps > _MOST_STEPS:
                raise _refuse("too many vertices")
        rays, tight = [ray for ray, _ in kept], [bits for _, bits in kept]
    return rays


def triangulate(
    equalities: Sequence[Mapping[Any, fmpq]],
    inequalities: Sequence[Mapping[Any, fmpq]] = (),
    limit: int = MOST_SIMPLICES,
) -> list[Simplex]:
    """Simplices that cover {x >= 0, A x = 1, C x >= 0} once. Vertices list non-zero entries."""
    return Polytope(equalities, inequalities).simplices(limit)
