"""The sum over a box as a chain of conditional tables, in balls or in floating point.

Floating point works in logs, on positive terms only, and carries a bound on its rounding.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np
from flint import arb

from symbayes.engine.plan import NotApplicable
from symbayes.engine.proven.grid import Nodes
from symbayes.engine.proven.problem import Power, Problem
from symbayes.engine.proven.survey import SAFE_RANGE
from symbayes.numbers.balls import to_ball

# NumPy's exp, log and log1p are allowed 4 ulp, which is 8 units of rounding.
_LIBRARY = 8
# In a pass through a bucket: a query's factor, the products and the divisions.
_PASSING_STEPS = 8
# A pairwise sum of up to 2^48 terms ends a pass.
_LAST_STEPS = 48
# Entries less likely than this may have a large rounding error, and are bounded absolutely.
_RARE = 1e-45


class OutOfRange(NotApplicable):
    """The box holds numbers that floating point cannot."""


@dataclass(frozen=True)
class Chain:
    """The terms sum to ``total``. Given the rest of its bucket, an axis has odds ``tables[i]``.

    ``sums[i]`` are their sums. The chain's terms are within a relative ``error`` of the true ones,
    but for some that hold less than ``floor`` of the total. A pass along the chain is rounded by
    at most ``passing`` times the mean of what it passes, taken with positive signs.
    """

    total: arb
    tables: list[np.ndarray]
    sums: list[np.ndarray]
    outer: list[np.ndarray]
    error: float = 0.0
    floor: float = 0.0
    passing: float = 0.0


def to_array(balls: list[arb], kind: Any) -> np.ndarray:
    """Each ball to within one unit of rounding, or 2^-1070 if it underflows."""
    if kind is object:
        return np.array(balls, dtype=object)
    if min(ball.rel_accuracy_bits() for ball in balls) < 74:
        raise OutOfRange("the nodes are not precise enough")
    heads = [float(ball) for ball in balls]
    tails = [float(ball - head) for ball, head in zip(balls, heads, strict=True)]
    return np.array(heads, dtype=kind) + np.array(tails, dtype=kind)


def to_exact(value: Any) -> arb:
    if isinstance(value, arb):
        return value
    numerator, denominator = value.as_integer_ratio()
    return arb(numerator) / denominator


def _outer(problem: Problem, tables: list[np.ndarray], sums: list[np.ndarray]) -> list[np.ndarray]:
    """For each bucket, the probabilities of the axes that it is conditioned on."""
    outer = [np.ones((), dtype=table.dtype) for table in tables]
    for i, bucket in reversed(list(enumerate(problem.buckets))):
        if bucket.children:
            joint = tables[i] * (outer[i] / sums[i])
            for c in bucket.children:
                summed = bucket.outside(problem.buckets[c].scope)
                outer[c] = joint.sum(axis=summed) if summed else joint
    return outer


def _gather(inputs: list[np.ndarray], table: np.ndarray, join: np.ufunc) -> None:
    """Tables of one shape are joined as they come, so that many powers take no more memory."""
    alike = next((i for i, each in enumerate(inputs) if each.shape == table.shape), None)
    inputs.append(table if alike is None else join(inputs.pop(alike), table))


def ball_chain(problem: Problem, points: list[Nodes]) -> Chain:
    raised = cache(lambda axis, e: to_array([x**e for x, _ in points[axis]], object))

    def ball_table(power: Power) -> np.ndarray:
        base = power.evaluate(
            power.coefficients, lambda i, e, v: power.along(i, raised(power.axes[i], e)) * v, add
        )
        n = to_ball(power.power)
        return base**n if abs(power.n) < 2**16 else np.exp(np.log(base) * n)

    tables, sums, total = [], list[np.ndarray](), arb(1)
    for bucket, nodes in zip(problem.buckets, points, strict=True):
        inputs = [bucket.place(to_array([w.exp() for _, w in nodes], object), bucket.scope[:1])]
        inputs += [bucket.place(sums[c], problem.buckets[c].scope[1:]) for c in bucket.children]
        for each in bucket.powers:
            _gather(inputs, bucket.place(ball_table(each), each.axes), np.multiply)
        tables.append(reduce(np.multiply, sorted(inputs, key=np.size)))
        sums.append(np.asarray(tables[-1].sum(axis=0), dtype=object))
        total *= sums[-1][()] if len(bucket.scope) == 1 else 1
    outer = _outer(problem, tables, sums) if len(problem.keys) > 1 else []
    return Chain(total, tables, sums, outer)


def float_chain(problem: Problem, points: list[Nodes], kind: Any) -> Chain:
    """Every input of a bucket is scaled to at most 1, so that no logs cancel in their sum."""
    scaled = _Scaled(problem, points, kind)
    tables, sums, tops, messages = [], [], [], list[np.ndarray]()
    log_total, units, steps, crude, passing = arb(0), 0.0, [], 0.0, 0.0
    for bucket, nodes in zip(problem.buckets, scaled.points, strict=True):
        # The shift keeps each log away from zero, where a ball has no relative accuracy.
        shift = max(w.mid() for _, w in nodes) + 1
        inputs = [bucket.place(to_array([w - shift for _, w in nodes], kind), bucket.scope[:1])]
        inputs += [bucket.place(messages[c], problem.buckets[c].scope[1:]) for c in bucket.children]
        log_total += shift
        for each in bucket.powers:
            table, shift, error = scaled.log_table(each)
            _gather(inputs, bucket.place(table, each.axes), np.add)
            log_total, units = log_total + shift, units + error
        table = reduce(np.add, sorted(inputs, key=np.size))
        top = table.max(axis=0)
        terms = 1 + len(bucket.children) + len(bucket.powers)
        steps.append(_LIBRARY + 4 + terms)
        crude += steps[-1] * (1 - float(table.min()))
        table -= top
        tables.append(np.exp(table, out=table))
        sums.append(table.sum(axis=0))
        message = np.asarray(top + np.log(sums[-1]))
        log_total += to_exact(message.max())
        messages.append(np.asarray(message - message.max()))
        tops.append(top)
        # The exp, the sum, and its log, which is at most that of the number of nodes.
        units += len(nodes) + terms + (_LIBRARY + 2) * (1 + np.log(len(nodes)))
        passing += 2 * len(nodes) + 3 * len(bucket.children) + _PASSING_STEPS
        passing += _LAST_STEPS * (len(bucket.scope) == 1)
    outer = _outer(problem, tables, sums)
    for i, bucket in enumerate(problem.buckets):
        size = float(np.where(outer[i] > _RARE, -tops[i], 0).max()) - np.log(_RARE)
        units += steps[i] * size
        passing += sum(tables[i].size / sums[c].size for c in bucket.children)
    unit = float(np.finfo(kind).eps) / 2
    if (units + crude + passing) * unit > 0.1:
        raise OutOfRange("rounding in floating point is too large")
    floor = 8 * _RARE * sum(table.size for table in tables)
    return Chain(
        log_total.exp(), tables, sums, outer, 1.2 * units * unit, floor, 1.2 * passing * unit
    )


class _Scaled:
    """Polynomials over their value at the top corner of the box.

    One that grows nearly as x^degree leaves that to the weights, where it cancels in balls.
    """

    def __init__(self, problem: Problem, points: list[Nodes], kind: Any) -> None:
        self.kind, self.ratios = kind, cache(self._ratios)
        low, high = np.array([[float(nodes[k][0].log()) for nodes in points] for k in (0, -1)])
        self.rising = {each: each.rising(low, high) for each in problem.powers}
        self.points = list(points)
        for i, axis in enumerate(problem.axes):
            moved = [each for each in axis.powers if self.rising[each][each.axes.index(i)]]
            if moved:
                degree = sum(to_ball(each.power) * each.degrees[i] for each in moved)
                self.points[i] = [(x, w + degree * x.log()) for x, w in points[i]]

    def _ratios(self, axis: int, inverse: bool, exponent: int, lack: bool) -> np.ndarray:
        """(x / top)^exponent, or what that lacks of 1. With ``inverse``, 1 / x stands for x."""
        order = -1 if inverse else 1
        *others, (top, _) = self.points[axis][::order]
        ratios = [(x / top) ** (order * exponent) for x, _ in others]
        balls = [*(1 - r for r in ratios), arb(0)] if lack else [*ratios, arb(1)]
        return to_array(balls[::order], self.kind)

    def _terms(self, power: Power, inverse: tuple[bool, ...], end: int) -> list[arb]:
        corner = [
            1 / self.points[axis][-1 - end][0] if flipped else self.points[axis][end][0]
            for axis, flipped in zip(power.axes, inverse, strict=True)
        ]
        terms = list(power.coefficients)
        for k, row in enumerate(power.exponents.tolist()):
            for x, exponent in zip(corner, row, strict=True):
                terms[k] = terms[k] * x**exponent if exponent else terms[k]
        return terms

    def log_table(self, power: Power) -> tuple[np.ndarray, arb, float]:
        """Logs at most 0, their shift, and in units the rounding that is not relative to them."""
        inverse = self.rising[power]
        power = power.inverted(inverse)
        terms = self._terms(power, inverse, -1)
        top = sum(terms, arb(0))
        spread = float((top / sum(self._terms(power, inverse, 0), arb(0))).log())
        if not spread < SAFE_RANGE:
            raise OutOfRange("a factor spans more than floating point can hold")
        shares = to_array([term / top for term in terms], self.kind)
        steps = 1 + 2 * int((power.exponents > 0).sum(axis=1).max())
        steps += min(len(terms) - 1, sum(power.degrees.values()))

        def ratio(depth: int, exponent: int, lack: bool = False) -> np.ndarray:
            return power.along(
                depth, self.ratios(power.axes[depth], inverse[depth], exponent, lack)
            )

        if spread < 0.25:
            # In a narrow box it is what the polynomial lacks of its top that has the digits.
            _, change = power.evaluate(
                [(-share, 0) for share in shares],
                lambda i, e, v: (v[0], v[0] * ratio(i, e, True) + v[1] * ratio(i, e)),
                lambda a, b: (a[0] + b[0], a[1] + b[1]),
            )
            table, error = np.log1p(change, out=change), 3 * steps * spread
        else:
            table = power.evaluate(shares, lambda i, e, v: v * ratio(i, e), add)
            table, error = np.log(table, out=table), steps
        n = to_ball(power.power)
        table *= to_array([n], self.kind)[0]
        shift = n * top.log()
        if power.n < 0:
            largest = table.max()
            table -= largest
            shift, error = shift + to_exact(largest), error + (_LIBRARY + 2) * spread
        return table, shift, abs(power.n) * error
