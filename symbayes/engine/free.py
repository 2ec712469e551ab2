"""Moments of the blocks that no factor is left in: independent Dirichlets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count
from operator import ne
from typing import TypeAlias

from flint import fmpq

from symbayes.engine.closed import rising
from symbayes.engine.integrand import Block
from symbayes.numbers.polynomial import Monomial
from symbayes.numbers.scalars import Scalar, normal

Power: TypeAlias = tuple[str, int]
_ONE = fmpq(1)


class FreeBlocks:
    """A monomial may hold other variables too, which count as 1."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = [block for block in blocks if len(block) > 1]
        self._totals = [normal(sum(block.values())) for block in self._blocks]
        self._home = {name: i for i, block in enumerate(self._blocks) for name in block}
        self._steps: dict[tuple[Power, int, int], Scalar] = {}

    def moments(self, monomials: Sequence[Monomial]) -> list[Scalar]:
        """Each is a product of steps. Monomials that begin alike share that part of it.

        The most used blocks come first, so down a tree of splits each costs one multiplication.
        """
        values: list[Scalar] = [_ONE] * len(monomials)
        if not self._blocks:
            return values
        powers = self._most_used_first(monomials)
        rank = {power: i for i, power in enumerate(powers, 1)}
        paths = [sorted(filter(None, map(rank.get, monomial))) for monomial in monomials]
        previous: list[int] = []
        # After each step of the previous path: the product, its block, and the degree so far there.
        trail: list[tuple[Scalar, int, int]] = [(_ONE, -1, 0)]
        for index in sorted(range(len(paths)), key=paths.__getitem__):
            path = paths[index]
            shared = next(compress(count(), map(ne, previous, path)), len(previous))
            del trail[shared + 1 :]
            value, last, degree = trail[-1]
            for step in path[shared:]:
                name, exponent = power = powers[step - 1]
                before = degree if self._home[name] == last else 0
                value = value * self._step(power, before)
                last, degree = self._home[name], before + exponent
                trail.append((value, last, degree))
            values[index], previous = value, path
        return values

    def gain(self, left: Monomial, right: Monomial) -> Scalar:
        """E[left * right] / (E[left] E[right])."""
        exponents, degrees = dict(left), defaultdict[int | None, int](int)
        for name, exponent in left:
            degrees[self._home.get(name)] += exponent
        value, own = _ONE, defaultdict[int, int](int)
        for power in right:
            name, exponent = power
            if (home := self._home.get(name)) is not None and home in degrees:
                after_left = self._step(power, degrees[home] + own[home], exponents.get(name, 0))
                value = value * (after_left / self._step(power, own[home]))
                own[home] += exponent
        return value

    def _most_used_first(self, monomials: Sequence[Monomial]) -> list[Power]:
        """The powers that occur, with those of a block next to each other."""
        uses = Counter(chain.from_iterable(monomials))
        blocks: dict[int, list[Power]] = defaultdict(list)
        for power, _ in uses.most_common():
            if power[0] in self._home:
                blocks[self._home[power[0]]].append(power)
        ordered = sorted(blocks.values(), key=lambda powers: -sum(map(uses.__getitem__, powers)))
        return list(chain.from_iterable(ordered))

    def _step(self, power: Power, degree: int, held: int = 0) -> Scalar:
        """The power's mean, given ``degree`` counts in its block, ``held`` of them its own."""
        key = power, degree, held
        if key not in self._steps:
            name, exponent = power
            home = self._home[name]
            top, bottom = self._blocks[home][name] + held, self._totals[home] + degree
            self._steps[key] = rising(top, exponent) / rising(bottom, exponent)
        return self._steps[key]
