"""Finding groups of variables that split off as (group total, shares within the group).

A Dirichlet stays a product of Dirichlets under that change of variables. It simplifies the
integrand when each factor either sees only the group's total, or lies inside the group and is
homogeneous there. Sets of a block's variables are bit masks here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from symbayes.engine.factoring import is_linear
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import quick_key


@dataclass
class Footprint:
    """How one factor depends on one block."""

    support: int
    degree: int | None
    """Its degree in the block, if it is homogeneous there."""
    alike: dict[int, int]
    """For each variable's position, the variables that the factor sees only through their sum."""


def footprint(polynomial: Polynomial, position_of: dict[str, int]) -> Footprint:
    """Variables are alike if the derivatives by them are equal."""
    classes: dict[Hashable, list[int]] = defaultdict(list)
    degrees = set()
    if is_linear(polynomial):
        for monomial, c in polynomial.terms.items():
            if inside := bool(monomial) and monomial[0][0] in position_of:
                classes[quick_key(c)].append(position_of[monomial[0][0]])
            degrees.add(int(inside))
    else:
        for position, derivative in _derivatives(polynomial, position_of).items():
            classes[frozenset(derivative)].append(position)
        degrees = {sum(e for name, e in m if name in position_of) for m in polynomial.terms}
    support, alike = 0, dict[int, int]()
    for positions in classes.values():
        mask = sum([1 << position for position in positions])
        support |= mask
        for position in positions:
            alike[position] = mask
    return Footprint(support, degrees.pop() if len(degrees) == 1 else None, alike)


def _derivatives(polynomial: Polynomial, position_of: dict[str, int]) -> dict[int, list[Hashable]]:
    """The terms of each, all in one pass."""
    found: dict[int, list[Hashable]] = defaultdict(list)
    for monomial, c in polynomial.terms.items():
        for at, (name, exponent) in enumerate(monomial):
            if name in position_of:
                lower, slope = ((), c) if exponent == 1 else (((name, exponent - 1),), c * exponent)
                rest = monomial[:at] + lower + monomial[at + 1 :]
                found[position_of[name]].append((rest, quick_key(slope)))
    return found


def lowest(mask: int) -> int:
    """The position of a set's first variable."""
    return (mask & -mask).bit_length() - 1


def find_groups(footprints: Sequence[Footprint], size: int) -> list[int]:
    """Proper groups, any two of them nested or disjoint, the smaller first."""
    everything = (1 << size) - 1
    hopeless: set[int] = set()
    groups: list[int] = []
    seeds = {each.support for each in footprints if each.degree is not None}
    for seed in sorted(seeds, key=lambda mask: (mask.bit_count(), mask)):
        group = _closure(seed, footprints, hopeless, everything)
        if group == everything:
            hopeless.add(seed)
        elif group.bit_count() > 1 and group not in groups and nests(group, groups):
            groups.append(group)
    return sorted(groups, key=int.bit_count) or _twins(footprints, size)


def nests(group: int, others: Sequence[int]) -> bool:
    return all(group & other in (0, group, other) for other in others)


def _closure(
    group: int, footprints: Sequence[Footprint], hopeless: set[int], everything: int
) -> int:
    """The least group that holds the seed: every factor that cuts it has to move inside."""
    before = 0
    while group != before:
        before, first, outside = group, lowest(group), ~group
        for each in footprints:
            if not group & each.support:
                continue
            if each.degree is not None and not each.support & outside:
                continue
            if group & each.alike.get(first, 0) == group:
                continue
            if each.degree is None or each.support in hopeless:
                return everything
            group |= each.support
            first, outside = lowest(group), ~group
    return group


def _twins(footprints: Sequence[Footprint], size: int) -> list[int]:
    """Variables that no factor tells apart."""
    signatures: list[list[tuple[int, int]]] = [[] for _ in range(size)]
    for index, each in enumerate(footprints):
        for position, alike in each.alike.items():
            signatures[position].append((index, alike))
    classes: dict[Any, int] = defaultdict(int)
    for position, signature in enumerate(signatures):
        classes[tuple(signature)] |= 1 << position
    return [mask for mask in classes.values() if 1 < mask.bit_count() < size]
