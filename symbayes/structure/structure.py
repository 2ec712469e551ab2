"""What kind of model a matrix Z is, and why: sections 2, 3, 5 and 7 of Smith and Queen."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from flint import fmpq

from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.labelled import Table, find_label, read_labels
from symbayes.numbers.text import did_you_mean, listed, quoted
from symbayes.numbers.vectors import Frame, Matrix
from symbayes.structure import chordal, witnesses
from symbayes.structure.chordal import Clique
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.ordering import Ordering
from symbayes.structure.peeling import Peel, contains, dominates, peel
from symbayes.structure.product_form import ProductForm
from symbayes.structure.signs import samples
from symbayes.structure.simple import Simple, as_simple, find_simple
from symbayes.structure.witnesses import Witness

if TYPE_CHECKING:
    import networkx

    from symbayes.structure.report import Report

Labels = tuple[str, ...]
_MOST_CLIQUES = 100_000


class CompatibleOrdering:
    """Cliques C(i) with their S(i), R(i) and p(i), a position from 0. R* is for a simple one."""

    def __init__(
        self, cliques: Sequence[Clique], name: Callable[[Clique], Labels], split: Iterable[int] = ()
    ) -> None:
        steps = chordal.steps(cliques)
        self.cliques = tuple(map(name, cliques))
        self.separators = tuple(name(step.separator) for step in steps)
        self.residuals = tuple(name(step.residual) for step in steps)
        self.parents = tuple(step.parent for step in steps)
        self.r_star = name(frozenset(split))

    def to_frame(self) -> Frame:
        sets = zip(self.cliques, self.separators, self.residuals, strict=True)
        rows = (
            (str(i), *(", ".join(members) for members in three), None if p is None else p + 1)
            for i, (three, p) in enumerate(zip(sets, self.parents, strict=True), 1)
        )
        notes = [f"R* = {', '.join(self.r_star)}"] if self.r_star else []
        return Frame(("i", "clique", "separator", "residual", "parent"), rows, notes=notes)

    def __repr__(self) -> str:
        return str(self.to_frame())


class Structure:
    """Lazy: each attribute is worked out when it is read. Results use Z's own labels."""

    def __init__(self, Z: Any) -> None:
        self.matrix = Z if isinstance(Z, RatioMatrix) else RatioMatrix(Z)
        self.row_labels = self.matrix.table.row_labels
        self.column_labels = self.matrix.table.column_labels
        self._sets = [frozenset(row) for row in self.matrix.z]
        self._witnesses: dict[str, Witness | None] = {}

    def _name(self, columns: Iterable[int]) -> Labels:
        return tuple(self.column_labels[j] for j in sorted(columns))

    # Section 2: the graph.

    @cached_property
    def _neighbours(self) -> list[set[int]]:
        return chordal.neighbours(self._sets, len(self.column_labels))

    @cached_property
    def _search(self) -> chordal.Search:
        return chordal.maximum_cardinality_search(self._neighbours)

    @cached_property
    def graph(self) -> networkx.Graph:
        """G(Z). Its nodes are the columns' labels."""
        import networkx

        graph, labels = networkx.Graph(), self.column_labels
        graph.add_nodes_from(labels)
        for j, others in enumerate(self._neighbours):
            graph.add_edges_from((labels[j], labels[k]) for k in sorted(others) if k > j)
        return graph

    @property
    def z_star(self) -> Matrix:
        """Equation (2.1)."""
        columns = range(len(self.column_labels))
        rows = ([int(j in members) for j in columns] for members in self._sets)
        return Matrix(self.row_labels, self.column_labels, rows, "Z*")

    @property
    def range_sets(self) -> dict[str, Labels]:
        return dict(zip(self.row_labels, map(self._name, self._sets), strict=True))

    def _each_clique(self) -> Iterable[Clique]:
        if not self._search.cycle:
            return self._search.cliques
        import networkx

        graph = networkx.Graph(dict(enumerate(map(sorted, self._neighbours))))
        return map(frozenset, networkx.find_cliques(graph))

    @cached_property
    def cliques(self) -> tuple[Labels, ...]:
        """In a compatible order, if there is one."""
        found = list(islice(self._each_clique(), _MOST_CLIQUES + len(self.column_labels)))
        if len(found) == _MOST_CLIQUES + len(self.column_labels):
            raise TooExpensiveError(f"G(Z) has more than {_MOST_CLIQUES:,} cliques")
        return tuple(map(self._name, sorted(found, key=sorted) if self._search.cycle else found))

    def compatible_ordering(self, start: Any = None) -> CompatibleOrdering | None:
        """By maximum cardinality search from the column ``start``. None if G is not chordal."""
        first = 0 if start is None else find_label(start, self.column_labels, "start")
        cliques = chordal.maximum_cardinality_search(self._neighbours, first).cliques
        return CompatibleOrdering(cliques, self._name) if cliques else None

    def compatible_orderings(self) -> Iterator[CompatibleOrdering]:
        """All of them, one at a time."""
        for cliques in chordal.compatible_orders(self._search.cliques):
            yield CompatibleOrdering(cliques, self._name)

    @property
    def clique_tree(self) -> networkx.Graph:
        """Each clique joined to its parent. An edge holds their ``separator``."""
        import networkx

        if (ordering := self.compatible_ordering()) is None:
            raise InputError(f"G(Z) has no clique tree: {self.witness('decomposable')}")
        tree = networkx.empty_graph(ordering.cliques)
        for clique, separator, p in zip(
            ordering.cliques, ordering.separators, ordering.parents, strict=True
        ):
            if p is not None:
                tree.add_edge(ordering.cliques[p], clique, separator=separator)
        return tree

    @property
    def contraction(self) -> networkx.Graph:
        """Definition 5.2. Its nodes are tuples of columns' labels."""
        import networkx

        nodes = {members[0]: self._name(members) for members in chordal.twins(self._neighbours)}
        graph = networkx.empty_graph(nodes.values())
        for j, node in nodes.items():
            graph.add_edges_from(
                (node, nodes[k]) for k in sorted(self._neighbours[j]) if k in nodes
            )
        return graph

    # Section 3: orders of rows.

    @cached_property
    def _recursive(self) -> Peel:
        return peel(self.matrix.z, contains, self.matrix.dominated.core)

    @cached_property
    def _steps(self) -> dict[int, chordal.Step]:
        """The user's order, unless another meets more of Definition 3.1."""
        z, own, (core, last, _) = self.matrix.z, chordal.steps(self._sets), self.matrix.dominated
        rule = contains if core else dominates
        suffices = all(
            step.residual
            and step.parent is not None
            and rule({j: z[i][j] for j in step.separator}, z[step.parent])
            for i, step in enumerate(own[1:], 1)
        )
        if suffices or self._recursive.core:
            return dict(enumerate(own))
        order = [*self._recursive.order, *last]
        return dict(zip(order, chordal.steps([self._sets[i] for i in order]), strict=True))

    @property
    def order(self) -> Labels:
        """The rows, in the order that ``residuals``, ``separators`` and ``parents`` refer to."""
        return tuple(self.row_labels[i] for i in self._steps)

    @property
    def residuals(self) -> dict[str, Labels]:
        """Equation (3.1)."""
        return {self.row_labels[i]: self._name(step.residual) for i, step in self._steps.items()}

    @property
    def separators(self) -> dict[str, Labels]:
        return {self.row_labels[i]: self._name(step.separator) for i, step in self._steps.items()}

    @property
    def parents(self) -> dict[str, str | None]:
        """None for the first row, and where no earlier row holds the separator."""
        order, parents = self.order, (step.parent for step in self._steps.values())
        return {i: None if p is None else order[p] for i, p in zip(order, parents, strict=True)}

    # The properties, and their witnesses.

    def witness(self, name: str) -> Witness | None:
        """Why Z lacks a property, such as "decomposable". None if it has it."""
        matrix, name = self.matrix, name.removeprefix("is_").replace("-", "_")
        finders: dict[str, Callable[[], Witness | None]] = {
            "dnh": lambda: witnesses.not_dnh(matrix),
            "graphical": lambda: witnesses.not_graphical(matrix, self._each_clique()),
            "decomposable": lambda: witnesses.not_decomposable(matrix, self._search.cycle),
            "recursive": lambda: witnesses.not_recursive(matrix, self._recursive.core),
            "quasi_incremental": lambda: (
                self.witness("recursive") or witnesses.not_quasi_incremental(matrix)
            ),
            "feasible": lambda: witnesses.not_feasible(matrix),
            "identifiable": lambda: witnesses.not_identifiable(matrix),
            "product_form": lambda: witnesses.no_product_form(matrix),
        }
        if name not in finders:
            raise InputError(f"unknown property {quoted(name)}{did_you_mean(name, finders)}")
        if name not in self._witnesses:
            self._witnesses[name] = finders[name]()
        return self._witnesses[name]

    @property
    def is_dnh(self) -> bool:
        """Every entry is 0 or 1."""
        return self.witness("dnh") is None

    @property
    def is_graphical(self) -> bool:
        """The range sets are the cliques of G(Z), each once."""
        return self.witness("graphical") is None

    @property
    def is_decomposable(self) -> bool:
        return self.is_recursive or self.witness("decomposable") is None

    @property
    def is_recursive(self) -> bool:
        """Some order of the rows meets (i) and (ii) of Definition 3.1."""
        return self.witness("recursive") is None

    @property
    def is_quasi_incremental(self) -> bool:
        """Some order of the rows meets all of Definition 3.1."""
        return self.witness("quasi_incremental") is None

    @property
    def is_feasible(self) -> bool:
        """Z lambda = 1 has a positive solution."""
        return self.matrix.is_feasible

    @property
    def is_identifiable(self) -> bool:
        """The rows are independent, so psi determines theta."""
        return self.witness("identifiable") is None

    @property
    def dimension(self) -> int | None:
        """Of lambda's polytope: the columns less the rank. None if Z is infeasible."""
        return len(self.column_labels) - self.matrix.dependence[0] if self.is_feasible else None

    # Section 5: the simplest analysis.

    @property
    def product_form(self) -> ProductForm | None:
        return self.matrix.product_form

    @cached_property
    def _simple(self) -> Simple | None:
        cliques = self._search.cliques
        if not cliques:
            return None
        found = (self.is_graphical and as_simple(self._sets)) or as_simple(cliques)
        # By Theorem 5.1, a graph with no product form needs no search.
        dnh = RatioMatrix({i: dict.fromkeys(clique, 1) for i, clique in enumerate(cliques)})
        return found or (find_simple(cliques) if dnh.product_form else None)

    @property
    def simple_ordering(self) -> CompatibleOrdering | None:
        """One that meets Definition 5.1, the user's if it does. None if none does."""
        simple = self._simple
        return simple and CompatibleOrdering(simple.cliques, self._name, simple.split)

    @cached_property
    def simple_form(self) -> ProductForm | None:
        """Theorem 5.1's tau, sigma, omega and rho, for a graphical dnh Z with a simple ordering."""
        if not (self.is_dnh and self.is_graphical and self._simple):
            return None
        (cliques, split), rows = self._simple, {members: i for i, members in enumerate(self._sets)}
        ordering = Ordering.of(self.matrix.z, next(samples(())), map(rows.__getitem__, cliques))
        assert ordering is not None
        halves = {split: ("tau", "sigma"), cliques[0] - split: ("1-tau", "omega")} if split else {}
        names = {tuple(sorted(group)): name for group, name in halves.items()}
        form = ProductForm.find(self.matrix.table, ordering, names)
        assert isinstance(form, ProductForm)
        return form

    # Showing it.

    def report(self) -> Report:
        """Every property with its witness, the rows in order, and lambda in its simplest form."""
        from symbayes.structure.report import Report

        return Report(self)

    def plot(self, kind: str | None = None, witness: str | None = None, ax: Any = None) -> Any:
        """Draw the "graph", "clique_tree" or "contraction", or by default all that exist.

        ``witness`` names the property whose witness is highlighted: by default the gravest.
        """
        from symbayes.structure.pictures import draw

        return draw(self, kind, witness, ax)

    def __repr__(self) -> str:
        return str(self.report())

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()


def structure(Z: Any) -> Structure:
    """The structure of any matrix of probability ratios. It computes no integral."""
    return Structure(Z)


def dnh_matrix(graph: networkx.Graph) -> Matrix:
    """Z of the one graphical dnh model of a decomposable graph (Theorem 3.1)."""
    labels = read_labels(graph, "the graph's nodes")
    if not labels:
        raise InputError("the graph has no nodes")
    place = {node: j for j, node in enumerate(graph)}
    joined = chordal.neighbours(
        [frozenset((place[a], place[b])) for a, b in graph.edges()], len(place)
    )
    cliques, cycle = chordal.maximum_cardinality_search(joined)
    if cycle:
        names = listed(labels[j] for j in cycle)
        raise InputError(f"the graph is not decomposable: the cycle {names} has no chord")
    rows = tuple(dict.fromkeys(sorted(clique), fmpq(1)) for clique in cliques)
    return Structure(Table(tuple(map(str, range(len(rows)))), labels, rows, False, True)).z_star
