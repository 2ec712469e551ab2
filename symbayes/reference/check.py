"""Test another program's draws, or its numbers, against the truth."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from math import hypot, inf, sqrt
from numbers import Real
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from mpmath import mp, mpf

from symbayes.errors import InputError, NoExactFormError, TooExpensiveError
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.text import listed, quoted
from symbayes.numbers.vectors import Frame
from symbayes.posterior.approximate.density import Array
from symbayes.posterior.approximate.estimates import RUNS, error_of_mean
from symbayes.posterior.precision import read_digits
from symbayes.reference.chains import memory, normal_score
from symbayes.reference.columns import match
from symbayes.reference.queries import LOGARITHMS, read_query

if TYPE_CHECKING:
    from symbayes.posterior.posterior import Posterior

LEAST_EFFECTIVE_DRAWS = 10
_REFERENCE_DRAWS = 20_000
_MOST_AGREEING_DIGITS = 15
# Half of the promised rate is kept back, as the z-scores are only nearly normal.
_SPENT = 0.5
# What writing a draw to a CSV file may change it by.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Comparison:
    """One statistic of the draws. Its truth ``is_proven``, or is estimated from our own draws."""

    variable: str
    statistic: str
    value: float
    truth: float
    is_proven: bool
    z: float
    effective_size: float


@dataclass(frozen=True)
class Agreement:
    query: str
    value: Any
    truth: Any
    digits: float


class _Report:
    passed: bool

    def to_frame(self) -> Frame:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return str(self.to_frame())

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


class DrawsReport(_Report):
    """True if it ``passed``: no comparison has a z beyond the ``threshold``."""

    def __init__(self, comparisons: list[Comparison], level: float, unused: list[str]) -> None:
        self.comparisons, self.level, self.unused = comparisons, level, unused
        self.threshold = -NormalDist().inv_cdf(_SPENT * level / (2 * len(comparisons)))
        self.failures = [each for each in comparisons if not abs(each.z) <= self.threshold]
        self.passed = not self.failures

    def to_frame(self) -> Frame:
        """Every failure, and the mean and sd of each variable."""
        rows = [
            (
                c.variable,
                c.statistic,
                c.value,
                c.truth,
                f"{c.z:+.1f}",
                round(c.effective_size),
                word,
            )
            for c in self.comparisons
            if (word := "" if abs(c.z) <= self.threshold else "FAILS")
            or c.statistic in ("mean", "sd")
        ]
        least = min(each.effective_size for each in self.comparisons)
        notes = [
            f"A correct sampler fails at most {100 * self.level:g}% of the time. "
            f"A mean could be off by {self.threshold / sqrt(least):.2g} sd and still pass."
        ]
        if not all(c.is_proven for c in self.comparisons if c.statistic == "mean"):
            notes.append("The truth is a Monte Carlo estimate here, and z allows for its error.")
        if self.unused:
            notes.append(f"Left aside: {listed(self.unused)}.")
        title = (
            f"{'Passed' if self.passed else 'FAILED'}: {len(self.failures)} of "
            f"{len(self.comparisons)} comparisons have |z| above {self.threshold:.2f}"
        )
        return Frame(("", "", "draws", "truth", "z", "effective size", ""), rows, title, notes)

    def to_json(self) -> dict[str, Any]:
        whole = {"passed": self.passed, "level": self.level, "threshold": self.threshold}
        return whole | {"comparisons": list(map(asdict, self.comparisons)), "unused": self.unused}


class NumbersReport(_Report):
    """True if it ``passed``: every number agrees with the truth to ``digits``."""

    def __init__(self, comparisons: list[Agreement], digits: int) -> None:
        self.comparisons, self.digits = comparisons, digits
        self.failures = [each for each in comparisons if each.digits < digits]
        self.passed = not self.failures

    def to_frame(self) -> Frame:
        rows = (
            (c.query, c.truth, f"{c.digits:.1f}", "FAILS" * (c.digits < self.digits))
            for c in self.comparisons
        )
        title = (
            f"{'Passed' if self.passed else 'FAILED'}: "
            f"{len(self.comparisons) - len(self.failures)} of {len(self.comparisons)} numbers "
            f"agree to {self.digits} digits"
        )
        return Frame(("", "truth", "digits that agree", ""), rows, title)

    def to_json(self) -> dict[str, Any]:
        each = [
            {"query": c.query, "truth": str(c.truth), "digits": c.digits} for c in self.comparisons
        ]
        return {"passed": self.passed, "digits": self.digits, "comparisons": each}


def check(
    posterior: Posterior,
    answers: Any,
    *,
    variables: Sequence[str] | None = None,
    level: float = 0.01,
    digits: int = 6,
) -> DrawsReport | NumbersReport:
    """Compare another program's ``answers`` with the truth, as in ``assert check(post, draws)``.

    Draws are a mapping from variables, vectors or polynomials to arrays (draws, or chains x
    draws), a data frame, ArviZ data, or the result of ``read_draws``. Correct ones fail with a
    probability of at most ``level``. ``variables`` names the only ones to check.

    Numbers are a mapping from queries, such as ``"mean(a)"``, and must agree to ``digits``.
    """
    if not hasattr(posterior, "distribution"):
        raise InputError("check takes a posterior first, and then the draws or numbers")
    if _are_numbers(answers):
        digits = read_digits(digits)
        agreements = [_agreement(posterior, q, value, digits) for q, value in answers.items()]
        return NumbersReport(agreements, digits)
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}")
    columns, unused = match(posterior.distribution, answers, variables)
    truths = _truths(posterior, tuple(columns))
    comparisons = [c for name, x in columns.items() for c in _compare(name, x, truths[name])]
    for name in filter(posterior.distribution.names.__contains__, columns):
        comparisons += _impossible(name, columns[name])
    report = DrawsReport(comparisons, float(level), unused)
    worst = min(comparisons, key=lambda each: each.effective_size)
    if report.passed and worst.effective_size < LEAST_EFFECTIVE_DRAWS:
        raise InputError(
            f"{quoted(worst.variable)}: too few draws. They are worth {worst.effective_size:.0f} "
            "independent ones, so the chains have not mixed: run them for longer"
        )
    return report


def _impossible(name: str, chains: Array) -> Iterator[Comparison]:
    """Every variable is a probability, so one draw well outside [0, 1] is a fault."""
    worst = float(chains.flat[np.abs(chains - 0.5).argmax()])
    nearest = min(max(worst, 0.0), 1.0)
    if abs(worst - nearest) > 10 * _ROUNDING:
        z = float(np.clip(worst - nearest, -1, 1)) / _ROUNDING
        yield Comparison(name, "draw outside [0, 1]", worst, nearest, True, z, chains.size)


def _are_numbers(answers: Any) -> bool:
    if not isinstance(answers, dict) or not answers:
        return False
    return all(
        isinstance(value, str) or not hasattr(value, "__len__") for value in answers.values()
    )


def _agreement(posterior: Posterior, text: Any, given: Any, digits: int) -> Agreement:
    query, value = read_query(text, "numbers"), read_rational(given, f"numbers, {quoted(text)}")
    most = max(digits, _MOST_AGREEING_DIGITS) + 2
    try:
        truth = query.ask(posterior, digits=most)
    except TooExpensiveError:
        most = digits + 2
        truth = query.ask(posterior, digits=most)
    with mp.workdps(most + 10):
        if query.scale != 1:
            scale = read_rational(query.scale, "scale")
            truth = truth * int(scale.p) / int(scale.q)
        if query.logarithm:
            if truth <= 0:
                raise InputError(f"numbers: {quoted(text)} is the logarithm of {truth}")
            truth = mp.log(truth, LOGARITHMS[query.logarithm] or mp.e)
            truth = -truth if query.negated else truth
        error = abs(mpf(int(value.p)) / int(value.q) - truth) / (abs(truth) or 1)
        agreeing = float(min(max(0, -mp.log10(error)), most - 1))
    return Agreement(query.text, given, truth, agreeing)


class _Truth(NamedTuple):
    """``moments`` are the proven mean and sd, if those are within reach."""

    moments: tuple[float, float] | None
    draws: Array
    independent: bool


# A test suite checks many runs against one posterior.
@lru_cache(maxsize=2)
def _truths(posterior: Posterior, names: tuple[str, ...]) -> dict[str, _Truth]:
    reference = posterior.sample(_REFERENCE_DRAWS, seed=20_000_101)
    moments: list[tuple[float, float] | None] = [None] * len(names)
    try:
        sds, means = posterior.sd(names, digits=6), posterior.mean(names, digits=8)
        if any(0 < sd < 1e-4 * abs(mean) for mean, sd in zip(means, sds, strict=True)):
            means = posterior.mean(names, digits=15)
        moments = [(float(mean), float(sd)) for mean, sd in zip(means, sds, strict=True)]
    except (TooExpensiveError, NoExactFormError):
        pass
    return {
        name: _Truth(known, reference[name], reference.independent)
        for name, known in zip(names, moments, strict=True)
    }


def _compare(name: str, chains: Array, truth: _Truth) -> Iterator[Comparison]:
    ours, is_proven = truth.draws, truth.moments is not None
    mean, sd = truth.moments or (float(ours.mean()), float(ours.std()))
    if sd <= 1e-13 * abs(mean):
        z = float(np.abs(chains - mean).max()) / (_ROUNDING * abs(mean) or 1e-12)
        yield Comparison(name, "mean", float(chains.mean()), mean, is_proven, z, chains.size)
        return
    # Standardised, and clipped so that a wild draw cannot overflow.
    theirs, ours = np.clip((chains - mean) / sd, -1e50, 1e50), (ours - mean) / sd
    slowest = memory(theirs)

    def score(x: Array, reference: Array, target: float | None) -> tuple[float, float]:
        time, freedom = max(memory(x), slowest)
        # The larger variance, as with a skewed statistic either alone can be far too small. Draws
        # that are wildly off must not excuse themselves by their own spread.
        known = reference.var()
        variance = max(known, min(x.var(), 100 * max(known, 1)), 1e-300)
        error = sqrt(variance * time / x.size)
        if target is None:
            target, doubt = reference.mean(), error_of_mean(reference, truth.independent)
            whole = hypot(error, doubt)
            weights = (
                (error / whole) ** 4 / freedom,
                (doubt / whole) ** 4 / (inf if truth.independent else RUNS - 1),
            )
            error, freedom = whole, 1 / sum(weights) if any(weights) else inf
        return normal_score(float((x.mean() - target) / error), freedom), float(x.size / time)

    first = score(theirs, ours, 0 if is_proven else None)
    yield Comparison(name, "mean", float(chains.mean()), mean, is_proven, *first)
    second = score(theirs**2, ours**2, 1 if is_proven else None)
    yield Comparison(name, "sd", sd * sqrt((theirs**2).mean()), sd, is_proven, *second)
    # The tails see a wrong spread where skewness hides it from the sd. A tail that is all but
    # a point is left out, as rounding would decide it.
    low, high = np.quantile(ours, [0.1, 0.9])
    for side, sign, cut in (("below", 1, low), ("above", -1, high)):
        if sign * cut - (sign * ours).min() > 1e-3:
            hits, reference = ((sign * x < sign * cut).astype(float) for x in (theirs, ours))
            label = f"share {side} {mean + sd * cut:.6g}"
            shares = float(hits.mean()), float(reference.mean())
            yield Comparison(name, label, *shares, False, *score(hits, reference, None))
