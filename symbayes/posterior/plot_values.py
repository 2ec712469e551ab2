"""The numbers behind a picture: from the true marginals while that is quick, else from draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil, log2
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq

from symbayes.engine.integral import working_precision
from symbayes.engine.request import Request
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import read_rational
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.events.law import scaled
from symbayes.posterior.events.marginal import Marginal

DRAWS = 20_000

_BITS = 12
_POINTS, _BINS = 64, 40
# The mass left out at each side of a curve.
_EDGE = fmpq(1, 2000)


class Curve(NamedTuple):
    x: Any
    y: Any


class Summary(NamedTuple):
    mean: float
    lower: float
    upper: float
    curve: Curve | None


class Source:
    """One distribution's part in a picture. ``seconds`` is for its true marginals, in all."""

    def __init__(self, distribution: Distribution, request: Request, seconds: float, seed: int):
        self.distribution, self.request, self._seed = distribution, request, seed
        self._seconds = min(seconds, request.budget.seconds)
        self.used_draws = False

    @cached_property
    def draws(self) -> Any:
        from symbayes.posterior.approximate.sample import sample

        self.used_draws = True
        return sample(self.distribution, DRAWS, self._seed, self.request, float)

    def summaries(self, forms: Sequence[Polynomial], level: fmpq, curves: bool) -> list[Summary]:
        tail = (1 - level) / 2
        try:
            clock = _Clock(self._seconds, len(forms) * (2 * 7 + curves * (2 * 7 + _POINTS)))
            return [self._true_summary(form, tail, curves, clock) for form in forms]
        except (TooExpensiveError, NoExactFormError):
            return [self._drawn_summary(form, float(tail), curves) for form in forms]

    def curves(self, forms: Sequence[Polynomial], ranges: Sequence[Any]) -> list[Curve | None]:
        """Densities over the given ranges."""
        pairs = list(zip(forms, ranges, strict=True))
        try:
            clock = _Clock(self._seconds, len(forms) * _POINTS)
            return [_curve(self._marginal(f, clock), low, high, clock) for f, (low, high) in pairs]
        except (TooExpensiveError, NoExactFormError):
            return [_histogram(self.draws.values(form), *ends) for form, ends in pairs]

    def _marginal(self, form: Polynomial, clock: _Clock) -> Marginal:
        budget = replace(self.request.budget, seconds=self._seconds * 30 / clock.steps)
        return Marginal(self.distribution, form, replace(self.request, budget=budget))

    def _true_summary(self, form: Polynomial, tail: fmpq, curves: bool, clock: _Clock) -> Summary:
        marginal = self._marginal(form, clock)
        low, high = marginal.ends
        if low == high:
            return Summary(float(low), float(low), float(low), None)
        request = _precise(marginal)

        def quantile(q: fmpq) -> float:
            found = sum(marginal.locate(q, request)) / 2
            clock.tick(7)
            return float(found)

        lower, upper = quantile(tail), quantile(1 - tail)
        with working_precision(request):
            mean = float(to_ball(self.distribution.moments([form], request)[0]))
        if not curves:
            return Summary(mean, lower, upper, None)
        edge = min(_EDGE, tail / 2)
        return Summary(
            mean, lower, upper, _curve(marginal, quantile(edge), quantile(1 - edge), clock)
        )

    def _drawn_summary(self, form: Polynomial, tail: float, curves: bool) -> Summary:
        values = self.draws.values(form)
        edge = min(float(_EDGE), tail / 2)
        left, lower, upper, right = np.quantile(values, [edge, tail, 1 - tail, 1 - edge])
        curve = _histogram(values, left, right) if curves else None
        return Summary(float(values.mean()), lower, upper, curve)


class _Clock:
    """Gives up early when the pace so far would overrun the time."""

    def __init__(self, seconds: float, steps: int) -> None:
        self.steps, self._seconds, self._done, self._start = steps, seconds, 0, process_time()

    def tick(self, steps: int) -> None:
        self._done += steps
        # The first steps also pay for imports and for weights that the later ones reuse.
        if process_time() - self._start > self._seconds * (1 / 3 + self._done / self.steps):
            raise TooExpensiveError("the true marginals take too long for a picture")


def _precise(marginal: Marginal) -> Request:
    return marginal.request.at(_BITS + max(0, ceil(-log2(marginal.spread))))


def _curve(marginal: Marginal, left: float, right: float, clock: _Clock) -> Curve | None:
    low, high = marginal.ends
    if low == high or right - left <= 1e-13 * abs(right):
        return None
    # The density may be unbounded at an end of its range.
    inset = (right - left) / 1000
    x = np.linspace(left + inset, right - inset, _POINTS)
    request, heights = scaled(marginal.request.at(_BITS), 1 / 10), list[arb]()
    with working_precision(request.at(128)):
        for point in x:
            heights.append(to_ball(marginal.height(read_rational(float(point), "x"), request)))
            clock.tick(1)
    y = np.array(list(map(float, heights)))
    if not all(height.rad() <= y.max() / 500 for height in heights):
        raise TooExpensiveError("the density is not known well enough for a picture")
    return Curve(x, y)


def _histogram(values: Any, left: float, right: float) -> Curve | None:
    if right - left <= 1e-12 * abs(right):
        return None
    counts, edges = np.histogram(values, _BINS, (left, right))
    return Curve(np.repeat(edges, 2)[1:-1], np.repeat(counts / len(values) / np.diff(edges), 2))


def observed_counts(posterior: Any, chosen: Any) -> list[float] | None:
    """How often each chosen probability's own outcome was seen, if the counts say."""
    distribution = posterior.distribution
    parts = {distribution.owner(name) for f in chosen.polynomials for name in f.variables}
    if len(parts) > 1 and set(posterior.counts) == set(chosen.labels):
        return [float(posterior.counts[label]) for label in chosen.labels]
    counts = dict.fromkeys(chosen.polynomials, 0.0)
    others = 0.0
    for polynomial, power in (factor for part in parts for factor in part.likelihood):
        if polynomial in counts:
            counts[polynomial] += float(power)
        else:
            others += abs(float(power))
    whole = Polynomial.sum(chosen.polynomials)
    # The shares of a few direct observations among many censored ones would mislead.
    if min(counts.values()) < 0 or sum(counts.values()) <= others or not is_one(posterior, whole):
        return None
    return [counts[f] for f in chosen.polynomials]


def is_one(posterior: Any, polynomial: Polynomial) -> bool:
    try:
        return posterior.marginal(polynomial).ends == (1, 1)
    except NoExactFormError:
        return False
