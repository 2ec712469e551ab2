"""Maxima of a surface: in closed form, among the roots on a line, or certified from a search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from flint import arb, ctx, fmpq, fmpq_poly

from symbayes.errors import InputError, NoExactFormError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import exact_sqrt
from symbayes.numbers.scalars import Scalar, normal, to_sympy
from symbayes.numbers.text import listed
from symbayes.posterior.approximate.quotients import Quotient
from symbayes.posterior.approximate.surface import Point, Surface

COMPARED_BITS = 256
"""Maxima whose heights agree to this precision count as tied."""


class NoMode(InputError):
    """The density has no highest point."""


def unbounded(small: Collection[str]) -> NoMode:
    return NoMode(
        f"there is no mode: the density is unbounded as {listed(sorted(small))} go to 0. "
        "Use the mean, or prior parameters of at least 1"
    )


def no_exact_mode() -> NoExactFormError:
    return NoExactFormError("the mode has no exact form that symbayes can find: use digits=")


class Peak(ABC):
    """``zeros`` are its variables on the boundary, and ``ridge`` is its ridge's dimension."""

    surface: Surface
    zeros: Collection[str]
    ridge = 0

    @abstractmethod
    def exact(self) -> Point: ...

    def enclosed(self) -> Point:
        """Balls, at about the working precision."""
        return {name: to_ball(value) for name, value in self.exact().items()}

    def varies(self, quantity: Quotient) -> bool:
        """Whether it changes along the ridge."""
        return False

    def height(self) -> arb:
        point = self.enclosed()
        terms = (
            to_ball(n) * abs(f.evaluate(point, to_ball)).log() for f, n in self.surface.factors
        )
        return sum(terms, arb(0))


def highest(peaks: list[Peak]) -> list[Peak]:
    if len(peaks) == 1:
        return peaks
    with ctx.workprec(COMPARED_BITS):
        heights = [peak.height() for peak in peaks]
        floor = max(height.lower() for height in heights)
        return [peak for peak, height in zip(peaks, heights, strict=True) if not height < floor]


@dataclass
class KnownPeak(Peak):
    surface: Surface
    point: Point

    def __post_init__(self) -> None:
        self.zeros = [name for name in self.surface.names if self.point[name] == 0]

    def exact(self) -> Point:
        return self.point


def dirichlet_peak(surface: Surface) -> Peak:
    """Each variable is its exponent's share of their total. Symbols are taken as positive."""
    exponents: dict[str, Scalar] = dict.fromkeys(surface.names, fmpq(0))
    exponents |= {next(iter(f.variables)): n for f, n in surface.factors}
    total = sum(exponents.values())
    return KnownPeak(surface, {name: normal(n / total) for name, n in exponents.items()})


@dataclass
class _RootPeak(Peak):
    """The free variable is a real root, counted from the left, of an irreducible polynomial."""

    surface: Surface
    polynomial: fmpq_poly
    index: int
    zeros = ()

    def enclosed(self) -> Point:
        return _on_line(self.surface, _real_roots(self.polynomial)[self.index], to_ball)

    def exact(self) -> Point:
        if self.polynomial.degree() > 2:
            raise no_exact_mode()
        c, b, _ = (self.polynomial / self.polynomial.leading_coefficient()).coeffs()
        root = to_sympy(-b / 2) + (2 * self.index - 1) * exact_sqrt(b * b / 4 - c)
        return _on_line(self.surface, root, to_sympy)


def _real_roots(polynomial: fmpq_poly) -> list[arb]:
    roots = [root.real for root, _ in polynomial.complex_roots() if root.imag.is_zero()]
    return sorted(roots, key=lambda root: root.mid())


def _on_line(surface: Surface, t: Any, convert: Any = lambda c: c) -> Point:
    at = {surface.coordinates.free[0]: t}
    return {name: form.evaluate(at, convert) for name, form in surface.coordinates.forms.items()}


def line_peaks(surface: Surface) -> list[Peak]:
    """With one free variable, compare the ends and every root of the score. None if it is flat."""
    line = _on_line(surface, fmpq_poly([0, 1]), lambda c: fmpq_poly([c]))
    powers: dict[str, tuple[fmpq_poly, fmpq]] = {}
    for f, n in surface.factors:
        for part, times in f.evaluate(line, lambda c: fmpq_poly([c])).factor()[1]:
            powers[str(part)] = part, powers.get(str(part), (0, 0))[1] + times * n
    # Factors that cancel on the line may each be zero at an end, so go on without them.
    free = Polynomial.variable(surface.coordinates.free[0])
    merged = tuple(
        (Polynomial.sum(free**e * c for e, c in enumerate(part.coeffs())), n)
        for part, n in powers.values()
        if n
    )
    surface = Surface(surface.constraints, merged)
    top, bottom = fmpq_poly([0]), fmpq_poly([1])
    for part, n in powers.values():
        if n:
            top, bottom = top * part + n * part.derivative() * bottom, bottom * part
    if top == 0:
        return []
    low = max(-x[0] / x[1] for x in line.values() if x[1] > 0)
    high = min(-x[0] / x[1] for x in line.values() if x[1] < 0)
    peaks: list[Peak] = []
    with ctx.workprec(COMPARED_BITS):
        for part, n in powers.values():
            inside = (
                [t for t in _real_roots(part) if low < t < high] if part(low) * part(high) else []
            )
            if inside and n < 0:
                raise NoMode("there is no mode: a factor with a negative power is 0 in places")
            if inside and (n.q != 1 or n.p % 2):
                raise InputError("the likelihood is negative in places, so it defines no posterior")
        for end in (low, high):
            peak = KnownPeak(surface, _on_line(surface, end))
            order = sum(n for part, n in powers.values() if part(end) == 0)
            if order < 0:
                raise unbounded(peak.zeros)
            if order == 0:
                peaks.append(peak)
        for part, _ in top.factor()[1]:
            if part.degree() > 1:
                roots = enumerate(_real_roots(part))
                peaks += [
                    _RootPeak(surface, part, k) for k, t in roots if not (t < low or t > high)
                ]
            elif low < -part[0] / part[1] < high:
                peaks.append(KnownPeak(surface, _on_line(surface, -part[0] / part[1])))
    return highest(peaks)
