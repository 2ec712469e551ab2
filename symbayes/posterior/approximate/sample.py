"""Draws from a posterior: independent ones where elimination is cheap, and else tempered ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from math import hypot, lgamma, log, sqrt
from numbers import Integral
from typing import Any

import numpy as np
from flint import ctx, fmpq

from symbayes.engine.factoring import has_negative_term, homes_of, positive_form
from symbayes.engine.integral import zero_integral
from symbayes.engine.integrand import Block, Integrand
from symbayes.engine.plan import NotApplicable
from symbayes.engine.proven.decay import envelope
from symbayes.engine.request import Request
from symbayes.errors import ImproperError, InputError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.text import listed
from symbayes.posterior.approximate.allocations import MOST_PAIRS, Allocations
from symbayes.posterior.approximate.density import Array, log_sum, to_float, vanishing_order
from symbayes.posterior.approximate.draws import Draws
from symbayes.posterior.approximate.estimates import RUNS
from symbayes.posterior.approximate.moves import Hamiltonian, Walk
from symbayes.posterior.approximate.region import Region, posterior_factors, variables_of
from symbayes.posterior.approximate.tempering import Tempered, temper
from symbayes.posterior.distribution import Distribution, PosteriorPiece
from symbayes.posterior.specification import Part

_MOST_PIECES = 500


@dataclass
class _Drawn:
    """One part's draws: for each piece used, their positions, variables and own coordinates."""

    size: int
    pieces: list[tuple[Any, Mapping[str, Polynomial], dict[str, Array]]] = field(
        default_factory=list
    )
    log_mass: float = 0
    relative_error: float = 0
    independent: bool = True
    walked: bool = False

    def values(self, name: str) -> Array:
        result = np.empty(self.size)
        for positions, variables, point in self.pieces:
            result[positions] = variables[name].evaluate(point, to_float)
        return result


def sample(
    distribution: Distribution,
    n: Any,
    seed: Any,
    request: Request,
    log_arrangements: Callable[[], float],
) -> Draws:
    if isinstance(n, bool) or not isinstance(n, Integral) or int(n) < 1:
        raise InputError(f"the number of draws must be a positive whole number, not {n!r}")
    size = 40.0 * int(n) * sum(len(part.charts[0].variables) + 1 for part in distribution.parts)
    if size > request.budget.bytes:
        raise TooExpensiveError(f"{n} draws need about {size / 1e6:.0f} MB: ask for fewer")
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}") from None
    with np.errstate(all="ignore"):
        drawn = {p: _draw_part(distribution, p, int(n), rng, request) for p in distribution.parts}
    prior_seed = rng.integers(2**62)

    @cache
    def log_constant() -> tuple[float, float]:
        rng, total, error = np.random.default_rng(prior_seed), 0.0, 0.0
        for part, posterior in drawn.items():
            with np.errstate(all="ignore"):
                prior = _prior_like(posterior, distribution, part, rng, request)
            total += posterior.log_mass - prior.log_mass
            error = hypot(error, posterior.relative_error, prior.relative_error)
        return total, error

    return Draws(
        distribution,
        int(n),
        cache(lambda name: drawn[distribution.owner(name)].values(name)),
        all(each.independent for each in drawn.values()),
        log_constant,
        log_arrangements,
    )


def _draw_part(
    distribution: Distribution, part: Part, n: int, rng: np.random.Generator, request: Request
) -> _Drawn:
    try:
        pieces = distribution.pieces(part)
    except TooExpensiveError:
        pieces = []
    if len(pieces) == 1:
        return _draw_piece(pieces[0], n, rng, request)
    if 1 < len(pieces) <= _MOST_PIECES:
        with suppress(NotApplicable):
            return _draw_mixture(pieces, n, rng, request)
    return _walk(part, True, n, rng, request)


def _prior_like(
    posterior: _Drawn,
    distribution: Distribution,
    part: Part,
    rng: np.random.Generator,
    request: Request,
) -> _Drawn:
    """The prior's mass, in the measure that the posterior's was found in."""
    if posterior.walked:
        return _walk(part, False, RUNS, rng, request)
    each = [_draw_piece(piece, RUNS, rng, request) for piece in distribution.prior_pieces(part)]
    logs = np.array([piece.log_mass for piece in each])
    total = float(log_sum(logs)[0])
    errors = np.exp(logs - total) * [piece.relative_error for piece in each]
    return _Drawn(0, log_mass=total, relative_error=float(np.linalg.norm(errors)))


