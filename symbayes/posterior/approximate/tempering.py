"""Sequential Monte Carlo from a base distribution to base * tilt, in independent runs.

Particles are resampled only within their own run. The spread between runs therefore measures
every source of error: few ancestors, slow mixing, and modes found in the wrong proportions.
"""

from __future__ import annotations

import time
import warnings
from typing import NamedTuple

import numpy as np

from symbayes.engine.request import Request
from symbayes.errors import TooExpensiveError
from symbayes.posterior.approximate.density import Array, log_sum
from symbayes.posterior.approximate.estimates import RUNS, run_sizes
from symbayes.posterior.approximate.moves import Mover

_MOST_COUNTS = 1e13
_MOST_ERRORS = 5


class Tempered(NamedTuple):
    """``logs`` has each run's draws together. ``log_mean`` is of the tilt under the base."""

    logs: Array
    log_mean: float
    relative_error: float


def temper(mover: Mover, n: int, rng: np.random.Generator, request: Request) -> Tempered:
    tilt = mover.tilt
    if np.abs(tilt.powers).sum() > _MOST_COUNTS:
        raise TooExpensiveError(
            f"past {_MOST_COUNTS:g} observations, floating point is too coarse to draw from this "
            "posterior. Use digits= or laplace()"
        )
    # Particles in a run: fewer where each is dear, and more when many draws are wanted.
    size = int(np.clip(16_000 // (tilt.terms + tilt.variables), 8, 128) * np.clip(n / 1e4, 1, 50))
    deadline = time.process_time() + 10 * request.budget.seconds
    logs = mover.start(RUNS * size, rng)
    tilt.check_sign(logs)
    heat, log_means = 0.0, np.zeros(RUNS)
    while heat < 1:
        values = np.nan_to_num(tilt(logs), nan=-1e300, neginf=-1e300).reshape(RUNS, size)
        rise = _next_rise(values, 1 - heat)
        heat = 1.0 if rise == 1 - heat else heat + rise
        totals = log_sum(rise * values, axis=1)
        log_means += totals[:, 0] - np.log(size)
        logs = logs[:, _resampled(np.exp(rise * values - totals), rng)]
        logs, moves = _mixed(mover, logs, heat, rng)
        request.report("drawing", heat)
        if time.process_time() > deadline:
            raise TooExpensiveError(
                "drawing took ten times the budget. The posterior may be improper; "
                "if not, give a larger budget=, or use laplace()"
            )
    sweeps: list[Array] = []
    for _ in range(-(-n // (RUNS * size))):
        for _ in range(moves if sweeps else 2 * moves):
            logs = mover.move(logs, 1, rng)
        sweeps.append(logs.reshape(-1, RUNS, size))
    # A particle's successive states stay together, so that dependence shows as autocorrelation.
    runs = np.stack(sweeps, axis=3).reshape(len(logs), RUNS, -1)
    kept = [
        runs[:, run, np.sort(rng.choice(runs.shape[2], count, replace=False))]
        for run, count in enumerate(run_sizes(n))
    ]
    _warn_of_unequal_runs(np.exp(runs).mean(axis=2), log_means)
    log_mean = log_sum(log_means)[0] - np.log(RUNS)
    error = np.exp(log_means - log_mean).std(ddof=1) / np.sqrt(RUNS)
    # Skewed estimates hide their spread. Normal logarithms would imply this much.
    implied = np.sqrt(np.expm1(min(log_means.var(ddof=1), 100)) / RUNS)
    return Tempered(np.hstack(kept), float(log_mean), float(max(error, implied)))


def _warn_of_unequal_runs(means: Array, log_masses: Array) -> None:
    """Runs count equally, which misleads if they settled in modes of unequal mass."""
    weights = np.exp(log_masses - log_sum(log_masses))
    shifts = np.abs(means @ weights - means.mean(axis=1))
    if (shifts > _MOST_ERRORS * means.std(axis=1) / np.sqrt(RUNS) + 1e-12).any():
        warnings.warn(
            "the sampler's runs differ on where the posterior's mass lies, so its estimates may be "
            "off by more than their standard errors. Check them with digits= or modes()",
            stacklevel=2,
        )


def _next_rise(values: Array, most: float) -> float:
    """The rise in heat whose weights leave 70% of the particles effective."""
    centred = values - values.max(axis=1, keepdims=True)

    def is_gentle(rise: float) -> bool:
        weights = np.exp(rise * centred)
        return bool((weights.mean(axis=1) ** 2 / (weights**2).mean(axis=1)).mean() > 0.7)

    if is_gentle(most):
        return most
    low, high = most * 1e-25, most
    for _ in range(12):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if is_gentle(middle) else (low, middle)
    return float(low)


def _resampled(weights: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling within each row, as indices into the flattened rows."""
    runs, size = weights.shape
    first = size * np.arange(runs)[:, None]
    marks = first + np.arange(size) + rng.random((runs, 1))
    chosen = np.searchsorted(size * np.cumsum(weights), marks)
    return np.clip(chosen, first, first + size - 1).ravel()


def _mixed(mover: Mover, logs: Array, heat: float, rng: np.random.Generator) -> tuple[Array, int]:
    """Move until the particles forget where they were, or until moving no longer helps."""

    def scores(state: Array) -> Array:
        table = np.vstack([state, np.nan_to_num(mover.tilt(state), posinf=0, neginf=0)])
        table -= table.mean(axis=1, keepdims=True)
        return table / (np.linalg.norm(table, axis=1, keepdims=True) + 1e-300)

    origin, memory, moves = scores(logs), np.ones(len(logs) + 1), 0
    while moves < mover.most_moves:
        logs, moves = mover.move(logs, heat, rng), moves + 1
        earlier, memory = memory, (origin * scores(logs)).sum(axis=1)
        if not ((memory > 0.3) & ((memory < earlier - 0.01) | (moves < 3))).any():
            break
    return logs, moves
