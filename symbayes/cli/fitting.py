"""What ``fit`` computes: each number by the cheapest route that was allowed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from symbayes.cli.fit_report import SHOWN_DIGITS, Quantity, Report
from symbayes.errors import InputError, NoExactFormError, TooExpensiveError
from symbayes.files.model_file import ModelFile
from symbayes.numbers.labelled import label_text
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.vectors import Matrix, Vector
from symbayes.posterior.posterior import Posterior

Query: TypeAlias = Callable[..., Any]

# Exact work of a second may be estimated at several.
_QUICK_SECONDS = 3
# Two more than are shown, so that the last digit shown is rounded well.
_DIGITS = SHOWN_DIGITS + 2
_VECTORS = {"fixed-ratio": ("theta", "lambda", "psi"), "censored": ("theta",)}


@dataclass
class Route:
    """Without ``digits`` or ``exact``, values are exact where that is quick, and else proven."""

    posterior: Posterior
    digits: int | None = None
    exact: bool = False
    notes: list[str] = field(default_factory=list)

    def ask(self, query: Query) -> Any:
        """``query`` takes the posterior, and ``digits``."""
        if self.exact or self.digits:
            return query(self.posterior, digits=self.digits)
        budget = self.posterior.request.budget
        quick = replace(budget, seconds=min(budget.seconds, _QUICK_SECONDS))
        try:
            return query(self.posterior.with_budget(quick), digits=None)
        except (TooExpensiveError, NoExactFormError):
            return query(self.posterior, digits=_DIGITS)

    def moments(self, of: Any) -> dict[str, Any]:
        # The spreads come first, as the means are then known.
        sd = self.ask(lambda posterior, digits: posterior.sd(of, digits))
        return {"mean": self.ask(lambda posterior, digits: posterior.mean(of, digits)), "sd": sd}

    def interval(self, variable: str, level: Any) -> Any:
        return self.posterior.marginal(variable).interval(level, digits=self.digits or _DIGITS)

    def probability(self, event: str) -> Any:
        return self.ask(lambda posterior, digits: posterior.probability(event, digits))

    def constants(self) -> dict[str, Any]:
        found = {}
        for query in (Posterior.normalizing_constant, Posterior.evidence):
            try:
                found[query.__name__] = self.ask(query)
            except (InputError, TooExpensiveError, NoExactFormError) as error:
                self.notes.append(f"No {query.__name__.replace('_', ' ')}: {error}")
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

    def moments(self, of: Any) -> dict[str, Any]:
        return {"mean": self.result.mean(of), "sd": self.result.sd(of)}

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
        columns = {name: _flat(values) for name, values in route.moments(each).items()}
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
        [*file.notes, *route.posterior.notes, *route.notes],
    )


def _flat(values: Any) -> list[Any]:
    if isinstance(values, Matrix):
        return [value for row in values.rows for value in row]
    return list(values) if isinstance(values, Vector) else [values]
