"""Each case in the manual's list of Smith and Queen's errata."""

from itertools import permutations

import networkx
import pytest
import sympy
from support.ratio_models import EXAMPLE_4_1, EXAMPLE_4_2, G1, G2, G3, matrix, sets, vertices
from sympy import Rational

import symbayes as sb
from symbayes.models.fixed_ratio.applications import z_from_shelf, z_from_survey
from symbayes.models.fixed_ratio.priors import ProductDirichlet
from symbayes.structure.polytope import Polytope

rho = sympy.symbols("rho_0:8")


def test_lambda_may_be_1_and_its_dimension_follows_the_rank():
    assert sb.FixedRatioModel(sets("1,23")).posterior([4, 1, 2]).mean("lambda_1") == 1
    assert sb.structure(G1).dimension == 1


def test_the_printed_matrix_test_rejects_example_4_1():
    z = EXAMPLE_4_1
    # As printed, row 2 needs a parent p with 1 < p < 2, and row 3 one that is less in column 3.
    assert not [p for p in (0, 1) if z[2][2] < z[p][2]]
    assert sb.structure(z).is_quasi_incremental


def test_the_dnh_model_is_unique_only_among_graphical_ones():
    triangle, whole = sb.structure(sets("12,23,13")), sb.structure(sets("123"))
    assert networkx.utils.graphs_equal(triangle.graph, whole.graph)
    assert triangle.is_feasible
    assert triangle.witness("graphical").columns == ("1", "2", "3")
    assert whole.is_graphical


def test_condition_iii_is_not_necessary():
    first = matrix("1 1 0 0; 0 1/4 1 0; 0 1/2 1/4 1")
    for z in first, matrix("1 1 0 0; 0 1 1 0; 1/2 0 1/2 1"), sets("12,23,345,156"):
        assert not sb.structure(z).is_quasi_incremental
        assert len(sb.FixedRatioModel(z).parametrization.order) == len(z)
    d_3 = sb.FixedRatioModel(first).parametrization.masses[2]
    assert sympy.expand(d_3.subs(rho[2], 1 - rho[1])) == (5 + 7 * rho[1]) / 16


def test_the_nested_prior_has_exponents_alpha_and_depends_on_the_order():
    z, prior = sets("1234,156"), sb.NestedDirichlet(1)
    means = [
        sb.FixedRatioModel(o).posterior(lambda_prior=prior).mean("lambda_1") for o in (z, z[::-1])
    ]
    # lambda_1 is Beta(2, 6 + 2) in one order, and Beta(2, 4 + 3) in the other.
    assert means == [Rational(2, 10), Rational(2, 9)]


def test_the_posterior_is_not_log_concave_in_rho():
    form = sb.FixedRatioModel(EXAMPLE_4_2).parametrization
    likelihood = form.likelihood([0, 0, 0, 0, 1, 0, 0])

    def at(x, y):
        x, y = Rational(x, 10), Rational(y, 10)
        return likelihood.subs({rho[1]: x, rho[2]: 1 - x, rho[3]: y, rho[4]: 1 - y, rho[5]: 1})

    assert at(2, 5) == 1 - Rational(2, 10) * (1 - Rational(5, 20))
    assert at(2, 5) ** 2 < at(1, 1) * at(3, 9)


def test_example_4_1_omits_a_factor_that_the_evidence_needs():
    post = sb.FixedRatioModel(EXAMPLE_4_1).posterior(
        [0, 0, 0, 1, 0], lambda_prior=sb.IndependentDirichlet()
    )
    printed = Rational(1, 3) * Rational(1, 2) * Rational(1, 2)
    assert post.evidence() == printed / 2


def test_the_degrees_in_example_4_2():
    likelihood = sb.FixedRatioModel(EXAMPLE_4_2).parametrization.likelihood([0] * 6 + [1])
    free = likelihood.subs({rho[2]: 1 - rho[1], rho[4]: 1 - rho[3], rho[6]: 1 - rho[5]})
    i_3 = sympy.integrate(sympy.expand(free), (rho[5], 0, 1))
    assert sympy.degree(i_3, rho[1]) == 1
    assert sympy.integrate(i_3, (rho[3], 0, 1)) == Rational(3, 4) + 3 * rho[1] / 16


