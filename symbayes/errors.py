"""Every error that symbayes raises on purpose."""

from typing import Any


class SymbayesError(Exception):
    """The base of all errors below."""


class InputError(SymbayesError, ValueError):
    """The input is wrong. The message says where, and what to do."""


class ImproperError(InputError):
    """An integral diverges, so the distribution that it would normalise does not exist."""


class InfeasibleModelError(SymbayesError):
    """No positive lambda satisfies Z lambda = 1. ``certificate`` proves it."""

    def __init__(self, message: str, certificate: Any = None) -> None:
        super().__init__(message)
        self.certificate = certificate


class TooExpensiveError(SymbayesError):
    """The job is estimated to exceed its budget."""


class NoExactFormError(SymbayesError):
    """The value has no exact form that symbayes can give."""
