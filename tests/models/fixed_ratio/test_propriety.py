import random

import pytest
from flint import fmpq
from support.ratio_models import matrix, quasi_incremental, sets

import symbayes as sb
from symbayes.models.fixed_ratio.propriety import divergence
from symbayes.structure.matrix import RatioMatrix


def test_the_faces_agree_with_the_dirichlet_parameters_of_a_product_form():
    rng, verdicts = random.Random(1), set()
    for _ in range(300):
        found = RatioMatrix(quasi_incremental(rng, rng.randint(2, 5), [1], widest=3))
        if form := found.product_form:
            alpha = [fmpq(rng.randint(-1, 6), 4) for _ in found.table.column_labels]
            blocks = sb.ProductDirichlet.of(form, sb.PolytopeDirichlet(alpha).integrand(form))
            verdicts.add(proper := min(blocks.alpha) > 0)
            assert proper == (not divergence(found.z, [((j,), a - 1) for j, a in enumerate(alpha)]))
    assert verdicts == {True, False}


def test_a_divergence_that_no_single_variable_shows():
    # lambda_5 = lambda_2 + lambda_3 vanishes only at a vertex.
    model = sb.FixedRatioModel(sets("12,234,45"))
    with pytest.raises(sb.ImproperError, match="columns '2', '3', '5'"):
        model.posterior(lambda_prior=sb.PolytopeDirichlet([1, "1/2", "1/2", 1, 0]))
    assert model.posterior(
        [0, 0, 0, 0, 1], lambda_prior=sb.PolytopeDirichlet([1, 1, 1, 1, 0])
    ).mean("lambda") == model.posterior().mean("lambda")
    post = model.posterior([0, 0, 0, 0, 3], lambda_prior=sb.PolytopeDirichlet([1, 1, 1, 1, -1]))
    with pytest.raises(sb.ImproperError, match="prior is improper"):
        post.evidence()


def test_a_triangulated_polytope_is_checked_too():
    model = sb.FixedRatioModel(matrix("1 1/2 1 0; 1/2 1 0 1"))
    with pytest.raises(sb.ImproperError, match="columns '3'"):
        model.posterior(lambda_prior=sb.PolytopeDirichlet([1, 1, 0, 1]))
