"""How much a set of Markov chains knows about a mean."""

from __future__ import annotations

from math import copysign, inf, log1p, sqrt
from typing import NamedTuple

import numpy as np

from symbayes.posterior.approximate.density import Array

# A chain this many times longer than its memory can measure that memory by itself.
_LONG_ENOUGH = 25


class Memory(NamedTuple):
    """The integrated autocorrelation time, and the degrees of freedom of that estimate."""

    time: float
    freedom: float


def memory(chains: Array) -> Memory:
    """From chains x draws. Short chains also count their disagreement as autocorrelation."""
    length = chains.shape[1]
    centred = chains - chains.mean(axis=1, keepdims=True)
    spectrum = np.abs(np.fft.rfft(centred, 2 * length)) ** 2
    covariances = np.fft.irfft(spectrum.mean(axis=0))[:length] / length
    within = _summed(covariances, chains.size)
    if len(chains) == 1 or within.time * _LONG_ENOUGH <= length:
        return within
    return _summed(covariances + chains.mean(axis=1).var(ddof=1), chains.size, len(chains) - 1)


def _summed(covariances: Array, size: int, least_freedom: int = 1) -> Memory:
    """Geyer's rule: sum pairs of lags, made non-increasing, while they are positive."""
    if not covariances[0] > 0:
        return Memory(1, inf)
    pairs = np.add.reduceat(covariances, np.arange(0, len(covariances), 2)) / covariances[0]
    pairs = np.minimum.accumulate(pairs)
    pairs = pairs[pairs > 0]
    return Memory(max(1.0, 2 * pairs.sum() - 1), max(least_freedom, size / (4 * len(pairs) + 1)))


def normal_score(t: float, freedom: float) -> float:
    """The z that is about as rare as Student's t."""
    if freedom == inf:
        return t
    return copysign(sqrt((freedom - 0.5) * log1p(t * t / freedom)), t)
