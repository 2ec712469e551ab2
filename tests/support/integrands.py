"""Seeded random integrands, and their expectations by the definition alone."""

from fractions import Fraction
from math import prod

from flint import fmpq

from symbayes.engine.integrand import Integrand
from symbayes.numbers.polynomial import Polynomial

PARAMETERS = [fmpq(1), fmpq(1), fmpq(2), fmpq(1, 2), fmpq(7, 3), fmpq(1, 1000), fmpq(40)]
ENTRIES = [fmpq(1), fmpq(1), fmpq(1), fmpq(2), fmpq(1, 2), fmpq(3, 4), fmpq(17, 100)]


def by_definition(integrand, query=()):
    """E[query * prod f^n], from the Dirichlet's moments and products of dictionaries."""
    names = list(integrand.parameters)
    terms = {(0,) * len(names): Fraction(1)}
    for polynomial, power in (*integrand.factors, *query):
        own = [
            ([dict(m).get(v, 0) for v in names], _fraction(c)) for m, c in polynomial.terms.items()
        ]
        for _ in range(int(power)):
            grown = {}
            for exponents, c in terms.items():
                for more, d in own:
                    key = tuple(map(int.__add__, exponents, more))
                    grown[key] = grown.get(key, 0) + c * d
            terms = grown
    total = Fraction(0)
    for exponents, c in terms.items():
        of = dict(zip(names, exponents, strict=True))
        for block in integrand.blocks:
            c *= prod(_rising(b, of[name]) for name, b in block.items())
            c /= _rising(sum(block.values()), sum(of[name] for name in block))
        total += c
    return fmpq(total.numerator, total.denominator)


def _fraction(value):
    return Fraction(int(value.p), int(value.q))


def _rising(start, length):
    return prod((_fraction(start) + i for i in range(length)), start=Fraction(1))


def _blocks(rng, sizes):
    return tuple(
        {f"{letter}{i}": rng.choice(PARAMETERS) for i in range(size)}
        for letter, size in zip("abcdefgh", sizes, strict=False)
    )


def _powers(rng, polynomials, most):
    return tuple((each, fmpq(rng.randint(1, most))) for each in polynomials)


def linear_forms(rng, most=4):
    (block,) = blocks = _blocks(rng, [rng.randint(2, 5)])
    entries = rng.choice([ENTRIES, ENTRIES[:1], ENTRIES[2:4]])
    supports = [
        rng.sample(list(block), rng.randint(1, len(block))) for _ in range(rng.randint(1, 4))
    ]
    forms = [Polynomial.linear({name: rng.choice(entries) for name in s}) for s in supports]
    return Integrand(blocks, _powers(rng, forms, most))


def many_forms(rng, most=3):
    """More factors than variables, with zeros and repeating rates."""
    (block,) = blocks = _blocks(rng, [rng.randint(2, 4)])
    entries = rng.choice([range(3), range(5), range(1, 40)])
    columns = [
        {name: fmpq(rng.choice(entries)) for name in block} for _ in range(rng.randint(5, 9))
    ]
    forms = [Polynomial.linear(column) for column in columns if any(column.values())]
    return Integrand(blocks, _powers(rng, forms, min(most, 3)))


def polynomials(rng, most=3):
    blocks = _blocks(rng, [rng.randint(2, 3) for _ in range(rng.randint(1, 3))])
    names = [name for block in blocks for name in block]

    def monomial():
        return tuple(
            (v, rng.choice([1, 1, 2])) for v in sorted(rng.sample(names, rng.randint(0, 2)))
        )

    factors = [
        Polynomial({monomial(): rng.choice(ENTRIES) for _ in range(rng.randint(2, 3))})
        for _ in range(rng.randint(1, 3))
    ]
    factors = [60 - each if rng.random() < 0.2 else each for each in factors]
    return Integrand(blocks, _powers(rng, factors, most))


def mixture(rng, most=2):
    blocks = _blocks(rng, [2] * 5)
    s, a, b, c, d = ([Polynomial.variable(name) for name in block] for block in blocks)
    cells = [s[0] * a[i] * b[j] + s[1] * c[i] * d[j] for i in range(2) for j in range(2)]
    return Integrand(blocks, _powers(rng, cells, most))


def brackets(rng, most=2):
    """Each factor is 1 less some shares of earlier factors, as lambda's masses are."""
    blocks = _blocks(rng, [rng.randint(2, 3) for _ in range(rng.randint(2, 4))])
    shares, factors, mass = [], [], Polynomial.constant(1)
    for block in blocks:
        shares += [mass * Polynomial.variable(name) for name in block]
        taken = rng.sample(shares[-4:], rng.choice([1, 1, 2]))
        mass = 1 - Polynomial.sum(each * rng.choice([fmpq(1, 2), fmpq(1, 3)]) for each in taken)
        factors.append(mass)
    return Integrand(blocks, _powers(rng, factors, most))


def groups(rng, most=2):
    """Polynomials in the totals of nested groups, some also in a second block."""
    blocks = _blocks(rng, [rng.randint(4, 6), rng.randint(1, 3)])
    totals, other = ([Polynomial.variable(name) for name in block] for block in blocks)
    factors = []
    while len(totals) > 1:
        rng.shuffle(totals)
        size = rng.randint(2, 3)
        group, totals = totals[:size], totals[size:]
        weights = [rng.choice([*ENTRIES, rng.choice(other)]) for _ in group]
        form = Polynomial.sum(total * weight for total, weight in zip(group, weights, strict=True))
        totals.append(Polynomial.sum(group))
        choices = [form, form, totals[-1], group[0] * group[1] + group[0] ** 2 * 3, form + 1]
        factors += rng.sample(choices, rng.randint(0, 2))
    return Integrand(blocks, _powers(rng, factors[:3] or totals, most))


FAMILIES = [linear_forms, many_forms, polynomials, mixture, brackets, groups]


def random_queries(rng, integrand, count):
    """The constant, then monomials, some of them times one of the integrand's own factors."""
    names = list(integrand.parameters)
    queries = [()]
    for _ in range(count):
        chosen = [Polynomial.variable(name) for name in rng.sample(names, rng.randint(1, 2))]
        chosen += [rng.choice(integrand.factors)[0]] * (rng.random() < 0.3)
        queries.append(_powers(rng, chosen, 2))
    return queries
