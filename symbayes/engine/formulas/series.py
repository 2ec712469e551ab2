"""Cores whose expectation is one hypergeometric function.

Each follows from the binomial series and E[prod u^e] = prod (b)_e / (b_+)_(e_+), so it holds for
any power, and its lower parameters are sums of b: positive, whatever counts are put in.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, product
from math import prod

import sympy
from flint import fmpq

from symbayes.engine.formulas.functions import appellf1, hyper
from symbayes.engine.formulas.tidy import tidy
from symbayes.engine.integrand import Integrand
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.scalars import Scalar, normal, to_sympy

_HIGHEST_DEGREE = 4
_MOST_CHARTS = 32


@dataclass(frozen=True)
class Series:
    """The core's factors, each written as its constant times (1 - sum of x * monomial)."""

    core: Integrand
    constants: tuple[Scalar, ...]
    terms: tuple[tuple[Monomial, Scalar], ...]

    @property
    def is_appell(self) -> bool:
        return len(self.terms) == 2

    @property
    def weights(self) -> list[tuple[Scalar, Scalar]]:
        """The constants that come out in front, with their powers."""
        return [(c, n) for c, (_, n) in zip(self.constants, self.core.factors, strict=True)]

    def function(self) -> sympy.Expr:
        powers = [-to_sympy(n) for _, n in self.core.factors]
        arguments = [tidy(to_sympy(x)) for _, x in self.terms]
        b = {name: to_sympy(value) for name, value in self.core.parameters.items()}
        if self.is_appell:
            first, second = (b[monomial[0][0]] for monomial, _ in self.terms)
            upper = (first, *powers) if len(powers) == 2 else (*powers, first, second)
            return appellf1(*upper, sum(b.values()), *arguments)
        exponents = dict(self.terms[0][0])
        top, bottom, argument = powers, [], arguments[0]
        # (b)_(ek) = e^(ek) (b/e)_k ((b + 1)/e)_k ... ((b + e - 1)/e)_k
        for name, e in exponents.items():
            top += [(b[name] + i) / e for i in range(e)]
            argument *= e**e
        for block in self.core.blocks:
            e = sum(exponents.get(name, 0) for name in block)
            bottom += [(sum(b[name] for name in block) + i) / e for i in range(e)]
            argument /= e**e
        return hyper(top, bottom, argument)


def find_series(core: Integrand) -> Series | None:
    if len(core.factors) > 2 or prod(map(len, core.blocks)) > _MOST_CHARTS:
        return None
    if any(f.degree() > _HIGHEST_DEGREE * len(core.blocks) for f, _ in core.factors):
        return None
    return min(_candidates(core), key=_awkwardness, default=None) or _after_regrouping(core)


def _after_regrouping(core: Integrand) -> Series | None:
    """(u + v)^n (1 - x u)^m on three variables is a 3F2, in the total u + v and u's share of it."""
    if len(core.factors) != 2 or list(map(len, core.blocks)) != [3]:
        return None
    (block,) = core.blocks
    for (pair, n), (other, m) in permutations(core.factors):
        if pair == Polynomial.linear(dict.fromkeys(pair.variables, 1)) and len(pair.terms) == 2:
            shares = {name: b for name, b in block.items() if name in pair.variables}
            outer = {name: b for name, b in block.items() if name not in shares}
            total = "+".join(block)
            outer[total] = normal(sum(shares.values()) + n)
            scaled = {u: Polynomial.variable(total) * Polynomial.variable(u) for u in shares}
            regrouped = Integrand((outer, shares), ((other.substitute(scaled), m),))
            if series := find_series(regrouped):
                return series
    return None


def _candidates(core: Integrand) -> Iterator[Series]:
    """Try each way of writing one variable of each block as 1 minus the others."""
    for dropped in product(*core.blocks):
        rests = {
            name: Polynomial.linear({other: -1 for other in block if other != name}, 1)
            for name, block in zip(dropped, core.blocks, strict=True)
        }
        forms = [f.substitute(rests) for f, _ in core.factors]
        if any(f.constant_term == 0 or len(f.terms) > 3 for f in forms):
            continue
        terms = [(m, -c / f.constant_term) for f in forms for m, c in f.terms.items() if m]
        degrees = [sum(e for _, e in monomial) for monomial, _ in terms]
        single = len(forms) == len(terms) == 1 and degrees[0] <= _HIGHEST_DEGREE
        double = degrees == [1, 1] and len(core.blocks) == 1
        if double and len(forms) == 2:
            double = terms[0][0] == terms[1][0]
        if single or double:
            yield Series(core, tuple(f.constant_term for f in forms), tuple(terms))


def _awkwardness(series: Series) -> tuple[int, ...]:
    """Dividing by a symbol is worst; a positive argument makes the terms alternate."""
    return (
        series.is_appell,
        sum(type(c) is not fmpq for c in series.constants),
        sum(type(x) is fmpq and x > 0 for _, x in series.terms),
    )
