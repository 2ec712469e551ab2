"""Each property against its definition, tried on every order."""

import random
from fractions import Fraction
from itertools import combinations, combinations_with_replacement, islice, pairwise, permutations

import networkx
import pytest
import sympy
from support.ratio_models import (
    EXAMPLE_4_1,
    EXAMPLE_4_2,
    G1,
    G2,
    G3,
    G4,
    G5,
    matrix,
    quasi_incremental,
    random_z,
    sets,
    shuffled,
    vertices,
)

import symbayes as sb
from symbayes.structure.structure import dnh_matrix


def support(row):
    return {j for j, entry in enumerate(row) if entry}


def definition_3_1(z):
    """0 if the rows, as given, are not recursive; 1 if only that; 2 if quasi-incremental."""
    grade, seen = 2, support(z[0])
    for i, row in enumerate(z[1:], 1):
        shared = support(row) & seen
        parent = next((p for p in z[:i] if shared <= support(p)), None)
        if parent is None or shared == support(row):
            return 0
        strict = any(parent[j] > row[j] for j in support(parent))
        if not strict or any(parent[j] < row[j] for j in shared):
            grade = 1
        seen |= support(row)
    return grade


def is_compatible(cliques):
    return all(
        any(set(clique) & set().union(*cliques[:i]) <= set(p) for p in cliques[:i])
        for i, clique in enumerate(cliques[1:], 1)
    )


def small_cases(most_rows, columns, random_cases):
    patterns = [[k >> j & 1 for j in range(columns)] for k in range(1, 2**columns)]
    for rows in range(1, most_rows + 1):
        for z in combinations_with_replacement(patterns, rows):
            if all(map(any, zip(*z, strict=True))):
                yield list(z)
    rng = random.Random(3)
    for _ in range(random_cases):
        yield random_z(rng, rng.randint(2, 4), rng.randint(3, 6))
        z = quasi_incremental(rng, 4)
        for column in rng.sample(range(len(z[0])), 2):
            held = [row for row in z if row[column]]
            held[0][column], held[-1][column] = held[-1][column], held[0][column]
        yield shuffled(rng, z)[0]


def check_against_brute_force(z):
    found = sb.structure(z)
    grade = max(map(definition_3_1, permutations(z)))
    assert (found.is_recursive, found.is_quasi_incremental) == (grade > 0, grade > 1), z
    assert definition_3_1([z[int(i) - 1] for i in found.order]) == grade, z
    graph = networkx.empty_graph(len(z[0]))
    graph.add_edges_from(pair for row in z for pair in combinations(support(row), 2))
    cliques = sorted(map(sorted, networkx.find_cliques(graph)))
    assert sorted([int(j) - 1 for j in clique] for clique in found.cliques) == cliques
    assert found.is_graphical == (sorted(sorted(support(row)) for row in z) == cliques)
    assert found.is_decomposable == networkx.is_chordal(graph)
    if grade == 1:
        witness = found.witness("quasi_incremental")
        row, parent = (z[int(i) - 1] for i in witness.rows)
        assert all(row[int(j) - 1] >= parent[int(j) - 1] > 0 for j in witness.columns)


def test_a_no_means_that_no_order_works():
    for z in small_cases(3, 4, 150):
        check_against_brute_force(z)


@pytest.mark.slow
def test_a_no_means_that_no_order_works_on_larger_cases():
    for z in small_cases(4, 5, 5000):
        check_against_brute_force(z)


def test_every_small_graph_has_its_orderings_or_a_chordless_cycle():
    for graph in networkx.graph_atlas_g()[1:209]:
        cliques = list(networkx.find_cliques(graph))
        found = sb.structure({i: dict.fromkeys(clique, 1) for i, clique in enumerate(cliques)})
        assert networkx.relabel_nodes(found.graph, int).adj == graph.adj
        if not networkx.is_chordal(graph):
            cycle = [int(j) for j in found.witness("decomposable").columns]
            assert graph.subgraph(cycle).number_of_edges() == len(set(cycle)) >= 4
            assert all(graph.has_edge(a, b) for a, b in pairwise([*cycle, cycle[0]]))
            assert found.compatible_ordering() is None
            assert list(found.compatible_orderings()) == []
            continue
        orders = [ordering.cliques for ordering in found.compatible_orderings()]
        assert sorted(orders) == sorted(filter(is_compatible, permutations(found.cliques)))
        for start in found.column_labels:
            ordering = found.compatible_ordering(start)
            assert ordering.cliques in orders
            assert start in ordering.cliques[0]
        assert networkx.is_tree(found.clique_tree)


def test_orderings_come_one_at_a_time():
    star = sb.structure({i: {0: 1, i: 1} for i in range(1, 1500)})
    first, second = islice(star.compatible_orderings(), 2)
    assert first.cliques != second.cliques
    assert set(first.separators[1:]) == {("0",)}


def test_the_sets_of_example_4_2():
    found = sb.structure(EXAMPLE_4_2)
    assert found.range_sets["3"] == ("3", "4", "5", "6")
    assert [*found.residuals.values()] == [("1", "2"), ("3", "4"), ("5", "6"), ("7",)]
    assert [*found.separators.values()] == [(), ("2",), ("3", "4"), ("6",)]
    assert found.parents == {"1": None, "2": "1", "3": "2", "4": "3"}
    assert found.z_star.tolist() == sets("12,234,3456,67")
    assert (found.is_dnh, found.witness("dnh").rows, found.dimension) == (False, ("3",), 3)