def _draw_piece(
    piece: PosteriorPiece,
    n: int,
    rng: np.random.Generator,
    request: Request,
    eliminated: Sequence[Allocations] = (),
) -> _Drawn:
    reduced = piece.integral.reduced
    drawn = _Drawn(n, log_mass=_log_closed(piece))
    free = Integrand(tuple(reduced.free))
    logs = dict(zip(free.parameters, Allocations(free).draw(n, rng), strict=True))
    for index, core in enumerate(reduced.cores):
        try:
            allocations = eliminated[index] if eliminated else Allocations(_positive(core))
            found, log_mean = allocations.draw(n, rng), allocations.log_mean
        except NotApplicable:
            _check_converges(_positive(core))
            found, log_mean, error = _temper_core(core, n, rng, request)
            drawn.independent = False
            drawn.relative_error = hypot(drawn.relative_error, error)
        drawn.log_mass += log_mean
        logs.update(zip(core.parameters, found, strict=True))
    names = piece.integrand.parameters
    point = {name: np.exp(sum(logs[step] for step in reduced.path(name))) for name in names}
    drawn.pieces.append((slice(None), piece.variables, point))
    return drawn


def _positive(core: Integrand) -> Integrand:
    """A mixture that was typed with 1 - p has no negative term once that is a variable."""
    homes = homes_of(core.blocks)
    return Integrand(core.blocks, tuple((positive_form(f, homes), n) for f, n in core.factors))


def _temper_core(core: Integrand, n: int, rng: np.random.Generator, request: Request) -> Tempered:
    """Start from the core's own Dirichlets or, where they lie far from the mass, from flat ones."""
    mover, b = Hamiltonian(core), {name: to_float(b) for name, b in core.parameters.items()}
    distance = mover.tilt(mover.start(200, rng)).std()
    if distance < sqrt(core.dimension / 2) * log(2 + sum(b.values())) + 3:
        return temper(mover, n, rng, request)
    flat = tuple({v: fmpq(1) if b[v] > 1 else x for v, x in each.items()} for each in core.blocks)
    kernel = [(Polynomial.variable(v), x - 1) for v, x in core.parameters.items() if b[v] > 1]
    found = temper(Hamiltonian(Integrand(flat, (*kernel, *core.factors))), n, rng, request)
    shift = sum(map(_log_beta, flat)) - sum(map(_log_beta, core.blocks))
    return found._replace(log_mean=found.log_mean + shift)


def _log_beta(block: Block) -> float:
    b = [to_float(each) for each in block.values()]
    return sum(map(lgamma, b)) - lgamma(sum(b))


def _check_converges(core: Integrand) -> None:
    """Negative powers may make the integral diverge, which no sampler would notice."""
    negative = [f for f, power in core.factors if to_float(power) < 0]
    if negative and core.dimension <= 8 and not any(has_negative_term(f) for f, _ in core.factors):
        with suppress(NotApplicable):
            envelope(core)
    b = core.parameters
    for small in (f.variables for f in negative):
        if any(small.issuperset(block) for block in core.blocks):
            continue
        if to_float(sum(b[name] for name in small) + vanishing_order(core.factors, small)) <= 0:
            raise ImproperError(
                f"the integral diverges where {listed(sorted(small))} are near 0: "
                "raise the prior's parameters there, or check the powers"
            )


def _log_closed(piece: PosteriorPiece) -> float:
    if piece.integral.reduced.is_zero:
        raise zero_integral()
    with ctx.workprec(200):
        return float(abs(piece.integral.reduced.closed.ball()).log())


def _draw_mixture(
    pieces: Sequence[PosteriorPiece], n: int, rng: np.random.Generator, request: Request
) -> _Drawn:
    """Choose a piece for each draw by its mass, if elimination gives all of the masses."""
    pieces = [piece for piece in pieces if not piece.integral.reduced.is_zero]
    pairs_left: float = MOST_PAIRS
    eliminated: list[list[Allocations]] = [[] for _ in pieces]
    logs = np.array([_log_closed(piece) for piece in pieces])
    for k, piece in enumerate(pieces):
        for core in piece.integral.reduced.cores:
            allocations = Allocations(_positive(core), pairs_left)
            eliminated[k].append(allocations)
            pairs_left = allocations.pairs_left
            logs[k] += allocations.log_mean
    drawn = _Drawn(n, log_mass=float(log_sum(logs)[0]))
    weights = np.exp(logs - drawn.log_mass)
    chosen = rng.choice(len(pieces), n, p=weights / weights.sum())
    for k in np.unique(chosen):
        positions = np.flatnonzero(chosen == k)
        own = _draw_piece(pieces[k], len(positions), rng, request, eliminated[k])
        drawn.pieces.append((positions, *own.pieces[0][1:]))
    return drawn


def _walk(part: Part, seen: bool, n: int, rng: np.random.Generator, request: Request) -> _Drawn:
    """Draw inside the prior's polytope, with no triangulation. Masses are per unit of volume."""
    space = part.space()
    names = variables_of(space.constraints)
    factors = posterior_factors(part, space) if seen else space.factors
    mover = Walk(Region(names, space.constraints), names, factors)
    logs, log_mean, error = temper(mover, n, rng, request)
    point = dict(zip(names, np.exp(logs), strict=True))
    return _Drawn(n, [(slice(None), space.variables, point)], log_mean, error, False, True)
