import random
from fractions import Fraction
from itertools import permutations
from math import comb, factorial

import mpmath
import pytest
import sympy
from flint import ctx
from support.polygons import SQUARE, TRIANGLE, X, Y, probability

import symbayes as sb
from symbayes.engine.integral import Integral, ratio
from symbayes.engine.request import Request
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.scalars import normal
from symbayes.posterior.events.changes import absorbed
from symbayes.posterior.events.order_digits import Link, tree_probability
from symbayes.posterior.events.regions import Cutting, restrict

R = sympy.Rational
Z = [[1, 1, 0, 0, 0], [0, "1/2", 1, 0, 0], [0, 0, 1, 1, 1]]


def dirichlet(*b, factors=(), **options):
    return sb.posterior([sb.Dirichlet(dict(zip("abcdefgh", b, strict=False)))], factors, **options)


def betas(*pairs):
    return sb.posterior([sb.Beta(n, *ab) for n, ab in zip("pqrs", pairs, strict=False)], {})


def close(value, expected, digits):
    with mpmath.workdps(digits + 20):
        expected = expected if hasattr(expected, "_mpf_") else sympy.N(expected, digits + 15)
        return abs(value - mpmath.mpf(expected)) <= abs(mpmath.mpf(expected)) / 10**digits


def random_problem(seed):
    """A posterior on a triangle or a square, linear conditions, and their probability."""
    rng = random.Random(seed)
    a, b, c = sympy.symbols("a b c")
    b1, b2, b3, b4 = (rng.randint(1, 3) for _ in range(4))
    if seed % 2:
        priors, cells, shape = [sb.Dirichlet({"a": b1, "b": b2, "c": b3})], [a, b, c], TRIANGLE
        density = X ** (b1 - 1) * Y ** (b2 - 1) * (1 - X - Y) ** (b3 - 1)
    else:
        priors, shape = [sb.Beta("a", b1, b2), sb.Beta("b", b3, b4)], SQUARE
        cells = [a * b, a * (1 - b), 1 - a]
        density = X ** (b1 - 1) * (1 - X) ** (b2 - 1) * Y ** (b3 - 1) * (1 - Y) ** (b4 - 1)
    factors = [
        (cells[k] + sum(rng.randint(0, 2) * cell for cell in cells), rng.randint(0, 2))
        for k in range(2)
    ]
    forms = [
        rng.choice([-2, -1, 1, 3]) * a + rng.randint(-2, 2) * b + R(rng.randint(-1, 2), 3)
        for _ in range(rng.randint(1, 2))
    ]
    plane = {a: X, b: Y, c: 1 - X - Y}
    density *= sympy.Mul(*(f.subs(plane) ** n for f, n in factors))
    expected = probability(density, shape, [f.subs(plane) for f in forms])
    return sb.posterior(priors, factors), forms, expected


@pytest.mark.parametrize(
    "seed", [*range(24), *(pytest.param(s, marks=pytest.mark.slow) for s in range(24, 400))]
)
def test_linear_events_match_integration_over_polygons(seed):
    post, forms, expected = random_problem(seed)
    event = [form > 0 for form in forms]
    assert post.probability(event) == expected
    assert close(post.probability(event, digits=9), expected, 9)
    (whole,) = post.distribution.integrals(post.distribution.parts[0])
    (piece,) = post.distribution.pieces(post.distribution.parts[0])
    conditions = [read_polynomial(form).substitute(piece.variables) for form in forms]
    for cutting in Cutting:
        pieces = restrict([(absorbed(whole.integrand), conditions)], cutting)
        value = ratio(list(map(Integral, pieces)), [whole], Request(bits=30))
        assert float(value) == pytest.approx(float(expected), rel=1e-8)


def test_an_order_of_exponentials_has_the_known_product():
    # P(c_1 g_1 < c_2 g_2 < ...) for unit exponentials is a product of the rates' shares.
    assert dirichlet(1, 1, 1, 1).probability("a < b/2 < c/3 < d/4") == R(1, 10) * R(2, 9) * R(3, 7)
    assert close(dirichlet(1, 1, 1, 1).probability("a < b/2 < c/3 < d/4", 25), R(1, 105), 25)


