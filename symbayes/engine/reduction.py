"""Reductions: everything that can be done in closed form, before a method is chosen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from flint import fmpq

from symbayes.engine.closed import GammaProduct
from symbayes.engine.factoring import Factored, blocks_in, factor, homes_of
from symbayes.engine.grouping import find_groups, footprint, lowest
from symbayes.engine.integrand import Block, Factor, Integrand
from symbayes.errors import ImproperError, InputError
from symbayes.numbers.polynomial import Monomial, Polynomial, multiply_monomials, raise_monomial
from symbayes.numbers.scalars import Scalar, normal


class Reduced:
    """An integral as ``closed`` times the expectations of independent ``cores``.

    ``free`` are the blocks that no factor is left in: plain Dirichlets. Grouping changes
    variables: each original one is the product of the new ones that ``path`` lists, the first
    of which keeps its name and is now a share of its group. Totals are named ``total#n``.
    """

    def __init__(self, integrand: Integrand) -> None:
        self.closed = GammaProduct()
        self.is_zero = False
        self.blocks = [dict(block) for block in integrand.blocks]
        self.homes = homes_of(self.blocks)
        self.factors: dict[Polynomial, Scalar] = {}
        self._block_of = {name: block for block in self.blocks for name in block}
        self._group_of: dict[str, str] = {}
        self._original_homes = dict(self.homes)
        # A block goes by its first variable. These hold each factor's blocks, and the reverse.
        self._firsts: dict[Polynomial, list[str]] = {}
        self._users: dict[str, dict[Polynomial, None]] = defaultdict(dict)
        self._names = (name for n in count(1) if (name := f"total#{n}") not in self.homes)
        self._absorb(integrand.factors)
        self._group_all()
        self.free: list[Block] = []
        self.cores: list[Integrand] = []
        self.core_of: dict[str, int] = {}
        if not self.is_zero:
            self._check_proper()
            self._separate()

    def path(self, name: str) -> Iterator[str]:
        current: str | None = name
        while current is not None:
            yield current
            current = self._group_of.get(current)

    def rewrite(self, monomial: Monomial) -> Monomial:
        """An original monomial in the new variables."""
        if not self._group_of:
            return monomial
        exponents: dict[str, int] = defaultdict(int)
        for name, exponent in monomial:
            for step in self.path(name):
                exponents[step] += exponent
        return tuple([(name, exponents[name]) for name in sorted(exponents)])

    def recognise(self, polynomial: Polynomial) -> Factored | None:
        """An original polynomial as a monomial times the cores' own factors, if it is one."""
        found = factor(polynomial, self._original_homes)
        constant, monomial, factors = found.constant, self.rewrite(found.monomial), []
        for part, times in found.factors:
            if any(name in self._group_of for name in part.variables):
                paths = {
                    name: Polynomial({self.rewrite(((name, 1),)): 1}) for name in part.variables
                }
                part = self._drop_unit_sums(part.substitute(paths))
            piece = factor(part, self.homes)
            if any(each not in self.factors for each, _ in piece.factors):
                return None
            constant = constant * piece.constant**times
            monomial = multiply_monomials(monomial, raise_monomial(piece.monomial, times))
            factors += [(each, e * times) for each, e in piece.factors]
        return Factored(constant, monomial, tuple(factors))

    def _drop_unit_sums(self, polynomial: Polynomial) -> Polynomial:
        """Remove the blocks of shares that occur only through their sum, which is 1."""
        for block in blocks_in(polynomial, self.homes):
            position_of = {name: i for i, name in enumerate(block)}
            if footprint(polynomial, position_of).alike.get(0) == (1 << len(block)) - 1:
                ones = {name: Polynomial.constant(int(name == block[0])) for name in block}
                return self._drop_unit_sums(polynomial.substitute(ones))
        return polynomial

    def _absorb(self, factors: Iterable[Factor]) -> None:
        """Constants go to ``closed``, monomials to the parameters, and equal factors merge."""
        gains: dict[str, Any] = defaultdict(int)
        for polynomial, power in factors:
            if power == 0:
                continue
            whole = power.q == 1 if isinstance(power, fmpq) else bool(power.is_integer)
            constant, monomial, parts = factor(polynomial, self.homes, whole)
            if constant == 0 or (not whole and isinstance(constant, fmpq) and constant < 0):
                if constant != 0 or (isinstance(power, fmpq) and power < 0):
                    raise InputError(f"the factor {polynomial} cannot have the power {power}")
                self.is_zero = True
            self.closed.times_power(constant, power)
            # Python's integers add quicker than rationals do.
            step = int(power.p) if whole and isinstance(power, fmpq) else power
            for name, exponent in monomial:
                gains[name] += exponent * step
            for part, times in parts:
                total = normal(self._remove(part) + times * power)
                if total != 0:
                    self.factors[part] = total
                    self._firsts[part] = [home[0] for home in blocks_in(part, self.homes)]
                    for first in self._firsts[part]:
                        self._users[first][part] = None
        for name, gain in gains.items():
            block = self._block_of[name]
            block[name] = normal(block[name] + gain)

    def _remove(self, polynomial: Polynomial) -> Scalar:
        if polynomial not in self.factors:
            return fmpq(0)
        for first in self._firsts.pop(polynomial):
            del self._users[first][polynomial]
        return self.factors.pop(polynomial)

    def _group_all(self) -> None:
        pending = list(self.blocks)
        while pending:
            block = pending.pop()
            users = list(self._users.get(next(iter(block)), ()))
            if users and len(block) > 2:
                pending += self._group(block, users)

    def _group(self, block: Block, users: list[Polynomial]) -> list[Block]:
        """Split a block along its groups, and return the blocks that take its place."""
        position_of = {name: i for i, name in enumerate(block)}
        footprints = [footprint(polynomial, position_of) for polynomial in users]
        groups = find_groups(footprints, len(block))
        if not groups:
            return []
        powers = [self._remove(polynomial) for polynomial in users]
        outside = list(zip(users, powers, footprints, strict=True))
        members = {1 << i: name for name, i in position_of.items()}
        parent = self._group_of.get(next(iter(block)))
        rewritten: list[Factor] = []
        new_blocks = []

        def place(entries: list[Any], level: dict[int, str]) -> None:
            # A factor sees a group through its total, so one variable stands for the group.
            stand_in = {names[lowest(mask)]: n for mask, n in level.items()}
            for polynomial, power, _ in entries:
                rewritten.append((_keep(polynomial, position_of, stand_in), power))

        names = list(block)
        for group in groups:
            level = {mask: members.pop(mask) for mask in list(members) if mask & group}
            inside = [e for e in outside if e[2].degree is not None and not e[2].support & ~group]
            if inside:
                outside = [e for e in outside if e[2].degree is None or e[2].support & ~group]
            place(inside, level)
            shares = {name: block.pop(name) for name in level.values()}
            total = members[group] = next(self._names)
            weight = sum(shares.values()) + sum(power * each.degree for _, power, each in inside)
            block[total] = normal(weight)
            self._group_of.update(dict.fromkeys(shares, total))
            new_blocks.append(shares)
        place(outside, members)
        if parent is not None:
            self._group_of.update(dict.fromkeys(block, parent))
        self.blocks += new_blocks
        new_blocks.append(block)
        self.homes.update(homes_of(new_blocks))
        self._block_of.update({name: each for each in new_blocks for name in each})
        self._absorb(rewritten)
        return new_blocks

    def _check_proper(self) -> None:
        for block in self.blocks:
            for name, b in block.items():
                if len(block) > 1 and (b <= 0 if isinstance(b, fmpq) else b.is_positive is False):
                    held = [n for n in self._original_homes if name in self.path(n)]
                    raise ImproperError(
                        f"the distribution is improper: its integral diverges where "
                        f"{' + '.join(held)} is near 0 (the parameter there comes to {b}). "
                        "Give it a larger prior parameter, or data"
                    )

    def _separate(self) -> None:
        seen: set[str] = set()
        for block in self.blocks:
            if len(block) > 1:
                self.closed.times_beta(block.values())
            first = next(iter(block))
            if not self._users.get(first):
                self.free.append(block)
            elif first not in seen:
                seen.add(first)
                firsts, factors = [first], dict[Polynomial, Scalar]()
                for current in firsts:
                    for polynomial in self._users[current]:
                        if polynomial not in factors:
                            factors[polynomial] = self.factors[polynomial]
                            new = self._firsts[polynomial]
                            firsts += [name for name in new if name not in seen]
                            seen.update(new)
                blocks = tuple(self._block_of[name] for name in firsts)
                self.core_of.update({n: len(self.cores) for each in blocks for n in each})
                self.cores.append(Integrand(blocks, tuple(factors.items())))


def _keep(polynomial: Polynomial, block: dict[str, int], renamed: dict[str, str]) -> Polynomial:
    """Rename some variables of the block, and set its others to zero."""
    terms = {}
    for monomial, c in polynomial.terms.items():
        for name, _ in monomial:
            if name in block and name not in renamed:
                break
        else:
            terms[tuple(sorted([(renamed.get(name, name), e) for name, e in monomial]))] = c
    return Polynomial(terms)
