"""A specification at work: from polynomials in public variables to the engine's integrals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from math import prod
from operator import mul, or_
from typing import Any

from flint import fmpq

from symbayes.engine.integral import (
    Integral,
    PlannedWork,
    as_requested,
    masses,
    ratios,
    run_jobs,
    working_precision,
    zero_integral,
)
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import NotApplicable
from symbayes.engine.request import Request, Value
from symbayes.errors import ImproperError, InputError, TooExpensiveError
from symbayes.numbers.labelled import is_sequence
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.text import listed
from symbayes.posterior import constancy, trees
from symbayes.posterior.selection import AllNames, Selection
from symbayes.posterior.specification import Chart, Layout, Part, Specification

# The method for trees goes first if a chart's plan is this slow, or has too many axes to plan fast.
_SLOW_SECONDS = 0.2
_LONG = 12


@dataclass(frozen=True, eq=False)
class PosteriorPiece:
    integral: Integral
    variables: Mapping[str, Polynomial]

    @property
    def integrand(self) -> Integrand:
        return self.integral.integrand

    def product(self, monomial: Monomial) -> Product:
        return tuple((self.variables[name], fmpq(e)) for name, e in monomial)


class Distribution:
    def __init__(self, specification: Specification) -> None:
        self.specification = specification
        self.parts = tuple(specification.parts)
        charted = [chart.variables for part in self.parts for chart in part.charts]
        self.names: Collection[str] = AllNames([*charted, specification.derived])
        self._owners: dict[str, Part] = {}
        self._pieces: dict[tuple[int, bool], list[PosteriorPiece]] = {}

    def owner(self, name: str) -> Part:
        if name not in self._owners:
            self._owners[name] = next(
                part for part in self.parts if any(name in c.variables for c in part.charts)
            )
        return self._owners[name]

    def polynomial(self, of: Any) -> Polynomial:
        """One polynomial, in the parts' own variables. A label will do if only one has it."""
        derived = self.specification.derived
        if isinstance(of, str) and of in self.names:
            return derived[of] if of in derived else Polynomial.variable(of)
        if isinstance(of, str) and of in self.specification.vectors:
            first = self.specification.vectors[of].variables[0]
            raise InputError(f"{of} is a vector: name one of its variables, such as {first}")
        try:
            polynomial = read_polynomial(of, self.names)
        except InputError:
            labelled = {
                layout.variables[list(layout.labels).index(of)]
                for layout in self.specification.vectors.values()
                if isinstance(of, str) and not layout.column_labels and of in layout.labels
            }
            if len(labelled) != 1:
                raise
            return self.polynomial(*labelled)
        return polynomial.substitute({v: derived[v] for v in polynomial.variables if v in derived})

    def select(self, of: Any = None) -> Selection:
        """Without ``of``, the first vector."""
        vectors = self.specification.vectors
        name = next(iter(vectors)) if of is None else getattr(of, "name", of)
        if isinstance(name, str) and name.strip() in vectors and name not in self.names:
            layout = vectors[name.strip()]
            return Selection([self.polynomial(v) for v in layout.variables], layout, name.strip())
        if is_sequence(of) and len(of):
            parts = [self.select(each) for each in of]
            labels = [label for part in parts for label in part.layout.variables]
            return Selection(
                [p for part in parts for p in part.polynomials], Layout(labels, labels)
            )
        return Selection([self.polynomial(of)], Layout([str(of)], [str(of)]), str(of), True)

    def pieces(self, part: Part, names: Iterable[str] = ()) -> list[PosteriorPiece]:
        """The posterior of a part, in the first chart that has these variables."""
        return self._charted(self._chart(part, names), part.likelihood)

    def prior_pieces(self, part: Part) -> list[PosteriorPiece]:
        return self._charted(self._chart(part, ()), ())

    def _chart(self, part: Part, names: Iterable[str]) -> Chart:
        if len(part.charts) == 1:
            return part.charts[0]
        needed = {*names, *(name for f, _ in part.likelihood for name in f.variables)}
        for chart in part.charts:
            if all(name in chart.variables for name in needed):
                return chart
        raise InputError(f"the variables {listed(sorted(names))} cannot be used together")

    def _charted(self, chart: Chart, likelihood: Product) -> list[PosteriorPiece]:
        key = id(chart), bool(likelihood)
        if key not in self._pieces:
            self._pieces[key] = [
                PosteriorPiece(
                    Integral(
                        piece.integrand.times(
                            (f.substitute(piece.variables), n) for f, n in likelihood if n != 0
                        )
                    ),
                    piece.variables,
                )
                for piece in chart.pieces()
            ]
        return self._pieces[key]

    def integrals(self, part: Part) -> list[Integral]:
        return [piece.integral for piece in self.pieces(part)]

    def constant(self, request: Request) -> Value:
        """The prior expectation of the likelihood."""
        priors = [[piece.integral for piece in self.prior_pieces(part)] for part in self.parts]
        try:
            for part in self.parts:
                part.check_prior()
            for integral in (each for prior in priors for each in prior):
                integral.reduced  # noqa: B018
        except ImproperError as error:
            raise ImproperError(
                f"the prior has no normalizing constant or evidence, as {error}"
            ) from None
        both = list(zip(self.parts, priors, strict=True))
        try:
            value = ratios([(self.integrals(part), prior) for part, prior in both], request)
        except TooExpensiveError:
            inside = _where_applicable(self.parts, self._tree_constant, request)
            if not inside:
                raise
            rest = ratios(
                [(self.integrals(p), prior) for p, prior in both if p not in inside], request
            )
            with working_precision(request):
                value = prod(inside.values(), start=rest)
        if isinstance(value, fmpq) and value <= 0:
            raise zero_integral()
        return value

    def _tree_constant(self, part: Part, request: Request) -> Value:
        prior, *others = self.prior_pieces(part)
        if others:
            raise NotApplicable
        return trees.constant(part, prior.integral, prior.variables, request)

    def split(self, monomial: Monomial) -> list[tuple[Part, Monomial]]:
        parts: dict[Part, list[tuple[str, int]]] = defaultdict(list)
        for pair in monomial:
            parts[self.owner(pair[0])].append(pair)
        return [(part, tuple(pairs)) for part, pairs in parts.items()]

    def _wanted(self, polynomials: Iterable[Polynomial]) -> list[tuple[Any, list[Monomial]]]:
        """The monomials that each chart has to answer, with its pieces."""
        wanted: dict[int, tuple[Any, dict[Monomial, None]]] = {}
        for whole in dict.fromkeys(m for polynomial in polynomials for m in polynomial.terms):
            for part, monomial in self.split(whole):
                chart = self._chart(part, [name for name, _ in monomial])
                pieces = self._charted(chart, part.likelihood)
                wanted.setdefault(id(chart), (pieces, {}))[1][monomial] = None
        return [(pieces, list(monomials)) for pieces, monomials in wanted.values()]

    def jobs(
        self, polynomials: Iterable[Polynomial], request: Request, mass: bool = False
    ) -> list[PlannedWork]:
        """What is still to be computed for these moments and, with ``mass``, the constant."""
        return self._jobs(self._wanted(polynomials), request, mass)

    def _jobs(self, wanted: list[Any], request: Request, mass: bool = False) -> list[PlannedWork]:
        if mass:
            asked = {id(pieces) for pieces, _ in wanted}
            wanted = wanted + [(p, []) for p in map(self.pieces, self.parts) if id(p) not in asked]
        return [
            job
            for pieces, monomials in wanted
            for piece in pieces
            for job in piece.integral.jobs(
                map(piece.product, monomials), request, mass or len(pieces) > 1
            )
        ]

    def moments(self, polynomials: Sequence[Polynomial], request: Request) -> list[Value]:
        try:
            known = self._in_charts(polynomials, request)
        except TooExpensiveError:
            if not (known := self._in_trees(polynomials, request)):
                raise
        with working_precision(request):
            return [self._combine(polynomial, known, request) for polynomial in polynomials]

    def _in_charts(
        self, polynomials: Sequence[Polynomial], request: Request
    ) -> dict[Monomial, Value]:
        wanted = self._wanted(polynomials)
        reduced = (piece.integral.reduced for pieces, _ in wanted for piece in pieces)
        is_long = any(
            c.dimension > _LONG for each in reduced if not each.is_zero for c in each.cores
        )
        work = [] if is_long else self._jobs(wanted, request)
        if is_long or sum(each.job.plan.seconds for each in work) > _SLOW_SECONDS:
            with suppress(TooExpensiveError):
                if quicker := self._in_trees(polynomials, request):
                    return quicker
        run_jobs(self._jobs(wanted, request) if is_long else work, request)
        known: dict[Monomial, Value] = {}
        with working_precision(request):
            for pieces, monomials in wanted:
                known.update(zip(monomials, _mixed(pieces, monomials, request), strict=True))
        return known

    def _in_trees(
        self, polynomials: Sequence[Polynomial], request: Request
    ) -> dict[Monomial, Value]:
        """Empty unless some part is a tree in its own space. Other parts keep to their charts."""
        asked: dict[Part, dict[Monomial, fmpq]] = defaultdict(dict)
        for part, monomial in (s for f in polynomials for m in f.terms for s in self.split(m)):
            asked[part][monomial] = fmpq(1)
        inside = _where_applicable(asked, lambda p, r: trees.moments(p, asked[p], r), request)
        if not inside:
            return {}
        rest = self._in_charts([Polynomial(asked[p]) for p in asked if p not in inside], request)
        return reduce(or_, inside.values(), rest)

    def _combine(self, f: Polynomial, known: Mapping[Monomial, Value], request: Request) -> Value:
        total: Value = fmpq(0)
        for monomial, value in f.terms.items():
            value = as_requested(value, request)
            for _, factor in self.split(monomial):
                value = value * known[factor]
            total = total + value
        if constancy.straddles_zero(total) and constancy.is_zero(self, f):
            return fmpq(0)
        return total


def _where_applicable(
    parts: Iterable[Part], method: Callable[[Part, Request], Any], request: Request
) -> dict[Part, Any]:
    """What a method for digits finds, for the parts that it applies to."""
    found = {}
    for part in parts if request.bits is not None else ():
        with suppress(NotApplicable):
            found[part] = method(part, request)
    return found


def _mixed(
    pieces: list[PosteriorPiece], monomials: list[Monomial], request: Request
) -> list[Value]:
    """Moments of a sum of pieces, each weighted by its mass."""
    pieces = [piece for piece in pieces if not piece.integral.reduced.is_zero]
    if not pieces:
        raise zero_integral()
    each = [p.integral.moments([p.product(m) for m in monomials], request) for p in pieces]
    if len(pieces) == 1:
        return each[0]
    weights = shares(pieces, request)
    return [sum(map(mul, weights, values), fmpq(0)) for values in zip(*each, strict=True)]


def shares(pieces: list[PosteriorPiece], request: Request) -> list[Value]:
    """The probability of each piece."""
    if len(pieces) == 1:
        return [fmpq(1)]
    weights = masses([piece.integral for piece in pieces], request)
    total = sum(weights, fmpq(0))
    return [weight / total for weight in weights]