def test_figure_1():
    found = [sb.structure(z) for z in (G1, G2, G3, G4, G5)]
    assert all(each.is_graphical and each.is_dnh for each in found)
    assert [each.is_decomposable for each in found] == [False, False, True, True, True]
    assert found[0].witness("decomposable").columns == ("1", "2", "3", "4")
    assert found[1].witness("decomposable").columns == ("1", "2", "3", "4", "6")


def test_figure_2_is_the_contraction_of_g3():
    edges = {frozenset(map("".join, edge)) for edge in sb.structure(G3).contraction.edges}
    pairs = "123-45 123-9 123-10 45-6 45-7 45-8 6-7 7-8"
    assert edges == {frozenset(pair.split("-")) for pair in pairs.split()}


def test_theorem_3_1():
    rng = random.Random(4)
    for _ in range(60):
        z = quasi_incremental(rng, rng.randint(2, 7))
        found = sb.structure(shuffled(rng, z)[0])
        assert found.is_quasi_incremental
        assert found.is_graphical
        assert networkx.is_chordal(found.graph)
        rebuilt = sb.structure(dnh_matrix(found.graph))
        assert set(rebuilt.range_sets.values()) == set(found.range_sets.values())


def test_a_graph_with_a_chordless_cycle_has_no_dnh_matrix():
    with pytest.raises(sb.InputError, match="cycle '0', '1', '2', '3'"):
        dnh_matrix(networkx.cycle_graph(4))


def test_feasibility_and_rank_against_the_vertices():
    rng, verdicts = random.Random(5), set()
    for case in range(200):
        z = random_z(rng, rng.randint(2, 5), rng.randint(3, 5))
        if case % 4 == 0:
            z.append([(a + b) / 2 for a, b in zip(*z[:2], strict=True)])
        found, full = sb.structure(z), sympy.Matrix(z)
        positive = {j for vertex in vertices(z) for j in support(vertex)}
        assert found.is_feasible == (len(positive) == full.cols), z
        assert found.is_identifiable == (full.rank() == full.rows)
        assert found.dimension == (full.cols - full.rank() if found.is_feasible else None)
        if not found.is_feasible:
            y = sympy.Matrix([list(found.witness("feasible").weights)])
            signs = [*(y * full), -sum(y)]
            assert min(signs) >= 0 < max(signs)
        if not found.is_identifiable:
            direction = sympy.Matrix([list(found.witness("identifiable").weights)])
            assert any(direction)
            assert not any(direction * full)
        verdicts.add((found.is_feasible, found.is_identifiable))
    assert len(verdicts) == 4


@pytest.mark.parametrize("sign", [1, 0, -1])
def test_feasibility_is_decided_far_below_rounding(sign):
    # lambda_1 = lambda_2 = 2/3, so the last row leaves 1 - 4z/3.
    z = Fraction(3, 4) - sign * Fraction(1, 10**40)
    assert sb.structure([[1, "1/2", 0], ["1/2", 1, 0], [z, z, 1]]).is_feasible == (sign > 0)


def test_a_large_shuffled_tree():
    rng = random.Random(6)
    rows = [{0: 1, 1: 1, 2: 1}]
    for i in range(1, 2000):
        rows.append({rng.randrange(2 * i + 1): "1/2", 2 * i + 1: 1, 2 * i + 2: 1})
    rng.shuffle(rows)
    found = sb.structure(dict(enumerate(rows)))
    assert found.is_quasi_incremental
    assert found.is_graphical
    assert found.dimension == 2001


def test_symbols_lie_between_0_and_1():
    a, b = sympy.symbols("a b")
    assert sb.structure([[1, 1, 0], [0, a, 1]]).is_quasi_incremental
    halved = sb.structure([[1, 1, 0], [0, 1, 1], [a, 1, 1 - a]])
    assert list(halved.witness("identifiable").weights) == [a, 1 - a, -1]
    undecided = sb.structure([[1, 1, 0, 0], [0, a, 1, 0], [0, b, b, 1]])
    with pytest.raises(sb.InputError, match="depends on the values"):
        undecided.witness("quasi_incremental")
    assert undecided.report().answers()["quasi_incremental"] is None


def test_a_report_gives_each_witness():
    text = str(sb.structure(G2))
    assert "the cycle '1', '2', '3', '4', '6' has no chord" in text
    assert "no positive lambda" in text
    data = sb.structure(EXAMPLE_4_1).report().to_dict()
    assert data["properties"]["quasi_incremental"] is True
    assert data["lambda"]["blocks"] == [["rho_1", "rho_2"], ["rho_4", "rho_5"]]


@pytest.mark.parametrize(
    ("z", "message"),
    [
        ([], "empty"),
        ([[1, 1], [1]], "ragged: row 2"),
        (matrix("1 1; 0 0"), "row 2: every entry is zero"),
        (matrix("1 0 1; 1 0 0"), "column 2: every entry is zero"),
        (matrix("1 1; 0 3/2"), "row 2, column 2"),
        (matrix("1 1; -1/2 1"), "row 2, column 1"),
        (matrix("1 1/2; 1 1/3"), "column 2: its largest entry"),
        ([[1, 1], [sympy.Symbol("z", negative=True), 1]], "row 2, column 1"),
        ([[1, 1], [sympy.sqrt(2), 1]], "row 2, column 1"),
        ([[1, 1], [sympy.Function("f")(sympy.Symbol("z")), 1]], "no values of the symbols"),
    ],
)
def test_bad_input_names_its_place(z, message):
    with pytest.raises(sb.InputError, match=message):
        sb.structure(z)
