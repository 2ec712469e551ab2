"""Integrals that reduce themselves, plan what is missing, and remember what they computed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf
from typing import Any, NamedTuple, TypeAlias

from flint import arb, ctx, fmpq

from symbayes.engine import cost
from symbayes.engine.closed import GammaProduct
from symbayes.engine.factoring import is_linear
from symbayes.engine.free import FreeBlocks
from symbayes.engine.integrand import Integrand, Product, expand
from symbayes.engine.planner import Job, check_budget, run_all
from symbayes.engine.proven.spreads import Moment, Pair, SpreadRequest
from symbayes.engine.reduction import Reduced
from symbayes.engine.request import Request, Value
from symbayes.errors import InputError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Monomial, Polynomial, multiply_monomials, raise_monomial
from symbayes.numbers.scalars import Scalar

Query: TypeAlias = tuple[Monomial, tuple[tuple[Polynomial, int], ...]]
"""A monomial, times powers of a core's own factors."""

_CONSTANT: Query = ((), ())
_SMALL_BITS = 4000


class _Term(NamedTuple):
    """A closed coefficient, times one moment from each of some cores.

    The coefficient includes the moment of ``monomial``'s part in the free blocks.
    """

    coefficient: Scalar
    queries: dict[int, Query]
    monomial: Monomial


class _Addend(NamedTuple):
    """In the reduced variables: a coefficient, a monomial, and powers of the cores' factors."""

    coefficient: Scalar
    monomial: Monomial
    raised: Sequence[tuple[Polynomial, int]] = ()


