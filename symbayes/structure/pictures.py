"""Pictures of G(Z), its clique tree and its contraction, with a witness highlighted."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import networkx

from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.text import did_you_mean, quoted, require, terminal_text

if TYPE_CHECKING:
    from symbayes.structure.structure import Structure
    from symbayes.structure.witnesses import Witness

_TITLES = {"graph": "G(Z)", "clique_tree": "clique tree", "contraction": "contraction"}
_GRAVEST = (
    "feasible",
    "decomposable",
    "graphical",
    "recursive",
    "quasi_incremental",
    "identifiable",
)
_PLAIN, _MARKED = ("#e6edf5", "#5b7187"), ("#fde0c5", "#d55e00")
_MOST_NODES, _MOST_LABELS = 499, 60


def draw(structure: Structure, kind: str | None, name: str | None, ax: Any) -> Any:
    """Returns the figure."""
    if kind is not None and kind not in _TITLES:
        raise InputError(f"unknown picture {quoted(kind)}{did_you_mean(kind, _TITLES)}")
    if len(structure.column_labels) > _MOST_NODES:
        raise TooExpensiveError(f"a picture shows at most {_MOST_NODES} columns of Z")
    if name is None:
        answers = structure.report().answers()
        name = next((each for each in _GRAVEST if answers[each] is False), None)
    witness = structure.witness(name) if name else None
    kinds = [each for each in _TITLES if each != "clique_tree" or structure.is_decomposable]
    if kind is not None or ax is not None:
        kinds = [kind or "graph"]
    graphs = [getattr(structure, each) for each in kinds]
    if ax is None:
        side = min(8, 3 + len(structure.column_labels) / 10)
        _, (axes,) = require("matplotlib.pyplot", "plot").subplots(
            1,
            len(kinds),
            figsize=(side * len(kinds), side + 0.5),
            layout="constrained",
            squeeze=False,
        )
    else:
        axes = [ax]
    for each, graph, panel in zip(kinds, graphs, axes, strict=True):
        _draw_graph(graph, panel, *_marks(structure, each, witness))
        panel.set_title(_TITLES[each])
    if witness is not None:
        lacking = str(name).removeprefix("is_").replace("_", "-")
        words = f"{'No product form' if lacking == 'product-form' else 'Not ' + lacking}: {witness}"
        caption = textwrap.fill(words, 42 * len(kinds))
        write = ax.set_xlabel if ax is not None else axes[0].figure.supxlabel
        write(caption, color=_MARKED[1], fontsize=10, parse_math=False)
    return axes[0].figure


def _members(node: Any) -> tuple[str, ...]:
    return node if isinstance(node, tuple) else (node,)


def _marks(
    structure: Structure, kind: str, witness: Witness | None
) -> tuple[Callable[[Any], bool], Callable[[Any, Any], bool]]:
    """Which nodes and which edges belong to the witness."""
    sets = structure.range_sets
    rows = [set(sets[row]) for row in witness.rows] if witness else []
    columns = set(witness.columns if witness else ()) or set().union(*rows)

    def node(name: Any) -> bool:
        members = set(_members(name))
        if kind == "clique_tree":
            return bool(columns) and any(wanted <= members for wanted in rows or [columns])
        return not members.isdisjoint(columns)

    def edge(first: Any, second: Any) -> bool:
        if kind == "clique_tree" or not rows:
            return node(first) and node(second)
        return any(_members(first)[0] in row and _members(second)[0] in row for row in rows)

    return node, edge


def _positions(graph: networkx.Graph) -> dict[Any, Any]:
    """The seeded spring layout with the fewest crossing edges, of a few."""
    # Weak springs keep separate components in view of each other.
    held = networkx.Graph(graph)
    if not networkx.is_connected(graph):
        firsts = [min(part) for part in networkx.connected_components(graph)]
        held.add_edges_from(pairwise(firsts), weight=0.3)
    tries = 12 if graph.number_of_edges() <= _MOST_LABELS else 1
    layouts = (networkx.spring_layout(held, seed=seed, iterations=200) for seed in range(tries))
    return min(layouts, key=lambda at: _crossings(graph, at) if tries > 1 else 0)


def _crossings(graph: networkx.Graph, at: dict[Any, Any]) -> int:
    points = {node: complex(*xy) for node, xy in at.items()}
    edges = [(points[a], points[b]) for a, b in graph.edges]

    def separates(a: complex, b: complex, c: complex, d: complex) -> bool:
        line = (b - a).conjugate()
        return ((c - a) * line).imag * ((d - a) * line).imag < -1e-12

    return sum(separates(*e, *f) and separates(*f, *e) for e in edges for f in edges)


def _draw_graph(
    graph: networkx.Graph, ax: Any, node: Callable[[Any], bool], edge: Callable[[Any, Any], bool]
) -> None:
    at, labelled = _positions(graph), len(graph) <= _MOST_LABELS

    def write(members: tuple[str, ...], xy: Any, size: int, **box: Any) -> None:
        text = textwrap.fill(", ".join(map(terminal_text, members)), 18, max_lines=4)
        box = {"boxstyle": "round,pad=0.35", **box}
        ax.text(*xy, text, ha="center", va="center", size=size, bbox=box, parse_math=False)

    for first, second, separator in graph.edges(data="separator"):
        marked = edge(first, second)
        colour = (_MARKED if marked else _PLAIN)[1]
        ax.plot(*zip(at[first], at[second], strict=True), color=colour, linewidth=1 + 1.5 * marked)
        if separator and labelled:
            write(separator, (at[first] + at[second]) / 2, 8, facecolor="white", edgecolor="none")
    for name, xy in at.items():
        face, rim = _MARKED if node(name) else _PLAIN
        ax.plot(*xy, "o", color=rim, markersize=4)
        if labelled:
            write(_members(name), xy, 10, facecolor=face, edgecolor=rim)
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.margins(0.18)
