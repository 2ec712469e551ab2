import random
from fractions import Fraction
from itertools import permutations, product

import networkx
import pytest
import sympy
from flint import fmpq
from support.ratio_models import (
    EXAMPLE_4_1,
    EXAMPLE_4_2,
    G1,
    G3,
    G4,
    G5,
    matrix,
    quasi_incremental,
    random_z,
    sets,
    shuffled,
)

import symbayes as sb
from symbayes.structure.matrix import RatioMatrix
from symbayes.structure.ordering import Ordering
from symbayes.structure.product_form import ProductForm
from symbayes.structure.structure import dnh_matrix

r = sympy.symbols("r_0:11", integer=True, nonnegative=True)
rho, sigma, omega = (sympy.symbols(f"{name}_0:11") for name in ("rho", "sigma", "omega"))
tau, half = sympy.Symbol("tau"), sympy.S.Half


def masses_at_corners(z):
    """Each d_i, by (4.6), at every corner of the simplices. None if a row has no new column."""
    new, seen = [], set()
    for row in z:
        new.append([j for j, entry in enumerate(row) if entry and j not in seen])
        seen.update(new[-1])
    masses = [[] for _ in z]
    for corner in product(*new):
        values = {}
        for row, j, found in zip(z, corner, masses, strict=True):
            found.append(1 - sum(row[k] * value for k, value in values.items()))
            values[j] = found[-1] / Fraction(row[j])
    return masses if all(new) else None


def is_valid(z):
    masses = masses_at_corners(z)
    return masses is not None and all(min(each) >= 0 < max(each) for each in masses)


def check_sums_to_one(form, rng):
    point = {}
    for block in form.shares:
        weights = [fmpq(rng.randint(1, 999)) for _ in block]
        point.update((name, w / sum(weights)) for name, w in zip(block, weights, strict=True))
    values = [form.lambda_(j).evaluate(point) for j in range(form.table.shape[1])]
    assert all(sum(c * values[j] for j, c in row.items()) == 1 for row in form.table.rows)
    assert all(value > 0 for value in values)
    assert all(min([c, *slopes.values()]) >= 0 for c, slopes in form.ordering.slack.values())


def check_every_order(seed, cases):
    rng, valid = random.Random(seed), 0
    for _ in range(cases):
        z = random_z(rng, rng.randint(2, 4), rng.randint(4, 7))
        found = RatioMatrix(z)
        orders = [p for p in permutations(range(len(z))) if is_valid([z[i] for i in p])]
        assert bool(orders) == bool(found.ordering and not found.ordering.implied), z
        for order in permutations(range(len(z))):
            ordering = Ordering.of(found.z, lambda x: x, order)
            assert bool(ordering and not ordering.implied) == (order in orders)
            if ordering:
                form = ProductForm.find(found.table, ordering)
                assert isinstance(form, ProductForm) == (found.product_form is not None), z
        if orders:
            valid += 1
            assert (found.ordering.rows == sorted(orders[0])) == is_valid(z)
            check_sums_to_one(found.parametrization, rng)
    assert cases / 10 < valid < cases * 9 / 10


def test_the_exact_test_and_the_search_agree_with_the_corners_in_every_order():
    check_every_order(1, 120)


@pytest.mark.slow
def test_every_order_of_many_more():
    check_every_order(2, 8000)


def test_lambda_meets_its_constraints():
    rng = random.Random(2)
    for _ in range(100):
        found = RatioMatrix(shuffled(rng, quasi_incremental(rng, rng.randint(2, 9), widest=3))[0])
        for form in filter(None, (found.parametrization, found.product_form)):
            check_sums_to_one(form, rng)


