"""Modes: where a posterior's density, on its prior's own space, is highest."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice, product
from typing import Any
from weakref import WeakKeyDictionary

from flint import arb, fmpq

from symbayes.engine.request import Request, Value
from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import normal
from symbayes.numbers.vectors import Frame
from symbayes.posterior.approximate.maxima import Maxima, check_bounded, maxima
from symbayes.posterior.approximate.peaks import Peak
from symbayes.posterior.approximate.quotients import Quotient, SpaceWithRatios
from symbayes.posterior.approximate.region import posterior_factors
from symbayes.posterior.approximate.surface import Surface, split
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.precision import evaluate, read_digits
from symbayes.posterior.selection import as_matrix
from symbayes.posterior.specification import Part

_MOST_TIES = 4096


class Terrain:
    """One part of a posterior on its own space. Its maxima are found when first asked for."""

    def __init__(self, part: Part) -> None:
        self.space = part.space()
        factors = posterior_factors(part, self.space)
        self.surfaces, self.constants = split(self.space.constraints, factors)
        self._maxima: dict[Surface, Maxima] = {}

    def maxima(self, surface: Surface) -> Maxima:
        if surface not in self._maxima:
            self._maxima[surface] = maxima(surface)
        return self._maxima[surface]


_terrains: WeakKeyDictionary[Part, Terrain] = WeakKeyDictionary()


def terrain(part: Part) -> Terrain:
    if part not in _terrains:
        _terrains[part] = Terrain(part)
    return _terrains[part]


def in_spaces(distribution: Distribution, polynomial: Polynomial) -> Quotient:
    """A polynomial, as a function on the priors' own spaces."""
    values, bottoms = {}, {}
    for name in polynomial.variables:
        space = terrain(distribution.owner(name)).space
        if name in space.variables:
            values[name] = space.variables[name]
        else:
            assert isinstance(space, SpaceWithRatios)
            values[name] = space.tops[name]
            if space.bottoms[name].variables:
                values[name] *= Polynomial.variable(name)
                bottoms[name] = space.bottoms[name]
    return Quotient(polynomial.substitute(values), bottoms)


def _joint(found: Sequence[Maxima]) -> list[tuple[Peak, ...]]:
    ties = list(islice(product(*(each.peaks for each in found)), _MOST_TIES + 1))
    if len(ties) > _MOST_TIES:
        raise TooExpensiveError(f"over {_MOST_TIES} modes are tied: ask for one variable's mode")
    return ties


def _point(peaks: Iterable[Peak], request: Request) -> tuple[dict[str, Any], Any]:
    """The coordinates, exact or enclosed, and what takes a coefficient to their type."""
    if request.bits is None:
        return {v: normal(x) for peak in peaks for v, x in peak.exact().items()}, normal
    return {v: x for peak in peaks for v, x in peak.enclosed().items()}, to_ball


def _common(values: Sequence[Value], name: str) -> Value:
    """The one value at all tied modes. A ball covers them all, so it holds whichever is highest."""
    first = values[0]
    for value in values[1:]:
        if not (first.overlaps(value) if isinstance(first, arb) else _equal(first, value)):
            raise InputError(
                f"{name} has no one mode: it differs between {len(values)} tied modes. "
                "modes() lists them"
            )
        first = first.union(value) if isinstance(first, arb) else first
    return first


def _equal(left: Value, right: Value) -> bool:
    difference = normal(left - right)
    return bool((difference if isinstance(difference, fmpq) else difference.expand()) == 0)


def _values(
    distribution: Distribution, of: Any, digits: int | None, ties: Sequence[Sequence[Peak]] | None
) -> Any:
    """``of`` at these tied modes or, with None, at those of the surfaces that it depends on."""
    digits = None if digits is None else read_digits(digits)
    selection = distribution.select(of)
    polynomials = [in_spaces(distribution, f) for f in selection.polynomials]
    found: dict[Surface, Maxima] = {}
    if ties is None:
        used = {name for f in polynomials for name in f.variables}
        for each in map(terrain, distribution.parts):
            for surface in each.surfaces:
                check_bounded(surface)
                if not used.isdisjoint(surface.names):
                    found[surface] = each.maxima(surface)
        ties = _joint(list(found.values()))
    names = selection.layout.variables
    for name, f in zip(names, polynomials, strict=True):
        for peak in {id(peak): peak for peaks in ties for peak in peaks}.values():
            if peak.varies(f):
                raise InputError(
                    f"{name} has no one mode: it varies along a ridge of dimension {peak.ridge} "
                    "on which the density is highest. Use the mean"
                )

    def compute(request: Request) -> list[Value]:
        points = [_point(peaks, request) for peaks in ties]
        return [
            _common([f.evaluate(*point) for point in points], name)
            for name, f in zip(names, polynomials, strict=True)
        ]

    if digits is None and len(ties) > 1:
        # That tied modes disagree is a better answer than that they are irrational.
        compute(Request(bits=53))
    result = selection.wrap(evaluate(compute, digits, Request()))
    for doubt in {each.reason for each in found.values() if not each.is_proven}:
        warnings.warn(f"this mode is not proven to be global: {doubt}", stacklevel=4)
    return result