def test_all_orders_share_out_the_probability():
    post = dirichlet(2, 5, 3, 4)
    chains = {order: post.probability(" > ".join(order)) for order in permutations("abcd")}
    assert sum(chains.values()) == 1
    largest = sum(value for order, value in chains.items() if order[0] == "b")
    assert post.probability("b > a, b > c, b > d") == largest
    assert close(post.probability("b > a, b > c, b > d", 30), largest, 30)
    # A cycle in the comparisons leaves the tree method, and must agree with it.
    assert post.probability("a > b > d and a > c > d") == sum(
        chains[tuple(order)] for order in ("abcd", "acbd")
    )


@pytest.mark.parametrize("b", ["1/1000", "1/2", "25/2", 10**15])
def test_orders_of_like_cells_are_equally_likely(b):
    post = dirichlet(*[b] * 7)
    assert close(post.probability("a > b > c > d > e > f > g", 10), R(1, factorial(7)), 10)
    assert close(post.probability([f"a < {other}" for other in "bcdefg"], 10), R(1, 7), 10)


@pytest.mark.parametrize("seed", range(6))
def test_series_enclose_the_race_of_three_gammas(seed):
    rng = random.Random(seed)
    b = [rng.randint(1, 4) for _ in range(3)]
    scales = [R(rng.randint(1, 5), rng.randint(1, 5)) for _ in range(2)]
    above = [rng.random() < 0.5 for _ in range(2)]
    cells = [X, Y, 1 - X - Y]
    forms = [(cells[i] - scales[i] * cells[i + 1]) * (1 if above[i] else -1) for i in range(2)]
    density = sympy.Mul(*(cell ** (n - 1) for cell, n in zip(cells, b, strict=True)))
    links = [Link(i, i + 1, normal(scales[i]), above[i]) for i in range(2)]
    with ctx.workprec(128):
        ball = tree_probability(list(map(normal, b)), links, 50)
        assert ball.contains(normal(probability(density, TRIANGLE, forms)))
    assert ball.rel_accuracy_bits() >= 50


def test_a_chain_of_eighteen():
    # Life stresses by month (Uhlenhuth et al. 1974, as given second-hand), with a flat prior.
    counts = [15, 11, 14, 17, 5, 11, 10, 4, 8, 10, 7, 9, 11, 3, 6, 1, 1, 4]
    post = sb.CensoredModel(18).posterior(counts)
    # P(g_1 > ... > g_i > y) is a sum of w_k times Poisson(k; i y). Each step is
    # a negative binomial weight followed by a sum over all higher k.
    chances, shapes = {0: Fraction(1)}, [n + 1 for n in counts]
    for rate, shape in enumerate(shapes[:-1], 1):
        total, mass = Fraction(0), {}
        for k in reversed(range(len(chances) + shape - 1)):
            if (left := k + 1 - shape) >= 0:
                total += (
                    chances[left] * comb(k, left) * Fraction((rate - 1) ** left, rate ** (k + 1))
                )
            mass[k] = total
        chances = mass
    last = shapes[-1]
    expected = sum(
        w * comb(k + last - 1, k) * Fraction(17**k, 18 ** (k + last)) for k, w in chances.items()
    )
    chain = " > ".join(f"theta_{i}" for i in range(1, 19))
    assert post.probability(chain) == R(expected)
    assert close(post.probability(chain, 12), R(expected), 12)


def test_an_odds_ratio_of_one_compares_the_rows():
    post = dirichlet(2, 1, 1, 3, factors={"a + c": 2, "a + b": 1})
    # With row total r and shares X and Y, the column total is r X + (1 - r) Y.
    r = sympy.Symbol("r")
    kernel = r**3 * (1 - r) ** 3 * (r * X + (1 - r) * Y) ** 2
    density = sympy.Poly(kernel, r).integrate().eval(1) * X * (1 - Y) ** 2
    assert post.probability("a*d < b*c") == probability(density, SQUARE, [Y - X])


def test_products_and_other_odds_ratios_have_their_logarithms():
    log = sympy.log
    assert close(betas((1, 1), (1, 1)).probability("p*q < 1/3", 15), (1 + log(3)) / 3, 15)
    triple = betas((1, 1), (1, 1), (1, 1)).probability("p*q*r < 1/2", 9)
    assert close(triple, (1 + log(2) + log(2) ** 2 / 2) / 2, 9)
    assert close(dirichlet(1, 1, 1, 1).probability("a*d > 2*b*c", 12), 2 * log(2) - 1, 12)
    assert betas((1, 1), (1, 1)).probability("(p - q)^2 < 1/4") == R(3, 4)


