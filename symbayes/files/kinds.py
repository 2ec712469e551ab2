"""From the keys of each kind of model file to the model that they describe."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from symbayes.files.sections import Section
from symbayes.models.dirichlet import Beta, Dirichlet
from symbayes.numbers.labelled import Labels, Table, read_counts, read_labels
from symbayes.numbers.text import quoted


@dataclass(frozen=True)
class Recipe:
    """The posterior is ``build().posterior(counts, **priors)``."""

    build: Callable[[], Any]
    counts: Any
    priors: dict[str, Any] = field(default_factory=dict)
    Z: Table | None = None


def fixed_ratio(file: Section) -> Recipe:
    Z = file.matrix("Z")
    if "rows" in file:
        labels = _given_labels(file, "rows", Z.row_labels, Z.has_row_labels)
        Z = replace(Z, row_labels=labels, has_row_labels=True)
    if "columns" in file:
        labels = _given_labels(file, "columns", Z.column_labels, Z.has_column_labels)
        Z = replace(Z, column_labels=labels, has_column_labels=True)
    if tally := _counts_file(file, Z.column_labels, Z.has_column_labels):
        counts = tally.counts
        if tally.labels:
            Z = replace(Z, column_labels=tuple(tally.labels), has_column_labels=True)
    else:
        counts = file.numbers("counts", {})
    if Z.has_column_labels or isinstance(counts, list) or tally or not counts:
        counts = read_counts(counts, Z.column_labels)
    priors = {}
    if "theta_prior" in file:
        priors["theta_prior"] = _theta_prior(file.inner("theta_prior"), len(Z.rows))
    if "lambda_prior" in file:
        priors["lambda_prior"] = _lambda_prior(file.inner("lambda_prior"))
    return Recipe(partial(_fixed_ratio_model, Z), counts, priors, Z)


def _fixed_ratio_model(Z: Table) -> Any:
    from symbayes.models.fixed_ratio.model import FixedRatioModel

    return FixedRatioModel(Z)


def _given_labels(file: Section, key: str, own: Sequence[str], has_own: bool) -> tuple[str, ...]:
    labels = read_labels(file.each(key, str, int), key)
    if has_own and labels != own:
        file.fail(key, "Z has other labels of its own; leave this key out")
    if len(labels) != len(own):
        file.fail(key, f"there are {len(labels)} labels, but Z has {len(own)} {key}")
    return labels


def _counts_file(file: Section, labels: Sequence[str], named: bool = True, key: Any = None) -> Any:
    if not (path := file.file("counts")):
        return None
    from symbayes.files.counts import read_counts_file

    tally = read_counts_file(path, labels, named, key)
    file.notes.extend(tally.notes)
    return tally


def _lambda_prior(section: Section) -> Any:
    from symbayes.models.fixed_ratio import priors

    section.allow("family", "alpha")
    families = {
        "polytope": priors.PolytopeDirichlet,
        "independent": priors.IndependentDirichlet,
        "nested": priors.NestedDirichlet,
    }
    return families[section.choice("family", families, "polytope")](section.numbers("alpha", 1))


def _theta_prior(section: Section, size: int) -> Any:
    from symbayes.models.priors import Dickey, FilteredDickey, FilteredDirichlet
    from symbayes.models.smoothing import smoothing_filter

    smoothing = ("kernel", "bandwidth", "edges")
    section.allow("b", "G", "forms", "n", *smoothing)
    b = section.numbers("b", 1)
    G = section.matrix("G") if "G" in section else None
    if given := [key for key in smoothing if key in section]:
        section.one_of("G", given[0])
        G = smoothing_filter(size, **{key: section.get(key) for key in given})
    if "forms" not in section and "n" not in section:
        return Dirichlet(b) if G is None else FilteredDirichlet(G, b)
    forms, n = section.matrix("forms", unit=False), section.numbers("n")
    return Dickey(b, forms, n) if G is None else FilteredDickey(G, b, forms, n)


def censored(file: Section) -> Recipe:
    from symbayes.models.censored import CensoredModel
    from symbayes.models.incomplete import IncompleteTable, IntervalModel

    key = file.one_of("categories", "levels", "bins")
    reports = file.one_of("reports", "H", required=False)
    build: Callable[..., Any]
    if key == "categories":
        H = file.matrix("H") if reports == "H" else file.numbers("reports", None)
        if isinstance(H, Table) and not H.has_column_labels:
            labels = tuple(f"report_{label}" for label in H.column_labels)
            H = replace(H, column_labels=labels)
        build = partial(CensoredModel, file.get(key, list, int), reports=H)
    elif reports:
        file.fail(reports, f"this goes with categories, not with {key}")
    elif key == "levels":
        build = partial(IncompleteTable, file.get(key, dict))
    else:
        build = partial(IntervalModel, file.get("bins", list))
    model = build()
    if "prior" in file:
        model = build(prior=_theta_prior(file.inner("prior"), len(model.categories)))
    counts = _sets(file, model) if key == "categories" else _records(file, model, key == "levels")
    model.read(counts)
    return Recipe(lambda: model, counts)


def _sets(file: Section, model: Any) -> Any:
    """Counts whose labels may list several categories."""
    categories, reports = Labels(model.categories), Labels(model.reports)

    def meaning(label: str) -> Hashable | None:
        if reports.get(label) is not None or categories.get(label) is not None:
            return label
        for separator in (r"\|", r"[,;+/]|\bor\b"):
            members = tuple(word.strip() for word in re.split(separator, label.strip("{}()[]")))
            if all(categories.get(member) is not None for member in members):
                return members
        return None

    named = isinstance(file.get("categories"), list) or bool(model.reports)
    if tally := _counts_file(file, list(model.reports or model.categories), named, meaning):
        return list(tally.counts.values()) if tally.labels else tally.counts
    counts = file.numbers("counts", {})
    if not isinstance(counts, dict):
        return counts
    # The model names the member that it does not know.
    keys = [meaning(label) or tuple(map(str.strip, label.split("|"))) for label in counts]
    if len(set(keys)) < len(keys):
        file.fail("counts", "one set of categories is given twice")
    return dict(zip(keys, counts.values(), strict=True))


def _records(file: Section, model: Any, is_table: bool) -> Any:
    """Counts given as rows: some cells, and then the count."""
    if path := file.file("counts"):
        from symbayes.files.records import read_intervals_file, read_table_file

        tally = read_table_file(path, model.factors) if is_table else read_intervals_file(path)
        file.notes.extend(tally.notes)
        return tally.counts
    rows = file.get("counts", list, dict, default={})
    if isinstance(rows, dict) or not any(isinstance(row, list) for row in rows):
        return file.with_symbols(rows)
    width, counts = len(model.factors) if is_table else 2, {}
    for i, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != width + 1:
            file.fail("counts", f"row {i} must have {width} cells and then a count")
        key = tuple(
            tuple(map(str, cell)) if isinstance(cell, list) else str(cell) for cell in row[:-1]
        )
        if key in counts:
            file.fail("counts", f"row {i} repeats {quoted(row[:-1])}")
        counts[key] = file.with_symbols(row[-1])
    return counts


@dataclass(frozen=True)
class _Printed:
    """A likelihood as printed, whose factors stand where a model's counts do."""

    priors: list[Any]

    def posterior(self, factors: Any, **options: Any) -> Any:
        from symbayes.models.polynomial import posterior

        return posterior(self.priors, factors, **options)