def test_terms_grow_linearly_along_a_chain_and_across_branches():
    chain = {i: {2 * i: "1/2" if i else 1, 2 * i + 1: 1, 2 * i + 2: 1} for i in range(30)}
    assert len(RatioMatrix(chain).parametrization.mass(29).terms) <= 31
    pairs = {i: {2 * i: 1, 2 * i + 1: 1} for i in range(40)}
    join = {40: {80: 1} | {2 * i: "1/40" for i in range(40)}}
    assert len(RatioMatrix(pairs | join).parametrization.mass(40).terms) == 40


def test_the_jacobian_and_the_inverse_against_sympy():
    z = matrix("1 1 0 0 0; 3/4 7/8 1/2 1 0; 0 0 1 0 1")
    form = RatioMatrix(z).parametrization
    free = {rho[2]: 1 - rho[1], rho[4]: 1 - rho[3]}
    lambdas = [value.subs(free) for value in form.lambdas]
    expected = sympy.Matrix([lambdas[0], lambdas[2]]).jacobian([rho[1], rho[3]]).det()
    found = sympy.prod(f.to_sympy() ** int(n) for f, n in form.jacobian)
    assert sympy.expand(found.subs(free) - expected) == 0
    values = dict(zip(sympy.symbols("lambda_1:6"), lambdas, strict=True))
    for name, ratio in form.inverse.items():
        assert sympy.cancel(ratio.subs(values) - sympy.Symbol(name).subs(free)) == 0


def same(found, expected, *blocks):
    """Two likelihoods agree on the simplices, at counts and a point in general position."""
    values = {count: 2 + k * k for k, count in enumerate(r)} | {tau: sympy.Rational(3, 11)}
    for k, block in enumerate(blocks):
        weights = [sympy.Integer(5 + 3 * k + i * i) for i in range(len(block))]
        values |= {name: w / sum(weights) for name, w in zip(block, weights, strict=True)}
    return found.xreplace(values) == expected.xreplace(values) > 0


def test_example_4_1_with_its_missing_factor():
    printed = rho[1] ** r[1] * (1 - rho[1]) ** (r[2] + r[4] + r[5]) * (1 - rho[2] / 2) ** r[3]
    printed *= rho[4] ** r[4] * (1 - rho[4]) ** r[5]
    found = RatioMatrix(EXAMPLE_4_1).parametrization.likelihood()
    assert same(found, printed * half ** (r[4] + r[5]), rho[1:3], rho[4:6])
    assert not same(found, printed, rho[1:3], rho[4:6])


def test_example_4_2():
    d_3 = 1 - (1 - rho[3] / 2) * rho[1]
    printed = rho[1] ** (r[1] + r[3] + r[4]) * rho[2] ** r[2]
    printed *= rho[3] ** r[3] * rho[4] ** r[4] * d_3 ** (r[5] + r[6])
    printed *= rho[5] ** r[5] * rho[6] ** r[6] * (1 - d_3 * rho[6] / 2) ** r[7]
    found = RatioMatrix(EXAMPLE_4_2).parametrization.likelihood()
    assert same(found, printed, rho[1:3], rho[3:5], rho[5:7])


def test_both_matrices_of_section_5():
    first = rho[1] ** (r[1] + r[4]) * rho[2] ** r[2] * rho[3] ** r[3] * (rho[1] + rho[3]) ** r[5]
    assert same(RatioMatrix(G4).parametrization.likelihood(), first, rho[1:4])
    second = rho[1] ** (r[1] + r[3] + r[4] + r[5]) * rho[2] ** r[2]
    second *= rho[3] ** (r[3] + r[5]) * rho[4] ** r[4]
    assert RatioMatrix(sets("12,234,245")).parametrization.likelihood() == second
    assert networkx.is_isomorphic(sb.structure(G4).graph, sb.structure(sets("12,234,245")).graph)
    inner = sympy.Symbol("tau_1")
    assert sb.structure(G4).product_form.lambdas[4] == inner