class Integral:
    def __init__(self, integrand: Integrand) -> None:
        self.integrand = integrand
        self._terms: dict[Product, list[_Term]] = {}
        self._values: dict[tuple[int, Query], tuple[float, Value]] = {}
        self._quadratures: dict[int, list[dict[Query, Moment]]] = defaultdict(list)

    @cached_property
    def reduced(self) -> Reduced:
        return Reduced(self.integrand)

    @cached_property
    def _free(self) -> FreeBlocks:
        return FreeBlocks(self.reduced.free)

    def moments(self, products: Sequence[Product], request: Request) -> list[Value]:
        """The expectation of each product, under the normalised integrand."""
        if self.reduced.is_zero:
            raise zero_integral()
        run_jobs(self.jobs(products, request), request)
        with working_precision(request):
            return [self._moment(terms, request) for terms in self._decompose(products)]

    def pair(self, left: Product, right: Product, request: Request) -> Pair:
        """From moments that are known, in a way that cancels little. KeyError if one is not."""
        terms = self._decompose([left, right])
        pairs = (self._term_pair(s, t, request) for s in terms[0] for t in terms[1])
        covariance = sum((pair.covariance for pair in pairs), fmpq(0))
        return Pair(self._moment(terms[0], request), self._moment(terms[1], request), covariance)

    def _term_pair(self, s: _Term, t: _Term, request: Request) -> Pair:
        gain = self._free.gain(s.monomial, t.monomial)
        first, second = to_ball(s.coefficient), to_ball(t.coefficient)
        pair = Pair(first, second, first * second * to_ball(gain - 1))
        for index in sorted(s.queries.keys() | t.queries.keys()):
            left, right = s.queries.get(index, _CONSTANT), t.queries.get(index, _CONSTANT)
            pair = pair.times(self._core_pair(index, left, right, request))
        return pair

    def _core_pair(self, index: int, a: Query, b: Query, request: Request) -> Pair:
        def mean(query: Query) -> Value:
            return self._value(index, query, request) / self._value(index, _CONSTANT, request)

        if _CONSTANT in (a, b):
            return Pair(mean(a), mean(b), fmpq(0))
        products = [
            self._query(index, multiply_monomials(x[0], y[0]), x[1] + y[1])
            for x, y in ((a, b), (a, a), (b, b))
        ]
        covariance = mean(products[0]) - mean(a) * mean(b)
        for moments in reversed(self._quadratures[index]):
            if all(query in moments for query in (a, b, *products)):
                shared = moments[a].source.covariance(
                    *(moments[q].number for q in (a, b, *products))
                )
                covariance = min(covariance, shared, key=arb.rad)
                break
        return Pair(mean(a), mean(b), covariance)

    def components(self, polynomial: Polynomial) -> set[Any]:
        """The independent parts of the integral that a polynomial depends on."""
        reduced = self.reduced
        names = {step for name in polynomial.variables for step in reduced.path(name)}
        return {reduced.core_of.get(name, reduced.homes[name][0]) for name in names}

    def jobs(
        self, products: Iterable[Product], request: Request, mass: bool = False
    ) -> list[PlannedWork]:
        """Plans for what these moments, and the mass if it is wanted, still need."""
        if self.reduced.is_zero:
            return []
        wanted: dict[int, dict[Query, None]] = defaultdict(lambda: {_CONSTANT: None})
        for index in range(len(self.reduced.cores) if mass else 0):
            wanted[index][_CONSTANT] = None
        for terms in self._decompose(list(products)):
            for term in terms:
                for index, query in term.queries.items():
                    wanted[index][query] = None
        needed = inf if request.bits is None else request.bits
        work = []
        for index, queries in wanted.items():
            missing = [q for q in queries if self._values.get((index, q), (0, 0))[0] < needed]
            if missing and isinstance(request, SpreadRequest):
                # Only moments from one run share their errors.
                missing = [q for q in queries if self._values.get((index, q), (0, 0))[0] < inf]
            if missing:
                missing = list(dict.fromkeys([_CONSTANT, *missing]))
                with working_precision(request):
                    job = Job(self.reduced.cores[index], list(map(_product, missing)), request)
                work.append(PlannedWork(self, index, missing, job))
        return work

    def _store(self, index: int, queries: list[Query], values: list[Value], bits: Any) -> None:
        if isinstance(values[0], Moment):
            self._quadratures[index].append(dict(zip(queries, values, strict=True)))
        for query, value in zip(queries, values, strict=True):
            precision = bits if isinstance(value, arb) else inf
            if precision > self._values.get((index, query), (0, 0))[0]:
                self._values[index, query] = precision, value

    def _value(self, index: int, query: Query, request: Request) -> Value:
        value = self._values[index, query][1]
        return value if request.bits is None else to_ball(value)

    def _moment(self, terms: list[_Term], request: Request) -> Value:
        # Terms over the same cores share a denominator, and dividing huge numbers is slow.
        sums: dict[tuple[int, ...], Value] = {}
        for value, queries, _ in terms:
            value = as_requested(value, request)
            for index, query in queries.items():
                value = value * self._value(index, query, request)
            key = tuple(sorted(queries))
            sums[key] = sums[key] + value if key in sums else value
        total: Value = fmpq(0)
        for indices, value in sums.items():
            for index in indices:
                constant = self._value(index, _CONSTANT, request)
                if constant == 0:
                    raise zero_integral()
                value = value / constant
            total = total + value
        return total

    def _decompose(self, products: Sequence[Product]) -> list[list[_Term]]:
        """All at once, as their moments in the free blocks have much in common."""
        if new := {each: self._addends(each) for each in products if each not in self._terms}:
            monomials = [addend.monomial for addends in new.values() for addend in addends]
            moments = iter(self._free.moments(monomials))
            for product, addends in new.items():
                self._terms[product] = [self._term(each, next(moments)) for each in addends]
        return [self._terms[product] for product in products]

    def _addends(self, product: Product) -> list[_Addend]:
        if whole := self._as_one_addend(product):
            return [whole]
        return [_Addend(c, self.reduced.rewrite(m)) for m, c in expand(product).terms.items()]

    def _as_one_addend(self, product: Product) -> _Addend | None:
        """A product that only raises the powers of the integrand's own non-linear factors."""
        if all(len(f.terms) < 2 or is_linear(f) for f, _ in product):
            return None
        coefficient, raised = fmpq(1), []
        monomial: Monomial = ()
        for polynomial, power in product:
            found = self.reduced.recognise(polynomial)
            if found is None:
                return None
            coefficient = coefficient * found.constant ** int(power)
            monomial = multiply_monomials(monomial, raise_monomial(found.monomial, int(power)))
            raised += [(f, times * int(power)) for f, times in found.factors]
        return _Addend(coefficient, monomial, raised)

    def _term(self, addend: _Addend, free_moment: Scalar) -> _Term:
        core_of = self.reduced.core_of
        in_cores: dict[int, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        for pair in addend.monomial if core_of else ():
            if pair[0] in core_of:
                in_cores[core_of[pair[0]]][0].append(pair)
        for polynomial, times in addend.raised:
            in_cores[core_of[next(iter(polynomial.variables))]][1].append((polynomial, times))
        queries = {i: self._query(i, tuple(m), f) for i, (m, f) in in_cores.items()}
        return _Term(addend.coefficient * free_moment, queries, addend.monomial)

    def _query(
        self, index: int, monomial: Monomial, raised: Sequence[tuple[Polynomial, int]]
    ) -> Query:
        """Equal products are written alike."""
        if not raised:
            return monomial, ()
        powers: Counter[Polynomial] = Counter()
        for f, times in raised:
            powers[f] += times
        return monomial, tuple(
            (f, powers[f]) for f, _ in self.reduced.cores[index].factors if f in powers
        )


class PlannedWork(NamedTuple):
    integral: Integral
    core: int
    queries: list[Query]
    job: Job


def working_precision(request: Request) -> Any:
    return ctx.workprec(max(ctx.prec, (request.bits or 0) + 64))


def as_requested(value: Value, request: Request) -> Value:
    """Rationals mix with balls as they are, but other exact values have to be enclosed."""
    return value if request.bits is None or isinstance(value, fmpq) else to_ball(value)


def run_jobs(work: Sequence[PlannedWork], request: Request, closed_bits: float = 0) -> None:
    """Check the budget for all of the work, and only then start any of it."""
    closed_bits = closed_bits if request.bits is None else 0
    seconds = sum(each.job.plan.seconds for each in work) + cost.gcd(closed_bits / 2)
    size = max([closed_bits, *(each.job.plan.bytes for each in work)])
    check_budget(seconds, size, request)
    with working_precision(request):
        results = run_all([each.job for each in work], request)
    for (integral, core, queries, _), values in zip(work, results, strict=True):
        integral._store(core, queries, values, request.bits)


def masses(integrals: Sequence[Integral], request: Request) -> list[Value]:
    """The integrals' values, up to one common factor: Gammas cancel before they are evaluated."""
    return _masses([integrals], request)[0]


def ratio(top: Sequence[Integral], bottom: Sequence[Integral], request: Request) -> Value:
    """The sum of the integrals in ``top``, over the sum of those in ``bottom``."""
    return ratios([(top, bottom)], request)


def ratios(
    pairs: Iterable[tuple[Sequence[Integral], Sequence[Integral]]], request: Request
) -> Value:
    """The product of several ratios, under one budget."""
    pairs = list(pairs)
    groups = _masses([[*top, *bottom] for top, bottom in pairs], request)
    result: Value = fmpq(1)
    with working_precision(request):
        for (top, _), values in zip(pairs, groups, strict=True):
            denominator = sum(values[len(top) :], fmpq(0))
            if denominator == 0:
                raise zero_integral()
            result = result * sum(values[: len(top)], fmpq(0)) / denominator
    return result


def _masses(groups: Sequence[Sequence[Integral]], request: Request) -> list[list[Value]]:
    closed: list[dict[Integral, tuple[GammaProduct, float]]] = []
    for group in groups:
        live = [each for each in group if not each.reduced.is_zero]
        relative = {each: each.reduced.closed / live[-1].reduced.closed for each in live}
        closed.append({each: (gammas, gammas.exact_bits()) for each, gammas in relative.items()})
    everyone = dict.fromkeys(each for group in closed for each in group)
    work = [job for each in everyone for job in each.jobs((), request, mass=True)]
    run_jobs(work, request, sum(bits for group in closed for _, bits in group.values()))

    def mass(integral: Integral, gammas: GammaProduct, bits: float) -> Value:
        value = evaluate_gammas(gammas, bits, request)
        for index in range(len(integral.reduced.cores)):
            value = value * integral._value(index, _CONSTANT, request)
        return value

    with working_precision(request):
        return [
            [mass(each, *known[each]) if each in known else fmpq(0) for each in group]
            for group, known in zip(groups, closed, strict=True)
        ]


def evaluate_gammas(gammas: GammaProduct, size: float, request: Request) -> Value:
    if request.bits is None or (size < _SMALL_BITS and gammas.is_whole):
        return gammas.exact()
    return gammas.ball()


def _product(query: Query) -> Product:
    monomial, raised = query
    variables = ((Polynomial.variable(name), exponent) for name, exponent in monomial)
    return tuple((f, fmpq(power)) for f, power in (*variables, *raised))


def zero_integral() -> InputError:
    return InputError(
        "the likelihood integrates to 0, so no posterior exists: "
        "the data have probability zero, or a factor changes sign"
    )
