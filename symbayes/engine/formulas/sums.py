"""Any integral as a finite sum of Beta functions: reduce, expand one binomial, and repeat."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

import sympy

from symbayes.engine.factoring import homes_of, positive_form
from symbayes.engine.formulas.functions import Held, Sum, beta
from symbayes.engine.formulas.search import Search
from symbayes.engine.formulas.series import find_series
from symbayes.engine.formulas.tidy import gamma_as_rising, prime_powers, regrouped, tidy
from symbayes.engine.integrand import Integrand
from symbayes.engine.reduction import Reduced
from symbayes.numbers.scalars import Scalar, to_sympy

# A longer power of a number is left as a power.
_LONGEST_NUMBER_BITS = 32


def integral_formula(integrand: Integrand, search: Search) -> sympy.Expr:
    """Unevaluated, even for numbers. It holds wherever each power that is expanded is a count."""
    taken = {s.name for x in integrand.scalars() for s in to_sympy(x).free_symbols}
    taken |= set(integrand.parameters)
    stems = (stem * n for n in range(1, len(taken) + 2) for stem in "klmj")
    stem = next(s for s in stems if not any(name.startswith(f"{s}_") for name in taken))
    homes = homes_of(integrand.blocks)
    positive = Integrand(
        integrand.blocks, tuple((positive_form(f, homes), n) for f, n in integrand.factors)
    )
    if positive != integrand:
        integrand = min(positive, integrand, key=lambda each: search.cost(Reduced(each).cores))
    weights, rest = _formula(integrand, search, stem, 1)
    return power_product(weights) * rest


def _formula(
    integrand: Integrand, search: Search, stem: str, depth: int
) -> tuple[list[tuple[Scalar, Scalar]], sympy.Expr]:
    """Constants with their powers, and the rest."""
    reduced = Reduced(integrand)
    if reduced.is_zero:
        return [], sympy.S.Zero
    weights = list(reduced.closed.powers.items())
    parts = [beta_product(block.values()) for block in reduced.free]
    for core in reduced.cores:
        split = search.split(core)
        if split is None:
            series = find_series(core)
            assert series is not None
            weights += series.weights
            parts += [series.function(), *(beta_product(b.values()) for b in series.core.blocks)]
            continue
        power = to_sympy(dict(core.factors)[split.factor])
        index = sympy.Symbol(f"{stem}_{depth}", integer=True, nonnegative=True)
        # The reductions must know that n - k is whole, even if n is a plain symbol.
        rest = sympy.Dummy(integer=True, nonnegative=True)
        inner, term = _formula(split.apply(core, index, rest), search, stem, depth + 1)
        term, inside = term.xreplace({rest: power - index}), []
        for base, raised in inner:
            exponent = to_sympy(raised).xreplace({rest: power - index})
            slope = exponent.coeff(index)
            # z^(n - k) stays whole, so that z may be 0.
            varying = slope * index if slope == 0 or to_sympy(base).is_number else exponent
            inside.append((base, varying))
            weights.append((base, exponent - varying))
        term *= sympy.binomial(power, index, evaluate=False) * power_product(inside)
        parts.append(_summed(term, (index, 0, power)))
    return weights, sympy.Mul(*parts)


def _summed(term: sympy.Expr, limit: tuple[sympy.Expr, ...]) -> sympy.Expr:
    factors = sympy.Mul.make_args(term)
    inside = [factor for factor in factors if limit[0] in factor.free_symbols]
    return sympy.Mul(Sum(sympy.Mul(*inside), limit), *(f for f in factors if f not in inside))


def beta_product(parameters: Iterable[Scalar]) -> sympy.Expr:
    """The integral of a Dirichlet kernel: B(b_1, b_2) B(b_1 + b_2, b_3) and so on."""
    b = list(map(to_sympy, parameters))
    return sympy.Mul(*map(beta, accumulate(b), b[1:]))


def power_product(factors: Iterable[tuple[Scalar, Scalar]]) -> sympy.Expr:
    """With one power of each base. Monomials, whose variables are positive, come apart."""
    powers: dict[sympy.Expr, sympy.Expr] = defaultdict(lambda: sympy.S.Zero)
    for base, power in factors:
        c, rest = to_sympy(base).as_coeff_Mul(rational=True)
        parts = prime_powers(c) | rest.as_powers_dict() if c > 0 else {to_sympy(base): 1}
        for part, times in parts.items():
            powers[part] += times * to_sympy(power)
    return sympy.Mul(*(_power(base, power) for base, power in regrouped(powers)))


def _power(base: sympy.Expr, power: sympy.Expr) -> sympy.Expr:
    numeric = base.is_Integer and base > 1 and power.is_Rational
    long = numeric and abs(power) * base.p.bit_length() > _LONGEST_NUMBER_BITS
    return (Held(base) if long else base) ** power


def in_gammas(formula: sympy.Expr) -> sympy.Expr:
    """With each Beta written as Gammas, most of which cancel or leave the sums."""
    if isinstance(formula, Sum):
        *inner, outer = formula.limits
        term = Sum(formula.function, *inner) if inner else formula.function
        return _summed(tidy(in_gammas(term)).replace(sympy.gamma, gamma_as_rising), outer)
    if isinstance(formula, beta):
        return formula.in_gammas()
    if formula.is_Mul or formula.is_Pow:
        return formula.func(*map(in_gammas, formula.args))
    return formula.doit() if isinstance(formula, Held) else formula
