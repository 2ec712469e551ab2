"""Scalars as balls: enclosures at FLINT's current precision."""

from __future__ import annotations

from math import prod
from typing import Any

from flint import arb, fmpq, fmpz

from symbayes.errors import InputError

_CONSTANTS = {"Pi": "pi", "Exp1": "const_e", "EulerGamma": "const_euler"}
_FUNCTIONS = {"exp", "log", "gamma", "sin", "cos", "tan", "atan"}


def to_ball(value: Any) -> arb:
    """SymPy's own evaluation is not proven, so its expressions are walked here."""
    if isinstance(value, arb | fmpq | fmpz | int):
        return arb(value)
    if value.free_symbols:
        names = ", ".join(sorted(map(str, value.free_symbols)))
        raise InputError(f"this needs numbers, not symbols: give a value to {names}")
    if value.is_Rational:
        return arb(fmpq(value.p, value.q))
    kind = type(value).__name__
    if kind in _CONSTANTS:
        return getattr(arb, _CONSTANTS[kind])()
    parts = [to_ball(argument) for argument in value.args]
    if value.is_Add:
        return sum(parts, arb(0))
    if value.is_Mul:
        return prod(parts)
    if value.is_Pow:
        return parts[0] ** parts[1]
    if kind in _FUNCTIONS:
        return getattr(parts[0], kind)()
    raise InputError(
        f"{value} cannot be enclosed: write it with rationals, roots, pi, E and "
        + ", ".join(sorted(_FUNCTIONS))
    )
