"""Finite mixtures of Beta distributions whose parameters all have the same sum."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import mul
from typing import TYPE_CHECKING, Any

from flint import arb, arb_poly, ctx, fmpq, fmpz

from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand, is_count
from symbayes.engine.plan import NotApplicable
from symbayes.engine.request import Request, Value
from symbayes.numbers.balls import to_ball
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, is_negative, normal, to_sympy
from symbayes.posterior.events.regions import Cutting, restrict

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True)
class BetaMixture:
    """Beta(a + k, b + D - k) with probability ``weights[k]``, for k from 0 to D."""

    a: Scalar
    b: Scalar
    weights: tuple[Value, ...]

    def mirrored(self) -> BetaMixture:
        return BetaMixture(self.b, self.a, self.weights[::-1])

    def _precision(self) -> Any:
        """Powers as high as the parameters use up as many bits as those have."""
        return ctx.workprec(ctx.prec + 2 * int(float(to_ball(self.a + self.b + 2).log_base(2))))

    def cdf(self, x: fmpq, request: Request) -> Value:
        with self._precision():
            return self._cdf(x, request)

    def _cdf(self, x: fmpq, request: Request) -> Value:
        """Neighbouring components differ by one positive term, so nothing is subtracted."""
        last = len(self.weights) - 1
        if request.bits is not None:
            a, b, weights = to_ball(self.a), to_ball(self.b), tuple(map(to_ball, self.weights))
            tail = arb(x).beta_lower(a + last, b, regularized=True)
            if tail.rel_accuracy_bits() < request.bits // 2:
                raise NotApplicable
            if not last:
                return tail
            step = _beta_density(a + last, b + 1, x) / (a + b + last)
        elif is_count(self.a) and is_count(self.b):
            a, b, weights = self.a, self.b, self.weights
            tail = _exact_tail(a + last, b, x, request)
            if not last:
                return tail
            n, k = int(a + b) + last - 1, int(b)
            step = fmpz.bin_uiui(n, k) * x ** (n - k) * (1 - x) ** k
        else:
            raise NotApplicable
        odds = (1 - x) / x
        for k, below in reversed(list(enumerate(accumulate(weights)))[:-1]):
            tail += below * step
            step = step * ((a + k) / (b + last - k) * odds)
        return tail

    def at_zero(self) -> Value | None:
        """The density's limit, unless it is infinite or depends on a symbol's value."""
        if self.a == 1:
            return self.weights[0] * (self.b + len(self.weights) - 1)
        return fmpq(0) if is_negative(normal(1 - self.a)) else None

    def pdf(self, x: fmpq) -> arb:
        a, b, last = to_ball(self.a), to_ball(self.b), len(self.weights) - 1
        total, odds = arb(0), arb(x / (1 - x))
        for k in range(last, -1, -1):
            total = total * odds * (b + last - k - 1) / (a + k) + to_ball(self.weights[k])
        with self._precision():
            return total * _beta_density(to_ball(self.a), to_ball(self.b + last), x)

    def expression(self, x: sympy.Expr) -> sympy.Expr:
        import sympy

        a, b, last = to_sympy(self.a), to_sympy(self.b), len(self.weights) - 1
        gamma = sympy.gamma
        return sympy.Add(
            *(
                to_sympy(weight)
                * (gamma(a + b + last) / gamma(a + k) / gamma(b + last - k))
                * x ** (a + k - 1)
                * (1 - x) ** (b + last - k - 1)
                for k, weight in enumerate(self.weights)
            )
        )

    def has_one_peak(self) -> bool:
        """True if Descartes' rule, in x / (1 - x), shows that the density never dips or is flat."""
        last = len(self.weights) - 1
        a, b = to_ball(self.a), to_ball(self.b)
        scales = accumulate(((b + last - k - 1) / (a + k) for k in range(last)), mul, initial=1)
        heights = [scale * to_ball(w) for scale, w in zip(scales, self.weights, strict=True)]
        slope = arb_poly(
            [
                here * to_ball(normal(self.a + k - 1)) - before * to_ball(normal(self.b + last - k))
                for k, (before, here) in enumerate(pairwise([0, *heights, 0]))
            ]
        )
        # Multiplying by powers of 1 + x / (1 - x) removes changes of sign that are not roots.
        for elevation in (0, last + 8, 8 * last + 64):
            terms = (slope * arb_poly([1, 1]) ** elevation).coeffs()
            signs = "".join(
                "+" if c > 0 else "-" if c < 0 else "" if c == 0 else "?" for c in terms
            )
            if signs and re.fullmatch(r"\+*\??-*", signs):
                return True
        return False


def _beta_density(a: arb, b: arb, x: fmpq) -> arb:
    constant = (a + b).lgamma() - a.lgamma() - b.lgamma()
    return (constant + (a - 1) * arb(x).log() + (b - 1) * arb(1 - x).log()).exp()


def _exact_tail(a: Scalar, b: Scalar, x: fmpq, request: Request) -> Value:
    whole = Integrand(({"s": a, "r": b},))
    below = restrict([(whole, [x - Polynomial.variable("s")])], Cutting.TOTALS)
    return ratio([Integral(piece) for piece in below], [Integral(whole)], request)
