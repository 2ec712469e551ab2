import copy
import pickle
import random

import mpmath
import pytest
import sympy
from support.polygons import SQUARE, TRIANGLE, X, Y, probability

import symbayes as sb
from symbayes.engine.request import Request
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.scalars import to_sympy
from symbayes.posterior.events.law import _along, _over

R = sympy.Rational
x = sympy.Symbol("x")
HIGHEST = "highest-density"


def beta(a, b, factors=()):
    return sb.posterior([sb.Beta("p", a, b)], factors).marginal("p")


def blocks(priors):
    """A capital letter is one minus its variable."""
    return [sb.Dirichlet({name: a, name.upper(): b}) for name, (a, b) in priors.items()]


def assert_digits(value, expected, digits):
    with mpmath.workdps(digits + 20):
        assert abs(value / mpmath.mpf(expected) - 1) < mpmath.mpf(10) ** -digits


def linkage():
    """Rao's linkage counts: the marginal, and its density and distribution as polynomials."""
    kernel = sympy.Poly((2 + x) ** 125 * (1 - x) ** 38 * x**34, x, domain="QQ")
    density = kernel.quo_ground(kernel.integrate().eval(1))
    return beta(1, 1, {"1/2 + p/4": 125, "1 - p": 38, "p": 34}), density, density.integrate()


def fraction(number):
    return R(int(number.man)) * R(2) ** int(number.exp)


def test_values_match_the_integrated_polynomial():
    marginal, density, distribution = linkage()
    for point in (R(1, 100), R(3, 5), R(99, 100)):
        assert marginal.cdf(point) == distribution.eval(point) == 1 - marginal.sf(point)
        assert marginal.pdf(point) == density.eval(point)
        assert_digits(marginal.cdf(point, 25), distribution.eval(point).evalf(40), 25)
        assert_digits(marginal.sf(point, 25), (1 - distribution.eval(point)).evalf(40), 25)
        assert_digits(marginal.pdf(point, 25), density.eval(point).evalf(40), 25)
    assert sympy.Poly(marginal.density(x), x, domain="QQ") == density
    assert [marginal.cdf(-1), marginal.cdf(2), marginal.pdf(2), marginal.sf(0)] == [0, 1, 0, 1]


@pytest.mark.parametrize("q", [R(1, 10**40), R(1, 40), R(1, 2), 1 - R(1, 10**9)])
@pytest.mark.parametrize("digits", [1, 8, 30])
def test_a_quantile_is_within_its_digits(q, digits):
    marginal, _, distribution = linkage()
    value = fraction(marginal.quantile(q, digits))
    error = R(1, 10**digits)
    assert (
        distribution.eval(value / (1 + error)) < q < distribution.eval(min(value / (1 - error), 1))
    )


@pytest.mark.parametrize("a", ["1/1000", "1/2", "7/3", "1000000000"])
def test_quantiles_of_powers(a):
    with mpmath.workdps(60):
        root = mpmath.mpf("0.025") ** (1 / mpmath.mpf(R(a).evalf(60)))
        assert_digits(beta(a, 1).quantile(0.025, 20), root, 20)
        assert_digits(beta(1, a).quantile(0.975, 20), 1 - root, 20)


def test_quantiles_without_digits_are_sympy_numbers():
    assert [beta(3, 3).quantile(q) for q in (0, 0.5, 1)] == [0, R(1, 2), 1]
    assert beta(1, 1).interval(0.9) == (R(1, 20), R(19, 20))
    median = beta(2, 1).quantile("1/2")
    assert isinstance(median, sympy.Expr)
    assert abs((median - sympy.sqrt(2) / 2 + 1).evalf(50) - 1) < 1e-48
    assert float(median) == pytest.approx(0.5**0.5, rel=1e-15)
    assert 0.7 < median < 0.71
    assert "0.70710678" in str(median)


def test_a_quantile_of_zero_is_shown_exactly():
    post = sb.posterior([sb.Beta("p", 3, 3), sb.Beta("q", 5, 5)], {})
    assert post.marginal("p - q").quantile(0.5, digits=10) == 0


def test_a_large_count_interval_is_normal_to_first_order():
    scale = 10**7
    marginal = beta(1, 1, {"2 + p": 125 * scale, "1 - p": 38 * scale, "p": 34 * scale})
    mode = (15 + 53809**0.5) / 394
    sd = (scale * (125 / (2 + mode) ** 2 + 38 / (1 - mode) ** 2 + 34 / mode**2)) ** -0.5
    expected = [mode - 1.959964 * sd, mode + 1.959964 * sd]
    assert list(marginal.interval(digits=10)) == pytest.approx(expected, abs=3e-9)


