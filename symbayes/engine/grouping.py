"""Finding groups of variables that split off as (group total, shares within the group).

A Dirichlet stays a product of Dirichlets under that change of variables. It simplifies the
integrand when each factor either sees only the group's total, or lies inside the group and is
homogeneous there. Sets of a block's variables are bit masks here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from symbayes.numbers.polynomial import Polynomial


@dataclass
class Footprint:
    """How one factor depends on one block."""

    support: int
    degree: int | None
    """Its degree in the block, if it is homogeneous there."""
    alike: dict[int, int]
    """For each variable's bit, the variables that the factor sees only through their sum."""


def footprint(polynomial: Polynomial, bit_of: dict[str, int]) -> Footprint:
    slopes: dict[int, list[Any]] = defaultdict(list)
    degrees = set()
    for monomial, c in polynomial.terms.items():
        degree = 0
        for name, exponent in monomial:
            if name in bit_of:
                degree += exponent
                slope = c if exponent == 1 else c * exponent
                rest = tuple((n, e - (n == name)) for n, e in monomial if (n, e) != (name, 1))
                slopes[bit_of[name]].append(
                    (rest, (slope.p, slope.q) if type(slope) is fmpq else slope)
                )
        degrees.add(degree)
    derivatives = {bit: frozenset(terms) for bit, terms in slopes.items()}
    classes: dict[Any, int] = defaultdict(int)
    for bit, derivative in derivatives.items():
        classes[derivative] |= bit
    alike = {bit: classes[derivative] for bit, derivative in derivatives.items()}
    return Footprint(sum(slopes), degrees.pop() if len(degrees) == 1 else None, alike)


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
        before = group
        for each in footprints:
            if not group & each.support:
                continue
            if each.degree is not None and not each.support & ~group:
                continue
            if not group & ~each.alike.get(group & -group, 0):
                continue
            if each.degree is None or each.support in hopeless:
                return everything
            group |= each.support
    return group


def _twins(footprints: Sequence[Footprint], size: int) -> list[int]:
    """Variables that no factor tells apart."""
    signatures: dict[int, list[tuple[int, int]]] = {1 << i: [] for i in range(size)}
    for index, each in enumerate(footprints):
        for bit, alike in each.alike.items():
            signatures[bit].append((index, alike))
    classes: dict[Any, int] = defaultdict(int)
    for bit, signature in signatures.items():
        classes[tuple(signature)] |= bit
    return [mask for mask in classes.values() if 1 < mask.bit_count() < size]
