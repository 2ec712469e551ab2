import pytest
import sympy

import symbayes as sb

R = sympy.Rational


def test_a_censored_report_is_shared_out_like_a_polya_urn():
    post = sb.posterior([sb.Dirichlet({"a": 2, "b": 1, "c": 1})], {"a + b": 2, "c": 3})
    found = {tuple(each.blocks[0].values()): each.weight for each in post.mixture()}
    assert found == {(4, 1, 4): R(1, 2), (3, 2, 4): R(1, 3), (2, 3, 4): R(1, 6)}
    assert "Mixture of 3 Dirichlets" in repr(post.mixture())


def test_symbolic_weights():
    a = sympy.Symbol("a", positive=True)
    post = sb.posterior([sb.Dirichlet({"u": a, "v": 1})], {"2*u + v": 1})
    found = {each.blocks[0]["v"]: each.weight for each in post.mixture()}
    assert sympy.simplify(found[1] - 2 * a / (2 * a + 1)) == 0


def test_a_mixture_for_lambda_gives_its_mean():
    # With x = lambda_2 the density is x (2 - x), whose mean is 5/8.
    post = sb.FixedRatioModel([[1, 1, 0], [0, "1/2", 1]]).posterior([0, 1, 1])
    mean = 0
    for weight, (block,), variables in post.mixture("lambda"):
        means = {sympy.Symbol(name): b / sum(block.values()) for name, b in block.items()}
        mean += weight * variables["lambda_2"].subs(means)
    assert mean == R(5, 8)


@pytest.mark.parametrize(
    ("power", "error"),
    [(10**9, sb.TooExpensiveError), (500, sb.TooExpensiveError), ("1/2", sb.NoExactFormError)],
)
def test_refusals(power, error):
    post = sb.posterior([sb.Dirichlet({"a": 1, "b": 1, "c": 1})], {"a + 2*b + 3*c": power})
    with pytest.raises(error, match=r"sample\(\)"):
        post.mixture()
