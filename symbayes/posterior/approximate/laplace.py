"""Laplace's approximation: a normal distribution at each highest mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx, fmpq
from mpmath import mp

from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.request import Request
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.text import listed
from symbayes.numbers.vectors import Frame, Matrix
from symbayes.posterior.approximate.ascent import climb
from symbayes.posterior.approximate.certified import Degenerate
from symbayes.posterior.approximate.density import Array, Density, log_sum, to_float
from symbayes.posterior.approximate.maxima import maxima, starts_for
from symbayes.posterior.approximate.mode import Terrain, in_spaces, terrain
from symbayes.posterior.approximate.peaks import NoMode, Peak
from symbayes.posterior.approximate.region import Coordinates, are_simplices, variables_of
from symbayes.posterior.approximate.surface import Point, Surface
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.specification import Part

_BITS = 160
# No variable exceeds 1, so a standard deviation past this comes from a flat top.
_WIDEST = 1e3


def _log_product(factors: Product, point: Point) -> float:
    with ctx.workprec(_BITS):
        terms = (to_ball(n) * abs(f.evaluate(point, to_ball)).log() for f, n in factors)
        return float(sum(terms, arb(0)))


class _Normals:
    """One surface's approximation: a normal at each peak, weighted by the mass that it implies."""

    def __init__(self, whole: Terrain, surface: Surface) -> None:
        self.names, self.note = surface.names, ""
        try:
            peaks = whole.maxima(surface).peaks
            if any(peak.zeros or peak.ridge for peak in peaks):
                self.note = "on a ridge" if any(p.ridge for p in peaks) else "on the boundary"
        except NoMode:
            self.note = "missing"
        except Degenerate:
            self.note = "flat"
        normals = None
        if self.note != "flat":
            with suppress(Degenerate, np.linalg.LinAlgError):
                peaks = maxima(surface.times_variables()).peaks if self.note else peaks
                normals = [_by_curvature(surface, peak) for peak in peaks]
        if normals is None:
            self.note, normals = "flat", _by_width(surface)
        self.points, self.roots, masses = zip(*normals, strict=True)
        self.log_mass = float(log_sum(np.array(masses))[0])
        self.weights = np.exp(np.array(masses) - self.log_mass)
        self.mean = {v: self.weights @ [point[v] for point in self.points] for v in self.names}


class _Normal(NamedTuple):
    """The covariance is root @ root.T."""

    mean: dict[str, float]
    root: Array
    log_mass: float

    @classmethod
    def at(cls, surface: Surface, balls: Point, root: Array) -> _Normal:
        free = [surface.names.index(name) for name in surface.coordinates.free]
        volume = np.linalg.slogdet(root[free])[1] + len(free) * log(2 * pi) / 2
        mean = {name: float(balls[name]) for name in surface.names}
        return cls(mean, root, _log_product(surface.factors, balls) + volume)


def _curvature(surface: Surface, point: dict[str, float]) -> tuple[Array, Array]:
    """Directions within the space, and minus the log density's Hessian along them."""
    names = surface.names
    # Solving for the largest variables keeps the matrix well scaled.
    own = Coordinates(sorted(names, key=lambda name: -point[name]), surface.constraints)
    basis = _floats(own.basis(names, own.free), len(own.free))
    place, hessian = {name: j for j, name in enumerate(names)}, np.zeros((len(names),) * 2)
    for (u, v), entry in surface.hessian(point, to_float).items():
        hessian[place[u], place[v]] = entry
    return basis, -basis.T @ hessian @ basis


def _by_curvature(surface: Surface, peak: Peak) -> _Normal:
    with ctx.workprec(_BITS):
        balls = peak.enclosed()
    basis, curvature = _curvature(peak.surface, {v: float(balls[v]) for v in surface.names})
    root = basis @ np.linalg.inv(np.linalg.cholesky(curvature)).T
    if np.abs(root).max(initial=0) > _WIDEST:
        raise Degenerate("the curvature is rounding error")
    return _Normal.at(surface, balls, root)


@np.errstate(all="ignore")
def _by_width(surface: Surface) -> list[_Normal]:
    """Along each axis, a normal's log density falls by 1 at sqrt(2) standard deviations."""
    ratios, normals = surface.times_variables(), list[_Normal]()
    density = Density(ratios.names, ratios.factors)
    for point, _ in climb(ratios, starts_for(ratios)):
        x = np.array(list(point.values()))
        gaps = (np.linalg.lstsq(n.root, x - list(n.mean.values()))[0] for n in normals)
        if any(gap @ gap < 2 for gap in gaps):
            continue
        basis, curvature = _curvature(ratios, point)
        axes = basis @ np.linalg.eigh(curvature)[1]
        steps, floor = np.hstack([axes, -axes]), density(np.log(x)[:, None]) - 1
        lengths = np.full(steps.shape[1], -32.0)
        for stride in 16 / 2.0 ** np.arange(24):
            inside = density(np.log(x[:, None] + steps * 2 ** (lengths + stride))) > floor
            lengths += stride * inside
        root = axes * (2**lengths).reshape(2, -1).mean(axis=0) / sqrt(2)
        normals.append(_Normal.at(surface, {v: arb(c) for v, c in point.items()}, root))
    return normals


