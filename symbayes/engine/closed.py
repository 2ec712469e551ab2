"""Products of Gamma functions and powers, kept unevaluated until they have cancelled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise
from math import isqrt, log2
from typing import Any

from flint import arb, ctx, fmpq, fmpz

from symbayes.engine import cost
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar, normal, quick_key, to_sympy

# A rising factorial of a symbol is written out up to this length, and as two Gammas past it.
_LONGEST_SYMBOLIC_RUN = 400
_ONE = fmpq(1)


def product(factors: Sequence[Any]) -> Any:
    """Multiply in a balanced tree, which big numbers need to be quick."""
    if len(factors) > 8:
        half = len(factors) // 2
        return product(factors[:half]) * product(factors[half:])
    result = fmpz(1)
    for factor in factors:
        result = result * factor
    return result


def rising_numerator(start: fmpq, length: int) -> fmpz:
    """(start)_length, times start's denominator to the power ``length``."""
    if start.q == 1:
        return start.p.rising(length)
    first, step = int(start.p), int(start.q)
    return product(range(first, first + step * length, step))


def rising(start: Scalar, length: int) -> Scalar:
    if isinstance(start, fmpq):
        return fmpq(rising_numerator(start, length), start.q**length)
    return normal(product([start + step for step in range(length)]))


