"""Each bound on its own, against the thing that it bounds."""

import random
from itertools import product
from math import prod

import numpy as np
import pytest
from flint import arb, ctx, fmpq
from support.enclosures import integrand, query, random_polynomial_case

from symbayes.engine.proven.coordinates import problems
from symbayes.engine.proven.decay import envelope
from symbayes.engine.proven.gauss import gauss_rule
from symbayes.engine.proven.grid import Grid
from symbayes.engine.proven.lattices import choose_lattice
from symbayes.engine.proven.moments import box_sums
from symbayes.engine.proven.problem import Axis
from symbayes.engine.proven.search import search
from symbayes.engine.proven.survey import survey
from symbayes.engine.proven.tables import to_exact


@pytest.fixture(autouse=True)
def precision():
    with ctx.workprec(160):
        yield


@pytest.mark.parametrize("kind", [np.float64, np.longdouble])
@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_numpy_stays_within_its_allowance_of_four_ulp(kind, name):
    sizes = np.exp(np.random.default_rng(0).uniform(-30, 0, 1500)).astype(kind) / 3
    x = {"exp": -2000 * sizes, "log": np.append(sizes, 1 - sizes), "log1p": -sizes}[name]
    for argument, value in zip(x, getattr(np, name)(x), strict=True):
        true = getattr(to_exact(argument), name)()
        assert abs(to_exact(value) - true) < 4 * to_exact(np.spacing(abs(value)))


@pytest.mark.parametrize("shape", [fmpq(1, 1000), fmpq(1), fmpq(10**9)])
def test_a_gauss_rule_reproduces_its_moments(shape):
    rule = gauss_rule(lambda: [arb(shape).rising(k) for k in range(60)], 30)
    for k in range(60):
        total = sum(w * x**k for x, w in rule)
        assert total.overlaps(arb(shape).rising(k))
        assert total.rel_accuracy_bits() > 140


@pytest.mark.parametrize("seed", range(25))
def test_floating_point_holds_the_sum_in_balls(seed):
    core, queries, _ = random_polynomial_case(random.Random(seed))
    problem = next(problems(core, queries))
    grid = Grid(problem, 20, None)
    box = tuple((max(a, b - 12), b) for a, b in survey(grid, grid.box, 16).trim(-1e9)[0])
    points = grid.points(box)
    sums = box_sums(problem, points, object).sums
    for kind, centred in product((np.float64, np.longdouble), (False, True)):
        rounded, error = box_sums(problem, points, kind, centred)
        assert all((a * arb(1, error)).contains(b) for a, b in zip(rounded, sums, strict=True))


@pytest.mark.parametrize("factor", ["p/2 + q", "p + q/2"])
def test_doubles_serve_at_either_end_of_a_share(factor):
    n = 10**9
    problem = next(problems(integrand([{"p": 1, "q": 1}], (factor, n)), [query("1")]))
    grid = Grid(problem, 30, None)
    *_, (boxes, _) = search(grid, lambda sizes: 1e-4 * sum(sizes))
    parts = [box_sums(problem, grid.points(box), np.float64) for box in boxes]
    assert max(part.error for part in parts) < 1e-11
    assert abs(sum(problem.combine(part.sums)[0] for part in parts) * (n + 1) / 2 - 1) < 1e-9


@pytest.mark.parametrize("cells", [2, 5, 11])
@pytest.mark.parametrize(
    "factors",
    [
        [("x + 2*y", 90), ("y + z", 70)],
        [("x + 2*y", -9), ("y + 3*z", -7), ("x*y*z", 6)],
        [("x^2 + 9*y*z", -30), ("x + z", "5/2"), ("x*y*z", 40)],
    ],
)
def test_a_survey_bounds_the_sum_beside_every_cut(factors, cells):
    core = integrand([{"x": 1, "y": "1/2", "z": 2}], *factors)
    problem = next(problems(core, [query("1")]))
    grid = Grid(problem, 20, envelope(core))
    box = tuple((max(a, -24), min(b, 24)) for a, b in grid.box)
    terms = np.zeros([b - a + 1 for a, b in box])
    for ks in product(*(range(a, b + 1) for a, b in box)):
        nodes = [rule.node(k) for rule, k in zip(grid.rules, ks, strict=True)]
        x = [t.exp() for t, _ in nodes]
        term = prod(w for _, w in nodes)
        for axis, value in zip(problem.axes, x, strict=True):
            term *= value ** arb(axis.low) / (1 + value) ** arb(axis.total)
        for each in problem.powers:
            rows = zip(each.coefficients, each.exponents.tolist(), strict=True)
            base = sum(
                c * prod(x[i] ** e for i, e in zip(each.axes, row, strict=True)) for c, row in rows
            )
            term *= base ** arb(each.power)
        terms[ks[0] - box[0][0], ks[1] - box[1][0]] = float(term)
    found = survey(grid, box, cells)
    assert np.log(terms.sum()) <= found.bound
    for i, (first, _) in enumerate(box):
        line = terms.sum(axis=1 - i)
        for cut, below, above in zip(found.cuts[i], found.below[i], found.above[i], strict=True):
            assert np.log(line[: cut - first].sum() + 1e-300) <= max(below, -690)
            assert np.log(line[cut - first + 1 :].sum() + 1e-300) <= max(above, -690)


@pytest.mark.parametrize("total", [None, 3, 40, 3000])
@pytest.mark.parametrize("part", [fmpq(1, 1000), fmpq(1, 30), fmpq(1, 2)])
def test_a_lattice_meets_its_bound_on_a_bare_density(total, part):
    low = 1 + (total or 3000) * part
    axis = Axis(low, total and fmpq(total), fmpq(0), 0, ())
    lattice = choose_lattice(axis, 0, 16)
    found = arb(0)
    for k in range(lattice.index(-30), lattice.index(60 if total else 8)):
        t, weight = lattice.node(k)
        found += weight * (low * t - (total * t.exp().log1p() if total else t.exp())).exp()
    true = arb(low).gamma() * (arb(total - low).gamma() / arb(total).gamma() if total else 1)
    assert abs(found / true - 1) < arb(-16).exp()
