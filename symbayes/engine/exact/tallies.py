"""An expectation as a weighted sum over the terms of a product.

A term's weight depends on its exponents only through a few *tallies*: a variable's exponent e
gives (b)_e, a block's total gives 1 / (b_+)_e, and a factor (sum of a set)^n, instead of being
expanded, gives (c + n)_e / (c)_e in that set's total.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.engine import cost
from symbayes.engine.exact.boxes import Vector
from symbayes.engine.exact.nesting import Nesting, sparsest
from symbayes.engine.factoring import homes_of, is_linear
from symbayes.engine.integrand import Factor, Integrand, Product, expand
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.scalars import Scalar, is_negative, normal

Terms: TypeAlias = list[tuple[Vector, Scalar]]


@dataclass
class Tally:
    """Its weight at e is prod (start)_e^sign. A bracket's tally has a definition instead."""

    risings: list[tuple[Scalar, int]] = field(default_factory=list)
    geometric: tuple[Scalar, Scalar] | None = None
    """A further factor (first / second)^e."""
    definition: Terms | None = None
    offset: int = 0
    """The part of the tally that is the same in every term."""


class Network:
    """``powers`` are the polynomials to multiply. Each query is a sum of shifts of the tallies."""

    def __init__(
        self,
        core: Integrand,
        queries: Sequence[Product],
        sums: Sequence[Factor],
        factors: Sequence[Factor],
        nesting: Nesting | None = None,
    ) -> None:
        self.tallies: list[Tally] = []
        self.powers: list[tuple[Terms, int]] = []
        self.constants: list[tuple[Scalar, Scalar]] = []
        self.gammas: list[tuple[Scalar, int]] = []
        self._counted_in: dict[str, list[int]] = {}
        self._add_weights(core, sums)
        if nesting is not None:
            factors, queries = self._add_brackets(nesting, factors, queries)
        for polynomial, power in factors:
            self._add_power(self._terms(polynomial), int(power))
        self.queries = [self._terms(expand(query)) for query in queries]

    @property
    def converges(self) -> bool:
        """Whether every term has a finite integral, which a negative power of a sum can spoil."""
        starts = (s + t.offset for t in self.tallies if not t.geometric for s, _ in t.risings)
        return all(s > 0 if isinstance(s, fmpq) else s.is_positive is not False for s in starts)

    def scalars(self) -> Iterator[Scalar]:
        for tally in self.tallies:
            yield from (start for start, _ in tally.risings)
            yield from tally.geometric or ()
            yield from (c for _, c in tally.definition or ())
        yield from (c for terms, _ in self.powers for _, c in terms)

    def cancelled_bits(self) -> float:
        """A guess at how much larger the terms are than their sum. Balls show if it is too low."""
        signed = any(
            is_negative(c) for tally in self.tallies for _, c in tally.definition or ()
        ) or any(is_negative(c) for terms, _ in self.powers for _, c in terms)
        degree = sum(n for _, n in self.powers) + sum(
            t.offset for t in self.tallies if t.definition
        )
        return 2 * cost.real(degree) * signed

    def _new(self, tally: Tally, names: Iterable[str]) -> None:
        for name in names:
            self._counted_in.setdefault(name, []).append(len(self.tallies))
        self.tallies.append(tally)

    def _add_weights(self, core: Integrand, sums: Sequence[Factor]) -> None:
        parameters = core.parameters
        for name, b in parameters.items():
            self._new(Tally([(b, 1)]), [name])

        def total(names: Any) -> Scalar:
            inside = sum(n for form, n in sums if form.variables < names)
            return normal(sum(parameters[name] for name in names) + inside)

        for form, n in sums:
            start = total(form.variables)
            self._new(Tally([(normal(start + n), 1), (start, -1)]), form.variables)
            self.gammas += [(start + n, 1), (start, -1)]
        for block in core.blocks:
            start = total(block.keys())
            self._new(Tally([(start, -1)]), block)
            self.gammas += [(sum(block.values()), 1), (start, -1)]

    def _add_brackets(
        self, nesting: Nesting, factors: Sequence[Factor], queries: Sequence[Product]
    ) -> tuple[list[Factor], list[Product]]:
        raised = {f for query in queries for f, _ in query}

        def named(polynomial: Polynomial) -> Polynomial:
            if polynomial not in nesting.terms:
                return polynomial
            monomial, c = nesting.terms[polynomial]
            if (
                len(monomial) == 1
                and nesting.uses[monomial[0][0]] == 1
                and polynomial not in raised
            ):
                return nesting.body(monomial[0][0]) ** monomial[0][1] * c
            return Polynomial({monomial: c})

        factors = [(named(f), n) for f, n in factors]
        definitions = nesting.definitions(name for f, _ in factors for name in sorted(f.variables))
        for name in definitions:
            self._new(Tally(), [name])
        for name, body in definitions.items():
            self.tallies[self._counted_in[name][0]].definition = self._terms(body)
        return factors, [tuple((named(f), n) for f, n in query) for query in queries]

    def _terms(self, polynomial: Polynomial) -> Terms:
        return [(self._vector(monomial), c) for monomial, c in polynomial.terms.items()]

    def _vector(self, monomial: Monomial) -> Vector:
        vector: Vector = {}
        for name, exponent in monomial:
            for tally in self._counted_in[name]:
                vector[tally] = vector.get(tally, 0) + exponent
        return vector

    def _add_power(self, terms: Terms, power: int) -> None:
        if not terms:
            self.constants.append((fmpq(0), fmpq(power)))
            return
        for tally, value in list(terms[0][0].items()):
            if all(vector.get(tally) == value for vector, _ in terms):
                self.tallies[tally].offset += power * value
                for vector, _ in terms:
                    del vector[tally]
        if len(terms) <= 2:
            self.constants.append((terms[0][1], fmpq(power)))
        if len(terms) == 2:
            # The binomial coefficient is one more weight, so that it cancels against the others.
            terms[1][0][len(self.tallies)] = 1
            ratio = -terms[1][1], terms[0][1]
            self.tallies.append(Tally([(fmpq(-power), 1), (fmpq(1), -1)], ratio))
        if len(terms) >= 2:
            self.powers.append((terms, power))