def mode(distribution: Distribution, of: Any, digits: int | None) -> Any:
    return _values(distribution, of, digits, None)


class Mode:
    """One highest point. ``zeros`` are the variables that put it on the boundary, and ``ridge``
    is the dimension of the ridge through it."""

    def __init__(
        self, distribution: Distribution, peaks: Sequence[Peak], digits: int | None
    ) -> None:
        self._distribution, self._peaks, self._digits = distribution, peaks, digits
        self.zeros: Collection[str] = tuple(name for peak in peaks for name in peak.zeros)
        self.ridge = sum(peak.ridge for peak in peaks)
        self.kind = "ridge" if self.ridge else "boundary" if self.zeros else "interior"

    def value(self, of: Any = None, digits: int | None = None) -> Any:
        digits = self._digits if digits is None else digits
        return _values(self._distribution, of, digits, [self._peaks])

    def second_derivatives(self, digits: int | None = None) -> Any:
        """Of the log density, in the variables left when each constraint is solved for its last.

        They are one-sided on the boundary, and on a ridge they are those of the point printed.
        """
        free = [name for peak in self._peaks for name in peak.surface.coordinates.free[::-1]]

        def compute(request: Request) -> list[Value]:
            point, convert = _point(self._peaks, request)
            total = dict.fromkeys(product(free, free), convert(fmpq(0)))
            for surface in (peak.surface for peak in self._peaks):
                forms = {
                    name: [(m[0][0], convert(c)) for m, c in form.terms.items() if m]
                    for name, form in surface.coordinates.forms.items()
                }
                for (u, v), entry in surface.hessian(point, convert).items():
                    for (s, left), (t, right) in product(forms[u], forms[v]):
                        total[s, t] += entry * left * right
            return list(total.values())

        values = evaluate(compute, self._digits if digits is None else digits, Request())
        return as_matrix(free, free, values, "second derivatives")

    @cached_property
    def _shown(self) -> dict[str, float]:
        point = _point(self._peaks, Request(bits=53))[0]
        return {name: float(point[name]) for peak in self._peaks for name in peak.surface.names}

    def __repr__(self) -> str:
        point = ", ".join(f"{name} = {x:.6g}" for name, x in self._shown.items())
        return f"Mode({self.kind}: {point})"


class Modes(Sequence[Mode]):
    """All highest points: several are a tie. ``is_proven`` says that no other point is higher."""

    def __init__(self, distribution: Distribution, digits: int | None) -> None:
        found = [each.maxima(s) for each in map(terrain, distribution.parts) for s in each.surfaces]
        self._modes = [Mode(distribution, peaks, digits) for peaks in _joint(found)]
        self.is_proven = all(each.is_proven for each in found)
        reasons = (each.reason for each in found if self.is_proven or not each.is_proven)
        self.reason = "; ".join(dict.fromkeys(reasons))

    def __len__(self) -> int:
        return len(self._modes)

    def __getitem__(self, index: Any) -> Any:
        return self._modes[index]

    def to_frame(self) -> Frame:
        columns = ["", *(f"{mode.kind} {k}" for k, mode in enumerate(self, 1))]
        rows = ([name, *(mode._shown[name] for mode in self)] for name in self[0]._shown)
        notes = [f"{'Proven' if self.is_proven else 'Not proven'} global: {self.reason}."]
        if ridge := max(mode.ridge for mode in self):
            notes.append(f"Shown is one point of a ridge of dimension {ridge}.")
        return Frame(columns, rows, f"{len(self)} tied modes" if len(self) > 1 else "Mode", notes)

    def __repr__(self) -> str:
        return str(self.to_frame())

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


def modes(distribution: Distribution, digits: int | None) -> Modes:
    return Modes(distribution, None if digits is None else read_digits(digits))
