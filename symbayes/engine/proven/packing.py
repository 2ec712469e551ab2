"""Sending balls to other processes. They do not pickle, and a worker has its own precision."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from typing import Any

from flint import arb, ctx


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, arb):
            return _ball, (value.mid().man_exp(), value.rad().man_exp())
        return NotImplemented


def _ball(middle: tuple[int, int], radius: tuple[int, int]) -> arb:
    return arb(middle, radius)


def pack(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def unpack(data: bytes) -> Any:
    return pickle.loads(data)


def run_packed(function: Callable[..., Any], precision: int, arguments: bytes) -> bytes:
    with ctx.workprec(precision):
        return pack(function(*unpack(arguments)))
