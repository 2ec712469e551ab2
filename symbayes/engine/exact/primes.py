"""Integers as their residues modulo many small primes, which NumPy handles all at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from flint import fmpz

from symbayes.engine.closed import product
from symbayes.engine.exact.rings import Array, objects

PRIME_BITS = 28


@contextmanager
def row_by_row() -> Iterator[None]:
    """NumPy joins short rows in a buffer, and then misses that a row has only one divisor."""
    with np.errstate():
        np.setbufsize(256)
        yield


class Primes:
    """Arrays of residues have the primes along their last axis but one."""

    def __init__(self, values: Sequence[int]) -> None:
        self.values = values

    @staticmethod
    def count_for(bits: int) -> int:
        return (bits + 1) // (PRIME_BITS - 1) + 1

    @classmethod
    def covering(cls, bits: int, avoided: int = 1) -> Primes:
        """Enough to tell apart the integers below 2^bits in size. None divides ``avoided``."""
        found, candidate = list[int](), 2**PRIME_BITS - 1
        while len(found) < cls.count_for(bits):
            if avoided % candidate and fmpz(candidate).is_prime():
                found.append(candidate)
            candidate -= 2
        return cls(found)

    @cached_property
    def _column(self) -> Array:
        return np.array(self.values)[:, None]

    def residues(self, integers: Sequence[int]) -> Array:
        return np.array([[each % p for each in integers] for p in self.values])

    def reduced(self, values: Array) -> Array:
        """In place. NumPy divides by a repeated divisor much faster than it takes a remainder."""
        multiples = values // self._column
        multiples *= self._column
        values -= multiples
        return values

    def lift(self, residues: Array) -> Array:
        """The integers of least size with these residues."""
        modulus = product(self.values)
        units = objects([(rest := modulus // p) * pow(int(rest % p), -1, p) for p in self.values])
        return (units @ residues.astype(object) + modulus // 2) % modulus - modulus // 2
