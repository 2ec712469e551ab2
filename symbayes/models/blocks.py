"""The prior of a polynomial model: named Dirichlet blocks, times powers of polynomials."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from flint import fmpq

from symbayes.engine.factoring import factor, homes_of
from symbayes.engine.integrand import Block, Factor, Integrand
from symbayes.errors import InputError
from symbayes.models import signs
from symbayes.models.dirichlet import Beta, Dirichlet
from symbayes.models.priors import Conjugate, linear
from symbayes.numbers.labelled import is_sequence
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import decimal_text, exact
from symbayes.numbers.scalars import Scalar, is_negative, normal
from symbayes.numbers.text import quoted, terminal_text
from symbayes.posterior.specification import Layout, Part, Specification


class Blocks:
    """Also the conjugate family of those models. ``hidden`` are the Betas' second variables."""

    def __init__(self, integrand: Integrand, hidden: frozenset[str]) -> None:
        self.integrand, self.hidden = integrand, hidden
        self.homes = homes_of(integrand.blocks)
        self.variables = {v: Polynomial.variable(v) for v in self.homes if v not in hidden}

    @classmethod
    def read(cls, priors: Any) -> Blocks:
        blocks: list[Block] = []
        factors: list[Factor] = []
        hidden: set[str] = set()
        seen: set[str] = set()
        for number, prior in enumerate(priors if is_sequence(priors) else [priors], 1):
            one = cls._read_one(getattr(prior, "family", prior), f"prior {number}")
            if twice := [name for name in one.homes if name in seen]:
                raise InputError(f"prior {number}: {quoted(twice[0])} is in two blocks; rename one")
            seen.update(one.homes)
            blocks += one.integrand.blocks
            factors += one.integrand.factors
            hidden |= one.hidden
        if not blocks:
            raise InputError('priors: give at least one, such as Beta("p", 1, 1)')
        return cls(Integrand(tuple(blocks), tuple(factors)), frozenset(hidden))

    @classmethod
    def _read_one(cls, prior: Any, where: str) -> Blocks:
        if isinstance(prior, Blocks):
            return prior
        names: Sequence[str] | None
        if isinstance(prior, Dirichlet):
            names, b, powers = prior.names, prior.values, tuple[Any, ...]()
        elif isinstance(prior, Conjugate) and prior.filter is None:
            names, b, powers = prior.labels, prior.parameters, prior.powers
        else:
            raise InputError(
                f"{where} must be a Dirichlet, Beta or Dickey, or an earlier posterior of those, "
                f"not {quoted(prior)}"
            )
        if names is None:
            raise InputError(f'{where}: name its variables, as in Dirichlet({{"a": 1, "b": 1}})')
        factors = tuple((linear(form, names), n) for form, n in powers)
        hidden = frozenset(names[1:] if isinstance(prior, Beta) else ())
        return cls(Integrand((dict(zip(names, b, strict=True)),), factors), hidden)

    @cached_property
    def _generic_point(self) -> signs.Point:
        return signs.generic_point([list(block) for block in self.integrand.blocks])

    def vanishes(self, polynomial: Polynomial) -> bool:
        """Whether it is zero everywhere, given that each block sums to 1."""
        return signs.vanishes(polynomial, self._generic_point)

    def probability(self, value: Any, where: str) -> Polynomial:
        """Read a polynomial, and refuse it if it is found negative somewhere."""
        polynomial = read_polynomial(value, self.variables, where)
        if point := signs.negative_point(polynomial, self.homes):
            shown = [name for name in point if name not in self.hidden][:12]
            place = ", ".join(f"{terminal_text(v)} = {decimal_text(point[v])}" for v in shown)
            raise InputError(f"{where}: it is negative near {place}, so it is no likelihood")
        if not polynomial.variables and is_negative(polynomial.constant_term):
            raise InputError(f"{where}: it is negative, so it is no likelihood")
        return polynomial

    def require_possible(self, polynomial: Polynomial, where: str) -> None:
        positive = polynomial and all(type(c) is fmpq and c > 0 for c in polynomial.terms.values())
        if not positive and self.vanishes(polynomial):
            raise InputError(f"{where}: it is zero everywhere, so the data have probability zero")

    def specify(self, factors: Iterable[Factor]) -> Specification:
        likelihood = tuple((f, n) for f, n in factors if n != 0)
        part = Part.of_blocks("theta", self.integrand, self.variables, likelihood)
        name = next(n for n in ("theta", "variables", "all variables") if n not in self.variables)
        names = tuple(self.variables)
        return Specification((part,), vectors={name: Layout(names, names)})

    def times(self, factors: Iterable[Factor]) -> Blocks:
        """The posterior. Monomials go into the parameters, and constants drop out."""
        b, left = self.integrand.parameters, dict[Polynomial, Scalar]()
        for polynomial, power in (*self.integrand.factors, *factors):
            found = factor(polynomial, self.homes)
            raised = {name: normal(b[name] + e * power) for name, e in found.monomial}
            if found.factors or any(map(is_negative, raised.values())):
                left[polynomial] = normal(left.get(polynomial, 0) + power)
            else:
                b |= raised
        blocks = tuple({name: b[name] for name in block} for block in self.integrand.blocks)
        return Blocks(Integrand(blocks, tuple(f for f in left.items() if f[1] != 0)), self.hidden)

    def __repr__(self) -> str:
        blocks = (
            Beta(next(iter(block)), *block.values())
            if block.keys() & self.hidden
            else Dirichlet(block)
            for block in self.integrand.blocks
        )
        powers = (terminal_text(f"  times ({f})^({exact(n)})") for f, n in self.integrand.factors)
        return "\n".join([" x ".join(map(repr, blocks)), *powers])
