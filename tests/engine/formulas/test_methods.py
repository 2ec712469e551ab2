"""Formulas against plain expansion, which is written out here in Python's own fractions."""

import random
from fractions import Fraction
from math import prod

import pytest
import sympy
from flint import fmpq

from symbayes.engine.formulas.tidy import tidy
from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand
from symbayes.engine.request import Request
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import to_sympy

N = sympy.symbols("n1:40", integer=True, nonnegative=True)


def rising(x, length):
    return prod((x + i for i in range(length)), start=Fraction(1))


def expectation(blocks, polynomials, counts):
    product = prod(
        (f**n for f, n in zip(polynomials, counts, strict=True)), start=Polynomial.constant(1)
    )
    total = Fraction(0)
    for monomial, c in product.terms.items():
        term, exponents = Fraction(str(c)), dict(monomial)
        for block in blocks:
            b = {name: Fraction(str(value)) for name, value in block.items()}
            term *= prod(rising(b[name], exponents.get(name, 0)) for name in b)
            term /= rising(sum(b.values()), sum(exponents.get(name, 0) for name in b))
        total += term
    return total


def formula(blocks, polynomials, powers=N):
    prior = Integrand(tuple(blocks))
    top = Integral(prior.times(zip(polynomials, powers, strict=False)))
    return tidy(to_sympy(ratio([top], [Integral(prior)], Request())))


def indices(expr):
    return sum(len(each.limits) for each in expr.atoms(sympy.Sum))


def kinds(expr):
    series = [f"{len(each.ap)}F{len(each.bq)}" for each in expr.atoms(sympy.hyper)]
    return sorted(series + ["F1"] * len(expr.atoms(sympy.appellf1)))


@pytest.mark.parametrize(
    ("blocks", "factors", "expected_indices", "expected_kinds"),
    [
        (["abcd"], ["a + b", "a + b + c", "a"], 0, []),
        (["pq"], ["3*p + 2*q", "q", "p"], 0, ["2F1"]),
        (["abc"], ["a + b/2", "c"], 0, ["2F1"]),
        (["pq"], ["p + q/2", "p/3 + q"], 0, ["F1"]),
        (["abc"], ["a + 2*b + 3*c"], 0, ["F1"]),
        (["abc"], ["a + b", "b + c"], 0, ["3F2"]),
        (["abc"], ["a + b", "a + b/3 + c"], 0, ["3F2"]),
        (["pq", "xy"], ["1 - p*x/2"], 0, ["3F2"]),
        (["abo"], ["a^2 + 2*a*o", "b^2 + 2*b*o", "2*a*b", "o^2"], 1, None),
        (["abc"], ["a + b", "b + c", "a + c"], 1, None),
        (["abcd"], ["a + b", "c + d", "a + c", "b + d"], 2, None),
        (["pq", "xy", "st"], ["p*x + q*s", "p*y + q*t"], 2, None),
    ],
)
def test_each_form_is_what_it_should_be(blocks, factors, expected_indices, expected_kinds):
    rng = random.Random(str(factors))
    blocks = [{name: fmpq(rng.randint(1, 7), 3) for name in block} for block in blocks]
    polynomials = [read_polynomial(text) for text in factors]
    found = formula(blocks, polynomials)
    assert indices(found) <= expected_indices
    assert expected_kinds in (None, kinds(found))
    for counts in ([0] * len(factors), *([rng.randrange(4) for _ in factors] for _ in range(3))):
        value = found.subs(dict(zip(N, counts, strict=False))).doit()
        assert value == expectation(blocks, polynomials, counts)


def random_core(rng):
    sizes = rng.choice([[2], [3], [4], [2, 2], [3, 2]])
    blocks = [
        {f"u{i}{j}": fmpq(rng.randint(1, 5), rng.choice([1, 1, 2, 3])) for j in range(size)}
        for i, size in enumerate(sizes)
    ]

    def term():
        names = [rng.choice(list(block)) for block in blocks if rng.random() < 0.8]
        return prod(
            map(Polynomial.variable, names), start=Polynomial.constant(rng.choice([1, 1, 2]))
        )

    terms = ([term() for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(1, 3)))
    return blocks, [Polynomial.sum(each) for each in terms]


@pytest.mark.parametrize(
    "seed", [*range(25), *(pytest.param(s, marks=pytest.mark.slow) for s in range(25, 400))]
)
def test_random_cores(seed):
    rng = random.Random(seed)
    blocks, polynomials = random_core(rng)
    found = formula(blocks, polynomials)
    assert not found.has(sympy.Integral)
    for _ in range(2):
        counts = [rng.choice([0, 0, 1, 2, 3]) for _ in polynomials]
        value = found.subs(dict(zip(N, counts, strict=False))).doit()
        assert value == expectation(blocks, polynomials, counts)


def test_a_fractional_power_has_a_series_but_no_finite_sum():
    z, flat = sympy.Symbol("z"), dict.fromkeys("abc", fmpq(1))
    root = formula(
        [{"p": fmpq(1), "q": fmpq(1)}], [Polynomial.linear({"p": 1, "q": z})], [fmpq(1, 2)]
    )
    assert abs(root.evalf(25, subs={z: sympy.Rational(1, 4)}) - sympy.Rational(7, 9)) < 1e-24
    triangle = [read_polynomial(text) for text in ("a + b", "b + c", "a + c")]
    with pytest.raises(NoExactFormError, match="fractional"):
        formula([flat], triangle, [n + sympy.S.Half for n in N])


def test_a_formula_too_large_to_use_is_refused():
    rng = random.Random(1)
    block = {f"u{i}": fmpq(1) for i in range(6)}
    dense = [Polynomial.linear({u: rng.randint(1, 99) for u in block}) for _ in range(12)]
    with pytest.raises(TooExpensiveError, match="too large to be useful"):
        formula([block], dense)
