"""The other things that a source may mean by "the constant"."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.engine.integral import Integral, ratios, working_precision
from symbayes.engine.integrand import Integrand
from symbayes.engine.request import Request, Value
from symbayes.errors import InputError
from symbayes.numbers.scalars import is_negative, normal
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.precision import evaluate
from symbayes.reference.queries import Query

Scaling: TypeAlias = Callable[[int | None], Any]
"""A factor, exactly or to so many digits."""

_LOGARITHMS = {
    None: "",
    "log": "the natural logarithm of ",
    "log10": "the base-10 logarithm of ",
    "log2": "the base-2 logarithm of ",
}


def conventions(posterior: Posterior, query: Query) -> Iterator[tuple[str, Query, Scaling]]:
    """Each in words, as a query and as a factor on its answer. The simplest come first."""
    has_coefficient = query.name == "evidence"

    @cache
    def scaling(toggled: bool, lebesgue: bool, digits: int | None) -> Any:
        def compute(request: Request) -> list[Value]:
            value = _prior_mass(posterior, request) if lebesgue else fmpq(1)
            coefficient = _coefficient(posterior, request) if toggled else fmpq(1)
            with working_precision(request):
                return [value / coefficient if has_coefficient else value * coefficient]

        return evaluate(compute, digits, posterior.request)[0]

    logarithms = dict.fromkeys([query.logarithm, *_LOGARITHMS])
    for logarithm, lebesgue, toggled in product(logarithms, (False, True), (False, True)):
        words = [_LOGARITHMS.get(logarithm, _LOGARITHMS["log"]), "the constant"]
        if toggled:
            words.append(f" with{'out' * has_coefficient} the multinomial coefficient")
        if lebesgue:
            words.append(f"{',' * toggled} for Lebesgue measure in place of the normalised prior")
        for sign in ("", "minus ") if logarithm else ("",):
            changed = replace(query, logarithm=logarithm, negated=bool(sign))
            if changed != query or toggled or lebesgue:
                yield sign + "".join(words), changed, partial(scaling, toggled, lebesgue)


def _coefficient(posterior: Posterior, request: Request) -> Value:
    try:
        samples = posterior.experiment.arrangements(posterior.counts)
    except InputError:
        # There is no evidence, but a source may still have treated the counts as one sample.
        samples = [list(posterior.counts.values())]
        if any(map(is_negative, samples[0])):
            raise
    # N! / prod n! is B(N + 1, 1, ..., 1) / B(n + 1).
    return ratios(((_beta([sum(n), *[0] * (len(n) - 1)]), _beta(n)) for n in samples if n), request)


def _beta(counts: Sequence[Any]) -> list[Integral]:
    return [Integral(Integrand(({str(i): normal(n + 1) for i, n in enumerate(counts)},)))]


def _prior_mass(posterior: Posterior, request: Request) -> Value:
    """What the prior's density is divided by: for flat priors, the volume of the simplices."""
    distribution, unit = posterior.distribution, [Integral(Integrand(()))]
    priors = (distribution.prior_pieces(part) for part in distribution.parts)
    return ratios((([piece.integral for piece in prior], unit) for prior in priors), request)
