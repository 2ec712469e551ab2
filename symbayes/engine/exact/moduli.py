"""Sharing out a linear recurrence in big integers, by moduli of the form 2^h - 1.

Each worker runs every step, on numbers a fraction as long. Such a modulus is reduced by, and
multiplied by, with shifts alone. Moduli with prime h have no factor in common, and none below 2h.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, lcm
from typing import Any

import numpy as np
from flint import fmpz

from symbayes.engine.closed import product
from symbayes.engine.exact.rings import Array, objects
from symbayes.engine.parallel import spread
from symbayes.engine.plan import NotApplicable
from symbayes.engine.request import Request

# Numbers may outgrow the modulus by this share before they are reduced.
_SLACK = 1 / 50
# Multiplying by a common denominator this short is quicker than dividing.
_SHORT_BITS = 128


class Modulus:
    """Divisions that all rows share are owed, and made once at the end."""

    def __init__(self, bits: int) -> None:
        self.bits, self.value = bits, (fmpz(1) << bits) - 1
        self._owed: list[Any] = []

    def owe(self, divisor: Any) -> None:
        self._owed.append(divisor)

    def reduced(self, values: Array) -> Array:
        """Congruent numbers, shorter by h bits or else about h bits long."""
        return (values & self.value) + (values >> self.bits)

    def inverse(self, number: Any) -> fmpz:
        # FLINT would end the process.
        if self.value.gcd(number) != 1:
            raise NotApplicable
        return pow(fmpz(number), -1, self.value)

    def divider(self, pivots: Array) -> Callable[[Array, int], Array]:
        """A function that divides each row by its pivot, and all of them by its other argument."""
        common = lcm(*pivots)
        is_short = common.bit_length() <= _SHORT_BITS
        factors = common // pivots if is_short else objects(list(map(self.inverse, pivots)))
        divide: Any = np.frompyfunc(divmod, 2, 2)

        def divided(values: Array, divisor: int) -> Array:
            self.owe(divisor * common if is_short else divisor)
            if is_short:
                values = values * factors
            else:
                quotients, remainders = divide(values, pivots)
                values = quotients + remainders * factors
            is_long = values[0].bit_length() > self.bits * (1 + _SLACK)
            return self.reduced(values) if is_long else values

        return divided

    def share(self, values: Array, others: Sequence[int]) -> Array:
        """Numbers that are these residues, debts paid, and are zero by the other moduli."""
        cofactor = product([(fmpz(1) << bits) - 1 for bits in others])
        values = self.reduced(values * self.inverse(product(self._owed) * cofactor % self.value))
        for bits in others:
            values = (values << bits) - values
        return values


def by_moduli(
    advance: Callable[..., Array], state: Array, bits: int, count: int, request: Request
) -> Array:
    """``advance(state)``, whose entries lie in [0, 2^bits), on ``count`` workers.

    ``advance`` must also take a ``modulus``.
    """
    lengths = list[int]()
    candidate = bits // count + 2
    while len(lengths) < count:
        lengths += [candidate] * fmpz(candidate).is_prime()
        candidate += 1
    state = objects(list(map(fmpz, state)))
    pieces = [(advance, state, h, [each for each in lengths if each != h]) for h in lengths]
    try:
        shares = spread(_share, pieces, inf, request)
    except NotApplicable:
        return advance(state)
    return sum(shares) % product([Modulus(h).value for h in lengths])


def _share(advance: Callable[..., Array], state: Array, bits: int, others: list[int]) -> Array:
    modulus = Modulus(bits)
    for _ in others:
        state = modulus.reduced(state)
    return modulus.share(advance(state, modulus=modulus), others)
