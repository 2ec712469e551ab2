"""What ``fit`` computes: each number by the cheapest route that was allowed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.cli.fit_report import JSON_DIGITS, SHOWN_DIGITS, Quantity, Report
from symbayes.errors import InputError, NoExactFormError, TooExpensiveError
from symbayes.files.model_file import ModelFile
from symbayes.numbers.labelled import label_text
from symbayes.numbers.results import Proven, is_symbolic
from symbayes.numbers.scalars import normal, read_rational
from symbayes.numbers.vectors import Matrix, Vector
from symbayes.posterior.covariance import covariances
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.precision import Compute, evaluate, evaluate_roots

Query: TypeAlias = Callable[..., Any]

# Exact work of a second may be estimated at several.
_QUICK_SECONDS = 3
# Where the budget allows, two more than are shown, so that the last digit shown is rounded well.
_DIGITS = SHOWN_DIGITS + 2
_VECTORS: dict[str, Sequence[Any]] = {
    "fixed-ratio": ("theta", "lambda", "psi"),
    "censored": ("theta",),
}


@dataclass
class Route:
    """Without ``digits`` or ``exact``, values are exact where that is quick, and else proven."""

    posterior: Posterior
    digits: int | None = None
    exact: bool = False
    notes: list[str] = field(default_factory=list)
    is_short: bool = False

    def ask(self, query: Query) -> Any:
        """``query`` takes a posterior, and the digits to prove or None."""
        if self.exact or self.digits:
            return query(self.posterior, self.digits)
        with suppress(TooExpensiveError, NoExactFormError):
            return query(self._within(_QUICK_SECONDS), None)
        return self._most_digits(query)

    def _within(self, seconds: float) -> Posterior:
        budget = self.posterior.request.budget
        return self.posterior.with_budget(replace(budget, seconds=min(budget.seconds, seconds)))

    def _most_digits(self, query: Query) -> Any:
        whole = self.posterior.request.budget.seconds
        for digits in (_DIGITS, SHOWN_DIGITS, 4, 3):
            # Once a query has fallen short, the others must not each fill the budget.
            in_full = digits == SHOWN_DIGITS and not self.is_short
            with suppress(TooExpensiveError):
                return query(self._within(whole if in_full else whole / 4), digits)
            self.is_short |= in_full
        return query(self.posterior, 2)

    def values(self, compute: Compute) -> list[Any]:
        def query(posterior: Posterior, digits: int | None) -> list[Any]:
            # Rationals stay FLINT's: importing SymPy takes longer than most fits.
            if digits is None:
                found = list(compute(posterior.request))
                if all(type(value) is fmpq for value in found):
                    return found
            return evaluate(compute, digits, posterior.request)

        return self.ask(query)

    def moments(self, of: Any) -> dict[str, list[Any]]:
        distribution, request = self.posterior.distribution, self.posterior.request
        polynomials = distribution.select(of).polynomials
        spread = partial(covariances, distribution, [(f, f) for f in polynomials])
        # The spreads come first, as the means are then known.
        try:
            variances = self.values(spread)
        except TooExpensiveError:
            if self.exact or self.digits:
                raise
            self.notes.append("A standard deviation that is left out is past the budget.")
            return {"mean": self.values(partial(distribution.moments, polynomials))}
        if isinstance(variances[0], Proven):
            sds = evaluate_roots(spread, variances[0].digits, request)
        else:
            digits = None if any(map(is_symbolic, variances)) else JSON_DIGITS + 2
            sds = evaluate_roots(lambda _: list(map(normal, variances)), digits, request)
        means = self.values(partial(distribution.moments, polynomials))
        return {"mean": means, "sd": sds, "variance": variances}

    def interval(self, variable: str, level: Any) -> Any:
        def query(posterior: Posterior, digits: int) -> Any:
            return posterior.marginal(variable).interval(level, digits=digits)

        return query(self.posterior, self.digits) if self.digits else self._most_digits(query)

    def probability(self, event: str) -> Any:
        return self.ask(lambda posterior, digits: posterior.probability(event, digits))

    def constants(self) -> dict[str, Any]:
        found = {}
        computes = {
            "normalizing_constant": lambda r: [self.posterior.distribution.constant(r)],
            "evidence": lambda r: [self.posterior.evidence_value(r)],
        }
        for name, compute in computes.items():
            try:
                found[name] = self.values(compute)[0]
            except InputError:
                # An improper prior has neither, and counts of no stated experiment no evidence.
                break
            except (TooExpensiveError, NoExactFormError):
                self.notes.append(f"The {name.replace('_', ' ')} is past the budget.")
                break
        return found


class Approximation(Route):
    def __init__(self, posterior: Posterior, name: str, draws: int, seed: int) -> None:
        super().__init__(posterior)
        self.name = name
        if name == "sample":
            self.result = posterior.sample(draws, seed)
        else:
            self.result = posterior.laplace() if name == "laplace" else posterior.quasi_bayes()

    def moments(self, of: Any) -> dict[str, list[Any]]:
        return {"mean": _flat(self.result.mean(of)), "sd": _flat(self.result.sd(of))}

    def interval(self, variable: str, level: Any) -> Any:
        raise InputError("--interval is not approximated: leave out --approximate")

    def probability(self, event: str) -> Any:
        if self.name != "sample":
            raise InputError(f"{self.name} gives no probabilities: use --approximate sample")
        return self.result.probability(event)

    def constants(self) -> dict[str, Any]:
        return {}


def wanted(file: ModelFile, of: Sequence[str]) -> list[Any]:
    """None stands for the model's own first vector."""
    return list(of or file.show or _VECTORS.get(file.kind, [None]))


def fit(
    file: ModelFile, route: Route, of: Sequence[str], events: Sequence[str], level: str | None
) -> Report:
    share = None if level is None else read_rational(level, "--interval")
    if share is not None and not 0 < share < 1:
        raise InputError(f"--interval: give a level between 0 and 1, such as 0.95, not {level}")
    # Every name is checked before anything is computed.
    selections = [(each, route.posterior.distribution.select(each)) for each in wanted(file, of)]
    probabilities = {event: route.probability(event) for event in events}
    quantities = []
    for each, chosen in selections:
        columns = route.moments(each)
        for i, name in enumerate(chosen.layout.variables):
            numbers = {column: values[i] for column, values in columns.items()}
            if share is not None:
                numbers["lower"], numbers["upper"] = route.interval(name, share)
            quantities.append(Quantity(name, label_text(chosen.labels[i]), numbers))
    constants = route.constants()
    return Report(
        file,
        quantities,
        probabilities,
        constants,
        route.digits,
        route.exact,
        route.name if isinstance(route, Approximation) else None,
        level,
        [*file.notes, *route.posterior.notes, *dict.fromkeys(route.notes)],
    )


def _flat(values: Any) -> list[Any]:
    if isinstance(values, Matrix):
        return [value for row in values.rows for value in row]
    return list(values) if isinstance(values, Vector) else [values]
