"""The joint law of some groups' totals is a finite mixture of Dirichlets.

Multiply each group's variables by a marker t_i. Once the factors are homogeneous, the coefficient
of t^k in the integral is the mass of the terms with degree k_i in group i, and under those terms
the totals' shares are Dirichlet(b + k). So one exact integral removes all other variables.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import comb, inf, prod
from typing import TYPE_CHECKING

from flint import fmpq

from symbayes.engine.closed import rising
from symbayes.engine.factoring import homes_of, homogenise, positive_form
from symbayes.engine.integral import Integral, PlannedWork, masses, working_precision
from symbayes.engine.integrand import Integrand, is_count
from symbayes.engine.plan import NotApplicable
from symbayes.engine.request import Request
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, normal, to_sympy
from symbayes.posterior.events.betas import BetaMixture
from symbayes.posterior.events.degree_masses import degree_masses, listing_seconds

if TYPE_CHECKING:
    import sympy

_MOST_COMPONENTS = 20_000
_SECONDS_PER_COMPONENT = 2e-4


class Totals:
    """``groups`` lie in one block. Each total is named after its group's first variable."""

    def __init__(self, integrand: Integrand, groups: Sequence[Sequence[str]]) -> None:
        block = next(block for block in integrand.blocks if groups[0][0] in block)
        group_of = {name: i for i, group in enumerate(groups) for name in group}
        homes = homes_of(integrand.blocks)
        self.names = [group[0] for group in groups]
        self.is_whole = len(group_of) == len(block)
        self._b = [sum(block[name] for name in group) for group in groups]
        self._degree, reach, factors, plain = 0, [0] * len(groups), [], []
        for polynomial, power in integrand.factors:
            polynomial = homogenise(positive_form(polynomial, homes), list(block))
            plain.append((polynomial, power))
            degrees = {monomial: [0] * len(groups) for monomial in polynomial.terms}
            for monomial, row in degrees.items():
                for name, exponent in monomial:
                    if name in group_of:
                        row[group_of[name]] += exponent
            columns = list(zip(*degrees.values(), strict=True))
            lows, sums = list(map(min, columns)), set(map(sum, degrees.values()))
            spread = max(sums) - sum(lows)
            if len(sums) > 1 or (spread and not is_count(power)):
                raise NotApplicable
            self._b = [normal(b + low * power) for b, low in zip(self._b, lows, strict=True)]
            if spread:
                self._degree += spread * int(power)
                reach = [
                    r + (max(c) - min(c)) * int(power) for r, c in zip(reach, columns, strict=True)
                ]
                polynomial = Polynomial(
                    {m: c * _marking(degrees[m], lows) for m, c in polynomial.terms.items()}
                )
            factors.append((polynomial, power))
        self.size = min(
            comb(self._degree + len(groups) - 1, len(groups) - 1), prod(r + 1 for r in reach[:-1])
        )
        if self.size > _MOST_COMPONENTS:
            raise NotApplicable
        self._marked = Integral(Integrand(integrand.blocks, tuple(factors)))
        self._plain, self._first_group = Integrand(integrand.blocks, tuple(plain)), groups[0]
        self._least = self._b[0] - sum(block[name] for name in groups[0])
        self._bits = 0.0
        self._work: list[PlannedWork] | None = None
        self._weights = None if self._degree else {(0,) * len(groups): fmpq(1)}
        self._betas: BetaMixture | None = None
        self._integral: Integral | None = None

    def seconds(self, request: Request) -> float:
        """What finding the weights would still cost."""
        if self._weights:
            return 0.0
        if self._work is None:
            self._work = self._marked.jobs((), request.at(None), mass=True)
        return (
            sum(each.job.plan.seconds for each in self._work) + self.size * _SECONDS_PER_COMPONENT
        )

    def weights(self, request: Request) -> dict[tuple[int, ...], Scalar]:
        """The probability of each k."""
        if self._weights is None:
            import sympy

            markers = [_marker(i) for i in range(len(self.names) - 1)]
            (mass,) = masses([self._marked], request.at(None))
            marked = to_sympy(mass).as_independent(*markers, as_Add=False)[1]
            terms = {k: normal(c) for k, c in sympy.Poly(marked, *markers).terms()}
            total = sum(terms.values())
            self._weights = {
                (*k, self._degree - sum(k)): _simple(c / total) for k, c in terms.items()
            }
        return self._weights

    def beta_seconds(self, request: Request) -> float:
        return min(self.seconds(request), self._listing_seconds(request))

    def _listing_seconds(self, request: Request) -> float:
        if request.bits is None or not all(
            type(b) is fmpq and b > 0 for b in self._plain.parameters.values()
        ):
            return inf
        return 0.0 if request.bits <= self._bits else listing_seconds(self._plain, request.bits)

    def betas(self, name: str, request: Request) -> BetaMixture:
        """The law of one of two totals, as a share of both. With bits, weights may be balls."""
        if self._betas is None or self._bits < (request.bits or inf):
            if self._listing_seconds(request) < self.seconds(request):
                # Spare bits let later queries reuse the weights.
                self._bits = bits = (request.bits or 0) + 48
                with working_precision(request.at(bits)):
                    found = degree_masses(self._plain, self._first_group)
                    total = sum(found.values())
                    weights = {k - int(self._least): mass / total for k, mass in found.items()}
            else:
                weights = {k: weight for (k, _), weight in self.weights(request).items()}
                self._bits = inf
            first, last = min(weights), max(weights)
            self._betas = BetaMixture(
                self._b[0] + first,
                self._b[1] + self._degree - last,
                tuple(weights.get(k, fmpq(0)) for k in range(first, last + 1)),
            )
        return self._betas if name == self.names[0] else self._betas.mirrored()

    def integral(self, request: Request) -> Integral:
        """One simplex and one polynomial, whose integrand is the totals' density."""
        if self._integral is None:
            moment = cache(lambda i, k: rising(self._b[i], k))
            terms = {
                tuple(sorted((n, e) for n, e in zip(self.names, k, strict=True) if e)): weight
                / prod(map(moment, range(len(k)), k))
                for k, weight in self.weights(request).items()
            }
            block = dict(zip(self.names, self._b, strict=True))
            self._integral = Integral(Integrand((block,), ((Polynomial(terms), fmpq(1)),)))
        return self._integral


def _simple(weight: Scalar) -> Scalar:
    from symbayes.engine.formulas.tidy import tidy

    return weight if type(weight) is fmpq else normal(tidy(weight))


@cache
def _marker(index: int) -> sympy.Symbol:
    import sympy

    return sympy.Dummy(f"t{index}", positive=True)


def _marking(degrees: Sequence[int], lows: Sequence[int]) -> Scalar:
    """The last group needs no marker: its degree is what the others leave."""
    return prod(_marker(i) ** (degrees[i] - lows[i]) for i in range(len(lows) - 1))
