"""Jiang's model: counts of categories, of sets of categories, and of reports with known rates."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from copy import copy
from numbers import Integral
from typing import Any

from flint import fmpq

from symbayes import limits
from symbayes.errors import InputError
from symbayes.models.priors import (
    FilteredDirichlet,
    Form,
    conjugate,
    linear,
    rows_in_order,
    theta_part,
    total_of,
    updated,
)
from symbayes.models.smoothing import smoothing_filter
from symbayes.numbers.labelled import (
    Labels,
    flattened,
    is_sequence,
    label_text,
    read_count,
    read_counts,
    read_labels,
    read_matrix,
)
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, is_negative, normal, read_number
from symbayes.numbers.text import did_you_mean, listed, quoted
from symbayes.numbers.vectors import Matrix, Vector
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.precision import evaluate
from symbayes.posterior.selection import as_matrix
from symbayes.posterior.specification import Experiment, Specification

_ONE = fmpq(1)


class CensoredModel(Experiment):
    """Categories with probabilities theta_1..k, some of which are not seen exactly.

    ``reports`` is the matrix H: ``{label: {category: P(that report | category)}}``, or a matrix
    with a row for each category. Counts are keyed by a category, by a tuple of categories ("one of
    these"), or by a report, which hides a category of the same name.
    """

    def __init__(self, categories: Any, prior: Any = None, reports: Any = None) -> None:
        if isinstance(categories, Integral) and 0 < int(categories) <= limits.TERMS:
            categories = range(1, int(categories) + 1)
        if not is_sequence(categories) or not (labels := read_labels(categories, "categories")):
            raise InputError(
                f"categories: give a list of their names, or their number up to {limits.TERMS:,}"
            )
        self.categories, self._categories = labels, Labels(labels)
        self.prior = conjugate(prior, labels)
        self.reports = {} if reports is None else self._read_reports(reports)
        self._reports = Labels(self.reports)

    def posterior(self, counts: Any = None, **options: Any) -> Posterior:
        """Without counts, this answers for the prior."""
        return Posterior(self, {} if counts is None else counts, **options)

    def share(self, key: Any) -> Polynomial:
        """The probability of a category, set or report, to use as ``of`` in any query."""
        return linear(self.form(self._key(key)), self.prior.thetas)

    def prior_correlations(self, digits: int | None = None) -> Matrix:
        return self.posterior().corr("theta", digits=digits)

    def squared_differences(self, digits: int | None = None) -> Matrix:
        """E (theta_i - theta_j)^2 under the prior: small for neighbours if it is smooth."""
        prior, thetas = self.posterior(), list(map(Polynomial.variable, self.prior.thetas))
        squares = [(a - b) ** 2 for a in thetas for b in thetas]
        flat = evaluate(lambda r: prior.distribution.moments(squares, r), digits, prior.request)
        return as_matrix(self.categories, self.categories, flat, "")

    def bandwidth_factors(
        self,
        counts: Any,
        bandwidths: Iterable[Any],
        kernel: Any = "binomial",
        edges: str = "renormalize",
        b: Any = 1,
        digits: int | None = None,
        **options: Any,
    ) -> Vector:
        """The Bayes factor of each bandwidth's smoothing prior, against the first one's."""
        if not is_sequence(bandwidths) or not (bandwidths := list(bandwidths)):
            raise InputError("bandwidths: give a list, such as [0, 1, 2]")
        counts, posteriors = self.read(counts), []
        for bandwidth in bandwidths:
            G = smoothing_filter(len(self.categories), kernel, bandwidth, edges)
            model = copy(self)
            model.prior = conjugate(FilteredDirichlet(G, b), self.categories)
            posteriors.append(model.posterior(counts, **options))

        def factors(request: Any) -> list[Any]:
            first, *others = (each.distribution.constant(request) for each in posteriors)
            return [_ONE, *(constant / first for constant in others)]

        values = evaluate(factors, digits, posteriors[0].request)
        return Vector(map(label_text, bandwidths), values, "Bayes factor")

    def read(self, counts: Any) -> dict[Hashable, Scalar]:
        total: dict[Hashable, Scalar] = {}
        for given, value in self._pairs(counts):
            key = self._key(given)
            count = read_count(value, f"counts, {label_text(given)}")
            possible = isinstance(key, frozenset) and self.prior.filter is None
            if count != 0 and not possible and not self.prior.filtered(self.form(key)):
                raise InputError(
                    f"counts, {label_text(given)}: this has probability zero whatever theta is; "
                    "check its column of H and its rows of G"
                )
            total[key] = normal(total.get(key, 0) + count)
        return total

    def specify(self, counts: Mapping[Hashable, Scalar]) -> Specification:
        thetas = self.prior.thetas
        seen = tuple((linear(self.form(key), thetas), n) for key, n in counts.items() if n != 0)
        part = theta_part(self.prior, self.categories, seen)
        # H may list only some reports, but a slip in typing it looks the same.
        notes = (f"{problem}, not 1.",) if (problem := self._unsummed()) else ()
        return Specification((part,), {}, self.prior.vectors(), notes)

    def arrangements(self, counts: Mapping[Hashable, Scalar]) -> Sequence[Sequence[Scalar]]:
        """Categories seen directly are one sample, and H's reports are another."""
        direct, reported = [], []
        for key, count in counts.items():
            if key in self.reports:
                reported.append(count)
            elif not isinstance(key, frozenset) or len(key) == 1:
                direct.append(count)
            elif count != 0:
                raise InputError(
                    f"a report of the set {listed(sorted(key))} has no probability unless reports= "
                    "says how it arises; ratios of normalizing_constant() give Bayes factors"
                )
        if any(count != 0 for count in reported) and (problem := self._unsummed()):
            raise InputError(f"{problem}; the counts have a probability only if that is 1")
        return [sample for sample in (direct, reported) if sample]

    def _unsummed(self) -> str:
        """Of the first category whose reports do not have probability 1 in all."""
        rates: list[list[Scalar]] = [[] for _ in self.categories]
        for form in self.reports.values():
            for i, rate in form.items():
                rates[i].append(rate)
        for category, total in zip(self.categories, map(total_of, rates), strict=True):
            if self.reports and total != 1:
                return f"reports: those of category {quoted(category)} sum to {quoted(total)}"
        return ""

    def family(self, counts: Mapping[Hashable, Scalar]) -> Any:
        return updated(self.prior, self.categories, map(self.form, counts), counts.values())

    def form(self, key: Hashable) -> Form:
        """The probability of one of ``read``'s keys, in theta."""
        if isinstance(key, str) and key in self.reports:
            return self.reports[key]
        members = key if isinstance(key, frozenset) else [key]
        return dict.fromkeys(sorted(map(self._categories.find, members)), _ONE)

    def __repr__(self) -> str:
        reports = f" and the reports {listed(self.reports)}" if self.reports else ""
        return f"{type(self).__name__} of {listed(self.categories)}{reports}"

    def _pairs(self, counts: Any) -> Iterable[tuple[Any, Any]]:
        counts = flattened(counts)
        numbered = type(getattr(counts, "index", None)).__name__ == "RangeIndex"
        if hasattr(counts, "items") and not numbered:
            return counts.items()
        keys: list[Any] = [frozenset([category]) for category in self.categories]
        if self.reports:
            both = is_sequence(counts) and len(counts := list(counts)) > len(self.reports)
            keys = [*keys, *self.reports] if both else [*self.reports]
        labels = [label_text(key) for key in keys]
        return zip(keys, read_counts(counts, labels), strict=True)

    def _key(self, given: Any) -> Hashable:
        """A report's label, a category's label, or a frozenset of categories' labels."""
        if isinstance(given, tuple) and len(given) > 1 and label_text(given) in self.reports:
            return label_text(given)
        if not isinstance(given, tuple | list | Set):
            report = self._reports.get(given)
            # A category spelled exactly so is not hidden by a report that is spelled nearly so.
            text = label_text(given)
            if report is not None and (text in self.reports or text not in self.categories):
                return self._reports.texts[report]
        positions = map(self._position, given) if isinstance(given, Set) else self._members(given)
        members = frozenset(self.categories[i] for i in positions)
        if not members:
            raise InputError(f"counts: {quoted(given)} is an empty set; name at least one category")
        only, *others = members
        return members if others or only in self.reports else only

    def _members(self, given: Any) -> Iterable[int]:
        """The categories that a key allows."""
        return map(self._position, given if isinstance(given, tuple | list) else [given])

    def _position(self, category: Any) -> int:
        position = self._categories.get(category)
        if position is None:
            text = label_text(category)
            hint = did_you_mean(text, [*self.categories, *self.reports])
            raise InputError(f"counts: unknown category {quoted(text)}{hint}")
        return position

    def _read_reports(self, reports: Any) -> dict[str, Form]:
        if isinstance(reports, Mapping) and all(isinstance(c, Mapping) for c in reports.values()):
            labels = read_labels(reports, "reports")
            columns = [list(column.items()) for column in reports.values()]
            if not all(columns):
                empty = labels[columns.index([])]
                raise InputError(f"reports, {empty}: it is empty; name at least one category")
        else:
            table = read_matrix(reports, "reports", column_prefix="report_")
            table = table.transposed() if isinstance(reports, Mapping) else table
            table = rows_in_order(table, self.categories, "reports")
            labels = table.column_labels
            columns = [
                [(self.categories[i], h) for i, h in c.items()] for c in table.transposed().rows
            ]
        forms: dict[str, Form] = {}
        for label, column in zip(labels, columns, strict=True):
            forms[label] = {}
            for category, entry in column:
                where = f"reports, {label}, {label_text(category)}"
                i, rate = (
                    self._categories.find(category, f"reports, {label}"),
                    read_number(entry, where),
                )
                if is_negative(rate) or is_negative(1 - rate):
                    raise InputError(f"{where}: {quoted(rate)} is not a probability")
                if rate != 0:
                    forms[label][i] = rate
        return forms
