"""A specification at work: from polynomials in public variables to the engine's integrals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf, prod
from operator import mul
from typing import Any, TypeAlias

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
from symbayes.engine.plan import NotApplicable, Plan
from symbayes.engine.request import Request, Value
from symbayes.errors import ImproperError, InputError, TooExpensiveError
from symbayes.numbers.labelled import is_sequence
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.polynomial import Monomial, Polynomial
from symbayes.numbers.text import listed
from symbayes.posterior import constancy, trees
from symbayes.posterior.selection import AllNames, Selection
from symbayes.posterior.specification import Chart, Layout, Part, Specification

_Asked: TypeAlias = Mapping[Part, list[Monomial]]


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

        def compute(plans: Mapping[Part, Plan]) -> Value:
            rest = ratios([(self.integrals(p), q) for p, q in both if p not in plans], request)
            if not plans:
                return rest
            with working_precision(request):
                return prod((plan.run()[0] for plan in plans.values()), start=rest)

        value = self._either_way({part: [] for part in self.parts}, compute, request)
        if isinstance(value, fmpq) and value <= 0:
            raise zero_integral()
        return value

    def split(self, monomial: Monomial) -> list[tuple[Part, Monomial]]:
        parts: dict[Part, list[tuple[str, int]]] = defaultdict(list)
        for pair in monomial:
            parts[self.owner(pair[0])].append(pair)
        return [(part, tuple(pairs)) for part, pairs in parts.items()]

    def asked(self, polynomials: Iterable[Polynomial]) -> dict[Part, list[Monomial]]:
        """The monomials that each part has to answer."""
        asked: dict[Part, dict[Monomial, None]] = defaultdict(dict)
        for whole in dict.fromkeys(m for polynomial in polynomials for m in polynomial.terms):
            for part, monomial in self.split(whole):
                asked[part][monomial] = None
        return {part: list(monomials) for part, monomials in asked.items()}

    def _wanted(self, asked: _Asked) -> list[tuple[list[PosteriorPiece], list[Monomial]]]:
        """The monomials that each chart has to answer, with its pieces."""
        wanted: dict[int, tuple[list[PosteriorPiece], list[Monomial]]] = {}
        for part, monomials in asked.items():
            for monomial in monomials:
                pieces = self.pieces(part, [name for name, _ in monomial])
                wanted.setdefault(id(pieces), (pieces, []))[1].append(monomial)
        return list(wanted.values())

    def jobs(
        self,
        polynomials: Iterable[Polynomial],
        request: Request,
        mass: bool = False,
        without: Container[Part] = (),
    ) -> list[PlannedWork]:
        """What is still to be computed for these moments and, with ``mass``, the constant."""
        asked = self.asked(polynomials)
        for part in self.parts if mass else ():
            asked.setdefault(part, [])
        return self._jobs({p: each for p, each in asked.items() if p not in without}, request, mass)

    def _jobs(self, asked: _Asked, request: Request, mass: bool = False) -> list[PlannedWork]:
        wanted = self._wanted(asked)
        if mass:
            seen = {id(pieces) for pieces, _ in wanted}
            wanted += [(p, []) for p in map(self.pieces, asked) if id(p) not in seen]
        return [
            job
            for pieces, monomials in wanted
            for piece in pieces
            for job in piece.integral.jobs(
                map(piece.product, monomials), request, mass or len(pieces) > 1
            )
        ]

    def moments(self, polynomials: Sequence[Polynomial], request: Request) -> list[Value]:
        asked = self.asked(polynomials)

        def compute(plans: Mapping[Part, Plan]) -> dict[Monomial, Value]:
            rest = {part: each for part, each in asked.items() if part not in plans}
            run_jobs(self._jobs(rest, request), request)
            known: dict[Monomial, Value] = {}
            with working_precision(request):
                for pieces, monomials in self._wanted(rest):
                    known.update(zip(monomials, _mixed(pieces, monomials, request), strict=True))
            for part, plan in plans.items():
                known.update(zip(asked[part], plan.run(), strict=True))
            return known

        known = self._either_way(asked, compute, request)
        with working_precision(request):
            return [self._combine(polynomial, known, request) for polynomial in polynomials]

    def _either_way(
        self, asked: _Asked, compute: Callable[[Mapping[Part, Plan]], Any], request: Request
    ) -> Any:
        """With the trees that are quicker or, if a chart then gives up, with all that apply."""
        quicker = self.tree_plans(asked, request)
        try:
            return compute(quicker)
        except TooExpensiveError:
            plans = {p: plan for p in asked if (plan := self._tree_plan(p, asked[p], request))}
            fitting = {p: plan for p, plan in plans.items() if plan.fits(request.budget)}
            if fitting.keys() <= quicker.keys():
                raise
            return compute(fitting)

    def tree_plans(self, asked: _Asked, request: Request) -> dict[Part, Plan]:
        """For the parts whose digits are quicker in their own space than in a chart."""
        plans = {}
        for part, monomials in asked.items() if request.bits is not None else ():
            if not (axes := self._most_axes(part)):
                continue
            plan = self._tree_plan(part, monomials, request)
            charted = partial(self._jobs, {part: monomials}, mass=not monomials)
            if plan and trees.is_quicker(plan, axes, charted, request):
                plans[part] = plan
        return plans

    def _most_axes(self, part: Part) -> float:
        try:
            reduced = [integral.reduced for integral in self.integrals(part)]
        except TooExpensiveError:
            return inf
        return max((c.dimension for r in reduced if not r.is_zero for c in r.cores), default=0)

    def _tree_plan(self, part: Part, monomials: list[Monomial], request: Request) -> Plan | None:
        """Without monomials, for the part's constant."""
        with suppress(NotApplicable):
            if request.bits is not None and monomials:
                return trees.plan_moments(part, monomials, request)
            if request.bits is not None and len(prior := self.prior_pieces(part)) == 1:
                return trees.plan_constant(part, prior[0].integral, prior[0].variables, request)
        return None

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