def networks(core: Integrand, queries: Sequence[Product]) -> Iterator[tuple[str, Network]]:
    """The ways to write the problem that are worth pricing, the most promising first."""
    return (pair for pair in _networks(core, queries) if pair[1].converges)


def _networks(core: Integrand, queries: Sequence[Product]) -> Iterator[tuple[str, Network]]:
    homes = homes_of(core.blocks)
    sums = _nested_sums(core, homes)
    others = [factor for factor in core.factors if all(factor[0] is not form for form, _ in sums)]
    choices = [("sums as weights", sums, others)] if sums else []
    choices += [("", [], list(core.factors))] if core.is_polynomial else []
    choices = [c for c in choices if Integrand((), tuple(c[2])).is_polynomial]
    if choices and any(len(f.terms) > 2 and not is_linear(f) for f, _ in core.factors):
        _, absorbed, factors = choices[-1]
        nesting = Nesting((f for f, _ in factors), homes)
        if nesting.is_shared:
            yield "nested brackets", Network(core, queries, absorbed, factors, nesting)
    for label, absorbed, factors in choices:
        sparse = [(sparsest(f, homes), n) for f, n in factors]
        if any(
            len(new.terms) < len(f.terms) for (new, _), (f, _) in zip(sparse, factors, strict=True)
        ):
            yield "sparse forms", Network(core, queries, absorbed, sparse)
        yield label, Network(core, queries, absorbed, factors)


def _nested_sums(core: Integrand, homes: Any) -> list[Factor]:
    """Plain sums within a block, any two nested or disjoint, the costliest to expand first."""
    candidates = [
        (form, n)
        for form, n in core.factors
        if isinstance(n, fmpq)
        and all(c == 1 for c in form.terms.values())
        and () not in form.terms
        and is_linear(form)
        and len({homes[name][0] for name in form.variables}) == 1
    ]
    candidates.sort(key=lambda f: (f[1].q == 1 and f[1] > 0, -len(f[0].terms), -abs(f[1])))
    chosen: list[Factor] = []
    for form, n in candidates:
        names = form.variables
        if all(
            names.isdisjoint(each.variables) or names < each.variables or names > each.variables
            for each, _ in chosen
        ):
            chosen.append((form, n))
    return chosen