def polynomial(file: Section) -> Recipe:
    from symbayes.models.polynomial import PolynomialModel

    priors: list[Any] = [Dirichlet(file.with_symbols(b)) for b in file.each("dirichlet", dict)]
    beta = file.inner("beta")
    for name in beta.values:
        if len(beta.get(name, list)) != 2:
            beta.fail(name, "give two parameters, as in [1, 1]")
        priors.append(Beta(name, *beta.numbers(name)))
    if not priors:
        file.fail("dirichlet or beta", "this key is missing")
    if file.one_of("factors", "outcomes") == "factors":
        file.one_of("factors", "counts")
        factors = file.get("factors", dict, list)
        pairs = [list(pair) for pair in factors.items()] if isinstance(factors, dict) else factors
        return Recipe(partial(_Printed, priors), file.with_symbols(pairs))
    experiments = file.with_symbols(file.each("outcomes", dict))
    model = PolynomialModel(priors, experiments)
    tally = _counts_file(file, [label for outcomes in experiments for label in outcomes])
    return Recipe(lambda: model, tally.counts if tally else file.numbers("counts", {}))


KINDS: dict[str, tuple[Callable[[Section], Recipe], tuple[str, ...]]] = {
    "fixed-ratio": (fixed_ratio, ("Z", "rows", "columns", "theta_prior", "lambda_prior")),
    "censored": (censored, ("categories", "levels", "bins", "reports", "H", "prior")),
    "polynomial": (polynomial, ("dirichlet", "beta", "factors", "outcomes")),
}
"""How each kind is read, and the keys that are its own."""