def test_example_5_1():
    form = sb.structure(G5).simple_form
    lambdas = [
        rho[1] * tau,
        rho[2] * tau,
        1 - tau,
        tau,
        rho[5] * (1 - tau),
        rho[6] * (1 - tau),
        tau,
    ]
    assert form.lambdas == lambdas
    printed = rho[1] ** r[1] * rho[2] ** r[2] * rho[5] ** r[5] * rho[6] ** r[6]
    printed *= tau ** (r[1] + r[2] + r[4] + r[7]) * (1 - tau) ** (r[3] + r[5] + r[6])
    assert form.likelihood() == printed


def test_example_5_2():
    found = sb.structure(G3)
    assert found.simple_ordering.r_star == ("1", "2", "3")
    printed = sigma[1] ** r[1] * sigma[2] ** r[2] * sigma[3] ** r[3]
    printed *= omega[4] ** r[4] * omega[5] ** r[5] * rho[6] ** (r[6] + r[8]) * rho[7] ** r[7]
    printed *= tau ** (r[1] + r[2] + r[3] + r[6] + r[7] + r[8])
    printed *= (1 - tau) ** (r[4] + r[5] + r[9] + r[10])
    assert found.simple_form.likelihood() == printed


def test_g1_is_one_beta():
    likelihood = sb.structure(G1).product_form.likelihood()
    assert likelihood == rho[1] ** (r[1] + r[3]) * rho[2] ** (r[2] + r[4])


def is_simple(cliques):
    """Definition 5.1, with cliques counted from 0."""
    shared = [clique & frozenset().union(*cliques[:i]) for i, clique in enumerate(cliques)]
    p = [next((k for k in range(i) if s <= cliques[k]), None) for i, s in enumerate(shared)]
    if None in p[1:]:
        return False
    rests = {
        cliques[k] - s
        for k, s in zip(p[1:], shared[1:], strict=True)
        if len(s) != len(cliques[k]) - 1
        and not (p[k] and cliques[k] - s == cliques[p[k]] - shared[p[k]])
    }
    return not rests or any(
        star < cliques[0] and rests <= {star, cliques[0] - star} for star in rests
    )


def test_the_chordal_graphs_on_up_to_seven_nodes():
    rng = random.Random(3)
    found = [
        sb.structure(dnh_matrix(graph))
        for graph in networkx.graph_atlas_g()[1:]
        if networkx.is_chordal(graph)
    ]
    forms = [each.product_form for each in found if each.product_form]
    simple = [each for each in found if each.simple_ordering]
    assert (len(found), len(forms), len(simple)) == (531, 429, 382)
    assert all(is_simple([*map(frozenset, each.simple_ordering.cliques)]) for each in simple)
    for form in (*forms, *(each.simple_form for each in simple)):
        check_sums_to_one(form, rng)
        assert all(len(form.lambda_(j).terms) == 1 for j in range(form.table.shape[1]))
        assert sum(len(block) - 1 for block in form.shares) == form.table.shape[1] - len(form.rows)


def test_no_simple_ordering_means_that_none_of_the_orders_is_simple():
    rng, verdicts = random.Random(4), set()
    for _ in range(200):
        found = sb.structure(shuffled(rng, quasi_incremental(rng, 5, [1]))[0])
        cliques = [frozenset(clique) for clique in found.cliques]
        verdicts.add(simple := any(map(is_simple, permutations(cliques))))
        assert (found.simple_ordering is not None) == simple
    assert verdicts == {True, False}


def test_symbols_state_the_range_that_they_need():
    a, b = sympy.symbols("a b")
    free = RatioMatrix([[1, 1, 0, 0], [0, a, 1, 0], [0, 0, b, 1]]).parametrization
    assert free.conditions == ()
    narrow = RatioMatrix([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [a, 0, b, 0, 1]]).parametrization
    assert narrow.conditions == (1 - a - b > 0,)
    total = (a * narrow.lambdas[0] + b * narrow.lambdas[2] + narrow.lambdas[4]).subs(
        {rho[2]: 1 - rho[1], rho[4]: 1 - rho[3]}
    )
    assert sympy.expand(total) == 1
