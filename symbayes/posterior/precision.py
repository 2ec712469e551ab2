"""The contract for every number: the exact value, or digits that are proven, or an error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil, log2
from numbers import Integral
from time import monotonic
from typing import Any

from flint import arb, ctx, fmpq

from symbayes import limits
from symbayes.engine.request import Request, Value
from symbayes.errors import InputError, NoExactFormError, TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.results import exact, exact_sqrt, proven
from symbayes.numbers.scalars import is_negative, normal

Compute = Callable[[Request], Sequence[Value]]

# Precision is raised until it is this many bits past the digits asked for.
_MOST_EXTRA_BITS = 2000
# While a ball holds a rounding boundary, these further bits are tried, to settle the last digit.
_ROUNDING_BITS = (0, 8, 40)
_ROUNDING_SECONDS = 2.0


def read_digits(digits: Any) -> int:
    if isinstance(digits, bool) or not isinstance(digits, Integral):
        raise InputError(f"digits must be a whole number, not {digits!r}")
    if not 1 <= int(digits) <= limits.DIGITS:
        raise InputError(f"digits must be from 1 to {limits.DIGITS}")
    return int(digits)


def evaluate(compute: Compute, digits: int | None, request: Request) -> list[Any]:
    """SymPy values, or with ``digits`` mpmath values of relative error below 10^-digits."""
    if digits is None:
        return [_present(value) for value in compute(request.at(None))]
    return _prove(compute, digits, request, lambda ball: ball)


def evaluate_roots(compute: Compute, digits: int | None, request: Request) -> list[Any]:
    """As ``evaluate``, for the square roots of the values' sizes, with the values' signs."""
    if digits is None:
        squares = [_tidy(value) for value in compute(request.at(None))]
        return [-exact_sqrt(-v) if is_negative(v) else exact_sqrt(v) for v in squares]
    return _prove(compute, digits, request, lambda v: -(-v).sqrt() if v < 0 else v.sqrt())


def _prove(
    compute: Compute, digits: int, request: Request, finish: Callable[[arb], arb]
) -> list[Any]:
    digits = read_digits(digits)
    goal = ceil(digits * log2(10)) + 3
    values: list[Any] = []
    started = monotonic()
    for extra in _ROUNDING_BITS:
        try:
            enclosures = enclose(compute, goal + extra, request)
        except TooExpensiveError:
            if not values:
                raise
            break
        with ctx.workprec(goal + extra + 64):
            balls = list(map(finish, enclosures))
            values = [proven(ball, digits) for ball in balls]
            if all(_rounds_one_way(ball, digits) for ball in balls):
                break
        patience = min(request.budget.seconds, _ROUNDING_SECONDS + 4 * (monotonic() - started))
        request = replace(request, budget=replace(request.budget, seconds=patience))
    return values


def _rounds_one_way(ball: arb, digits: int) -> bool:
    return (
        ball.is_exact() or len({str(proven(x, digits)) for x in (ball.lower(), ball.upper())}) == 1
    )


def enclose(compute: Compute, goal: int, request: Request) -> list[arb]:
    """Balls of relative radius below 2^-goal. Only exact arithmetic can show a zero."""
    bits = goal + 3
    balls: list[arb] = []
    tried_exact = False
    # The budget is for the query, so it bounds the number of attempts too.
    deadline = monotonic() + request.budget.seconds
    while bits <= goal + _MOST_EXTRA_BITS and not (balls and monotonic() > deadline):
        try:
            with ctx.workprec(bits + 64):
                balls = [to_ball(value) for value in compute(request.at(bits))]
        except TooExpensiveError:
            if not balls:
                raise
            break
        accuracy = min(map(_accuracy, balls), default=goal)
        if accuracy >= goal:
            return balls
        if accuracy <= 0 and bits > goal + 60 and not tried_exact:
            tried_exact = True
            if found := _from_exact(compute, goal, request):
                return found
        bits += goal - accuracy + 2 if accuracy > 0 else max(32, bits - goal)
    if not tried_exact and (found := _from_exact(compute, goal, request)):
        return found
    raise TooExpensiveError(
        f"the digits cannot be proven within the budget. The value lies in "
        f"{min(balls, key=_accuracy).str(15, more=True)}. "
        "Try fewer digits, sample(), laplace(), or a larger budget="
    )


def _accuracy(ball: arb) -> int:
    if not ball.is_finite():
        return 0
    return 10**9 if ball.is_exact() else int(ball.rel_accuracy_bits())


def _from_exact(compute: Compute, goal: int, request: Request) -> list[arb] | None:
    try:
        values = [_tidy(value) for value in compute(request.at(None))]
    except (TooExpensiveError, NoExactFormError):
        return None
    with ctx.workprec(goal + _MOST_EXTRA_BITS):
        balls = [to_ball(value) for value in values]
    return balls if all(_accuracy(ball) >= goal for ball in balls) else None


def _tidy(value: Value) -> Value:
    value = normal(value)
    if isinstance(value, fmpq):
        return value
    from symbayes.engine.formulas.tidy import tidy

    return normal(tidy(value))


def _present(value: Value) -> Any:
    return exact(_tidy(value))
