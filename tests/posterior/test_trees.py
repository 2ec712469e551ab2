"""Sums in lambda itself, against closed forms and against the methods that work in rho."""

import random
from fractions import Fraction as F
from functools import partial
from itertools import pairwise

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb, ctx

import symbayes as sb
from symbayes.engine.integral import ratio
from symbayes.engine.plan import NotApplicable
from symbayes.engine.proven.interior import Box
from symbayes.engine.request import Budget, Request
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.posterior import trees
from symbayes.posterior.specification import Part, Space


def chain(rows, scale):
    Z = [[0] * 2 * i + [F(1, 2) if i else 1, 1, 1] + [0] * 2 * (rows - 1 - i) for i in range(rows)]
    return Z, [scale * (3 + j * (7 * j + 3) % 9) for j in range(2 * rows + 1)]


def random_tree(rng, rows, scale):
    """Shuffled. Each row has a column of its own, and a later row shares one with earlier rows."""
    shared = []
    for i in range(1, rows):
        if shared and rng.random() < 0.25:
            rng.choice(shared)[i] = F(rng.randint(2, 9), 10)
        else:
            shared.append({rng.randrange(i): 1, i: F(rng.randint(2, 9), 10)})
    own = [{i: 1} for i in [*range(rows), *rng.choices(range(rows), k=2)]]
    columns = rng.sample(shared + own, len(shared + own))
    Z = [[column.get(i, 0) for column in columns] for i in rng.sample(range(rows), rows)]
    return Z, [rng.randint(3 * scale, 9 * scale) for _ in columns]


def lambda_of(Z, counts, **options):
    distribution = sb.FixedRatioModel(Z).posterior(counts, **options).distribution
    return distribution, distribution.owner("lambda_1")


def monomial(*columns):
    return tuple(sorted((f"lambda_{j + 1}", columns.count(j)) for j in set(columns)))


def moments(part, monomials, request):
    return dict(zip(monomials, trees.plan_moments(part, monomials, request).run(), strict=True))


def mass(part, bits):
    with ctx.workprec(bits + 128):
        return trees.Forest(part).mass(Request(bits)).run()[0]


def assert_agrees_with_rho(Z, counts, rng, sharp=36, aims=(4, 16, 36), **options):
    distribution, part = lambda_of(Z, counts, **options)
    columns = range(len(counts))
    monomials = [*map(monomial, columns), *(monomial(*rng.choices(columns, k=k)) for k in (2, 3))]
    monomials.append(monomial(0, 1, 1))
    sharp = Request(sharp)
    (piece,) = distribution.pieces(part)
    values = piece.integral.moments(list(map(piece.product, monomials)), sharp)
    known = dict(zip(monomials, values, strict=True))
    (prior,) = distribution.prior_pieces(part)
    constant = to_ball(ratio(distribution.integrals(part), [prior.integral], sharp))
    for bits in aims:
        found = moments(part, monomials, Request(bits))
        pairs = [(found[m], to_ball(known[m])) for m in monomials]
        plan = trees.plan_constant(part, prior.integral, prior.variables, Request(bits))
        pairs.append((plan.run()[0], constant))
        for value, expected in pairs:
            assert value.overlaps(expected)
            assert value.rel_accuracy_bits() >= bits
            assert expected.rel_accuracy_bits() >= 32


@pytest.mark.parametrize(("rows", "scale"), [(2, 300), (3, 1000), (4, 10**6)])
def test_chains_agree_with_rho(rows, scale):
    assert_agrees_with_rho(*chain(rows, scale), random.Random(rows))


def test_a_fractional_prior_agrees_with_rho():
    prior = sb.PolytopeDirichlet([F(3, 2), 2, F(5, 4), 1, 3, F(7, 3), 1])
    assert_agrees_with_rho(*chain(3, 10**4), random.Random(0), lambda_prior=prior)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(s, marks=pytest.mark.slow) for s in range(3, 24))]
)
def test_shuffled_trees_agree_with_rho(seed):
    rng = random.Random(seed)
    assert_agrees_with_rho(*random_tree(rng, 3 + seed % 2, 10 ** rng.randint(4, 7)), rng)


@pytest.mark.parametrize("seed", range(6))
def test_boxes_that_leave_the_polytope_agree_with_exact_values(seed):
    rng = random.Random(seed)
    Z, counts = random_tree(rng, 2 + seed % 3, 1)
    counts = [rng.choice([15, 20, 40, 90]) for _ in counts]
    assert_agrees_with_rho(Z, counts, rng, sharp=None, aims=(4, 24))


