"""What is asked of the engine besides the integrand: precision, budget and workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from symbayes.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import sympy
    from flint import arb, fmpq

Value: TypeAlias = "fmpq | sympy.Expr | arb"
Progress: TypeAlias = Callable[[str, float], None]
"""Called now and then with what is running, and the fraction of it that is done."""


@cache
def _half_of_memory() -> float:
    import psutil

    return float(psutil.virtual_memory().total) / 2


@dataclass(frozen=True)
class Budget:
    """The most that one query may be estimated to need. A plain number means seconds."""

    seconds: float = 60.0
    bytes: float = field(default_factory=_half_of_memory)

    def __post_init__(self) -> None:
        for unit, amount in (("seconds", self.seconds), ("bytes", self.bytes)):
            if not isinstance(amount, Real) or not amount > 0:
                raise InputError(f"budget: {unit} must be a positive number, not {amount!r}")

    @classmethod
    def read(cls, value: Any) -> Budget:
        if value is None:
            return cls()
        return value if isinstance(value, Budget) else cls(value)


@dataclass(frozen=True)
class Request:
    """``bits`` is None for exact values, or else the relative precision that balls aim at."""

    bits: int | None = None
    budget: Budget = field(default_factory=Budget)
    executor: Executor | None = None
    progress: Progress | None = None
    to_beat: float = float("inf")
    """The seconds of the best plan so far. A method may stop planning once it is far behind."""

    def at(self, bits: int | None) -> Request:
        return replace(self, bits=bits)

    def report(self, task: str, fraction: float) -> None:
        if self.progress is not None:
            self.progress(task, fraction)
