"""The distribution of one quantity: its density, tails, quantiles and intervals."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

from flint import arb, fmpq

from symbayes.engine.integral import working_precision
from symbayes.engine.request import Request, Value
from symbayes.errors import InputError, NoExactFormError, TooExpensiveError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.results import exact, is_symbolic
from symbayes.numbers.scalars import normal, read_number, read_rational, to_sympy
from symbayes.numbers.text import quoted, terminal_text
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.events import formulas, shortest
from symbayes.posterior.events.betas import BetaMixture
from symbayes.posterior.events.conditions import bounds, is_multiaffine
from symbayes.posterior.events.law import FAILURES, Law, scaled
from symbayes.posterior.events.probability import inner_forms
from symbayes.posterior.events.roots import at_odds, between, bracket, rational, simplest
from symbayes.posterior.events.views import space_factors
from symbayes.posterior.precision import evaluate

Bracket = tuple[fmpq, fmpq]

# About how many values of the distribution function one quantile takes.
_STEPS = 10
_GUESS_BITS = 16


class Interval(NamedTuple):
    lower: Any
    upper: Any


class Marginal:
    """Each query is exact or, with ``digits``, proven. ``support`` is the range of values."""

    def __init__(self, distribution: Distribution, of: Any, request: Request) -> None:
        self.name, self.request = str(of), request
        self.polynomial = distribution.polynomial(of)
        names = self.polynomial.variables or [next(iter(distribution.names))]
        self.law = Law(distribution, names, _STEPS)
        self.forms = inner_forms(self.law, self.polynomial)
        pairs = [(p.integrand.blocks, f) for p, f in zip(self.law.view, self.forms, strict=True)]
        if not all(is_multiaffine(*pair) for pair in pairs):
            raise NoExactFormError(
                f"{quoted(self.name)} multiplies variables of one block together, so it has no "
                "exact marginal. Estimate it from draws, with sample()"
            )
        lows, highs = zip(*(bounds(*pair) for pair in pairs), strict=True)
        self.ends: Bracket = min(lows), max(highs)
        self._near: dict[fmpq, fmpq] = {}
        self._levels: dict[Any, fmpq] = {}

    def __repr__(self) -> str:
        return f"Marginal of {terminal_text(self.name)} on [{self.ends[0]}, {self.ends[1]}]"

    @property
    def support(self) -> Interval:
        return Interval(*map(exact, self.ends))

    def pdf(self, x: Any, digits: int | None = None) -> Any:
        """The density at a number or, as an expression, at a SymPy symbol."""
        if is_symbolic(x) and digits is None:
            return self.density(x)
        point = read_rational(x, "x")
        return self._number(lambda r: self.height(point, r), digits)

    def cdf(self, x: Any, digits: int | None = None) -> Any:
        """The probability of a value of at most ``x``."""
        return self._tail_at(x, False, digits)

    def sf(self, x: Any, digits: int | None = None) -> Any:
        """1 - cdf(x), with all its digits however small it is."""
        return self._tail_at(x, True, digits)

    def _tail_at(self, x: Any, upper: bool, digits: int | None) -> Any:
        point = read_number(x, "x")
        if isinstance(point, fmpq):
            return self._number(lambda r: self.tail(point, upper, r), digits)
        if (level := self._levels.get(point)) is not None:
            return self._number(lambda _: 1 - level if upper else level, digits)
        to_ball(point)  # Refuses symbols.
        if digits is None:
            raise NoExactFormError(f"x: {quoted(x)} is not rational, so ask for digits=")

        def enclose(request: Request) -> arb:
            # A tail is monotone, so its values at the ends of the point's ball enclose it.
            ends = to_ball(point).lower(), to_ball(point).upper()
            first, second = (to_ball(self.tail(rational(end), upper, request)) for end in ends)
            return first.union(second)

        return self._number(enclose, digits)

    def quantile(self, q: Any, digits: int | None = None) -> Any:
        """Without ``digits``, a rational, or else a SymPy number that evaluates on demand."""
        level = read_rational(q, "q")
        if not 0 <= level <= 1:
            raise InputError(f"q must be from 0 to 1, not {quoted(q)}: write 95% as 0.95")
        name = f"quantile({terminal_text(self.name)}, {level})"
        value = self._root(name, lambda r: self._quantile(level, r), digits)
        if digits is None:
            self._levels[value] = level
        return value

    def interval(
        self, level: Any = 0.95, kind: str = "equal-tailed", digits: int | None = None
    ) -> Interval:
        """Holds ``level`` of the probability. ``kind`` may also be "highest-density"."""
        mass = read_rational(level, "level")
        if not 0 < mass <= 1:
            raise InputError(
                f"level must be above 0 and at most 1, not {quoted(level)}: write 95% as 0.95"
            )
        if kind not in ("equal-tailed", "highest-density"):
            raise InputError(
                f"kind must be 'equal-tailed' or 'highest-density', not {quoted(kind)}"
            )
        tails = (1 - mass) / 2
        if kind == "highest-density" and mass < 1 and self.ends[0] < self.ends[1]:
            search = shortest.Search(self, mass)
            if (tails := search.lower_tail()) is None:
                name = f"highest_density({terminal_text(self.name)}, {mass})"
                return Interval(
                    self._root(f"{name}.lower", lambda r: search.end(0, r), digits),
                    self._root(f"{name}.upper", lambda r: search.end(1, r), digits),
                )
        return Interval(self.quantile(tails, digits), self.quantile(tails + mass, digits))

    def density(self, x: Any = None) -> Any:
        """The density on the support, as a SymPy expression in ``x``."""
        import sympy

        self._need_spread()
        if x is None:
            x = sympy.Symbol(self.name if self.name.isidentifier() else "x")
        elif not is_symbolic(x):
            raise InputError(f"density takes a SymPy symbol; for a value, use pdf({quoted(x)})")
        return formulas.density(self, x)

    def mirrored(self) -> Marginal:
        """Of the negative, sharing the work done so far."""
        other = Marginal(self.law.distribution, -self.polynomial, self.request)
        other.law = self.law
        return other

    def _number(self, compute: Callable[[Request], Value], digits: int | None) -> Any:
        return evaluate(lambda r: [compute(r)], digits, self.request)[0]

    def _root(self, name: str, compute: Callable[[Request], Value], digits: int | None) -> Any:
        if digits is not None:
            return self._number(compute, digits)
        from symbayes.posterior.events.implicit import ImplicitNumber

        with suppress(NoExactFormError):
            return self._number(compute, None)
        return ImplicitNumber(name, lambda digits: self._number(compute, digits))

    def _need_spread(self) -> None:
        if self.ends[0] == self.ends[1]:
            raise InputError(f"{quoted(self.name)} is always {self.ends[0]}, so it has no density")

    def betas(self, request: Request, seconds: float) -> BetaMixture | None:
        """The law of the position between the ends, if it is a mixture found in that time."""
        with suppress(*FAILURES):
            share, name, x = self.law.share(sum(self.ends) / 2 - self.polynomial)
            if share.is_whole and x == fmpq(1, 2) and share.beta_seconds(request) <= seconds:
                return share.betas(name, self.request.at(request.bits))
        return None

    def tail(self, x: fmpq, upper: bool, request: Request) -> Value:
        if not self.ends[0] < x < self.ends[1]:
            return fmpq((x < self.ends[1]) == upper)
        return self.law.probability([(self.polynomial - x) * (1 if upper else -1)], request)

    def height(self, x: fmpq, request: Request) -> Value:
        """The density. At an end of the support, its limit from inside."""
        self._need_spread()
        low, high = self.ends
        if not low <= x <= high:
            return fmpq(0)
        if x in self.ends and (limit := self.limit(x == high, request)) is None:
            raise InputError(
                f"the density of {quoted(self.name)} may be unbounded at {x}, the end of its "
                "range: take a point inside"
            )
        if x in self.ends:
            return limit
        position = (x - low) / (high - low)
        if request.bits is not None and (betas := self.betas(request, 1.0)):
            return betas.pdf(position) / (high - low)
        try:
            return self.law.density(self.polynomial - x, request)
        except FAILURES:
            if not (betas := self.betas(request, request.budget.seconds)):
                raise
        if request.bits is not None:
            return betas.pdf(position) / (high - low)
        return normal(betas.expression(to_sympy(position)) / to_sympy(high - low))

    def limit(self, upper: bool, request: Request) -> Value | None:
        """The density at an end, where it is known to be finite."""
        low, high = self.ends
        if betas := self.betas(request, 1.0):
            value = (betas.mirrored() if upper else betas).at_zero()
            return None if value is None else value / (high - low)
        factors = space_factors(self.law.distribution, self.polynomial)
        if factors is None or any(power < 0 for power in factors.values()):
            return None
        return self.law.density(high - self.polynomial if upper else self.polynomial - low, request)

    def _quantile(self, q: fmpq, request: Request) -> Value:
        if q in (0, 1) or self.ends[0] == self.ends[1]:
            return self.ends[q == 1]
        if any(piece.integrand.has_symbols for piece in self.law.view):
            raise InputError("a quantile needs numbers, not symbols: density() gives a formula")
        low, high = self.locate(q, request if request.bits else request.at(30), self._near.get(q))
        self._near[q] = (low + high) / 2
        if request.bits is None or low < 0 < high:
            guess = simplest(low, high) if high - low > fmpq(1, 2**200) or low < 0 else low
            if guess.q < 2**12:
                with suppress(*FAILURES):
                    if self.tail(guess, False, scaled(request.at(None), 1 / _STEPS)) == q:
                        return guess
        if request.bits is None:
            raise NoExactFormError("the quantile is not known to be rational")
        return between(low, high)

    def locate(self, q: fmpq | arb, request: Request, near: fmpq | None = None) -> Bracket:
        """Points that the quantile is proven to lie between. The smaller tail is computed."""
        assert request.bits is not None
        upper, each = q > fmpq(1, 2), scaled(request, 1 / _STEPS)
        mass = 1 - q if upper else q

        def excess(x: fmpq) -> arb:
            tail = to_ball(self.tail(x, upper, each)) / mass
            return (tail.log() if tail > 0 else tail - 1) * (-1 if upper else 1)

        with working_precision(request):
            centre, spread = self._shape
            low, high = self.ends
            start = near
            if start is None or not low < start < high:
                z = NormalDist().inv_cdf(max(float(mass), 1e-300)) * (-1 if upper else 1)
                start = at_odds(centre + z * spread, self.ends, request.bits)
            try:
                return bracket(excess, self.ends, start, spread / 8, request.bits)
            except TooExpensiveError as error:
                raise TooExpensiveError(
                    f"a quantile of {quoted(self.name)} takes many steps, each with a share of "
                    f"the budget. In one, {error}"
                ) from None

    @property
    def spread(self) -> float:
        return self._shape[1]

    @cached_property
    def _shape(self) -> tuple[arb, float]:
        """The rough centre and spread of the log odds of the position between the ends."""
        low, high = self.ends
        position = (self.polynomial - low) * (1 / (high - low))
        distribution, request = self.law.distribution, scaled(self.request, 1 / _STEPS)
        with suppress(*FAILURES):
            for bits in (_GUESS_BITS, 4 * _GUESS_BITS, 16 * _GUESS_BITS):
                with working_precision(request.at(bits)):
                    moments = distribution.moments([position, position**2], request.at(bits))
                    mean, square = map(to_ball, moments)
                    spread = (square - mean * mean).sqrt() / (mean * (1 - mean))
                    if spread.is_finite() and spread.rel_accuracy_bits() > 2:
                        return (mean / (1 - mean)).log().mid(), min(float(spread), 2.0)
        return arb(0), 1.0