@pytest.mark.parametrize("text", ["12,34", "156,1245,2345,37", "1236,2456,27"])
def test_definition_5_1_is_not_necessary(text):
    found = sb.structure(sets(text))
    assert found.simple_ordering is None
    assert found.product_form is not None


def test_a_decomposable_graph_may_have_no_product_form():
    for z in permutations(sets("12,234,45")):
        assert sb.structure(z).product_form is None


def test_theorem_5_1_leaves_theta_a_sum():
    post = sb.FixedRatioModel(G3).posterior([1, 0, 0, 1, 0, 0, 1, 0, 0, 0])
    # Columns 1, 4 and 7 are held by rows 145, 123 and 23, and the first two sets cross.
    assert [set(form) for form, _ in post.family["theta"].powers] == [{0, 3, 4}, {0, 1, 2}, {1, 2}]


def test_two_simple_orderings_give_different_families():
    def is_neutral(z):
        """As it is if lambda_3 is independent of lambda_5 / (1 - lambda_3)."""
        model = sb.FixedRatioModel(z)
        mean = model.posterior(lambda_prior=ProductDirichlet(model.structure.simple_form)).mean
        left = mean("lambda_3 * lambda_5") * mean("1 - lambda_3")
        return left == mean("lambda_5") * mean("lambda_3 * (1 - lambda_3)")

    z = sets("1234,345,4567")
    # From the far end, lambda_3 is tau and the ratio is omega_5, whatever their parameters.
    assert is_neutral(z[::-1])
    assert not is_neutral(z)


def test_the_families_are_wider_than_the_hyper_dirichlet():
    model = sb.FixedRatioModel(sets("123,34"))
    prior = ProductDirichlet(model.structure.simple_form, {"tau": 5, "1-tau": 1})
    post = model.posterior(lambda_prior=prior)
    # In a Dirichlet, mean (1 - mean) / variance is the same for every component.
    ratios = {
        m * (1 - m) / v for m, v in zip(post.mean("lambda")[:3], post.var("lambda"), strict=False)
    }
    assert len(ratios) > 1


def test_the_odds_ratio_is_free_of_lambda():
    model = sb.FixedRatioModel(matrix("1 1/2 1; 1/3 1 1"))
    p = model.posterior([1, 2, 3]).mean("p")
    assert model.odds_ratio(0, 1, 0, 1) == p[0, 0] * p[1, 1] / (p[1, 0] * p[0, 1]) == 6


def test_z_hat():
    assert z_from_survey([[30, 10], [20, 20]]).tolist() == [
        [1, Rational(1, 2)],
        [Rational(2, 3), 1],
    ]


def test_the_shelf_models_pi_are_not_free():
    # The second type likes all that the first does, and more.
    with pytest.raises(sb.InfeasibleModelError, match="no first choices"):
        z_from_shelf(sets("12,123"), pi=["9/10", "1/2"])


def test_g1_alternates_around_its_cycle():
    assert sb.FixedRatioModel(G1).parametrization.lambdas == [rho[1], rho[2], rho[1], rho[2]]


def test_g2_has_a_solution_with_zeros_but_no_positive_one():
    y = sympy.Matrix([[-2, 1, -1, 1, -1, 1, 1, -1, 1, -1, 1]])
    assert sum(y) == 0 == min(y * sympy.Matrix(G2)) < max(y * sympy.Matrix(G2))
    assert Polytope(sb.structure(G2).matrix.z).vertices
    assert not sb.structure(G2).is_feasible
    small = sets("125,23,34,14")
    assert vertices(small)
    assert sb.structure(small).is_graphical
    assert sb.structure(small).witness("feasible").columns == ("5",)


def test_orders_are_of_rows_and_not_of_cliques():
    found = sb.structure(matrix("1 1 0; 1/2 1/2 1"))
    assert found.is_quasi_incremental
    assert not found.is_graphical


def test_duplicate_rows_are_feasible_and_not_identifiable():
    found = sb.structure(sets("12,23,12"))
    assert found.is_feasible
    assert list(found.witness("identifiable").weights) == [1, 0, -1]
