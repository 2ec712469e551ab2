"""The root of a rising function, bracketed by points at which balls prove its sign."""

from __future__ import annotations

from collections.abc import Callable

from flint import arb, fmpq, fmpz

from symbayes.errors import TooExpensiveError

_MOST_STEPS = 200
_FARTHEST = 10**7


def rational(ball: arb, bits: int | None = None) -> fmpq:
    """The midpoint, cut to so many bits."""
    mantissa, exponent = map(int, ball.mid().man_exp())
    spare = 0 if bits is None else max(mantissa.bit_length() - bits, 0)
    return fmpq(mantissa >> spare) * fmpq(2) ** (exponent + spare)


def between(low: fmpq, high: fmpq) -> arb:
    return arb(low).union(arb(high))


def simplest(low: fmpq, high: fmpq) -> fmpq:
    """The fraction with the least denominator from ``low`` to ``high``."""
    if low <= 0 <= high:
        return fmpq(0)
    if low.ceil() <= high:
        return fmpq(low.ceil())
    whole: fmpz = low.floor()
    return whole + 1 / simplest(1 / (high - whole), 1 / (low - whole))


def at_odds(log_odds: arb, ends: tuple[fmpq, fmpq], bits: int) -> fmpq:
    """The point that divides the range in these log odds."""
    left, right = ends
    if abs(log_odds) > _FARTHEST:
        raise TooExpensiveError(
            f"the point lies within exp(-{_FARTHEST:,}) of the end of its range, too near to place"
        )
    near = (right - left) * rational(1 / (1 + abs(log_odds.mid()).exp()), bits + 32)
    return left + near if log_odds.mid() < 0 else right - near


def bracket(
    rising: Callable[[fmpq], arb], ends: tuple[fmpq, fmpq], start: fmpq, step: float, bits: int
) -> tuple[fmpq, fmpq]:
    """Points on both sides of the root, about 2^-bits from it if the balls are tight enough.

    Secant steps are taken in the log odds of the position between the ends, where a tail that is
    a power is a line. ``step`` is the first one's size there. Only signs bear on the proof.
    """
    left, right = low, high = ends
    tolerance = fmpq(1, 2**bits)

    def odds(x: fmpq) -> arb:
        return arb((x - left) / (right - x)).log().mid()

    def margin(x: fmpq) -> fmpq:
        size = abs(x) if not low < 0 < high else max(abs(x), (right - left) * tolerance)
        return rational(arb(size * tolerance), 8)

    x, stride = start, arb(step)
    history: list[tuple[arb, arb]] = []
    for _ in range(_MOST_STEPS + bits):
        value = rising(x)
        if value < 0:
            low = x
        elif value > 0:
            high = x
        else:
            # This is the root, as nearly as the balls can tell: step to either side of it.
            for reach in (margin(x) * times for times in (1, 2, 8, 256, 2**16)):
                for side in (x - reach, x + reach):
                    if low < side < high:
                        sign = rising(side)
                        low, high = side if sign < 0 else low, side if sign > 0 else high
                if high - low <= 2 * reach:
                    break
            break
        if high - low <= 3 * min(margin(low), margin(high)):
            break
        y, direction = odds(x), -1 if value > 0 else 1
        history = [*history[-2:], (y, value.mid())] if value.is_finite() else []
        move = _interpolate(history) - y if len(history) > 1 else direction * stride
        if not (move * direction > 0 and abs(move) < 16 * stride):
            move = direction * 4 * stride
        stride = max(stride, abs(move).mid())
        ahead = at_odds(y + move, ends, bits)
        if abs(ahead - x) < margin(x):
            ahead = x + direction * margin(x)
        stalled = len(history) == 3 and abs(history[2][1]) > abs(history[0][1]) / 2
        if left < low and high < right and (stalled or not low < ahead < high):
            ahead = at_odds((odds(low) + odds(high)) / 2, ends, bits)
        x = ahead if low < ahead < high else (low + high) / 2
    return low, high


def _interpolate(points: list[tuple[arb, arb]]) -> arb:
    """Where the polynomial through (value, position) pairs has the value 0."""
    total = arb(0)
    for i, (y, value) in enumerate(points):
        for j, (_, other) in enumerate(points):
            y = y if i == j else y * other / (other - value)
        total += y
    return total
