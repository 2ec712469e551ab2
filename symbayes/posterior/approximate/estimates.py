"""Numbers that carry a standard error."""

from __future__ import annotations

from typing import Any

import numpy as np
from mpmath import mp, mpf, nstr

from symbayes.posterior.approximate.density import Array

RUNS = 32
"""Dependent draws come from this many independent runs, one after another."""


def run_sizes(n: int) -> Array:
    return np.diff(np.arange(RUNS + 1) * n // RUNS)


def error_of_mean(values: Array, independent: bool) -> float:
    """From the spread between runs, but never less than independent draws would have."""
    n = len(values)
    if n < 2:
        return float("inf")
    variance = values.var(ddof=1) / n
    if not independent and n > RUNS:
        totals = np.add.reduceat(values - values.mean(), np.arange(RUNS) * n // RUNS)
        variance = max(variance, (totals**2).sum() * RUNS / (RUNS - 1) / n**2)
    return float(np.sqrt(variance))


class Estimate(float):
    standard_error: float

    def __new__(cls, value: float, standard_error: float) -> Estimate:
        self = super().__new__(cls, value)
        self.standard_error = float(standard_error)
        return self

    def __getnewargs__(self) -> Any:
        return float(self), self.standard_error

    def __repr__(self) -> str:
        return f"{float(self):.6g} ± {self.standard_error:.2g}"


class MassEstimate(mpf):
    """An estimate that may lie beyond the range of floats."""

    standard_error: Any

    @classmethod
    def from_log(cls, log_value: float, relative_error: float) -> MassEstimate:
        # Even a sum over every allocation is rounded.
        relative_error = max(relative_error, 1e-12 * (1 + abs(log_value)))
        self = object.__new__(cls)
        self._mpf_ = mp.exp(log_value)._mpf_
        self.standard_error = self * relative_error
        return self

    def __repr__(self) -> str:
        return f"{nstr(mpf(self), 6)} ± {nstr(self.standard_error, 2)}"

    __str__ = __repr__
