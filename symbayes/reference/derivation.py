"""``derive``: a model's posterior worked out step by step, for a reader."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import sympy

from symbayes.errors import InputError, TooExpensiveError
from symbayes.models.censored import CensoredModel
from symbayes.models.fixed_ratio.model import FixedRatioExperiment
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.text import quoted
from symbayes.posterior.posterior import Posterior
from symbayes.reference.derivation_blocks import BlocksWriter
from symbayes.reference.derivation_document import Derivation
from symbayes.reference.derivation_ratio import RatioWriter

_LARGEST = 60


def derive(
    subject: Any, *, numbers: bool = False, labels: bool = False, title: str = ""
) -> Derivation:
    """The derivation of a posterior, or of a model's under its default priors.

    Counts become symbols, unless some already are or ``numbers`` keeps them. With ``labels``,
    variables carry the user's labels in place of the papers' numbers.
    """
    if not isinstance(subject, Posterior) and not hasattr(subject, "posterior"):
        raise InputError(f"derive takes a model or a posterior, not {quoted(subject)}")
    posterior = subject if isinstance(subject, Posterior) else subject.posterior()
    experiment, keys = posterior.experiment, _keys(posterior)
    is_ratio = isinstance(experiment, FixedRatioExperiment)
    distribution = posterior.distribution
    sizes = (len(distribution.pieces(part)[0].integrand.parameters) for part in distribution.parts)
    if (size := max(len(keys), *sizes)) > _LARGEST:
        raise TooExpensiveError(
            f"a derivation with {size:,} counts or variables is too large to be useful; the most "
            f"is {_LARGEST}. Derive a smaller model of the same kind, or ask this one for values"
        )
    if not numbers and not any(map(is_symbolic, posterior.counts.values())):
        stem = "r" if is_ratio else "n"
        symbols = {
            key: sympy.Symbol(f"{stem}_{j}", integer=True, nonnegative=True)
            for j, key in enumerate(keys, 1)
        }
        posterior = Posterior(experiment, symbols, posterior.request.budget)
    writer = (RatioWriter if is_ratio else BlocksWriter)(posterior, labels)
    writer.write()
    title = title or f"The posterior of a {writer.kind}"
    return Derivation(title, writer.steps, writer.names, writer.formulas)


def _keys(posterior: Posterior) -> list[Hashable]:
    """What is counted. A censored model without counts may see any category or report."""
    model = posterior.experiment
    if isinstance(model, CensoredModel) and not posterior.counts:
        return [*model.reports] or [*model.categories]
    return list(posterior.counts)
