"""A plan: one way to do a job, with its cost known before it runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from symbayes.engine.request import Budget, Value


class NotApplicable(Exception):
    """A method found, while running, that it cannot finish. The next plan is tried."""


@dataclass(frozen=True)
class Plan:
    """``run`` gives, for each query q, E[q * prod f^n] under the core's Dirichlet blocks."""

    method: str
    seconds: float
    bytes: float
    run: Callable[[], list[Value]]
    detail: str = ""

    def fits(self, budget: Budget) -> bool:
        return self.seconds <= budget.seconds and self.bytes <= budget.bytes

    def __str__(self) -> str:
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.method}{detail}: {describe_cost(self.seconds, self.bytes)}"


def describe_cost(seconds: float, size: float) -> str:
    return f"about {float(f'{seconds:.2g}'):g} s and {float(f'{size / 1e6:.2g}'):g} MB"
