"""Censored data as people have it: tables with missing values, and intervals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from itertools import pairwise, product
from math import inf, prod
from typing import Any

from symbayes import limits
from symbayes.errors import InputError
from symbayes.models.censored import CensoredModel
from symbayes.numbers.labelled import (
    Labels,
    find_label,
    is_sequence,
    label_text,
    loose,
    read_labels,
)
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.text import quoted

_MISSING = frozenset({"none", "nan", "na", "<na>", "", "*", "?"})


def _tallied(counts: Any, columns: Iterable[str] | None) -> Any:
    """Rows of a data frame, or a list of observations, as counts. Anything else is left alone."""
    if hasattr(counts, "columns"):
        names = list(counts.columns)
        weights = next((name for name in names if loose(name) == "count"), None)
        others = [name for name in names if name != weights]
        used = [others[find_label(name, others, "columns")] for name in columns or others]
        # Missing values are grouped by pandas, as one NaN does not equal another.
        groups = counts.groupby(used, dropna=False, sort=False, observed=True)
        return groups.size() if weights is None else counts.set_index(used)[weights]
    if hasattr(counts, "items") or not is_sequence(counts):
        return counts
    rows = list(counts)
    return Counter(map(_frozen, rows)) if any(map(is_sequence, rows)) else rows


def _frozen(value: Any) -> Any:
    if is_sequence(value) or isinstance(value, Set):
        return tuple(map(_frozen, value))
    return None if isinstance(value, float) and value != value else value


class IncompleteTable(CensoredModel):
    """A multiway table, ``{factor: levels}``, whose cells are theta_1..k, the last factor fastest.

    A key has a level for each factor, a tuple of levels, or a missing value, which means any:
    None, NaN, "", "NA", "*" or "?". Data is a mapping of such keys to counts, a list of them with
    one for each observation, or a data frame with a column for each factor and perhaps "count".
    """

    def __init__(self, factors: Mapping[str, Any], prior: Any = None) -> None:
        if not isinstance(factors, Mapping) or not factors:
            raise InputError('factors: give the levels of each, as in {"smokes": ["no", "yes"]}')
        self.factors = {}
        for name, levels in zip(read_labels(factors, "factors"), factors.values(), strict=True):
            if not is_sequence(levels) or not (labels := read_labels(levels, f"factors, {name}")):
                raise InputError(f"factors, {name}: give a list of its levels")
            self.factors[name] = labels
        if prod(map(len, self.factors.values())) > limits.TERMS:
            raise InputError(f"factors: the table is past the limit of {limits.TERMS:,} cells")
        self._levels = {name: Labels(levels) for name, levels in self.factors.items()}
        super().__init__(list(product(*self.factors.values())), prior)

    def _pairs(self, counts: Any) -> Iterable[tuple[Any, Any]]:
        return super()._pairs(_tallied(counts, self.factors))

    def _members(self, given: Any) -> Iterable[int]:
        if not isinstance(given, tuple | list):
            if len(self.factors) > 1 and self._categories.get(given) is not None:
                return super()._members(given)
            given = (
                given.split(",") if isinstance(given, str) and len(self.factors) > 1 else [given]
            )
        if len(given) != len(self.factors):
            raise InputError(
                f"counts: {quoted(given)} needs a level, or None, for each of "
                + ", ".join(map(quoted, self.factors))
            )
        cells = [0]
        for (name, levels), value in zip(self._levels.items(), given, strict=True):
            if isinstance(value, tuple | list | Set):
                allowed: Iterable[int] = [levels.find(each, f"counts, {name}") for each in value]
            elif loose(value) in _MISSING and not (
                isinstance(value, str) and value in levels.texts
            ):
                allowed = range(len(levels.texts))
            else:
                allowed = [levels.find(value, f"counts, {name}")]
            cells = [cell * len(levels.texts) + level for cell in cells for level in allowed]
        return cells


class IntervalModel(CensoredModel):
    """A histogram over bins (L, R], given by their edges or as pairs, seen through intervals.

    A key is a value, or a pair (L, R) that cuts no bin; None or "inf" leaves an end open. Data is
    a mapping of such keys to counts, a list of pairs, or a data frame with columns for L and R and
    perhaps "count".
    """

    def __init__(self, bins: Any, prior: Any = None) -> None:
        given = list(bins) if is_sequence(bins) else []
        pairs = given if any(map(is_sequence, given)) else list(pairwise(given))
        self.bins = [_interval(pair, "bins") for pair in pairs]
        ends = [end for pair in self.bins for end in pair]
        if not pairs or ends != sorted(ends) or any(left == right for left, right in self.bins):
            raise InputError("bins: give increasing edges, or pairs in order that do not overlap")
        super().__init__([_name(*pair) for pair in self.bins], prior)

    @classmethod
    def innermost(cls, intervals: Any, prior: Any = None) -> IntervalModel:
        """With Turnbull's bins: wherever a left end of the data is next followed by a right end."""
        tally = _tallied(intervals, None)
        if not hasattr(tally, "items"):
            raise InputError("intervals: give a list of pairs (L, R)")
        pairs = [_interval(pair, "intervals") for pair, _ in tally.items()]
        if any(left == right for left, right in pairs):
            raise InputError("intervals: an exact value needs a bin around it, so give the bins")
        # At a tie the right end, which is closed, comes first.
        ends = sorted(
            (end, is_left) for pair in pairs for end, is_left in zip(pair, (1, 0), strict=True)
        )
        return cls(
            [(a, b) for (a, opens), (b, again) in pairwise(ends) if opens and not again], prior
        )

    def _pairs(self, counts: Any) -> Iterable[tuple[Any, Any]]:
        return super()._pairs(_tallied(counts, None))

    def _members(self, given: Any) -> Iterable[int]:
        if isinstance(given, str) and (found := re.fullmatch(r"\(([^,]*),([^,]*)[\])]", given)):
            given = found.groups()
        left, right = _interval(given if is_sequence(given) else (given, given), "counts")
        if left == right:
            members = [i for i, (a, b) in enumerate(self.bins) if a < left <= b]
        else:
            members = [i for i, (a, b) in enumerate(self.bins) if a < right and left < b]
            for a, b in (self.bins[i] for i in members[:1] + members[-1:]):
                if a < left or right < b:
                    raise InputError(
                        f"counts: {_name(left, right)} cuts the bin {_name(a, b)}; add an edge "
                        "there, or use IntervalModel.innermost"
                    )
        if not members:
            raise InputError(f"counts: {quoted(given)} lies in no bin")
        return members


def _interval(pair: Any, where: str) -> tuple[Any, Any]:
    ends = list(pair) if is_sequence(pair) else []
    if len(ends) != 2:
        raise InputError(f"{where}: {quoted(pair)} is not a pair (L, R)")
    left, right = _end(ends[0], -inf, where), _end(ends[1], inf, where)
    if left > right:
        raise InputError(f"{where}: {quoted(pair)} ends before it begins")
    return left, right


def _end(value: Any, open_end: float, where: str) -> Any:
    """A Fraction, which unlike an fmpq compares with infinity."""
    text = loose(value)
    if text in _MISSING:
        return open_end
    if text.lstrip("+-") in ("inf", "infinity", "oo"):
        return -inf if text[0] == "-" else inf
    number = read_rational(value, where)
    return Fraction(int(number.p), int(number.q))


def _name(left: Any, right: Any) -> str:
    def text(end: Any) -> str:
        short = abs(end) == inf or (abs(end) < 1e15 and Fraction(repr(float(end))) == end)
        return label_text(float(end)) if short else str(end)

    return f"({text(left)}, {text(right)}{')' if right == inf else ']'}"