def test_a_published_mixture_with_fractional_parameters():
    # Joseph, Gyorkos and Coupal's Strongyloides counts; the value is from its Beta mixture.
    priors = {
        "d": (1, 1),
        "s": (4.44, 13.31),
        "c": (71.25, 3.75),
        "t": (21.96, 5.49),
        "e": (4.1, 1.76),
    }
    likelihood = {
        "d*s*t + D*C*E": 38,
        "d*s*T + D*C*e": 2,
        "d*S*t + D*c*E": 87,
        "d*S*T + D*c*e": 35,
    }
    post = sb.posterior(blocks(priors), likelihood)
    assert_digits(post.marginal("d").quantile(0.5, 8), "0.7733040545408156", 8)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(s, marks=pytest.mark.slow) for s in range(8, 120))]
)
def test_linear_forms_match_integration_over_polygons(seed):
    rng = random.Random(seed)
    i, j, k = rng.randint(1, 3), rng.randint(-2, 3), rng.randint(1, 2)
    if seed % 2:
        post = sb.posterior([sb.Dirichlet({"a": k, "b": 1, "c": 2})], {"a + 2*b": 2})
        density, shape = X ** (k - 1) * (1 - X - Y) * (X + 2 * Y) ** 2, TRIANGLE
    else:
        post = sb.posterior([sb.Beta("a", k, 1), sb.Beta("b", 1, 2)], {"1 - a*b": 1})
        density, shape = X ** (k - 1) * (1 - Y) * (1 - X * Y), SQUARE
    marginal = post.marginal(f"{i}*a + {j}*b - 1")
    values = [i * u + j * v - 1 for u, v in shape]
    assert marginal.support == (min(values), max(values))
    point, step = min(values) + R(rng.randint(1, 6), 7) * (max(values) - min(values)), R(1, 10**30)
    below, beyond = (
        probability(density, shape, [t + 1 - i * X - j * Y]) for t in (point, point + step)
    )
    assert marginal.cdf(point) == below
    assert abs(marginal.pdf(point) - (beyond - below) / step) < 1e-25
    assert marginal.density(x).subs(x, point) == marginal.pdf(point)
    assert_digits(marginal.pdf(point, 9), marginal.pdf(point).evalf(20), 9)
    assert float(marginal.quantile(below, 9)) == pytest.approx(float(point), rel=1e-9, abs=0)


def test_integrating_other_variables_out_first_changes_nothing():
    post = sb.posterior(
        [sb.Dirichlet({"a": 1, "b": 2, "c": 1, "d": 1})], {"a + c": 2, "b + 2*d": 1}
    )
    c = sympy.Symbol("c")
    rest = 1 - X - Y
    density = sympy.integrate(Y * (X + c) ** 2 * (Y + 2 * (rest - c)), (c, 0, rest))
    below, beyond = (
        probability(density, TRIANGLE, [t - X - 2 * Y]) for t in (R(1, 2), R(1, 2) + R(1, 10**20))
    )
    law, level = post.marginal("a + 2*b").law, read_polynomial("1/2 - a - 2*b")
    assert to_sympy(*law._collapsed(_over, [level], Request()).run()) == below
    height = to_sympy(*law._collapsed(_along, [-level], Request()).run())
    assert abs(height - (beyond - below) * 10**20) < 1e-15


def test_the_density_of_a_product_is_a_logarithm():
    marginal = sb.FixedRatioModel([[1, 1, 0], [0, 1, 1]]).posterior([0, 0, 0]).marginal("psi_1")
    with mpmath.workdps(30):
        assert_digits(marginal.pdf("1/3", 12), mpmath.log(3), 12)
    with pytest.raises(sb.InputError, match="unbounded"):
        marginal.pdf(0, 5)


def test_densities_at_the_ends_are_limits():
    assert [beta(1, 4).pdf(0), beta(1, 4).pdf(1), beta(2, 1).pdf(1)] == [4, 0, 2]
    assert beta(1, 1, {"1 + p": 1}).pdf(1) == R(4, 3)
    with pytest.raises(sb.InputError, match="unbounded"):
        beta("1/2", 3).pdf(0)


def test_a_density_with_symbols():
    a, n = sympy.symbols("a n", positive=True)
    post = sb.posterior([sb.Dirichlet({"u": a, "v": 1, "w": 2})], {"u + v": 2, "w": n})
    v = sympy.Symbol("v")
    kernel = sympy.integrate(x**2 * (x + v) ** 2 * (1 - x - v) ** 3, (v, 0, 1 - x))
    density = post.marginal("u").density(x).subs({a: 3, n: 2})
    assert sympy.expand(density - kernel / sympy.integrate(kernel, (x, 0, 1))) == 0
    with pytest.raises(sb.InputError, match="symbols"):
        post.marginal("u").quantile(0.5)


def test_a_density_as_a_function_of_the_counts():
    n = sympy.Symbol("n", integer=True, nonnegative=True)
    post = sb.posterior([sb.Beta("p", 1, 1), sb.Beta("q", 1, 1)], {"p + q": n})
    kernel = (1 + x) ** 4 - x**4
    expected = kernel / sympy.integrate(kernel, (x, 0, 1))
    value = post.marginal("p").pdf(x).subs({n: 3, x: R(1, 3)}).doit().evalf(20)
    assert abs(value - expected.subs(x, R(1, 3))) < 1e-18


