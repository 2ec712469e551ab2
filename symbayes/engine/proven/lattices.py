"""Trapezoid rules on the whole line, each with a relative error below e^-nats on its axis.

The integrand is analytic in a strip of half-width eta about the real s, where its integral is at
most K times the real one. The relative error of step h is then 2 K / (e^(2 pi eta / h) - 1).
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import atan, cosh, exp, inf, log, pi, sqrt, tan, tanh

import numpy as np
from flint import arb

from symbayes.engine.integrand import is_count
from symbayes.engine.proven.problem import Axis
from symbayes.numbers.balls import to_ball

_ETA = 1.5
# Log of 2 |t'| / Re t' on the strip's edge, and a little for the doubles that choose the step.
_BEND = {"even": 1.0, "root": 3.5, "angle": 2.0}
# The growth that a curved lattice allows, as a part of nats. Less than 1 shortens its ends.
_GROWTH = 0.7


@dataclass(frozen=True)
class Lattice:
    """Nodes t = s at the multiples s of ``step``."""

    step: float
    _nodes: dict[int, tuple[arb, arb]] = field(default_factory=dict, compare=False, init=False)

    def node(self, k: int) -> tuple[arb, arb]:
        """The position t and its weight."""
        if k not in self._nodes:
            t, slope = self._map(arb(self.step) * k)
            self._nodes[k] = t, slope * self.step
        return self._nodes[k]

    def index(self, t: float) -> int:
        """The nearest node, give or take one."""
        return int((self._inverse(arb(t)) / self.step + 0.5).mid().floor().unique_fmpz())

    def _map(self, s: arb) -> tuple[arb, arb]:
        return s, arb(1)

    def _inverse(self, t: arb) -> arb:
        return t

    @property
    def far_step(self) -> float:
        """The spacing in t towards an end."""
        return self.step

    def evenness(self, nats: float) -> float:
        """Where |t| exceeds this, positions and log weights are even to within e^-nats."""
        return -inf


@dataclass(frozen=True)
class _Curved(Lattice):
    width: float = 1.0

    @property
    def far_step(self) -> float:
        return 2 * self.step

    def evenness(self, nats: float) -> float:
        return 2 * (nats + log(32 / min(self.width, 1)))


@dataclass(frozen=True)
class RootLattice(_Curved):
    """sqrt(x) = width * log(1 + e^s). Every Gamma density has the same spread in sqrt(x)."""

    def _map(self, s: arb) -> tuple[arb, arb]:
        grown = s.exp()
        soft = grown.log1p()
        return 2 * (soft * self.width).log(), 2 * grown / ((1 + grown) * soft)

    def _inverse(self, t: arb) -> arb:
        return ((t / 2).exp() / self.width).expm1().log()


@dataclass(frozen=True)
class AngleLattice(_Curved):
    """x = tan^2(a / 2), where a rises from 0 to pi, in the middle with slope ``width``.

    Every Beta density of one total has the same spread in that angle.
    """

    def _map(self, s: arb) -> tuple[arb, arb]:
        half = arb.pi() / (2 * self.width)
        rise, fall = (half - abs(s)).exp(), (-half - abs(s)).exp()
        angle = (rise.log1p() - fall.log1p()) * self.width
        sine, cosine = (angle / 2).sin_cos()
        slope = (rise - fall) / ((1 + rise) * (1 + fall)) * self.width / (sine * cosine)
        t = 2 * (sine / cosine).log()
        return -t if s > 0 else t, slope

    def _inverse(self, t: arb) -> arb:
        half = arb.pi() / (2 * self.width)
        soft = 2 * (-abs(t) / 2).exp().atan() / self.width
        s = soft.expm1().log() - (-(soft - 2 * half).exp()).log1p() - half
        return -s if t > 0 else s


def choose_lattice(axis: Axis, number: int, nats: float) -> Lattice:
    # A power that is not a count is analytic while its terms are less than pi apart in phase.
    turns = max((p.degrees[number] for p in axis.powers if not is_count(p.power)), default=1)
    if axis.total is None:
        eta = _ETA / turns
        step = 2 * pi * eta / (nats * (1 + _GROWTH) + _BEND["root"])
        return RootLattice(step, sqrt(_GROWTH * nats / 2) / eta)
    total = max(float(to_ball(axis.total)) + axis.extra, 0)
    even = _even_lattice(axis, number, total, turns, nats)
    angle = _angle_lattice(axis, number, total, turns, nats)
    # Their steps in t are compared at the centre, where the even one is at its best.
    return angle if angle and 2 * angle.step * angle.width > even.step / 6 else even


def _even_lattice(axis: Axis, number: int, total: float, turns: int, nats: float) -> Lattice:
    eta = 0.97 * pi / turns * 0.9 ** np.arange(400)
    poles = [(total, 1)] + [(-each.n, each.degrees[number]) for each in axis.negative]
    growth = sum(-n / 2 * np.log1p(-(np.sin(degree * eta / 2) ** 2)) for n, degree in poles)
    return Lattice(float((2 * pi * eta / (nats + growth + _BEND["even"])).max()))


def _angle_lattice(
    axis: Axis, number: int, total: float, turns: int, nats: float
) -> AngleLattice | None:
    """A negative power (A + B x)^n suits the angle only if A / B is bounded on both sides."""
    poles = []
    for each in axis.negative:
        everywhere = np.full(each.axes[-1] + 1, inf)
        ratios = [each.shares(number, side, -everywhere, everywhere)[0] for side in (-1, 1)]
        reach = max(float(np.logaddexp.reduce(logs)) for logs in ratios)
        if reach > 30 or each.degrees[number] > 1:
            return None
        poles.append((-each.n, 1.001 * exp(reach)))
    curvature = total + 1.3 * sum(n * reach for n, reach in poles) + 1
    eta = _ETA if turns == 1 else atan(tan(_ETA / turns) / 1.85)
    height = min(eta / _ETA, sqrt(2 * _GROWTH * nats / curvature))
    height = min([height, *(0.7 / sqrt(reach) for _, reach in poles)])
    growth = total * min(height**2 / 2, log(cosh(height)) + 1e-15)
    growth -= sum(n / 2 * float(np.log1p(-reach * tanh(height) ** 2)) for n, reach in poles)
    return AngleLattice(2 * pi * eta / (nats + growth + _BEND["angle"]), height / eta)
