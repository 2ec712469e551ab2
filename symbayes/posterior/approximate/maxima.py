"""The highest points of a surface, and the reason to believe that none is higher."""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np

from symbayes.engine.integrand import expand
from symbayes.errors import TooExpensiveError
from symbayes.numbers.scalars import is_negative
from symbayes.numbers.text import listed
from symbayes.posterior.approximate.ascent import climb
from symbayes.posterior.approximate.certified import CertifiedPeak, Degenerate
from symbayes.posterior.approximate.density import to_float, vanishing_order
from symbayes.posterior.approximate.peaks import (
    KnownPeak,
    NoMode,
    Peak,
    dirichlet_peak,
    highest,
    line_peaks,
    unbounded,
)
from symbayes.posterior.approximate.region import Region, are_simplices
from symbayes.posterior.approximate.surface import Surface

MOST_VARIABLES = 300
_MOST_LINE_DEGREE = 150


class Maxima(NamedTuple):
    peaks: list[Peak]
    reason: str
    is_proven: bool = True


def check_bounded(surface: Surface) -> None:
    """The quick test: go to zero with the variables of each factor that has a negative power."""
    poles = [f.variables for f, n in surface.factors if is_negative(n)]
    if not poles:
        return
    poles.append(frozenset().union(*poles))
    if are_simplices(surface.constraints):
        faces = [s for s in poles if not any(s.issuperset(row) for row in surface.constraints)]
    else:
        # On a polytope they may be unable to go, or may take others with them.
        region = Region(surface.names, surface.constraints)
        marks = np.array([[name in pole for pole in poles] for name in surface.names])
        shrunk = region.project(-16.0 * marks) < 0.3 * region.project(-11.0 * marks)
        faces = [frozenset(compress(surface.names, column)) for column in shrunk.T]
    for small in faces:
        if is_negative(vanishing_order(surface.factors, small)):
            raise unbounded(small)


def maxima(surface: Surface) -> Maxima:
    check_bounded(surface)
    is_simplex = len(surface.constraints) == 1 and are_simplices(surface.constraints)
    if is_simplex and surface.factors and all(len(f.terms) == 1 for f, _ in surface.factors):
        return Maxima([dirichlet_peak(surface)], "it is a Dirichlet's")
    if len(surface.names) > MOST_VARIABLES:
        raise TooExpensiveError(
            f"a mode is sought in at most {MOST_VARIABLES} linked variables, and here are "
            f"{len(surface.names)}. Use the mean, or sample()"
        )
    coordinates = surface.coordinates
    if not coordinates.free:
        point = {name: form.constant_term for name, form in coordinates.solved.items()}
        return Maxima([KnownPeak(surface, point)], "the space is one point")
    short = sum(f.degree() for f, _ in surface.factors) <= _MOST_LINE_DEGREE
    on_line = len(coordinates.free) == 1 and surface.is_rational and short
    if on_line and (peaks := line_peaks(surface)):
        return Maxima(peaks, "both ends and every root of the score were compared")
    for _, n in surface.factors:
        to_float(n)
    with np.errstate(all="ignore"):
        if surface.is_log_concave:
            return Maxima(_certified(surface, 1), "the log density is concave")
        if surface.is_log_concave_in_logs:
            return Maxima(_certified(surface, 1), "the log density is concave in log ratios")
        starts = starts_for(surface)
        reason = f"it is the highest local maximum found from {starts} starts"
        return Maxima(_certified(surface, starts), reason, is_proven=False)


def starts_for(surface: Surface) -> int:
    return int(np.clip(100_000 // len(surface.names) ** 2, 4, 100))


def _certified(surface: Surface, starts: int) -> list[Peak]:
    found: list[CertifiedPeak] = []
    for summit in climb(surface, starts):
        if is_negative(vanishing_order(surface.factors, summit.pushes)):
            raise unbounded(summit.pushes)
        if any(vanishing_order([(f, 1)], summit.pushes) for f, _ in surface.factors):
            raise NoMode(
                "there is no mode: the density is highest only in the limit as "
                f"{listed(sorted(summit.pushes))} go to 0. Use the mean"
            )
        if not any(peak.absorbs(summit) for peak in found):
            try:
                found.append(CertifiedPeak(surface, summit, [f for f, _ in surface.factors]))
            except Degenerate:
                if not surface.unsplit:
                    raise
                found.append(CertifiedPeak(surface, summit, list(map(expand, surface.unsplit))))
    return highest(list(found))