def test_highest_density_ends_have_equal_heights():
    marginal, density, distribution = linkage()
    lower, upper = map(fraction, marginal.interval(0.95, HIGHEST, 20))
    assert abs(distribution.eval(upper) - distribution.eval(lower) - R(19, 20)) < 1e-19
    assert abs(density.eval(upper) / density.eval(lower) - 1) < 1e-17


def test_highest_density_of_a_triangular_density():
    # The density rises linearly from 0 to its peak at 1, and falls to 0 at 3.
    post = sb.posterior([sb.Dirichlet({"a": 1, "b": 1, "c": 1})], {})
    lower, upper = post.marginal("3*a + b").interval("3/4", HIGHEST, 10)
    assert_digits(lower, 0.5, 10)
    assert_digits(upper, 2, 10)


def test_a_highest_density_end_may_lie_next_to_the_end_of_the_range():
    # x^4 (1 - x)^(1/1000) has the same height at l and at 1 - l^4000, nearly.
    lower, upper = beta(5, "1001/1000").interval(0.95, HIGHEST, 8)
    assert mpmath.betainc(5, 1.001, 0, lower, regularized=True) == pytest.approx(0.05, rel=1e-7)
    assert_digits(upper, 1, 8)


def test_weights_in_balls_at_thousands_of_counts():
    # The Santa Clara antibody survey, as analysed by Gelman and Carpenter, with flat priors.
    priors = blocks({"d": (1, 1), "s": (104, 20), "c": (400, 3)})
    post = sb.posterior(priors, {"d*s + D*C": 50, "d*S + D*c": 3280})
    marginal = post.marginal("d")
    assert_digits(marginal.quantile(0.5, 25), "0.0105812924937734450348411649995", 25)
    assert list(marginal.interval(0.95, HIGHEST, 4)) == pytest.approx([8.493e-4, 0.01833], rel=4e-4)


def test_highest_density_at_an_end_or_nowhere():
    assert beta(1, 2).interval("3/4", HIGHEST) == (0, R(1, 2))
    lower, upper = beta("1/2", 1).interval("1/2", HIGHEST, 10)
    assert lower == 0
    assert_digits(upper, 0.25, 10)
    assert beta(2, 1).interval("3/4", HIGHEST) == (R(1, 2), 1)
    two_peaks = beta(2, 2, {"p^2 + (1 - p)^2": 12})
    for marginal in (beta(1, 1), beta("1/2", "1/2"), two_peaks):
        with pytest.raises(sb.InputError, match="equal-tailed"):
            marginal.interval(0.9, HIGHEST, 5)


def test_a_constant_has_quantiles_but_no_density():
    marginal = sb.posterior([sb.Dirichlet({"a": 1, "b": 2})], {}).marginal("a + b")
    assert (marginal.interval(), marginal.cdf(1), marginal.cdf(0.9)) == ((1, 1), 1, 0)
    with pytest.raises(sb.InputError, match="always 1"):
        marginal.pdf(1)


@pytest.mark.parametrize(
    "ask",
    [
        lambda m: m.quantile(1.5),
        lambda m: m.quantile(-0.1, 5),
        lambda m: m.quantile(float("nan")),
        lambda m: m.quantile(0.5, 0),
        lambda m: m.interval(95),
        lambda m: m.interval(0),
        lambda m: m.interval(0.9, "widest"),
        lambda m: m.cdf("x"),
        lambda m: m.density(0.5),
    ],
)
def test_bad_input(ask):
    with pytest.raises(sb.InputError):
        ask(beta(2, 3))


def test_other_polynomials_go_to_draws():
    with pytest.raises(sb.NoExactFormError, match=r"sample\(\)"):
        sb.posterior([sb.Beta("p", 1, 1)], {}).marginal("p^2")


def test_an_irrational_quantile_pickles_as_its_digits():
    median = beta(2, 1).quantile("1/2")
    assert abs(pickle.loads(pickle.dumps(median)) - sympy.sqrt(2) / 2) < 1e-14
    assert copy.deepcopy(median) == median


def test_constants_cancel_in_a_symbolic_density():
    m, n = sympy.symbols("m n", integer=True, nonnegative=True)
    density = beta(1, 1, {"p/4": m, "(1 - p)/6": n}).density(x)
    gamma = sympy.gamma
    assert density == x**m * (1 - x) ** n * gamma(m + n + 2) / gamma(m + 1) / gamma(n + 1)


def test_tails_at_irrational_points():
    law = beta(2, 1)  # Its distribution function is x^2.
    assert law.sf(law.quantile("1/3")) == R(2, 3)
    assert abs(sympy.Float(law.cdf(1 / sympy.sqrt(3), digits=30), 40) - R(1, 3)) < 1e-30
    with pytest.raises(sb.NoExactFormError, match="digits="):
        law.cdf(1 / sympy.sqrt(3))
