"""What big-number arithmetic costs, in seconds on one core. The planner's estimates use these."""

from __future__ import annotations

from math import log2
from typing import Any

CALL = 7e-8
"""One arithmetic operation on small numbers, made from Python."""


def real(count: Any) -> float:
    """A count as a float. Sizes far past any budget are all alike, and must not overflow."""
    return float(min(int(count), 10**60))


def add(bits: float) -> float:
    return CALL + bits * 1.2e-11


def multiply(bits: float, other: float | None = None) -> float:
    small, large = sorted((max(bits, 64.0), max(bits if other is None else other, 64.0)))
    words = small / 64
    balanced = min(4e-10 * words**2, 2.4e-9 * words**1.5, 1.2e-8 * words * log2(words + 2))
    return add(large) + balanced * large / small


def gcd(bits: float) -> float:
    return multiply(bits) * max(3.0, log2(bits / 64 + 2))


def storage(count: float, bits: float) -> float:
    """Bytes for that many numbers, each a Python object."""
    return count * (56 + bits / 8)