@pytest.mark.parametrize("scale", [30, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("bits", [3, 30, 150])
@pytest.mark.parametrize("c", [sympy.Rational(2, 5), sympy.sqrt(2) / 2])
def test_two_stars_have_beta_laws(scale, bits, c):
    Z = [[c, 1, 0, 0, 0, 0, 0], [c, 0, 3, 0, 0, 0, 0], [c, 0, 0, 1, 0, 0, 0]]
    Z += [[0, 0, 0, 0, 1, 1, 0], [0, 0, 0, 0, 1, 0, 1]]
    counts = [scale * n for n in (5, 2, 3, 4, 7, 1, 2)]
    names = [f"lambda_{j + 1}" for j in range(7)]
    variables = {name: Polynomial.variable(name) for name in names}
    rows = tuple({v: z for v, z in zip(names, row, strict=True) if z} for row in Z)
    likelihood = tuple(zip(variables.values(), counts, strict=True))
    part = Part("lambda", (), lambda: Space(rows, (), variables), likelihood)
    query = monomial(0, 0, 2, 5)
    found = moments(part, [query], Request(bits))[query]
    constant = mass(part, bits)

    def closed(r):
        def beta(a, b):
            return arb(a + 1).gamma() * arb(b + 1).gamma() / arb(a + b + 2).gamma()

        weight = to_ball(c) ** (r[0] + 1) * arb(3) ** (r[2] + 1)
        return beta(r[0], sum(r[1:4])) * beta(r[4], sum(r[5:])) / weight

    with ctx.workprec(400):
        raised = [n + e for n, e in zip(counts, (2, 0, 1, 0, 0, 1, 0), strict=True)]
        assert found.contains(closed(raised) / closed(counts))
        assert constant.contains(closed(counts))
    assert min(found.rel_accuracy_bits(), constant.rel_accuracy_bits()) >= bits


@pytest.mark.parametrize(("step", "nats"), [("_cut", 3), ("_cut", 8), ("_space", 3), ("_space", 8)])
def test_each_bound_covers_a_poor_choice(monkeypatch, step, nats):
    _, part = lambda_of(*chain(3, 1000))
    with ctx.workprec(200):
        sharp = mass(part, 60)
        choose = getattr(Box, step)
        monkeypatch.setattr(Box, step, lambda box, _: choose(box, nats))
        poor = mass(part, 60)
        assert poor.contains(sharp)
        assert abs(poor.mid() / sharp - 1) > 1e-9


def test_the_bound_covers_a_row_that_is_cut_too_soon(monkeypatch):
    """The slack's square has a kink at zero, which the steps are then too long for."""
    _, part = lambda_of([[1, 1, 0], [0, F(1, 2), 1]], [2, 30, 30])
    cut = Box._cut

    def too_soon(box, nats):
        cut(box, nats)
        for row in box.rows:
            row.low = row.centre.mid() / 2

    monkeypatch.setattr(Box, "_cut", too_soon)
    poor, x = mass(part, 60), sympy.Symbol("x")
    exact = sympy.Poly((1 - x) ** 2 * x**30 * (1 - x / 2) ** 30).integrate()(1)
    assert poor.contains(to_ball(exact))
    assert abs(poor.mid() / to_ball(exact) - 1) > 1e-9


def test_a_small_power_is_harmless_on_a_slack_that_stays_far_from_zero():
    counts = [2, 10**4, 10**7]
    _, part = lambda_of([[1, 1, 0], [0, F(1, 2), 1]], counts)
    (found,) = moments(part, [monomial(1)], Request(30)).values()

    def weighted(k):
        # Half of lambda_2 is Beta(10^4 + 1, 10^7 + 1), but for the factor (1 - lambda_2)^2.
        raw = [2**j * sympy.rf(10**4 + 1, j) / sympy.rf(10**7 + 10**4 + 2, j) for j in range(4)]
        return raw[k] - 2 * raw[k + 1] + raw[k + 2]

    assert found.contains(to_ball(weighted(1) / weighted(0)))
    assert found.rel_accuracy_bits() >= 30


def forward_and_back(counts, centres, sds):
    """Means and sds of a chain's shared columns, on plain grids in doubles."""
    xs = [c + s * np.linspace(-10, 10, 81) for c, s in zip(centres, sds, strict=True)]

    def kernel(logs):
        return np.exp(logs - logs.max())

    # Each shared column's power is split between the rows on its two sides.
    halves = [counts[2 * k + 2] * np.log(x) / 2 for k, x in enumerate(xs)]
    rows = [
        kernel(
            counts[2 * k + 3] * np.log(np.maximum(1 - x[:, None] / 2 - y, 1e-300))
            + halves[k][:, None]
            + halves[k + 1]
        )
        for k, (x, y) in enumerate(pairwise(xs))
    ]
    left = [kernel(halves[0] + (sum(counts[:2]) + 1) * np.log(1 - xs[0]))]
    right = [kernel(halves[-1] + (sum(counts[-2:]) + 1) * np.log(1 - xs[-1] / 2))]
    for row, back in zip(rows, reversed(rows), strict=True):
        left.append(left[-1] @ row / (left[-1] @ row).max())
        right.insert(0, back @ right[0] / (back @ right[0]).max())
    for x, a, b in zip(xs, left, right, strict=True):
        mean = np.average(x, weights=a * b)
        yield mean, np.average((x - mean) ** 2, weights=a * b) ** 0.5


@pytest.mark.parametrize(("rows", "scale"), [(6, 1000), (20, 1000), (20, 100)])
def test_a_long_chain_has_digits(rows, scale):
    Z, counts = chain(rows, scale)
    posterior = sb.FixedRatioModel(Z).posterior(counts)
    shared = [f"lambda_{j}" for j in range(3, 2 * rows, 2)]
    means, sds = (list(map(float, f(shared, digits=10))) for f in (posterior.mean, posterior.sd))
    expected = zip(*forward_and_back(counts, means, sds), strict=True)
    for found, values in zip((means, sds), expected, strict=True):
        assert found == pytest.approx(values, rel=1e-9)


def test_distant_cells_have_a_tiny_covariance():
    Z, counts = chain(20, 1000)
    model = sb.FixedRatioModel(Z)
    before, after = model.posterior(counts), model.posterior([counts[0] + 1, *counts[1:]])
    # One more count in the first cell weights the posterior by lambda_1.
    with mpmath.workdps(60):
        shift = after.mean("lambda_41", digits=40) - before.mean("lambda_41", digits=40)
        expected = shift * before.mean("lambda_1", digits=12)
        assert abs(before.cov("lambda_1", "lambda_41", digits=8) / expected - 1) < 1e-8


def test_the_constant_grows_by_the_mean_of_a_cell():
    Z, counts = chain(12, 1000)
    model = sb.FixedRatioModel(Z)
    before, after = model.posterior(counts), model.posterior([counts[0] + 1, *counts[1:]])
    gain = after.normalizing_constant(digits=10) / before.normalizing_constant(digits=10)
    assert mpmath.almosteq(gain, before.mean("lambda_1 * theta_1", digits=10), 1e-9)


@pytest.mark.parametrize(
    ("Z", "counts"),
    [
        (chain(3, 1)[0], [1000, 1000, 1, 1000, 1000, 1000, 1000]),
        (chain(3, 1)[0], [1000, 1000, 0, 1000, 1000, 1000, 1000]),
        ([[1, 1, 0, 1, 0, 0], [0, 1, 1, 0, 1, 0], [1, 0, 1, 0, 0, 1]], [10**5] * 6),
        ([[1, 1, 0, 0], [0, F(1, 2), 1, 0], [0, 0, F(1, 2), 1]], [10**5] * 4),
    ],
    ids=[
        "one count in a shared column",
        "an empty shared column",
        "a cycle",
        "a row with no column of its own",
    ],
)
def test_other_shapes_are_left_alone(Z, counts):
    with pytest.raises(NotApplicable):
        moments(lambda_of(Z, counts)[1], [monomial(1)], Request(30))


@pytest.mark.parametrize(("scale", "by_tree"), [(3, False), (30, True)])
def test_the_quicker_route_is_taken(scale, by_tree):
    Z, counts = chain(20, scale)
    tasks = set()
    posterior = sb.FixedRatioModel(Z).posterior(counts, progress=lambda task, _: tasks.add(task))
    plan = posterior.explain("lambda_41", digits=8)
    assert ("on a tree" in plan, "elimination" in plan) == (by_tree, not by_tree)
    assert plan.seconds < 1
    assert not tasks
    for query in partial(posterior.mean, "lambda_41"), posterior.normalizing_constant:
        query(digits=8)
        assert ("a tree in lambda" in tasks) == by_tree
        tasks.clear()


def test_rho_is_still_refused():
    Z, counts = chain(20, 1000)
    with pytest.raises(sb.TooExpensiveError):
        sb.FixedRatioModel(Z).posterior(counts).mean("rho_21", digits=8)


@pytest.mark.parametrize("budget", [Budget(seconds=1e-4), Budget(bytes=1e4)])
def test_the_budget_is_kept(budget):
    with pytest.raises(sb.TooExpensiveError):
        moments(lambda_of(*chain(20, 1000))[1], [monomial(9)], Request(30, budget))
