"""A plan: one way to do a job, with its cost known before it runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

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
    """With an infinite size, planning was given up, and the time is a lower bound."""
    time, megabytes = (f"{float(f'{amount:.2g}'):g}" for amount in (seconds, size / 1e6))
    return f"over {time} s" if size == inf else f"about {time} s and {megabytes} MB"