def _floats(rows: Sequence[Sequence[fmpq]], width: int) -> Array:
    return np.array([[float(c) for c in row] for row in rows]).reshape(len(rows), width)


class Laplace:
    """Its answers are floats. A polynomial is replaced by its tangent at each mode."""

    def __init__(self, distribution: Distribution, log_arrangements: Callable[[], float]) -> None:
        self._distribution, self._log_arrangements = distribution, log_arrangements
        terrains = map(terrain, distribution.parts)
        self._normals = [_Normals(each, surface) for each in terrains for surface in each.surfaces]
        self._mean = {name: x for each in self._normals for name, x in each.mean.items()}

    def _linearised(self, polynomial: Polynomial) -> tuple[float, Array]:
        """The mean, and a vector whose dot products are the covariances."""
        f = in_spaces(self._distribution, polynomial)
        mean = centre = float(f.evaluate(self._mean, to_float))
        spread = []
        for each in self._normals:
            slopes = {j: f.derivative(v) for j, v in enumerate(each.names) if v in f.variables}
            points = [self._mean | point for point in each.points] if slopes else []
            values = [f.evaluate(point, to_float) for point in points] or [centre] * len(each.roots)
            average = each.weights @ values
            mean += average - centre
            for k, (weight, root) in enumerate(zip(each.weights, each.roots, strict=True)):
                gradient = [slope.evaluate(points[k], to_float) for slope in slopes.values()]
                spread.append(
                    sqrt(weight) * np.r_[values[k] - average, gradient @ root[list(slopes)]]
                )
        return float(mean), np.concatenate(spread)

    def _each(self, of: Any, answer: Callable[[float, Array], Any]) -> Any:
        selection = self._distribution.select(of)
        return selection.wrap([float(answer(*self._linearised(f))) for f in selection.polynomials])

    def mean(self, of: Any = None) -> Any:
        return self._each(of, lambda mean, _: mean)

    def var(self, of: Any = None) -> Any:
        return self._each(of, lambda _, spread: spread @ spread)

    def sd(self, of: Any = None) -> Any:
        return self._each(of, lambda _, spread: sqrt(spread @ spread))

    def cov(self, f: Any = None, g: Any = None) -> Any:
        if g is not None:
            left, right = (self._linearised(self._distribution.polynomial(h))[1] for h in (f, g))
            return float(left @ right)
        selection = self._distribution.select(f)
        spreads = np.array([self._linearised(each)[1] for each in selection.polynomials])
        rows = (spreads @ spreads.T).tolist()
        return Matrix(selection.labels, selection.labels, rows, selection.name)

    def _log_constant(self) -> float:
        total = sum(each.log_mass for each in self._normals)
        for part in self._distribution.parts:
            total += _log_product(terrain(part).constants, {})
            total -= _log_prior_mass(self._distribution, part)
        return total

    def normalizing_constant(self) -> Any:
        """An ``mpf``, as it may underflow. Only the posterior's mass is approximated."""
        return mp.exp(self._log_constant())

    def evidence(self) -> Any:
        return mp.exp(self._log_arrangements() + self._log_constant())

    def summary(self, of: Any = None) -> Frame:
        names = self._distribution.select(of).layout.variables
        notes = [
            f"The mode of {listed(each.names, 3)} is {each.note}, so the normal is fitted to "
            f"{'the width of ' * (each.note == 'flat')}their log ratios."
            for each in self._normals
            if each.note
        ]
        if any(len(each.points) > 1 for each in self._normals):
            notes.append("Modes are tied, so this is a mixture of normals.")
        rows = ((name, self.mean(name), self.sd(name)) for name in names)
        return Frame(
            ("", "mean", "sd"), rows, "Laplace's approximation, with no error bound", notes
        )

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _log_mass(integrals: Sequence[Integral]) -> float:
    with ctx.workprec(_BITS):
        return float(to_ball(ratio(integrals, [Integral(Integrand(()))], Request(bits=30))).log())


def _log_prior_mass(distribution: Distribution, part: Part) -> float:
    """The integral of the prior's unnormalised density, in its space's free variables."""
    space = terrain(part).space
    if are_simplices(space.constraints):
        flat = tuple(dict(block) for block in space.constraints)
        return _log_mass([Integral(Integrand(flat, space.factors))])
    # A chart has the same density up to a constant, which one point of one piece reveals.
    pieces = distribution.prior_pieces(part)
    integrand, variables = pieces[0].integrand, pieces[0].variables
    centre = {name: fmpq(1, len(block)) for block in integrand.blocks for name in block}
    names = variables_of(space.constraints)
    steps = [(name, last) for *rest, last in integrand.blocks for name in rest]
    jacobian = [
        [(f.derivative(name) - f.derivative(last)).evaluate(centre) for name, last in steps]
        for f in (variables[name] for name in Coordinates(names[::-1], space.constraints).free)
    ]
    kernel = tuple((Polynomial.variable(name), b - 1) for name, b in integrand.parameters.items())
    return (
        _log_mass([piece.integral for piece in pieces])
        + float(np.linalg.slogdet(_floats(jacobian, len(steps)))[1])
        + _log_product(
            space.factors, {name: to_ball(variables[name].evaluate(centre)) for name in names}
        )
        - _log_product(kernel + integrand.factors, {v: to_ball(x) for v, x in centre.items()})
    )
