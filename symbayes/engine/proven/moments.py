"""Many monomials from one chain of tables. Those that begin alike share their messages."""

from __future__ import annotations

from functools import cache, reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from symbayes.engine.proven.grid import Nodes
from symbayes.engine.proven.problem import Key, Problem
from symbayes.engine.proven.spreads import Part
from symbayes.engine.proven.tables import Chain, ball_chain, float_chain, to_array, to_exact


class _Factor(NamedTuple):
    """A key's values on one axis are ``scale`` times ``values``, or times 1 + ``values``."""

    values: np.ndarray
    scale: arb


def box_sums(problem: Problem, points: list[Nodes], kind: Any, centred: bool = False) -> Part:
    """The sum over a box for each key, in a floating type or (with ``object``) in balls.

    With ``centred``, keys that vary little keep the digits that a variance would cancel.
    """
    with np.errstate(under="ignore"):
        chain = (
            ball_chain(problem, points) if kind is object else float_chain(problem, points, kind)
        )
        passes = _Passes(problem, points, chain, kind)
        means = [passes.mean(key, centred and kind is not object) for key in problem.keys]
        return Part([chain.total * mean for mean in means], chain.error)


class _Passes:
    def __init__(self, problem: Problem, points: list[Nodes], chain: Chain, kind: Any) -> None:
        self.problem, self.points, self.chain, self.kind = problem, points, chain, kind
        self.messages: dict[tuple[int, Key, bool], np.ndarray] = {}
        self.values, self.marginal = cache(self._values), cache(self._marginal)
        self.plain, self.centred = cache(self._plain), cache(self._centred)

    def _values(self, axis: int, i: int, j: int) -> list[arb]:
        if self.problem.axes[axis].total is None:
            return [x**i for x, _ in self.points[axis]]
        return [x**i / (1 + x) ** (i + j) for x, _ in self.points[axis]]

    def _marginal(self, axis: int) -> np.ndarray:
        table, weights = self.chain.tables[axis], self.chain.outer[axis] / self.chain.sums[axis]
        return np.einsum("ij,j->i", table.reshape(len(table), -1), np.ravel(weights))

    def _plain(self, *part: int) -> _Factor:
        top = max(v.upper() for v in self.values(*part))
        return _Factor(to_array([v / top for v in self.values(*part)], self.kind), top)

    def _centred(self, *part: int) -> tuple[_Factor, float, float, float]:
        """Also the mean size of the deviations, their largest, and their largest radius."""
        plain, odds = self.plain(*part), self.marginal(part[0])
        centre = (plain.scale * max(float(odds @ plain.values), 1e-9)).mid()
        balls = [v / centre - 1 for v in self.values(*part)]
        values = to_array([ball.mid() for ball in balls], self.kind)
        radius = max(float(ball.rad()) for ball in balls)
        return _Factor(values, centre), float(odds @ abs(values)), float(abs(values).max()), radius

    def mean(self, key: Key, centred: bool) -> arb:
        chain = self.chain
        floor = arb(0, chain.floor) * prod(self.plain(*part).scale for part in key)
        if centred and key:
            factors, sizes, largest, radii = zip(*(self.centred(*p) for p in key), strict=True)
            # Taken with positive signs, prod (1 + d) - 1 is at most growth * sum d.
            growth = 1.25 * prod(1 + each for each in largest)
            if growth * sum(sizes) < 1:
                error = growth * (chain.passing * sum(sizes) + sum(radii) + chain.floor)
                value = self._pass(key, factors, True) + arb(0, error)
                return value * prod(each.scale for each in factors) + floor
        factors = tuple(self.plain(*part) for part in key)
        value = self._pass(key, factors, False) * arb(1, chain.passing if key else 0)
        return value * prod(each.scale for each in factors) + floor

    def _pass(self, key: Key, factors: tuple[_Factor, ...], centred: bool) -> arb:
        buckets, chain, messages = self.problem.buckets, self.chain, self.messages
        waiting: dict[int, list[tuple[int, Key, bool]]] = {part[0]: [] for part in key}
        own = {part[0]: (part, each.values) for part, each in zip(key, factors, strict=True)}
        value = arb(1)
        while waiting:
            i = min(waiting)
            bucket, arrived = buckets[i], waiting.pop(i)
            below = sorted(part for _, each, _ in arrived for part in each)
            name = i, (*below, own[i][0]) if i in own else tuple(below), centred
            if name not in messages:
                inputs = [bucket.place(messages[m], buckets[m[0]].scope[1:]) for m in arrived]
                inputs += [bucket.place(own[i][1], (i,))] if i in own else []
                joined = reduce(_compound if centred else np.multiply, inputs)
                product = np.einsum("i...,i...->...", chain.tables[i], joined)
                messages[name] = np.asarray(product / chain.sums[i], dtype=self.kind)
            if waiting and len(bucket.scope) > 1:
                waiting.setdefault(bucket.scope[1], []).append(name)
            else:
                value *= centred + to_exact(_pairwise(np.ravel(messages[name] * chain.outer[i])))
        return value


def _compound(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(1 + a) (1 + b) - 1."""
    return a + b + a * b


def _pairwise(values: np.ndarray) -> Any:
    """A sum in which each term is rounded once for each halving."""
    while len(values) > 1:
        half = len(values) // 2
        values = np.concatenate([values[:half] + values[half : 2 * half], values[2 * half :]])
    return values[0]
