"""Any likelihood that is a product of powers of polynomials in independent Dirichlet blocks."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from flint import fmpq

from symbayes.engine.integrand import Factor
from symbayes.errors import InputError
from symbayes.models.blocks import Blocks
from symbayes.numbers.labelled import find_label, is_sequence, read_count, read_counts, read_labels
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, is_negative, normal, read_number
from symbayes.numbers.text import listed, quoted
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.specification import Experiment, Specification


def posterior(priors: Any, factors: Any = (), **options: Any) -> Posterior:
    """The posterior of independent ``priors`` under the likelihood ``{polynomial: power}``.

    ``factors`` may also be a list of pairs. Powers may be negative or fractional.
    """
    return Posterior(Likelihood(priors), factors, **options)


class Likelihood(Experiment):
    """Factors as printed. Its counts are their powers, keyed by polynomial."""

    def __init__(self, priors: Any) -> None:
        self.prior = Blocks.read(priors)

    def read(self, counts: Any) -> dict[Hashable, Scalar]:
        if not hasattr(counts, "items") and not is_sequence(counts):
            raise InputError("factors: give {polynomial: power}, or a list of such pairs")
        powers: dict[Hashable, Scalar] = {}
        for number, pair in enumerate(counts.items() if hasattr(counts, "items") else counts, 1):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(f"factor {number}: {quoted(pair)} is not (polynomial, power)")
            where = f"factor {number}, {quoted(pair[0])}"
            power = read_number(pair[1], f"{where}, power")
            read_count(-power if is_negative(power) else power, f"{where}, power", fractional=True)
            polynomial = self.prior.probability(pair[0], where)
            if power != 0:
                self.prior.require_possible(polynomial, where)
            powers[polynomial] = normal(powers.get(polynomial, 0) + power)
        return powers

    def factors(self, counts: Mapping[Any, Scalar]) -> Iterable[Factor]:
        return counts.items()

    def specify(self, counts: Mapping[Hashable, Scalar]) -> Specification:
        return self.prior.specify(self.factors(counts))

    def arrangements(self, counts: Mapping[Hashable, Scalar]) -> Sequence[Sequence[Scalar]]:
        raise InputError(
            "factors alone do not say what else could have been observed: use "
            "normalizing_constant(), or name all the outcomes in a PolynomialModel"
        )

    def family(self, counts: Mapping[Hashable, Scalar]) -> Blocks:
        return self.prior.times(self.factors(counts))


class PolynomialModel(Likelihood):
    """``outcomes`` is ``{label: probability}`` for one experiment, or a list of those for several.

    The probabilities of each experiment must sum to 1, so the counts have an evidence. Counts go
    by label or in order; with several experiments they may also be one such set for each.
    """

    def __init__(self, priors: Any, outcomes: Any) -> None:
        super().__init__(priors)
        given = _experiments(outcomes)
        labels = {name: read_labels(each, "outcomes") for name, each in given.items()}
        everyone = [label for each in labels.values() for label in each]
        shared = len(set(everyone)) < len(everyone)
        # An outcome goes by its label, after its experiment's name if labels repeat.
        self.experiments = {
            name: {label: f"{name}, {label}" if shared else label for label in each}
            for name, each in labels.items()
        }
        self.outcomes: dict[str, Polynomial] = {}
        for name, keys in self.experiments.items():
            for key, value in zip(keys.values(), given[name].values(), strict=True):
                self.outcomes[key] = self.prior.probability(value, f"outcome {quoted(key)}")
            total = Polynomial.sum(self.outcomes[key] for key in keys.values())
            if not self.prior.vanishes(total - 1):
                raise InputError(
                    f"outcomes: the probabilities of {listed(keys.values())} sum to "
                    f"{quoted(str(total))}, which is not 1; correct them, or add what is missing"
                )

    def posterior(self, counts: Any = None, **options: Any) -> Posterior:
        """Without counts, this answers for the prior."""
        return Posterior(self, {} if counts is None else counts, **options)

    def read(self, counts: Any) -> dict[Hashable, Scalar]:
        values = read_counts(self._flattened(counts), list(self.outcomes))
        for (label, polynomial), count in zip(self.outcomes.items(), values, strict=True):
            if count != 0:
                self.prior.require_possible(polynomial, f"counts, {label}")
        return dict(zip(self.outcomes, values, strict=True))

    def factors(self, counts: Mapping[Any, Scalar]) -> Iterable[Factor]:
        return ((self.outcomes[label], count) for label, count in counts.items())

    def arrangements(self, counts: Mapping[Hashable, Scalar]) -> Sequence[Sequence[Scalar]]:
        experiments = self.experiments.values()
        return [[counts.get(key, fmpq(0)) for key in keys.values()] for keys in experiments]

    def __repr__(self) -> str:
        return f"PolynomialModel of the outcomes {listed(self.outcomes)}"

    def _flattened(self, counts: Any) -> Any:
        """Counts given one experiment at a time, as one mapping. Any others are left alone."""
        if not isinstance(counts, Mapping | list | tuple) or not counts:
            return counts
        parts = list(counts.values() if isinstance(counts, Mapping) else counts)
        if not all(map(_is_collection, parts)):
            return counts
        names = list(self.experiments)
        if isinstance(counts, Mapping):
            names = [names[find_label(name, names, "counts")] for name in counts]
        elif len(parts) != len(names):
            raise InputError(f"counts: there are {len(parts)} sets, for {len(names)} experiments")
        flat: dict[str, Scalar] = {}
        for name, part in zip(names, parts, strict=True):
            keys = self.experiments[name]
            values = read_counts(part, list(keys), f"counts, {name}")
            flat.update(zip(keys.values(), values, strict=True))
        return flat


def _is_collection(value: Any) -> bool:
    return isinstance(value, Mapping) or is_sequence(value)


def _experiments(outcomes: Any) -> dict[str, Mapping[Any, Any]]:
    """Each experiment's outcomes. Experiments and outcomes that have no names are numbered."""

    def named(values: Any) -> Mapping[Any, Any]:
        entries = values if isinstance(values, Mapping) else dict(enumerate(values, 1))
        if not entries:
            raise InputError("outcomes: there are none; give {label: probability}")
        return entries

    if not _is_collection(outcomes):
        raise InputError("outcomes: give {label: probability}, or a list of those")
    outer = named(outcomes)
    if not all(map(_is_collection, outer.values())):
        return {"1": outer}
    return dict(zip(read_labels(outer, "outcomes"), map(named, outer.values()), strict=True))
