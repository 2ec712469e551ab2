"""Quasi-Bayes: stay Dirichlet, and share each observation among the terms that could explain it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import ceil, exp, log, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from symbayes.engine.factoring import (
    blocks_in,
    factor,
    has_negative_term,
    homes_of,
    positive_form,
)
from symbayes.engine.integrand import Block, Factor, Integrand, Product, expand
from symbayes.engine.request import Request
from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.labelled import is_sequence, label_text
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.text import did_you_mean, quoted
from symbayes.numbers.vectors import Frame
from symbayes.posterior.covariance import covariances
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.specification import Chart, Piece

if TYPE_CHECKING:
    from symbayes.posterior.posterior import Posterior

ORDERS = ("interleaved", "given", "random")
_SECONDS_PER_TERM = 4e-7


class _Walk:
    """The parameters of some Dirichlet blocks, as observations change them."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks, self.homes = blocks, homes_of(blocks)
        self.b = {name: _real(b) for block in blocks for name, b in block.items()}

    def uncensored_first(self, factors: Iterable[Factor]) -> dict[Polynomial, float]:
        """Count the monomials, which is exact, and return the rest."""
        rest: dict[Polynomial, float] = defaultdict(float)
        for polynomial, power in factors:
            found = factor(polynomial, self.homes)
            for name, exponent in found.monomial:
                self.b[name] += exponent * _real(power)
            for part, times in found.factors:
                rest[part] += times * _real(power)
        if negative := [f for f, count in rest.items() if count < 0]:
            raise InputError(
                f"quasi-Bayes needs observations, and {negative[0]} has a negative power"
            )
        return {f: count for f, count in rest.items() if count}

    def observe(self, kinds: Sequence[tuple[Polynomial, float]], sequence: Iterable[int]) -> None:
        """``sequence`` lists positions in ``kinds``: polynomials, each with its weight."""
        steps = [self._step(polynomial, weight) for polynomial, weight in kinds]
        try:
            for kind in sequence:
                steps[kind]()
        except (ZeroDivisionError, ValueError):
            raise InputError(
                "quasi-Bayes met an observation whose parameters are all zero: use a proper prior"
            ) from None

    def _step(self, polynomial: Polynomial, weight: float) -> Callable[[], None]:
        polynomial = positive_form(polynomial, self.homes)
        if has_negative_term(polynomial):
            raise InputError(f"quasi-Bayes cannot share {polynomial} among positive terms")
        terms = [(dict(monomial), _real(c)) for monomial, c in polynomial.terms.items()]
        blocks = [(block, polynomial.degree(block)) for block in blocks_in(polynomial, self.homes)]
        if [degree for _, degree in blocks] == [1] and () not in polynomial.terms:
            return partial(self._linear, [(min(powers), c) for powers, c in terms], weight)
        return partial(self._general, terms, blocks, weight)

    def _linear(self, form: list[tuple[str, float]], weight: float) -> None:
        b = self.b
        scale = weight / sum([b[name] * c for name, c in form])
        for name, c in form:
            b[name] += b[name] * c * scale

    def _general(self, terms: list[Any], blocks: list[Any], weight: float) -> None:
        b = self.b
        totals = [sum(b[name] for name in block) for block, _ in blocks]
        live = [(powers, c) for powers, c in terms if all(b[name] > 0 for name in powers)]
        degrees = [[sum(p.get(name, 0) for name in block) for block, _ in blocks] for p, _ in live]
        logs = [
            log(c)
            + sum(log(b[name] + i) for name, e in powers.items() for i in range(e))
            - sum(log(total + i) for total, d in zip(totals, own, strict=True) for i in range(d))
            for (powers, c), own in zip(live, degrees, strict=True)
        ]
        highest = max(logs)
        shares = [exp(each - highest) for each in logs]
        scale, before = weight / sum(shares), {n: b[n] for block, _ in blocks for n in block}
        for (powers, _), own, share in zip(live, degrees, shares, strict=True):
            for (block, degree), total, d in zip(blocks, totals, own, strict=True):
                # A term of lower degree is filled up with the block's sum, which is 1.
                spare = (degree - d) and (degree - d) / (total + d)
                for name in block:
                    e = powers.get(name, 0)
                    b[name] += share * scale * (e + spare * (before[name] + e))

    def integrand(self) -> Integrand:
        blocks = (
            {v: read_rational(self.b[v], "quasi-Bayes") for v in each} for each in self.blocks
        )
        return Integrand(tuple(blocks))


def _real(value: Any) -> float:
    if is_symbolic(value):
        raise InputError(f"quasi-Bayes needs numbers, not symbols such as {quoted(value)}")
    return float(value)


