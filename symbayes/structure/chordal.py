"""Decomposable graphs: section 2 of Smith and Queen. Nodes are columns, counted from 0."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

from symbayes.errors import TooExpensiveError
from symbayes.structure.ordering import backtrack
from symbayes.structure.peeling import holders

Neighbours: TypeAlias = Sequence[set[int]]
Clique: TypeAlias = frozenset[int]

_MOST_PAIRS = 20_000_000


class Step(NamedTuple):
    """One set in an order, by (2.2) and (3.1). ``parent`` is the least position that fits."""

    separator: Clique
    residual: Clique
    parent: int | None


def steps(sets: Sequence[Clique]) -> list[Step]:
    held: dict[int, list[int]] = {}
    found = []
    for position, members in enumerate(sets):
        separator = frozenset(j for j in members if j in held)
        earlier = min((held[j] for j in separator), key=len, default=range(position))
        parent = next((p for p in earlier if separator <= sets[p]), None)
        found.append(Step(separator, members - separator, parent))
        for j in members:
            held.setdefault(j, []).append(position)
    return found


def neighbours(sets: Collection[Clique], size: int) -> list[set[int]]:
    """G(Z): two nodes are joined when some set holds both."""
    distinct = set(sets)
    if sum(len(members) ** 2 for members in distinct) > _MOST_PAIRS:
        raise TooExpensiveError(f"G(Z) is built from at most {_MOST_PAIRS:,} pairs of entries")
    joined: list[set[int]] = [set() for _ in range(size)]
    for members in distinct:
        for j in members:
            joined[j] |= members
    for j, others in enumerate(joined):
        others.discard(j)
    return joined


class Search(NamedTuple):
    """The cliques in a compatible order, or else a chordless cycle."""

    cliques: list[Clique]
    cycle: list[int]


def maximum_cardinality_search(joined: Neighbours, start: int = 0) -> Search:
    """Visit next a node with the most visited neighbours. They must form a complete set."""
    weight = [0] * len(joined)
    buckets = [dict.fromkeys((*(j for j in reversed(range(len(joined))) if j != start), start))]
    visited: dict[int, int] = {}
    cliques: list[set[int]] = []
    while len(visited) < len(joined):
        while not buckets[-1]:
            buckets.pop()
        node, _ = buckets[-1].popitem()
        earlier = {j for j in joined[node] if j in visited}
        if earlier:
            latest = max(earlier, key=visited.__getitem__)
            if earlier - joined[latest] != {latest}:
                return Search([], _chordless_cycle(joined, node, visited))
        if not cliques or earlier != cliques[-1]:
            cliques.append(earlier)
        cliques[-1].add(node)
        visited[node] = len(visited)
        buckets.append({})
        for j in sorted((j for j in joined[node] if j not in visited), reverse=True):
            del buckets[weight[j]][j]
            weight[j] += 1
            buckets[weight[j]][j] = None
    return Search([frozenset(clique) for clique in cliques], [])


def _chordless_cycle(joined: Neighbours, node: int, visited: Collection[int]) -> list[int]:
    """The visited nodes hold no such cycle, so one leaves ``node``, and returns from afar."""
    import networkx

    graph = networkx.Graph({j: sorted(k for k in joined[j] if k in visited) for j in visited})
    near = joined[node]
    for far in networkx.connected_components(graph.subgraph(j for j in visited if j not in near)):
        ends = sorted({k for j in far for k in joined[j] if k in near and k in visited})
        for first, last in combinations(ends, 2):
            if last not in joined[first]:
                inside = graph.subgraph({*far, first, last})
                cycle = [node, *networkx.shortest_path(inside, first, last)]
                least = cycle.index(min(cycle))
                cycle = cycle[least:] + cycle[:least]
                return min(cycle, [cycle[0], *cycle[:0:-1]])
    raise AssertionError("the search failed on a chordal graph")


def compatible_orders(cliques: Sequence[Clique]) -> Iterator[list[Clique]]:
    """Every order that meets (2.2). They are built from the end, where no choice is a dead end."""
    held = holders(cliques, range(len(cliques)))
    left, taken = dict.fromkeys(range(len(cliques))), list[int]()

    def take(k: int) -> bool:
        shared = {j for j in cliques[k] if len(held[j]) > 1}
        parents = min((held[j] for j in shared), key=len, default=())
        if shared and not any(p != k and shared <= cliques[p] for p in parents):
            return False
        for j in cliques[k]:
            del held[j][k]
        del left[k]
        taken.append(k)
        return True

    def put_back() -> None:
        k = taken.pop()
        left[k] = None
        for j in cliques[k]:
            held[j][k] = None

    def candidates() -> Iterator[int]:
        return (k for k in reversed(range(len(cliques))) if k in left)

    for _ in backtrack(len(cliques), candidates, take, put_back):
        yield [cliques[k] for k in reversed(taken)]


def twins(joined: Neighbours) -> list[tuple[int, ...]]:
    """The nodes of the contraction (Definition 5.2): complete sets with the same neighbours."""
    classes: dict[Clique, list[int]] = {}
    for j, others in enumerate(joined):
        classes.setdefault(frozenset({j, *others}), []).append(j)
    return [tuple(members) for members in classes.values()]
