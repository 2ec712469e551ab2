"""Products of long polynomials in balls, whose coefficients span many orders of magnitude.

Arb takes quadratic time on these. But times t^k, for a suitable t, a log-concave sequence is a
bell, and two bells' product is decided near its own top by the windows around theirs. Whatever the
sequences, a term outside the windows is below a known size, which goes into the radius.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import accumulate, repeat
from operator import mul
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_poly, ctx

Heights: TypeAlias = np.ndarray[Any, Any]
"""For each coefficient, an h such that its size is at most 2^h. Zero has minus infinity."""

# Below this many pairs of coefficients Arb is the quicker.
_FEW_PAIRS = 4_000_000
# Below this, a double holds a tilted height to far less than a bit.
_HIGHEST = 2.0**40


def multiply(left: list[Any], right: list[Any]) -> list[Any]:
    """The product's coefficients, perhaps without its last zeros."""
    if len(left) * len(right) > _FEW_PAIRS and (found := _by_windows(left, right)):
        return found
    return _plainly(left, right)


def _plainly(left: list[Any], right: list[Any]) -> list[Any]:
    return (arb_poly(left) * arb_poly(right)).coeffs()


def _heights(values: Iterable[Any]) -> Heights:
    bounds = (arb(value).abs_upper() for value in values)
    parts = (bound.man_exp() if bound.is_finite() else (0, 0) for bound in bounds)
    return np.array([float(m.bit_length() + e) if m else -np.inf for m, e in parts])


def _by_windows(left: list[Any], right: list[Any]) -> list[Any] | None:
    """None unless every coefficient comes out at full precision."""
    heights = _heights(left), _heights(right)
    if (highest := max(abs(each).max() for each in heights)) == np.inf:
        return None
    found: list[Any] = [None] * (len(left) + len(right) - 1)
    steepest = float(max(abs(np.diff(each)).max(initial=0) for each in heights)) + 1
    if highest + steepest * len(found) > _HIGHEST:
        return None
    missing = [(0, len(found))]
    while missing:
        low, high = missing.pop()
        middle = (low + high) // 2
        start, values = _window(left, right, heights, _slope(heights, middle, steepest))
        if not start <= middle < start + len(values):
            return None
        end = start + len(values)
        found[start:end] = values
        missing += [(a, b) for a, b in ((low, start), (end, high)) if a < b]
    return found


def _tilted(heights: Heights, slope: float) -> Heights:
    return heights - slope * np.arange(len(heights))


def _slope(heights: tuple[Heights, Heights], place: int, steepest: float) -> float:
    """The tilt at which the two tops' places add up to about this one."""
    low, high = -steepest, steepest
    for _ in range(20 + int(steepest).bit_length()):
        slope = (low + high) / 2
        if sum(_tilted(each, slope).argmax() for each in heights) > place:
            low = slope
        else:
            high = slope
    return high


def _window(
    left: list[Any], right: list[Any], heights: tuple[Heights, Heights], slope: float
) -> tuple[int, list[Any]]:
    """The run of coefficients that this tilt gives at full precision, and where it starts."""
    depth = 2 * ctx.prec
    bells, start, top = [], 0, 0.0
    for values, each in zip((left, right), heights, strict=True):
        tilted = _tilted(each, slope)
        first, last = np.flatnonzero(tilted >= tilted.max() - depth)[[0, -1]].tolist()
        if tilted[first : last + 1].min() < tilted.max() - 2 * depth:
            return 0, []
        bells.append(_scaled(values[first : last + 1], first, -slope))
        start, top = start + first, top + tilted.max()
    # Each coefficient lacks at most len(left) terms. One more bit covers the doubles' rounding.
    error = int(np.ceil(top)) - depth + len(left).bit_length() + 1
    product = _plainly(*bells)
    sharp = np.flatnonzero(_heights(product) >= error + ctx.prec).tolist()
    if not sharp or sharp[-1] - sharp[0] >= len(sharp):
        return 0, []
    start, radius = start + sharp[0], arb(0, (1, error))
    return start, _scaled([product[k] + radius for k in sharp], start, slope)


def _scaled(values: list[Any], start: int, slope: float) -> list[Any]:
    """Times 2^(slope k), for k from ``start`` on."""
    with ctx.workprec(ctx.prec + 64):
        ratio = arb(2) ** arb(slope)
        return list(map(mul, values, accumulate(repeat(ratio), mul, initial=ratio**start)))
