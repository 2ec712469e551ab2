"""Rewriting factors so that they share what they have in common.

In 1 - x(1 - y(1 - z)), each bracket is a polynomial that other factors hold too. Naming it
makes the cut between x and y one variable wide, however many variables lie behind it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable

from flint import fmpq

from symbayes.engine.factoring import Homes, blocks_in, homogenise, is_linear
from symbayes.numbers.polynomial import Monomial, Polynomial, multiply_monomials
from symbayes.numbers.scalars import Scalar, quick_key


def sparsest(form: Polynomial, homes: Homes, favoured: Collection[str] = ()) -> Polynomial:
    """A linear form in one block, less the multiple of (sum - 1) that leaves the fewest terms."""
    blocks = blocks_in(form, homes)
    if len(blocks) != 1 or not is_linear(form):
        return form
    if not favoured and 2 * len(form.terms) <= len(blocks[0]) + 1 and () not in form.terms:
        return form
    full = homogenise(form, blocks[0])
    coefficients = {name: full.terms.get(((name, 1),), fmpq(0)) for name in blocks[0]}
    removed: dict[Hashable, list[str]] = defaultdict(list)
    for name, c in coefficients.items():
        removed[quick_key(c)].append(name)

    def waste(shift: Scalar) -> tuple[int, int, bool]:
        gone = removed[quick_key(shift)]
        unfavoured = sum(name not in favoured for name in gone) if favoured else 0
        return (shift != 0) - len(gone), -unfavoured, shift != 0

    shift = min([fmpq(0), *(coefficients[names[0]] for names in removed.values())], key=waste)
    return Polynomial.linear({name: c - shift for name, c in coefficients.items()}, shift)


def _with_constant(polynomial: Polynomial, homes: Homes) -> Polynomial:
    """x q + (1 - x) as 1 + x (q - 1): opening a bracket with a constant term adds no dimension."""
    if () in polynomial.terms or is_linear(polynomial):
        return polynomial
    uses = Counter(name for monomial in polynomial.terms for name, _ in monomial)
    for name in sorted(uses):
        if uses[name] == 1 and ((name, 1),) in polynomial.terms and uses.keys() >= set(homes[name]):
            rest = Polynomial.linear({other: -1 for other in homes[name] if other != name}, 1)
            return polynomial.substitute({name: rest})
    return polynomial


class Nesting:
    """Horner forms whose brackets have names. Each definition has two terms."""

    def __init__(self, factors: Iterable[Polynomial], homes: Homes) -> None:
        factors = sorted(factors, key=lambda polynomial: len(polynomial.terms))
        self._homes = homes
        self._factors_with = Counter(name for each in factors for name in each.variables)
        self._favoured = {
            name for each in factors if not is_linear(each) for name in each.variables
        }
        self._names: dict[Polynomial, str] = {}
        self._bodies: dict[str, Polynomial] = {}
        self.uses: Counter[str] = Counter()
        self.terms = {polynomial: self._term(polynomial) for polynomial in factors}

    @property
    def is_shared(self) -> bool:
        return any(count > 1 for count in self.uses.values())

    def body(self, name: str) -> Polynomial:
        return self._bodies[name]

    def definitions(self, names: Iterable[str]) -> dict[str, Polynomial]:
        """Of these brackets and all inside them, with longer sums split into further names."""
        found: dict[str, Polynomial] = {}
        pending = [name for name in names if name in self._bodies]
        while pending:
            name = pending.pop()
            if name in found:
                continue
            pending += sorted(n for n in self._bodies[name].variables if n in self._bodies)
            terms = sorted(self._bodies[name].terms.items(), key=lambda term: len(term[0]))
            while len(terms) > 2:
                first, *terms = terms
                found[name] = Polynomial(dict([first, (((name + "'", 1),), fmpq(1))]))
                name += "'"
            found[name] = Polynomial(dict(terms))
        return found

    def _term(self, polynomial: Polynomial) -> tuple[Monomial, Scalar]:
        """The polynomial as a single term, in variables and names of brackets."""
        if len(polynomial.terms) > 1:
            polynomial = sparsest(polynomial, self._homes, self._favoured)
            polynomial = _with_constant(polynomial, self._homes)
        if len(polynomial.terms) < 2:
            return next(iter(polynomial.terms.items()), ((), fmpq(0)))
        scale = polynomial.terms[min(polynomial.terms)]
        scale = scale if type(scale) is fmpq or not scale.is_Add else fmpq(1)
        polynomial = polynomial if scale == 1 else polynomial * (1 / scale)
        if polynomial not in self._names:
            body = self._horner(polynomial)
            if len(body.terms) < 2:
                monomial, c = next(iter(body.terms.items()), ((), fmpq(0)))
                return monomial, c * scale
            self._names[polynomial] = name = f"({len(self._names)})"
            self._bodies[name] = body
        self.uses[self._names[polynomial]] += 1
        return ((self._names[polynomial], 1),), scale

    def _horner(self, polynomial: Polynomial) -> Polynomial:
        """Pull out first the variables that the fewest factors have: they are the outermost."""
        shortest: dict[str, int] = {}
        for monomial in sorted(polynomial.terms, key=len, reverse=True):
            shortest.update(dict.fromkeys(dict(monomial), len(monomial)))
        rank = {name: (self._factors_with[name], size, name) for name, size in shortest.items()}
        brackets: dict[Monomial, dict[Monomial, Scalar]] = {}
        for monomial, c in polynomial.terms.items():
            outer = (min(monomial, key=lambda pair: rank[pair[0]]),) if monomial else ()
            rest = tuple(pair for pair in monomial if pair not in outer)
            brackets.setdefault(outer, {})[rest] = c
        terms = ((outer, self._term(Polynomial(inner))) for outer, inner in brackets.items())
        return Polynomial.collect((multiply_monomials(outer, m), c) for outer, (m, c) in terms)
