"""Smooth priors: ready filters G, and a filter assessed from typical vectors."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

from flint import fmpq, fmpz

from symbayes import limits
from symbayes.errors import InputError
from symbayes.models.priors import FilteredDirichlet
from symbayes.numbers.labelled import Table, is_sequence, read_count, read_matrix, read_vector
from symbayes.numbers.scalars import Scalar, is_negative, normal, read_number, read_rational
from symbayes.numbers.text import did_you_mean, quoted
from symbayes.numbers.vectors import Matrix

# The weight at a distance of d bins, for d below the reach r, which is the bandwidth plus one.
_KERNELS: dict[str, Callable[[int, fmpq], Any]] = {
    "binomial": lambda d, r: fmpz.bin_uiui(2 * int(r - 1), int(r - 1) + d),
    "moving average": lambda d, r: min(r - d, fmpq(1)),
    "triangular": lambda d, r: r - d,
    "epanechnikov": lambda d, r: r * r - d * d,
}
# Where the mass that falls on position i goes, among k bins.
_EDGES: dict[str, Callable[[int, int], int | None]] = {
    "renormalize": lambda i, k: i if 0 <= i < k else None,
    "reflect": lambda i, k: min(i % (2 * k), (-1 - i) % (2 * k)),
    "wrap": lambda i, k: i % k,
}


class Filter(Table):
    """A sparse G that shows, indexes and converts as a matrix does."""

    @cached_property
    def matrix(self) -> Matrix:
        return FilteredDirichlet(self).G

    def __getitem__(self, key: Any) -> Any:
        return self.matrix[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.matrix.__array__(dtype)

    def __repr__(self) -> str:
        return repr(self.matrix)


def smoothing_filter(
    bins: int, kernel: Any = "binomial", bandwidth: Any = 1, edges: str = "renormalize"
) -> Filter:
    """The square G whose column j spreads bin j over the bins within ``bandwidth`` of it.

    ``kernel`` is "binomial", "moving average", "triangular", "epanechnikov", an odd number of
    weights centred on the bin, or a function of distance / (bandwidth + 1). Weight that falls past
    an end is dropped and the column rescaled ("renormalize"), mirrored back ("reflect"), or
    carried to the other end ("wrap").
    """
    k = int(read_count(read_rational(bins, "bins"), "bins"))
    if not isinstance(edges, str) or edges not in _EDGES:
        raise InputError(f"edges: unknown rule {quoted(edges)}{did_you_mean(edges, _EDGES)}")
    weights = _weights(kernel, read_rational(bandwidth, "bandwidth"))
    if not 0 < k * len(weights) <= limits.CELLS:
        raise InputError(f"a filter needs a bin, and has at most {limits.CELLS:,} entries")
    rows: list[dict[int, Scalar]] = [{} for _ in range(k)]
    for j in range(k):
        targets = ((_EDGES[edges](j + d, k), weight) for d, weight in weights.items())
        kept = [(i, weight) for i, weight in targets if i is not None]
        if not kept:
            raise InputError(f"kernel: all the weight of bin {j + 1} falls past the edge")
        total = sum(weight for _, weight in kept)
        for i, weight in kept:
            rows[i][j] = normal(rows[i].get(j, 0) + weight / total)
    labels = tuple(str(i + 1) for i in range(k))
    return Filter(labels, labels, tuple(rows))


def _weights(kernel: Any, bandwidth: fmpq) -> dict[int, Scalar]:
    """The kernel's non-zero weights, by offset."""
    if not 0 <= bandwidth <= limits.DEGREE:
        raise InputError(f"bandwidth: give a number of bins from 0 to {limits.DEGREE:,}")
    reach, widest = bandwidth + 1, int(bandwidth.ceil())
    offsets = range(-widest, widest + 1)
    if is_sequence(kernel):
        values = list(kernel)
        if len(values) % 2 == 0:
            raise InputError("kernel: give an odd number of weights, so that one is the centre")
        offsets = range(-(len(values) // 2), len(values) // 2 + 1)
    elif callable(kernel):
        values = [kernel(float(d / reach)) for d in offsets]
    elif not isinstance(kernel, str) or kernel not in _KERNELS:
        raise InputError(f"kernel: unknown name {quoted(kernel)}{did_you_mean(kernel, _KERNELS)}")
    elif kernel == "binomial" and bandwidth.q != 1:
        raise InputError('bandwidth: a binomial kernel needs a whole number; try "triangular"')
    else:
        values = [_KERNELS[kernel](abs(d), reach) for d in offsets]
    weights = {
        d: read_number(v, f"kernel, offset {d}") for d, v in zip(offsets, values, strict=True)
    }
    if any(map(is_negative, weights.values())) or all(w == 0 for w in weights.values()):
        raise InputError("kernel: no weight may be negative, and one must be positive")
    return {d: weight for d, weight in weights.items() if weight != 0}


def assess(typical: Any, weights: Any = 1, concentration: Any = None) -> FilteredDirichlet:
    """The prior whose mean and covariance are those of some typical probability vectors (rows).

    With weights w, mean m and covariance S, columns m + s (t - m) and b = (s^2 - 1) w have mean m
    and covariance exactly S. The stretch s is the largest that keeps G non-negative. Given a
    ``concentration`` c instead, the columns are the vectors, b = c w, and the covariance is
    S / (c + 1). Each row is rescaled to sum to 1, so it may be a histogram of counts.
    """
    table = read_matrix(typical, "typical vectors")
    width = table.shape[1]
    vectors = [
        _shares([row.get(i, 0) for i in range(width)], f"typical vector {label}")
        for label, row in zip(table.row_labels, table.rows, strict=True)
    ]
    shares = _shares(read_vector(weights, table.row_labels, "weights"), "weights")
    if 0 in shares:
        raise InputError("weights: each must be positive")
    mean = [sum(w * t[i] for w, t in zip(shares, vectors, strict=True)) for i in range(width)]
    if concentration is None:
        room = [m / (m - x) for t in vectors for m, x in zip(mean, t, strict=True) if x < m]
        if not room:
            raise InputError("typical vectors: give at least two that differ")
        stretch = min(room)
        total = stretch * stretch - 1
        if not total:
            raise InputError(
                "typical vectors: one has a zero where another does not, so they cannot be "
                "stretched to match their covariance; give concentration= to use them as they are"
            )
    else:
        stretch, total = fmpq(1), read_rational(concentration, "concentration")
        if total <= 0:
            raise InputError("concentration: give a positive number")
    rows = tuple(
        {j: entry for j, t in enumerate(vectors) if (entry := m + stretch * (t[i] - m))}
        for i, m in enumerate(mean)
    )
    G = Table(table.column_labels, table.row_labels, rows, table.has_column_labels)
    return FilteredDirichlet(G, [total * w for w in shares])


def _shares(values: list[Any], where: str) -> list[fmpq]:
    numbers = [read_rational(value, where) for value in values]
    total = sum(numbers)
    if min(numbers) < 0 or not total:
        raise InputError(f"{where}: no entry may be negative, and one must be positive")
    return [number / total for number in numbers]
