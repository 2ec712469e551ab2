"""Every plan of every exact method, against the definition and against plain expansion."""

from random import Random

import pytest
import sympy
from flint import arb, ctx, fmpq
from support.integrands import FAMILIES, PARAMETERS, by_definition, linear_forms, random_queries

import symbayes as sb
from symbayes.engine.exact import contiguity, cubature, elimination, expansion, generating
from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand
from symbayes.engine.planner import EXACT_METHODS
from symbayes.engine.request import Request
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import to_sympy

OTHERS = [method for method in EXACT_METHODS if method is not expansion]


@pytest.fixture(autouse=True)
def every_order(monkeypatch):
    monkeypatch.setattr(elimination, "_ORDERING_SECONDS", 0)


def expanded(core, queries):
    return next(expansion.propose(core, queries, Request())).run()


def cores(family, seeds, **options):
    for seed in seeds:
        rng = Random(seed)
        for core in Integral(family(rng, **options)).reduced.cores:
            yield seed, core, random_queries(rng, core, rng.choice([0, 1, 5]))


SWEEP = pytest.param(range(1000, 1600), marks=pytest.mark.slow)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seeds", [range(30), SWEEP])
def test_reductions_and_planner_give_the_definition(family, seeds):
    for seed in seeds:
        rng = Random(seed)
        integrand = family(rng, most=2)
        _, *queries = random_queries(rng, integrand, 2)
        integral, prior = Integral(integrand), Integral(Integrand(integrand.blocks))
        constant = by_definition(integrand)
        assert ratio([integral], [prior], Request()) == constant, seed
        expected = [by_definition(integrand, query) / constant for query in queries]
        assert integral.moments(queries, Request()) == expected, seed


@pytest.mark.parametrize("family", FAMILIES)
def test_expansion_gives_the_definition(family):
    for seed, core, queries in cores(family, range(10), most=2):
        assert expanded(core, queries) == [by_definition(core, query) for query in queries], seed


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", OTHERS, ids=lambda method: method.__name__)
@pytest.mark.parametrize("seeds", [range(100), SWEEP])
def test_every_plan_equals_expansion(method, family, seeds):
    propose = method.propose
    for seed, core, queries in cores(family, seeds):
        plans = [plan for plan in propose(core, queries, Request()) if plan.seconds < 0.1]
        expected = expanded(core, queries) if plans else None
        for plan in plans:
            assert plan.run() == expected, (seed, str(plan))


@pytest.mark.parametrize("method", OTHERS, ids=lambda method: method.__name__)
def test_larger_counts_take_the_fast_kernels(method):
    propose = method.propose
    compared = 0
    for seed, core, queries in cores(linear_forms, range(90), most=45):
        if next(expansion.propose(core, queries, Request())).seconds < 0.05:
            for plan in (p for p in propose(core, queries, Request()) if p.seconds < 0.1):
                assert plan.run() == expanded(core, queries), (seed, str(plan))
                compared += 1
    assert compared > 10


@pytest.mark.parametrize("method", [contiguity, cubature, generating], ids=lambda m: m.__name__)
@pytest.mark.parametrize("largest", [2, 99, 10**5, 10**8])
def test_signed_and_long_entries_stay_within_the_bounds(method, largest):
    compared = 0
    for seed in range(40):
        rng = Random(seed)
        block = {f"u{i}": rng.choice(PARAMETERS[:5]) for i in range(rng.randint(2, 5))}
        entries = [0, largest, largest, -largest, largest - 1, rng.randint(-largest, largest)]
        columns = [{name: fmpq(rng.choice(entries)) for name in block} for _ in range(4)]
        forms = [Polynomial.linear(column | {"u0": fmpq(largest)}) for column in columns]
        forms.append(Polynomial.linear({name: fmpq(i + 1) for i, name in enumerate(block)}))
        core = Integrand((block,), tuple((f, fmpq(rng.randint(1, 4))) for f in forms))
        queries = random_queries(rng, core, 3)
        for plan in method.propose(core, queries, Request()):
            assert plan.run() == expanded(core, queries), seed
            compared += 1
    assert compared > 20


@pytest.mark.parametrize("family", FAMILIES)
def test_balls_enclose_the_exact_value(family):
    for seed, core, queries in cores(family, range(30)):
        expected = expanded(core, queries)
        for plan in elimination.propose(core, queries, Request(60)):
            if "balls" in plan.method and plan.seconds < 0.1:
                for ball, value in zip(plan.run(), expected, strict=True):
                    with ctx.workprec(400):
                        assert ball.overlaps(arb(value)), seed
                    assert ball.rel_accuracy_bits() > 60, seed


@pytest.mark.parametrize("family", FAMILIES)
def test_symbols_give_the_numbers_when_substituted(family):
    a, z = sympy.symbols("a z", positive=True)
    for seed, core, queries in cores(family, range(8), most=2):
        (name, b), *_ = core.blocks[0].items()
        (first, power), *others = core.factors
        monomial, c = list(first.terms.items())[-1]
        marked = Polynomial(first.terms | {monomial: z})
        blocks = (core.blocks[0] | {name: a}, *core.blocks[1:])
        symbolic = Integrand(blocks, ((marked, power), *others))
        expected = list(map(to_sympy, expanded(core, queries[:3])))
        for plan in elimination.propose(symbolic, queries[:3], Request()):
            values = [to_sympy(v).subs({a: to_sympy(b), z: to_sympy(c)}) for v in plan.run()]
            assert values == expected, (seed, str(plan))


def test_a_plain_sum_may_have_any_power():
    # u + v ~ Beta(5, 2) before the weight, and w = 1 - (u + v), u = (u + v) Beta(2, 3).
    u, v, w = map(Polynomial.variable, "uvw")
    blocks = ({"u": fmpq(2), "v": fmpq(3), "w": fmpq(2)},)
    integrand = Integrand(blocks, ((u + v, fmpq(-2)), (u + w, fmpq(1))))
    # E (u + v)^-2 = 5/2, and E v (u + v)^-2 = (3/5) (3/2).
    assert ratio([Integral(integrand)], [Integral(Integrand(blocks))], Request()) == fmpq(8, 5)


@pytest.mark.parametrize("power", [-2, -3, "-5/2"])
@pytest.mark.parametrize("bits", [None, 40])
def test_a_divergent_sum_gets_no_plan(power, bits):
    u, v, w = map(Polynomial.variable, "uvw")
    core = Integrand((dict.fromkeys("uvw", fmpq(1)),), ((u + v, fmpq(power)), (u + w, fmpq(1))))
    assert not list(elimination.propose(core, [()], Request(bits)))


def test_a_mixture_typed_with_one_minus_p_plans_like_one_with_named_complements():
    def coin(priors, rest):
        outcomes = (
            f"s*t^{4 - i}*{rest('t')}^{i} + {rest('s')}*r^{4 - i}*{rest('r')}^{i}" for i in range(5)
        )
        return sb.posterior(priors, dict(zip(outcomes, (20, 7, 29, 10, 30), strict=True)))

    typed = coin([sb.Beta(name) for name in "str"], lambda name: f"(1 - {name})")
    named = coin(
        [sb.Dirichlet({name: 1, name + "c": 1}) for name in "str"], lambda name: name + "c"
    )
    assert typed.explain().seconds < 2 * named.explain().seconds
    assert typed.mean("s*t") == named.mean("s*t")


def test_a_formula_too_large_to_be_useful_is_refused():
    with pytest.raises(sb.TooExpensiveError, match="too large to be useful"):
        sb.carlson_r([sympy.Symbol("a", positive=True), 1], [[1], [2]], [5000])
