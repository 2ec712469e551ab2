"""Many monomials from one chain of tables. Those that begin alike share their messages."""

from __future__ import annotations

from functools import cache, reduce
from typing import Any

import numpy as np
from flint import arb

from symbayes.engine.proven.grid import Nodes
from symbayes.engine.proven.problem import Key, Problem
from symbayes.engine.proven.tables import Chain, ball_chain, float_chain, to_array, to_exact


def box_sums(problem: Problem, points: list[Nodes], kind: Any) -> list[arb]:
    """The sum over a box for each key, in a floating type or (with ``object``) in balls."""
    with np.errstate(under="ignore"):
        if kind is object:
            return _key_sums(problem, points, ball_chain(problem, points), kind)
        return _key_sums(problem, points, float_chain(problem, points, kind), kind)


def _key_sums(problem: Problem, points: list[Nodes], chain: Chain, kind: Any) -> list[arb]:
    buckets = problem.buckets
    messages: dict[tuple[int, Key], np.ndarray] = {}

    @cache
    def factor(axis: int, i: int, j: int) -> tuple[np.ndarray, arb]:
        """Values at most 1, and their scale."""
        values = [x**i for x, _ in points[axis]]
        if problem.axes[axis].total is not None:
            values = [
                v / (1 + x) ** (i + j) for v, (x, _) in zip(values, points[axis], strict=True)
            ]
        top = max(v.upper() for v in values)
        return to_array([v / top for v in values], kind), top

    def mean(key: Key) -> tuple[arb, arb]:
        waiting: dict[int, list[tuple[int, Key]]] = {part[0]: [] for part in key}
        own = {part[0]: part for part in key}
        value, scale = arb(1), arb(1)
        while waiting:
            i = min(waiting)
            bucket, arrived = buckets[i], waiting.pop(i)
            below = tuple(sorted(part for _, each in arrived for part in each))
            if i in own:
                below, scale = (*below, own[i]), scale * factor(*own[i])[1]
            message = messages.get((i, below))
            if message is None:
                inputs = [bucket.place(messages[m], buckets[m[0]].scope[1:]) for m in arrived]
                inputs += [bucket.place(factor(*own[i])[0], (i,))] if i in own else []
                product = np.einsum("i...,i...->...", chain.tables[i], reduce(np.multiply, inputs))
                message = messages[i, below] = np.asarray(product / chain.sums[i], dtype=kind)
            if waiting and len(bucket.scope) > 1:
                waiting.setdefault(bucket.scope[1], []).append((i, below))
            else:
                value *= to_exact(_pairwise(np.ravel(message * chain.outer[i])))
        return value, scale

    relative = arb(1, chain.error)
    return [
        chain.total * scale * (value * relative + arb(0, chain.floor))
        for value, scale in map(mean, problem.keys)
    ]


def _pairwise(values: np.ndarray) -> Any:
    """A sum in which each term is rounded fewer than 64 times."""
    while len(values) > 1:
        half = len(values) // 2
        values = np.concatenate([values[:half] + values[half : 2 * half], values[2 * half :]])
    return values[0]