class GammaProduct:
    """prod Gamma(x)^e * prod c^n, for integers e and positive x."""

    def __init__(self) -> None:
        self.gammas: dict[Hashable, tuple[Scalar, int]] = {}
        self.powers: dict[Scalar, Scalar] = {}

    def times_gamma(self, argument: Scalar, exponent: int = 1) -> None:
        key = quick_key(argument := normal(argument))
        if exponent := exponent + self.gammas.pop(key, (argument, 0))[1]:
            self.gammas[key] = argument, exponent

    def times_beta(self, parameters: Iterable[Scalar]) -> None:
        total = fmpq(0)
        for b in parameters:
            self.times_gamma(b)
            total = total + b
        self.times_gamma(total, -1)

    def times_power(self, base: Scalar, exponent: Scalar) -> None:
        if base != 1:
            self.powers[base] = normal(self.powers.get(base, 0) + exponent)

    def __truediv__(self, other: GammaProduct) -> GammaProduct:
        quotient = GammaProduct()
        if other is not self:
            quotient.gammas.update(self.gammas)
            quotient.powers.update(self.powers)
            for argument, exponent in other.gammas.values():
                quotient.times_gamma(argument, -exponent)
            for base, power in other.powers.items():
                quotient.times_power(base, -power)
        return quotient

    @property
    def is_whole(self) -> bool:
        """All arguments and powers are integers and all bases rational, so the value is too."""
        counts = [x for x, _ in self.gammas.values()] + list(self.powers.values())
        return all(isinstance(x, fmpq) and x.q == 1 for x in counts) and all(
            isinstance(base, fmpq) for base in self.powers
        )

    def _runs(self) -> tuple[list[tuple[Scalar, int, int]], list[tuple[Scalar, int]]]:
        """The Gammas as rising factorials (start, length, exponent), and those left over."""
        ladders: dict[Any, list[tuple[fmpq, Scalar, int]]] = defaultdict(list)
        for argument, exponent in self.gammas.values():
            shift, rest = (argument, 0) if isinstance(argument, fmpq) else argument.as_coeff_Add()
            shift = normal(shift)
            ladders[shift.p % shift.q, shift.q, rest].append((shift, argument, exponent))
        runs, left_over = [], []
        for (_, denominator, rest), ladder in ladders.items():
            above = sum(exponent for _, _, exponent in ladder)
            if above and rest == 0:
                # Gamma(1) is 1, and other rationals come down to their fractional part.
                base = _ONE if denominator == 1 else ladder[0][0] - ladder[0][0].floor()
                ladder.append((base, base, -above))
                left_over += [(base, above)] if denominator != 1 else []
                above = 0
            ladder.sort(key=lambda rung: rung[0])
            if rest != 0 and (above or ladder[-1][0] - ladder[0][0] > _LONGEST_SYMBOLIC_RUN):
                left_over += [(argument, exponent) for _, argument, exponent in ladder]
                continue
            for (low, start, exponent), (high, _, _) in pairwise(ladder):
                above -= exponent
                if above and high > low:
                    runs.append((start, int(high - low), above))
        return runs, left_over

    def exact_bits(self) -> float:
        """A bound on the size of the numbers that ``exact`` handles."""
        bits = sum(
            abs(exponent) * cost.real(length) * log2(int(start.p + length * start.q))
            for start, length, exponent in self._runs()[0]
            if isinstance(start, fmpq)
        )
        return bits + sum(
            cost.real(abs(power).ceil()) * base.height_bits()
            for base, power in self.powers.items()
            if isinstance(base, fmpq) and isinstance(power, fmpq)
        )

    def exact(self) -> Scalar:
        runs, left_over = self._runs()
        whole = [(int(x), n, e) for x, n, e in runs if isinstance(x, fmpq) and x.q == 1]
        length = sum(n for _, n, _ in whole)
        tops: list[Any] = []
        bottoms: list[Any] = []
        symbolic = []

        def include(top: fmpz, bottom: fmpz, exponent: int) -> None:
            top, bottom = (top, bottom) if exponent > 0 else (bottom, top)
            tops.append(top ** abs(exponent))
            bottoms.append(bottom ** abs(exponent))

        by_primes = length > 2000 and max(x + n for x, n, _ in whole) < 20 * length
        if by_primes:
            include(*_by_prime_powers(whole), 1)
        for start, steps, exponent in runs:
            if not isinstance(start, fmpq):
                symbolic.append(to_sympy(rising(start, steps)) ** exponent)
            elif start.q != 1 or not by_primes:
                include(rising_numerator(start, steps), start.q**steps, exponent)
        for base, power in self.powers.items():
            if isinstance(base, fmpq) and isinstance(power, fmpq):
                include(base.p, base.q, int(power.floor()))
                power = power - power.floor()
            if power != 0:
                symbolic.append(to_sympy(base) ** to_sympy(power))
        value = fmpq(product(tops), product(bottoms))
        if not symbolic and not left_over:
            return value
        import sympy

        symbolic += [sympy.gamma(to_sympy(x)) ** exponent for x, exponent in left_over]
        return normal(sympy.Mul(to_sympy(value), *symbolic))

    def ball(self) -> arb:
        scalars = [*(x for x, _ in self.gammas.values()), *self.powers.values()]
        # The logarithms are large and cancel, so they need that many more bits.
        guard = 2 * max((s.height_bits() for s in scalars if isinstance(s, fmpq)), default=0)
        with ctx.workprec(ctx.prec + guard + 32):
            logs = (e * to_ball(x).lgamma() for x, e in self.gammas.values())
            value = sum(logs, arb(0)).exp()
            for base, power in self.powers.items():
                value *= to_ball(base) ** to_ball(power)
        return value


def _by_prime_powers(runs: Sequence[tuple[int, int, int]]) -> tuple[fmpz, fmpz]:
    """Rising factorials of integers in lowest terms, by Legendre's formula and with no gcd."""
    import numpy as np

    limit = max(start + length for start, length, _ in runs)
    sieve = np.ones(limit, dtype=bool)
    sieve[:2] = False
    for p in range(2, isqrt(limit) + 1):
        if sieve[p]:
            sieve[p * p :: p] = False
    primes = np.flatnonzero(sieve)
    valuations = np.zeros_like(primes)
    powers = primes
    while len(powers):
        for start, length, exponent in runs:
            multiples = (start + length - 1) // powers - (start - 1) // powers
            valuations[: len(powers)] += exponent * multiples
        powers = powers * primes[: len(powers)]
        powers = powers[powers < limit]

    def side(signed: Any) -> fmpz:
        pairs = zip(primes[signed > 0].tolist(), signed[signed > 0].tolist(), strict=True)
        return product([p if e == 1 else fmpz(p) ** e for p, e in pairs])

    return side(valuations), side(-valuations)