class QuasiBayes:
    """An approximation in floats. It depends on the order, and its spread is too small.

    ``order`` is "interleaved" (each kind of observation spread evenly), "given" (kind by kind),
    "random", or a list of the counts' keys with one entry for each observation.
    """

    def __init__(self, posterior: Posterior, order: Any = "interleaved", seed: int = 0) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed: give a whole number from 0, not {quoted(seed)}")
        self.posterior, self.seed, self.seconds = posterior, int(seed), 0.0
        self._listed: tuple[list[Any], list[int]] | None = None
        if is_sequence(order):
            self.order, self._listed = "listed", self._read_list(order)
        elif order in ORDERS:
            self.order = order
        else:
            raise InputError(f"order: {quoted(order)} is unknown{did_you_mean(order, ORDERS)}")
        specification = posterior.distribution.specification
        parts = [
            replace(
                part,
                charts=[Chart(c.variables, partial(self._pieces, i, c)) for c in part.charts],
                likelihood=(),
            )
            for i, part in enumerate(specification.parts)
        ]
        self.distribution = Distribution(replace(specification, parts=parts))
        for part in parts:
            self.distribution.pieces(part)

    def _read_list(self, order: Iterable[Any]) -> tuple[list[Any], list[int]]:
        """The parts that one observation of each kind gives, and the sequence of kinds."""
        experiment, kinds = self.posterior.experiment, dict[Any, int]()
        keys = (tuple(key) if isinstance(key, list | set) else key for key in order)
        sequence = [kinds.setdefault(key, len(kinds)) for key in keys]
        units = [experiment.read({key: 1}) for key in kinds]
        total: Counter[Any] = Counter()
        for kind, times in Counter(sequence).items():
            total.update({key: times for key, count in units[kind].items() if count != 0})
        if total != {key: n for key, n in self.posterior.counts.items() if n != 0}:
            raise InputError("order: list each key of the counts as often as it was counted")
        return [experiment.specify(unit).parts for unit in units], sequence

    def _pieces(self, position: int, chart: Chart) -> list[Piece]:
        piece, *others = chart.pieces()
        if others:
            raise InputError("quasi-Bayes needs a prior on simplices: try laplace() or sample()")

        def own(likelihood: Product) -> Product:
            return tuple((f.substitute(piece.variables), n) for f, n in likelihood if n != 0)

        walk, factors = _Walk(piece.integrand.blocks), piece.integrand.factors
        if self._listed is None:
            factors += own(self.posterior.distribution.parts[position].likelihood)
        counts = walk.uncensored_first(factors)
        self._check_budget(
            sum(ceil(n) * (3 + len(f.terms) * f.degree() ** 2) for f, n in counts.items())
        )
        kinds = [(f, count / ceil(count)) for f, count in counts.items()]
        walk.observe(kinds, self._sequence([ceil(count) for count in counts.values()]))
        if self._listed is not None:
            units, sequence = self._listed
            walk.observe([(expand(own(u[position].likelihood)), 1.0) for u in units], sequence)
        return [Piece(walk.integrand(), piece.variables)]

    def _check_budget(self, terms: float) -> None:
        self.seconds += terms * _SECONDS_PER_TERM
        if self.seconds > self.posterior.request.budget.seconds:
            raise TooExpensiveError(
                f"quasi-Bayes takes one observation at a time, and would need about "
                f"{self.seconds:.2g} s: try digits=, laplace(), or a larger budget="
            )

    def _sequence(self, counts: list[int]) -> Iterable[int]:
        kinds = np.repeat(np.arange(len(counts)), counts)
        if self.order == "random":
            np.random.default_rng(self.seed).shuffle(kinds)
        elif self.order != "given" and counts:
            places = np.concatenate([(np.arange(n) + 0.5) / n for n in counts])
            kinds = kinds[np.argsort(places, kind="stable")]
        return kinds.tolist()

    def _means(self, polynomials: Sequence[Polynomial]) -> list[float]:
        return list(map(_real, self.distribution.moments(polynomials, Request())))

    def _covariances(self, rows: Iterable[tuple[Polynomial, Polynomial]]) -> list[float]:
        return list(map(_real, covariances(self.distribution, list(rows), Request())))

    def _sds(self, polynomials: Sequence[Polynomial]) -> list[float]:
        return list(map(sqrt, self._covariances((f, f) for f in polynomials)))

    def mean(self, of: Any = None) -> Any:
        chosen = self.distribution.select(of)
        return chosen.wrap(self._means(chosen.polynomials))

    def var(self, of: Any = None) -> Any:
        chosen = self.distribution.select(of)
        return chosen.wrap(self._covariances((f, f) for f in chosen.polynomials))

    def sd(self, of: Any = None) -> Any:
        chosen = self.distribution.select(of)
        return chosen.wrap(self._sds(chosen.polynomials))

    def cov(self, of: Any = None, other: Any = None) -> Any:
        pairs, wrap = self.posterior._pairs(of, other)
        return wrap(self._covariances(pairs))

    def compare(self, of: Any = None, orders: int = 20, digits: int = 6) -> Frame:
        """Beside the true means and sds, with the range of the means over random orders."""
        if not isinstance(orders, int | np.integer) or not 0 <= orders <= 10_000:
            raise InputError(f"orders: give a whole number up to 10,000, not {quoted(orders)}")
        if self.seconds * orders > self.posterior.request.budget.seconds:
            raise TooExpensiveError("so many orders are past the budget: try a smaller orders=")
        chosen = self.distribution.select(of)
        forms = list(chosen.polynomials)
        true_sds, truths = self.posterior.sd(forms, digits), self.posterior.mean(forms, digits)
        seeds = range(self.seed + 1, self.seed + 1 + orders)
        others = [QuasiBayes(self.posterior, "random", seed)._means(forms) for seed in seeds]
        ranges = zip(self._means(forms), *others, strict=True)
        columns = zip(chosen.labels, truths, ranges, true_sds, self._sds(forms), strict=True)
        return Frame(
            ("", "mean", "quasi-Bayes", "error", "lowest", "highest", "sd", "quasi-Bayes sd"),
            (
                (label_text(label), mean, m[0], m[0] - float(mean), min(m), max(m), sd, quasi)
                for label, mean, m, sd, quasi in columns
            ),
            notes=[f"In {self.order} order. Lowest and highest are over {orders} random ones too."],
        )

    def __repr__(self) -> str:
        chosen = self.distribution.select()
        means, sds = self._means(chosen.polynomials), self._sds(chosen.polynomials)
        rows = zip(map(label_text, chosen.labels), means, sds, strict=True)
        title = f"Quasi-Bayes approximation, in {self.order} order; compare() shows its error"
        return str(Frame((chosen.name, "mean", "sd"), rows, title))
