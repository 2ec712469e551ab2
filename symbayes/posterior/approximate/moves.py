"""Markov moves that leave base * tilt^heat unchanged, for many particles at once.

Particles are columns. The two halves hold different runs, and each half's proposals are shaped
by the other half, so that no particle tunes its own move.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from math import lgamma

import numpy as np

from symbayes.engine.integrand import Integrand, Product
from symbayes.posterior.approximate.density import Array, Density, Groups, log_gammas, to_float
from symbayes.posterior.approximate.region import Region


class Mover(ABC):
    """A state holds the logarithms of the variables."""

    tilt: Density
    step: float
    most_moves: int
    """At one temperature."""

    @abstractmethod
    def start(self, count: int, rng: np.random.Generator) -> Array:
        """Draws from the base distribution."""

    @abstractmethod
    def move(self, logs: Array, heat: float, rng: np.random.Generator) -> Array: ...

    def _accepted(self, gain: Array, aim: float, rng: np.random.Generator) -> Array:
        """The Metropolis rule. A gain that is not a number is a rejection."""
        accepted = gain > -rng.standard_exponential(len(gain))
        self.step = min(self.step * np.exp(1.5 * (accepted.mean() - aim)), 1.2)
        return accepted


class Hamiltonian(Mover):
    """Hamiltonian Monte Carlo on simplices. The base is the core's own Dirichlet blocks."""

    most_moves = 12

    def __init__(self, core: Integrand) -> None:
        self.tilt = Density(list(core.parameters), core.factors)
        self._blocks = Groups([len(block) for block in core.blocks])
        self._b: Array = np.array([to_float(b) for b in core.parameters.values()])[:, None]
        self.step = len(self._b) ** -0.25

    def start(self, count: int, rng: np.random.Generator) -> Array:
        return self._blocks.normalised(log_gammas(np.repeat(self._b, count, axis=1), rng))

    def _target(self, position: Array, heat: float) -> tuple[Array, Array, Array]:
        """The point, log density and gradient, where each block is the softmax of ``position``."""
        totals, _, shares = self._blocks.shares(position)
        logs = position - totals[self._blocks.of]
        value, gradient = self.tilt.with_gradient(logs)
        gradient = heat * gradient + self._b
        gradient -= shares * self._blocks.sum(gradient)[self._blocks.of]
        return logs, heat * value + self._b[:, 0] @ logs, gradient

    def move(self, logs: Array, heat: float, rng: np.random.Generator) -> Array:
        if self._b.min() < 0.5:
            logs = self._redraw_small(logs, heat, rng)
        _, before, gradient = self._target(logs, heat)
        whiten = _Whitening(gradient)
        step = self.step * np.exp(rng.uniform(-0.7, 0.3, logs.shape[1]))
        momentum = rng.standard_normal(logs.shape)
        before -= np.square(momentum).sum(axis=0) / 2
        proposal = logs
        for leap in range(int(np.clip(np.ceil(1.5 / self.step), 2, 10))):
            momentum += (step if leap else step / 2) * whiten(gradient)
            proposal, after, gradient = self._target(proposal + step * whiten(momentum), heat)
        momentum += step / 2 * whiten(gradient)
        gain = after - np.square(momentum).sum(axis=0) / 2 - before
        return np.where(self._accepted(gain, 0.75, rng), proposal, logs)

    def _redraw_small(self, logs: Array, heat: float, rng: np.random.Generator) -> Array:
        """A small parameter makes a tail too long for leapfrog steps: propose from the base.

        The base seldom leaves its spike at 0, so some proposals take 1 for the parameter instead.
        """
        blocks, count = self._blocks, logs.shape[1]
        scales = log_gammas(np.repeat(blocks.sum(self._b), count, axis=1), rng)
        small: Array = np.less(self._b, 0.5)
        redrawn = small & (rng.random(logs.shape) < small.sum() ** -rng.random(count))
        share = 0.5 / np.maximum(1, redrawn.sum(axis=0))
        fresh = log_gammas(np.where(rng.random(logs.shape) < share, 1, self._b), rng)
        present = logs + scales[blocks.of]
        proposal = blocks.normalised(np.where(redrawn, fresh, present))
        lift = np.log(share / (1 - share)) + np.array([[lgamma(b)] for b in self._b[:, 0]])
        # The logarithm of the proposal's density over the base's, up to a constant.
        back, forth = (np.logaddexp(0, lift + (1 - self._b) * g) for g in (present, fresh))
        gain = heat * (self.tilt(proposal) - self.tilt(logs))
        gain += np.where(redrawn, back - forth, 0).sum(axis=0)
        return np.where(gain > -rng.standard_exponential(count), proposal, logs)


class _Whitening:
    """Multiplies by the inverse square root of the mean of gradient gradient'.

    That mean is the average curvature, which unlike a covariance does not grow with the distance
    between modes. It is kept diagonal when there are too few particles to estimate more.
    """

    def __init__(self, gradient: Array) -> None:
        others = np.nan_to_num(np.stack(np.hsplit(gradient, 2)[::-1]), posinf=0, neginf=0)
        _, size, count = others.shape
        self.full = count > 8 * size
        if self.full:
            values, vectors = np.linalg.eigh(others @ others.mT / count)
            self.root = vectors / np.sqrt(np.abs(values) + 0.1)[:, None, :] @ vectors.mT
        else:
            self.root = ((others**2).mean(axis=2, keepdims=True) + 0.1) ** -0.5

    def __call__(self, columns: Array) -> Array:
        halves = zip(self.root, np.hsplit(columns, 2), strict=True)
        return np.hstack([root @ half if self.full else root * half for root, half in halves])


class Walk(Mover):
    """Metropolis steps inside a polytope, shaped like the particles. The base is uniform."""

    def __init__(self, region: Region, names: list[str], factors: Product) -> None:
        self.tilt, self._region = Density(names, factors), region
        self.step = region.dimension**-0.5
        self.most_moves = 10 + 2 * region.dimension

    def start(self, count: int, rng: np.random.Generator) -> Array:
        distinct = self._region.scattered(max(64, 4 * self._region.dimension), rng, 1)
        logs = np.log(distinct[:, rng.integers(distinct.shape[1], size=count)])
        for _ in range(3 * self.most_moves):
            logs = self.move(logs, 0, rng)
        return logs

    def move(self, logs: Array, heat: float, rng: np.random.Generator) -> Array:
        x, count, directions = np.exp(logs), logs.shape[1], self._region.directions
        roots = []
        for other in np.hsplit(directions.T @ x, 2)[::-1]:
            values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(other)))
            roots.append(directions @ vectors * np.sqrt(np.abs(values)))
        value = heat * self.tilt(logs) if heat else 0
        for _ in range(4 + self._region.dimension):
            noise = rng.standard_normal((2, self._region.dimension, count // 2))
            jump = np.hstack(list(np.array(roots) @ noise))
            proposal = x + jump * self.step * np.exp(rng.uniform(-0.7, 0.7, count))
            inside = (proposal > 0).all(axis=0)
            after = heat * self.tilt(np.log(np.where(inside, proposal, x))) if heat else 0
            accepted = self._accepted(np.where(inside, after - value, -np.inf), 0.3, rng)
            x, value = np.where(accepted, proposal, x), np.where(accepted, after, value)
        return np.log(x)
