"""A sample from a posterior, and the estimates that it gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd, sqrt
from typing import Any

import numpy as np

from symbayes.errors import InputError
from symbayes.numbers.labelled import label_text
from symbayes.numbers.parsing import read_event
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import read_number
from symbayes.numbers.text import require
from symbayes.numbers.vectors import Frame, Matrix
from symbayes.posterior.approximate.density import Array, to_float
from symbayes.posterior.approximate.estimates import RUNS, Estimate, MassEstimate, error_of_mean
from symbayes.posterior.distribution import Distribution


@dataclass(frozen=True, repr=False, eq=False)
class Draws:
    """Every estimate has a ``standard_error``. ``draws[of]`` is the array of draws."""

    _distribution: Distribution
    _size: int
    _variable: Callable[[str], Array]
    independent: bool
    _log_constant: Callable[[], tuple[float, float]]
    _log_arrangements: Callable[[], float]

    @property
    def method(self) -> str:
        if self.independent:
            return "independent draws from the exact posterior"
        return f"dependent draws, from {RUNS} runs of sequential Monte Carlo"

    def __len__(self) -> int:
        return self._size

    def _column(self, polynomial: Polynomial) -> Array:
        point = {name: self._variable(name) for name in polynomial.variables}
        return np.zeros(self._size) + polynomial.evaluate(point, to_float)

    def _each(self, of: Any, estimate: Callable[[Array], Any]) -> Any:
        selection = self._distribution.select(of)
        return selection.wrap([estimate(self._column(f)) for f in selection.polynomials])

    def values(self, of: Any = None) -> Array:
        """The draws, along the first axis."""
        selection = self._distribution.select(of)
        shape = np.shape(selection.wrap([0.0] * len(selection.polynomials)))
        return np.column_stack(list(map(self._column, selection.polynomials))).reshape(-1, *shape)

    __getitem__ = values

    def _mean(self, x: Array) -> Estimate:
        return Estimate(x.mean(), error_of_mean(x, self.independent))

    def _cov(self, x: Array, y: Array) -> Estimate:
        return self._mean((x - x.mean()) * (y - y.mean()) * len(x) / max(1, len(x) - 1))

    def _sd(self, x: Array) -> Estimate:
        variance = self._cov(x, x)
        return Estimate(sqrt(variance), variance.standard_error / (2 * sqrt(variance) or 1))

    def _corr(self, x: Array, y: Array) -> Estimate:
        if not (x.std() and y.std()):
            raise InputError("a quantity that does not vary has no correlation")
        x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
        r = (x * y).mean()
        return Estimate(r, error_of_mean(x * y - r * (x * x + y * y) / 2, self.independent))

    def _share(self, hits: Array) -> Estimate:
        # An event seen never or always is not thereby known exactly.
        share = self._mean(hits.astype(float))
        return Estimate(share, max(share.standard_error, 1 / len(hits)))

    def _pairs(self, f: Any, g: Any, estimate: Callable[[Array, Array], Estimate]) -> Any:
        if g is not None:
            return estimate(*(self._column(self._distribution.polynomial(h)) for h in (f, g)))
        selection = self._distribution.select(f)
        columns = list(map(self._column, selection.polynomials))
        rows = [[estimate(x, y) for y in columns] for x in columns]
        return Matrix(selection.labels, selection.labels, rows, selection.name)

    def mean(self, of: Any = None) -> Any:
        return self._each(of, self._mean)

    def var(self, of: Any = None) -> Any:
        return self._each(of, lambda x: self._cov(x, x))

    def sd(self, of: Any = None) -> Any:
        return self._each(of, self._sd)

    def cov(self, f: Any = None, g: Any = None) -> Any:
        return self._pairs(f, g, self._cov)

    def corr(self, f: Any = None, g: Any = None) -> Any:
        return self._pairs(f, g, self._corr)

    def quantile(self, of: Any, q: Any) -> Any:
        level = to_float(read_number(q, "quantile"))
        if not 0 <= level <= 1:
            raise InputError(f"a quantile must be from 0 to 1, not {q}")

        def estimate(x: Array) -> Estimate:
            value = np.quantile(x, level)
            reach = 2 * self._share(x <= value).standard_error
            low, high = np.quantile(x, np.clip([level - reach, level + reach], 0, 1))
            return Estimate(value, max(high - value, value - low) / 2)

        return self._each(of, estimate)

    def probability(self, event: Any) -> Estimate:
        """Of any polynomial inequalities."""
        sides = map(self._distribution.polynomial, read_event(event, self._distribution.names))
        return self._share(np.all([self._column(side) > 0 for side in sides], axis=0))

    def _effective_size(self, x: Array) -> int:
        error = error_of_mean(x, self.independent)
        return round(x.var(ddof=1) / error**2) if 0 < error < np.inf else len(x)

    def effective_size(self, of: Any = None) -> Any:
        """How many independent draws would estimate the mean as well."""
        return self._each(of, self._effective_size)

    def normalizing_constant(self) -> MassEstimate:
        return MassEstimate.from_log(*self._log_constant())

    def evidence(self) -> MassEstimate:
        arrangements = self._log_arrangements()
        value, error = self._log_constant()
        return MassEstimate.from_log(arrangements + value, error)

    def to_xarray(self, *of: str) -> Any:
        """A dataset by chain and draw, as ArviZ takes. Without ``of``, of the main variables."""
        xarray = require("xarray", "draws")
        vectors, chains = self._distribution.specification.vectors, gcd(self._size, 4)
        coordinates: dict[str, Any] = {"chain": range(chains), "draw": range(self._size // chains)}
        data = {}
        for name in of or main_names(self._distribution):
            values = self.values(name)
            axes = [f"{name}_dim_{axis}" for axis in range(values.ndim - 1)]
            for axis, kind in zip(axes, ("labels", "column_labels"), strict=False):
                coordinates[axis] = list(map(label_text, getattr(vectors[name], kind)))
            data[name] = ("chain", "draw", *axes), values.reshape(chains, -1, *values.shape[1:])
        return xarray.Dataset(data, coordinates, {"sampler": self.method})

    def summary(self, of: Any = None) -> Frame:
        selection = self._distribution.select(of)
        rows = []
        for name, f in zip(selection.layout.variables, selection.polynomials, strict=True):
            x = self._column(f)
            mean = self._mean(x)
            rows.append((name, mean, mean.standard_error, self._sd(x), self._effective_size(x)))
        title = f"Monte Carlo estimates: {self._size:,} {self.method}"
        return Frame(("", "mean", "its standard error", "sd", "effective size"), rows, title)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def main_names(distribution: Distribution) -> list[str]:
    """What other software would call the parameters: vectors, or variables that the user named."""
    names: list[str] = []
    for name, layout in distribution.specification.vectors.items():
        if layout.column_labels is None:
            numbered = all(v == f"{name}_{i}" for i, v in enumerate(layout.variables, 1))
            names += [name] if numbered else layout.variables
    return names
