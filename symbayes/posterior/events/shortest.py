"""Highest-density intervals, for densities that are proven to have one peak.

Take l < u that hold the level's mass. With one peak, f(l) < f(u) shows that the true lower end is
above l, and f(l) > f(u) that it is below. The first still holds if u is a little too high, and the
second if u is a little too low, so a bracket for u is enough.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from flint import arb, fmpq

from symbayes.engine.factoring import has_negative_term, is_linear
from symbayes.engine.integral import working_precision
from symbayes.engine.request import Request
from symbayes.errors import InputError, NoExactFormError
from symbayes.numbers.balls import to_ball
from symbayes.numbers.text import quoted
from symbayes.posterior.events.law import scaled
from symbayes.posterior.events.roots import between, bracket
from symbayes.posterior.events.views import space_factors

if TYPE_CHECKING:
    from symbayes.posterior.events.marginal import Bracket, Marginal

# About how many quantiles one interval takes.
_STEPS = 10
_ROUGH_BITS = 24


def _is_log_concave(marginal: Marginal) -> bool:
    """By Prékopa's theorem, a linear form's density is log-concave if the joint one is."""
    factors = space_factors(marginal.law.distribution, marginal.polynomial)
    return factors is not None and all(
        is_linear(f) and not has_negative_term(f) and power >= 0 for f, power in factors.items()
    )


class Search:
    def __init__(self, marginal: Marginal, mass: fmpq) -> None:
        self.marginal, self.mass = marginal, mass
        self._found: dict[int, tuple[Bracket, Bracket]] = {}
        self._near: fmpq | None = None
        self._mirror: Search | None = None

    def lower_tail(self) -> fmpq | None:
        """The mass below the interval, where that is plain: at an end, or by symmetry."""
        marginal, request = self.marginal, self.marginal.request.at(_ROUGH_BITS)
        concave = _is_log_concave(marginal)
        betas = marginal.betas(request, 1.0 if concave else request.budget.seconds)
        with working_precision(request):
            if betas and not betas.has_one_peak():
                raise InputError(
                    f"the density of {quoted(marginal.name)} is flat or may have several peaks, "
                    "so no one interval holds its highest values: use kind='equal-tailed'"
                )
            if not betas and not concave:
                raise NoExactFormError(
                    f"the density of {quoted(marginal.name)} is not proven to have one peak: use "
                    "kind='equal-tailed', or estimate the interval with sample()"
                )
            for upper, q in ((False, self.mass), (True, 1 - self.mass)):
                limit = marginal.limit(upper, request)
                if limit is None or (
                    limit != 0
                    and to_ball(limit) > self._height(marginal.locate(q, request)[upper], request)
                ):
                    return q if upper else fmpq(0)
            tail = (1 - self.mass) / 2
            if betas and betas == betas.mirrored():
                return tail
            # The end with less mass beyond it is the one to search for: the other follows well.
            lower, upper = (
                self._height(sum(marginal.locate(q, request)) / 2, request)
                for q in (tail, 1 - tail)
            )
            if lower < upper:
                self._mirror = Search(marginal.mirrored(), self.mass)
        return None

    def end(self, side: int, request: Request) -> arb:
        if request.bits is None:
            raise NoExactFormError("the ends are not known to be rational")
        if self._mirror is not None:
            return -self._mirror.end(1 - side, request)
        if request.bits not in self._found:
            self._found[request.bits] = self._solve(request.bits, scaled(request, 1 / _STEPS))
        return between(*self._found[request.bits][side])

    def _height(self, x: fmpq, request: Request) -> arb:
        return to_ball(self.marginal.height(x, scaled(request, 1 / _STEPS)))

    def _solve(self, bits: int, request: Request) -> tuple[Bracket, Bracket]:
        marginal, inner = self.marginal, request.at(bits + 4)
        partners: dict[fmpq, Bracket] = {}

        def balance(lower: fmpq) -> arb:
            q = to_ball(marginal.tail(lower, False, inner)) + self.mass
            if not q < 1:
                return arb.pos_inf() if q >= 1 else arb.nan()
            partners[lower] = uppers = marginal.locate(q, inner, self._near)
            self._near = uppers[0]
            here = self._height(lower, inner)
            # The end of the range bounds the partner, but its density says nothing.
            if uppers[1] == marginal.ends[1] or uppers[0] <= lower:
                return arb.nan()
            first, second = (here / self._height(upper, inner) for upper in uppers)
            return first.union(second).log()

        start = marginal.locate((1 - self.mass) / 2, request.at(_ROUGH_BITS))[0]
        low, high = bracket(balance, marginal.ends, start, marginal.spread / 8, bits)
        below = partners.get(low) or marginal.locate(self.mass, inner)
        above = partners.get(high) or marginal.ends
        return (low, high), (below[0], above[1])
