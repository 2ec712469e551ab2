"""From where a search ended to a proven local maximum.

On the maximum's face, take coordinates z in which the Hessian at the centre is about -I. If on the
box |z| <= r the Hessian is within 1/2 of -I in the maximum norm, and the gradient at the centre is
below r/2, then z + gradient(z) contracts the box into itself (Krawczyk's test). So the box holds
one stationary point, a strict maximum on the face. Slopes that point out of the space, wherever a
variable is zero, make it one of the whole space.

If the factors' values have fewer degrees of freedom than the face, the maximum lies on a ridge.
The spare variables are then held still, on a slice where the factors take all nearby values.
"""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from symbayes.errors import NoExactFormError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar
from symbayes.posterior.approximate.ascent import Summit
from symbayes.posterior.approximate.density import Array, to_float
from symbayes.posterior.approximate.peaks import COMPARED_BITS, Peak, no_exact_mode
from symbayes.posterior.approximate.quotients import Quotient
from symbayes.posterior.approximate.region import Coordinates, independent_columns
from symbayes.posterior.approximate.surface import Point, Surface, slopes_of

_GUARD_BITS = 192


class Degenerate(NoExactFormError):
    """A maximum that is too flat for second derivatives to pin down."""


class CertifiedPeak(Peak):
    """The density must be a function of the values of ``functions``."""

    def __init__(self, surface: Surface, summit: Summit, functions: Sequence[Polynomial]) -> None:
        self.surface, self._summit, self._twins = surface, summit, [summit.point]
        self._functions, self._function_slopes = functions, list(map(slopes_of, functions))
        self.zeros = list(summit.pushes)
        order = sorted(surface.names, key=lambda v: (v in summit.pushes, -summit.point[v]))
        self._coordinates = Coordinates(order, surface.constraints)
        self._face = [name for name in self._coordinates.free if name not in summit.pushes]
        self._rank = self._generic_rank(())
        self.ridge = len(self._face) - self._rank
        self._moving = self._face
        if self.ridge:
            slopes = self._jacobian(self._function_slopes, summit.point, to_float, self._face)
            scaled = np.array(slopes).reshape(-1, len(self._face))
            scaled *= [summit.point[name] for name in self._face]
            scaled /= self._function_values(summit)[:, None]
            self._moving = [self._face[j] for j in independent_columns(scaled, self._rank)]
        self._held = {
            name: fmpq(0) if name in summit.pushes else _simple(summit.point[name])
            for name in self._coordinates.free
            if name not in self._moving
        }
        self._centre = [arb(summit.point[name]) for name in self._moving]
        self._best: tuple[int, Point] = 0, {}
        with ctx.workprec(COMPARED_BITS):
            self._check_maximum(self.enclosed())

    def _function_values(self, summit: Summit) -> Array:
        return np.array([f.evaluate(summit.point, to_float) for f in self._functions])

    def absorbs(self, summit: Summit) -> bool:
        """Whether another climb ended at this peak, or on its ridge."""
        if not self.ridge:
            ends = (list(each.point.values()) for each in (summit, self._summit))
            return bool(np.allclose(next(ends), next(ends), 0, 1e-5))
        if not np.allclose(
            self._function_values(summit), self._function_values(self._summit), 1e-4, 0
        ):
            return False
        self._twins.append(summit.point)
        return True

    def _degenerate(self) -> Degenerate:
        near = ", ".join(f"{v} = {x:.4g}" for v, x in list(self._summit.point.items())[:8])
        return Degenerate(
            f"the highest point found, near {near}, is too flat to be proven a mode, and may lie "
            "on a ridge. Use the mean, or sample()"
        )

    def _at(self, values: Sequence[Any], convert: Any) -> dict[str, Any]:
        free = {name: convert(value) for name, value in self._held.items()}
        free.update(zip(self._moving, values, strict=True))
        return {v: form.evaluate(free, convert) for v, form in self._coordinates.forms.items()}

    def _jacobian(
        self,
        slopes: Iterable[Mapping[str, Polynomial | Quotient]],
        point: Point,
        convert: Any,
        free: list[str],
    ) -> list[list[Any]]:
        rows = []
        for each in slopes:
            row = dict.fromkeys(free, convert(fmpq(0)))
            for name, slope in each.items():
                value = slope.evaluate(point, convert)
                for monomial, c in self._coordinates.forms[name].terms.items():
                    if monomial and monomial[0][0] in row:
                        row[monomial[0][0]] += value * convert(c)
            rows.append(list(row.values()))
        return rows

    def _generic_rank(self, extra: Sequence[Quotient]) -> int:
        """Of the factors' Jacobian on the face: exactly, at a point chosen from 2^64 a side."""
        rng, names = random.Random(0), self.surface.names
        free = {v: fmpq(rng.getrandbits(64) * (v in self._face)) for v in self._coordinates.free}
        point = {v: fmpq(rng.getrandbits(64)) for f in extra for v in sorted(f.variables)}
        point |= {name: form.evaluate(free) for name, form in self._coordinates.forms.items()}
        more = [{v: f.derivative(v) for v in f.variables.intersection(names)} for f in extra]
        rows = self._jacobian(chain(self._function_slopes, more), point, _rational, self._face)
        return fmpq_mat(rows).rank() if rows and self._face else 0

    def varies(self, quantity: Quotient) -> bool:
        if not self.ridge or quantity.variables.isdisjoint(self.surface.names):
            return False
        rest = dict.fromkeys(quantity.variables, 0.37)
        values = [quantity.evaluate(rest | twin, to_float) for twin in self._twins]
        return self._generic_rank([quantity]) > self._rank or np.ptp(values) > 1e-4

    def _gradient(self, point: Point, basis: arb_mat) -> arb_mat:
        return basis.transpose() * arb_mat([[g] for g in self.surface.gradient(point, to_ball)])

    def _curvature(self, point: Point, basis: arb_mat) -> arb_mat:
        hessian, names = self.surface.hessian(point, to_ball), self.surface.names
        whole = arb_mat([[hessian.get((u, v), 0) for v in names] for u in names])
        return -(basis.transpose() * whole * basis)

    def enclosed(self) -> Point:
        if not self._moving:
            return self._at([], to_ball)
        if self._best[0] < ctx.prec:
            bits = ctx.prec
            with ctx.workprec(bits + _GUARD_BITS):
                try:
                    self._best = bits, self._enclose(bits)
                except (ZeroDivisionError, np.linalg.LinAlgError):
                    raise self._degenerate() from None
        return self._best[1]

    def _enclose(self, bits: int) -> Point:
        basis = arb_mat(self._coordinates.basis(self.surface.names, self._moving))
        for _ in range(40):
            point = self._at(self._centre, to_ball)
            curvature, gradient = self._curvature(point, basis), self._gradient(point, basis)
            step = curvature.mid().solve(gradient.mid(), algorithm="approx").entries()
            pairs = list(zip(self._centre, step, strict=True))
            self._centre = [(x + dx).mid() for x, dx in pairs]
            if all(abs(dx) < abs(x) * arb(2) ** -(bits // 2 + 48) for x, dx in pairs):
                break
        scale = _whitening(curvature)
        basis *= scale
        gradient = self._gradient(self._at(self._centre, to_ball), basis)
        radius = 2 * max(abs(g).upper() for g in gradient.entries())
        reach = scale * arb_mat([[arb(0, radius)] for _ in self._moving])
        box = self._at(
            [x + dx for x, dx in zip(self._centre, reach.entries(), strict=True)], to_ball
        )
        if not _is_near_identity(self._curvature(box, basis)):
            raise self._degenerate()
        return box

    def _check_maximum(self, box: Point) -> None:
        """The box is on its face, a ridge's slice is wide enough, and no way in leads up."""
        if not all(x.is_zero() if v in self.zeros else x > 0 for v, x in box.items()):
            raise self._degenerate()
        if self.ridge and self._moving:
            slopes = arb_mat(self._jacobian(self._function_slopes, box, to_ball, self._moving))
            with suppress(np.linalg.LinAlgError):
                slopes *= _whitening(slopes.transpose() * slopes)
            if not _is_near_identity(slopes.transpose() * slopes):
                raise self._degenerate()
        if all(slope < 0 for slope in self._slopes(box, to_ball, self.zeros)):
            return
        # A level way in does no harm to a concave function, but only exact arithmetic shows one.
        point = self._rational_point if self.surface.is_log_concave else None
        if point is None or any(s > 0 for s in self._slopes(point, _rational, self.zeros)):
            raise self._degenerate()

    def _slopes(self, point: Point, convert: Any, along: Iterable[str]) -> list[Any]:
        """Along free variables. A zero that is solved for has the barrier's force added."""
        names, solved = self.surface.names, self._coordinates.solved
        gradient = dict(zip(names, self.surface.gradient(point, convert), strict=True))
        for name in solved.keys() & self._summit.pushes.keys():
            gradient[name] += convert(_simple(self._summit.pushes[name]))
        return [
            gradient[name]
            + sum(
                gradient[v] * convert(f.terms.get(((name, 1),), fmpq(0))) for v, f in solved.items()
            )
            for name in along
            if name not in solved
        ]

    @cached_property
    def _rational_point(self) -> Point | None:
        """Guessed by continued fractions, and accepted if the gradient there is exactly zero."""
        for bits in (COMPARED_BITS, 8 * COMPARED_BITS) if self.surface.is_rational else ():
            with ctx.workprec(bits):
                box = self.enclosed()
            with ctx.workprec(4 * self._best[0] + 4 * _GUARD_BITS):
                guess = [_simple(box[name].mid(), 2 ** (bits // 2 - 8)) for name in self._moving]
                inside = all(
                    box[v].overlaps(arb(x)) for v, x in zip(self._moving, guess, strict=True)
                )
            point = self._at(guess, _rational)
            if inside and not any(self._slopes(point, _rational, self._moving)):
                return point
        return None

    def exact(self) -> Point:
        point = self._rational_point if self._moving else self._at([], _rational)
        if point is None:
            raise no_exact_mode()
        return point


def _fraction(value: Any) -> Fraction:
    mantissa, exponent = arb(value).mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def _simple(value: Any, largest_denominator: int | None = None) -> fmpq:
    """A nearby fraction: by default, to about twelve digits."""
    exact = _fraction(value)
    fraction = exact.limit_denominator(largest_denominator or int(1e6 / min(1.0, float(exact))))
    return fmpq(fraction.numerator, fraction.denominator)


def _rational(value: Scalar) -> fmpq:
    return value if isinstance(value, fmpq) else fmpq(*_fraction(to_ball(value)).as_integer_ratio())


def _whitening(matrix: arb_mat) -> arb_mat:
    """An exact T for which T' matrix T is about I, if the matrix is positive definite."""
    floats = np.array([[float(entry) for entry in row] for row in matrix.tolist()])
    return arb_mat(np.linalg.inv(np.linalg.cholesky(floats)).T.tolist())


def _is_near_identity(matrix: arb_mat) -> bool:
    return all(
        sum(abs(entry - int(i == j)) for j, entry in enumerate(row)) < 0.5
        for i, row in enumerate(matrix.tolist())
    )