def test_fractional_parameters_give_proven_digits_only():
    post = betas(("1/2", "1/2"), ("3/2", "1/2"))
    # With p = sin^2 u and q = sin^2 v, this is an integral of sines.
    assert close(post.probability("p > q", 10), R(1, 2) - 2 / sympy.pi**2, 10)
    with pytest.raises(sb.NoExactFormError, match="digits="):
        post.probability("p > q")


def test_negative_powers():
    # The chess results of Hankin's hyper2 package; the value is from Gauss-Legendre quadrature.
    factors = {"a": 30, "b": 36, "c": 22, "a + b": -35, "b + c": -35, "a + c": -18}
    value = dirichlet(1, 1, 1, factors=factors).probability("a > b", 10)
    assert close(value, R("0.712667807094407"), 10)


@pytest.mark.parametrize(
    ("heads", "tails", "x"), [(205, 384, (11, 20)), (127, 1048703, (1, 2)), (0, 50_000, (1, 8))]
)
def test_far_tails_are_binomial_sums(heads, tails, x):
    post = sb.posterior([sb.Beta("p", 1, 1)], {"p": heads, "1 - p": tails})
    n = heads + tails + 1
    with mpmath.workdps(60):
        p = mpmath.mpf(x[0]) / x[1]
        tail = sum(comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(heads + 1))
        assert close(post.probability(f"p > {x[0]}/{x[1]}", 30), tail, 30)
        assert close(post.probability(f"p < {x[0]}/{x[1]}", 40), 1 - tail, 40)


def test_lambda_is_exact_although_the_model_computes_in_rho():
    post = sb.FixedRatioModel(Z).posterior([2, 1, 1, 2, 1])
    # With X = lambda_2 and Y = lambda_4, the polytope is X < 1 and Y < X / 2.
    density = (1 - X) ** 2 * X * (1 - X / 2) * Y**2 * (X / 2 - Y)
    region = [(0, 0), (1, 0), (1, Fraction(1, 2))]
    assert post.probability("lambda_4 > 1/4") == probability(density, region, [Y - R(1, 4)])
    expected = probability(density, region, [Y - 1 + X])
    assert post.probability("lambda_4 > lambda_1") == expected
    assert close(post.probability("lambda_4 > lambda_1", 10), expected, 10)


def test_events_across_theta_and_lambda():
    # lambda_1 and theta_1 are independent and uniform, and psi_1 is their product.
    post = sb.FixedRatioModel([[1, 1, 0], [0, 1, 1]]).posterior([0, 0, 0])
    assert post.probability("lambda_1 > 2*theta_1") == R(1, 4)
    assert close(post.probability("psi_1 < 1/2", 12), (1 + sympy.log(2)) / 2, 12)


def test_psi_with_counts():
    # psi_2 = lambda_2 theta_1, which are Beta(2, 1) and Beta(2, 1) here.
    post = sb.FixedRatioModel([[1, 1, 0, 0], [0, 0, 1, 1]]).posterior([0, 1, 0, 0])
    assert close(post.probability("psi_2 < 1/5", 10), (1 + 2 * sympy.log(5)) / 25, 10)


def test_certain_and_impossible_events():
    post = dirichlet("1/2", "1/3", 2, factors={"a + b": "1/2"})
    assert [post.probability(e) for e in ("a + b < 2", "a > 0", "1 < 2")] == [1, 1, 1]
    assert [post.probability(e) for e in ("a > 1", "a > b > a", "a*b < 0")] == [0, 0, 0]
    assert post.probability("a > b > c > a", digits=5) == 0


@pytest.mark.parametrize(
    ("event", "error", "words"),
    [
        ("a^2 + b^2 < 1/2", sb.NoExactFormError, r"sample\(\)"),
        ("a + b + c >= 1", sb.InputError, "always equal"),
        ("a > z", sb.InputError, "z"),
        ("a", sb.InputError, "event"),
        (sympy.Symbol("a") > sympy.sqrt(2) / 2, sb.InputError, "rational"),
    ],
)
def test_refusals(event, error, words):
    with pytest.raises(error, match=words):
        dirichlet(1, 2, 3).probability(event, digits=5)


def test_a_huge_fraction_is_refused_with_the_alternatives():
    with pytest.raises(sb.TooExpensiveError, match=r"digits=.*sample\(\)"):
        betas((10**9, 3 * 10**9)).probability("p < 1/5")
