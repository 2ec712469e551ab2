"""The queries that every posterior answers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from math import lgamma, log2
from typing import TYPE_CHECKING, Any

from flint import fmpq

from symbayes.engine.closed import GammaProduct
from symbayes.engine.integral import (
    evaluate_gammas,
    ratios,
    run_jobs,
    working_precision,
    zero_integral,
)
from symbayes.engine.request import Budget, Progress, Request, Value
from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.scalars import normal
from symbayes.numbers.text import terminal_text
from symbayes.numbers.vectors import Frame
from symbayes.posterior.covariance import covariances
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.precision import evaluate, evaluate_roots, read_digits
from symbayes.posterior.selection import as_matrix
from symbayes.posterior.specification import Counts, Experiment
from symbayes.posterior.summary import Explanation, explain, summary

if TYPE_CHECKING:
    from concurrent.futures import Executor

_MOST_EAGER_TERMS = 20_000


class Posterior:
    """Lazy and immutable: each query computes what it needs, and reuses earlier work.

    ``of`` is a vector's name, a variable, a polynomial in the variables, or a list of those.
    A query returns the exact value as a SymPy object or, with ``digits``, an mpmath number whose
    relative error is proven to be below 10^-digits. ``budget`` is seconds or a ``Budget``, and
    applies to each query. Long jobs split over ``executor``, and call
    ``progress(task, fraction)``.
    """

    def __init__(
        self,
        experiment: Experiment,
        counts: Any,
        budget: float | Budget | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._bind(
            experiment,
            experiment.read(counts),
            Request(None, Budget.read(budget), executor, progress),
        )

    def _bind(self, experiment: Experiment, counts: Counts, request: Request) -> None:
        self.experiment, self.counts, self.request = experiment, counts, request
        self.distribution = Distribution(experiment.specify(counts))
        for part in self.distribution.parts:
            # Reducing refuses a bad posterior now. A part that is huge, or has too many pieces,
            # waits for its first query, which may never come.
            if sum(len(f.terms) for f, _ in part.likelihood) > _MOST_EAGER_TERMS:
                continue
            with suppress(TooExpensiveError):
                if all([each.reduced.is_zero for each in self.distribution.integrals(part)]):  # noqa: C419
                    raise zero_integral()

    def _with(self, counts: Counts, request: Request) -> Posterior:
        other = object.__new__(type(self))
        other._bind(self.experiment, counts, request)
        return other

    def __getstate__(self) -> tuple[Experiment, Counts, Budget]:
        return self.experiment, self.counts, self.request.budget

    def __setstate__(self, state: tuple[Experiment, Counts, Budget]) -> None:
        self._bind(state[0], state[1], Request(budget=state[2]))

    def with_budget(self, budget: float | Budget) -> Posterior:
        """The same posterior under another budget. The two share what they have computed."""
        other = object.__new__(type(self))
        request = self.request
        vars(other).update(
            vars(self),
            request=Request(None, Budget.read(budget), request.executor, request.progress),
        )
        return other

    @cached_property
    def family(self) -> Any:
        """The posterior as a member of its conjugate family."""
        return self.experiment.family(self.counts)

    @cached_property
    def prior(self) -> Posterior:
        """The same model before any counts."""
        return self._with(dict.fromkeys(self.counts, fmpq(0)), self.request)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.distribution.specification.notes

    def __repr__(self) -> str:
        family = self.family
        shown = family.items() if isinstance(family, dict) else [("", family)]
        lines = [f"{name}: {each!r}" if name else repr(each) for name, each in shown]
        vectors = ", ".join(map(terminal_text, self.distribution.specification.vectors))
        return "\n".join([f"Posterior of {vectors}", *lines, *map(terminal_text, self.notes)])

    def normalizing_constant(self, digits: int | None = None) -> Any:
        """The prior expectation of the likelihood, without the multinomial coefficient."""
        return evaluate(lambda r: [self.distribution.constant(r)], digits, self.request)[0]

    def evidence(self, digits: int | None = None) -> Any:
        """The probability of the counts, with the multinomial coefficient."""
        return evaluate(lambda r: [self.evidence_value(r)], digits, self.request)[0]

    def evidence_value(self, request: Request) -> Value:
        """The evidence in the engine's own types."""
        coefficient = self._arrangements(self.counts, request)
        with working_precision(request):
            return coefficient * self.distribution.constant(request)

    def _arrangements(self, counts: Counts, request: Request) -> Value:
        gammas = GammaProduct()
        for experiment in self.experiment.arrangements(counts):
            gammas.times_gamma(sum(experiment, fmpq(1)))
            for count in experiment:
                gammas.times_gamma(count + 1, -1)
        bits = gammas.exact_bits()
        run_jobs((), request, bits)
        with working_precision(request):
            return evaluate_gammas(gammas, bits, request)

    def _log_arrangements(self) -> float:
        experiments = [list(map(float, each)) for each in self.experiment.arrangements(self.counts)]
        return sum(lgamma(sum(e) + 1) - sum(lgamma(n + 1) for n in e) for e in experiments)

    def update(self, counts: Any) -> Posterior:
        """The posterior after these further counts."""
        total = dict(self.counts)
        for key, count in self.experiment.read(counts).items():
            total[key] = normal(total.get(key, 0) + count)
        return self._with(total, self.request)

    def predictive(self, counts: Any, digits: int | None = None) -> Any:
        """The probability of these counts, in a further sample of their size."""
        new, after, before = self.experiment.read(counts), self.update(counts), self.distribution

        def compute(request: Request) -> list[Value]:
            coefficient = self._arrangements(new, request)
            tops = map(after.distribution.integrals, after.distribution.parts)
            pairs = zip(tops, map(before.integrals, before.parts), strict=True)
            with working_precision(request):
                return [coefficient * ratios(pairs, request)]

        return evaluate(compute, digits, self.request)[0]

    def mean(self, of: Any = None, digits: int | None = None) -> Any:
        chosen = self.distribution.select(of)
        moments = self.distribution.moments
        return chosen.wrap(evaluate(lambda r: moments(chosen.polynomials, r), digits, self.request))

    def var(self, of: Any = None, digits: int | None = None) -> Any:
        return self._spread(evaluate, of, digits)

    def sd(self, of: Any = None, digits: int | None = None) -> Any:
        return self._spread(evaluate_roots, of, digits)

    def _spread(self, finish: Any, of: Any, digits: int | None) -> Any:
        chosen = self.distribution.select(of)
        pairs = [(f, f) for f in chosen.polynomials]
        return chosen.wrap(
            finish(lambda r: covariances(self.distribution, pairs, r), digits, self.request)
        )

    def cov(self, of: Any = None, other: Any = None, digits: int | None = None) -> Any:
        """The covariance matrix of a vector, or the covariance of ``of`` with ``other``."""
        pairs, wrap = self._pairs(of, other)
        return wrap(
            evaluate(lambda r: covariances(self.distribution, pairs, r), digits, self.request)
        )

    def corr(self, of: Any = None, other: Any = None, digits: int | None = None) -> Any:
        """As ``cov``, for correlations. A quantity that does not vary has none."""
        pairs, wrap = self._pairs(of, other)
        singles = list(dict.fromkeys(f for pair in pairs for f in pair))

        def terms(request: Request) -> list[tuple[Value, Value]]:
            values = covariances(self.distribution, [(f, f) for f in singles] + pairs, request)
            variances = dict(zip(singles, values, strict=False))
            for f, variance in variances.items():
                if variance == 0:
                    raise InputError(f"{f} does not vary, so it has no correlation: leave it out")
            return [
                (fmpq(1), fmpq(1)) if f == g else (value, variances[f] * variances[g])
                for (f, g), value in zip(pairs, values[len(singles) :], strict=True)
            ]

        def signed_squares(request: Request) -> list[Value]:
            return [value * abs(value) / scale for value, scale in terms(request)]

        if digits is None and any(is_symbolic(v) for pair in terms(self.request) for v in pair):
            values, scales = zip(*terms(self.request), strict=True)
            tops = evaluate(lambda _: values, None, self.request)
            bottoms = evaluate_roots(lambda _: scales, None, self.request)
            return wrap([top / bottom for top, bottom in zip(tops, bottoms, strict=True)])
        return wrap(evaluate_roots(signed_squares, digits, self.request))

    def _pairs(self, of: Any, other: Any) -> tuple[list[tuple[Polynomial, Polynomial]], Any]:
        rows = self.distribution.select(of)
        columns = rows if other is None else self.distribution.select(other)
        # In one order, so that a symmetric matrix computes each pair once.
        place = {f: i for i, f in enumerate([*rows.polynomials, *columns.polynomials])}
        pairs = [
            (f, g) if place[f] <= place[g] else (g, f)
            for f in rows.polynomials
            for g in columns.polynomials
        ]

        def wrap(values: Sequence[Any]) -> Any:
            if rows.is_scalar or columns.is_scalar:
                return (columns if rows.is_scalar else rows).wrap(values)
            return as_matrix(rows.labels, columns.labels, values, rows.name)

        return pairs, wrap

    def summary(self, of: Any = None, digits: int | None = None) -> Frame:
        """A table of means and standard deviations: of every vector, unless ``of`` says which."""
        return summary(self.distribution, of, digits, self.request)

    def explain(self, of: Any = None, digits: int | None = None) -> Explanation:
        """The plan for the constant and every mean, or for the mean of ``of``, with its cost."""
        bits = None if digits is None else int(read_digits(digits) * log2(10)) + 7
        return explain(self.distribution, of, self.request.at(bits))

    def expansion(self, of: Any = 1) -> Any:
        """The integral behind a constant or moment, as an unevaluated sum of Beta functions."""
        from symbayes.posterior.expansion import expansion

        return expansion(self.distribution, of, self.request)

    def probability(self, event: Any, digits: int | None = None) -> Any:
        """Of inequalities, chains and conjunctions, such as ``"p > q > 1/2"``."""
        from symbayes.posterior.events.probability import probability

        return probability(self.distribution, event, digits, self.request)

    def marginal(self, of: Any) -> Any:
        """The distribution of a variable or linear form: pdf, cdf, quantile and interval."""
        from symbayes.posterior.events.marginal import Marginal

        return Marginal(self.distribution, of, self.request)

    def mixture(self, of: Any = None) -> Any:
        """The posterior as an explicit mixture of Dirichlets, where that is small."""
        from symbayes.posterior.events.mixture import mixture

        return mixture(self.distribution, of, self.request)

    def mode(self, of: Any = None, digits: int | None = None) -> Any:
        """``of`` where the density, on the prior's own space, is highest."""
        from symbayes.posterior.approximate.mode import mode

        return mode(self.distribution, of, digits)

    def modes(self, digits: int | None = None) -> Any:
        """The highest points of the density, with their kinds and second derivatives."""
        from symbayes.posterior.approximate.mode import modes

        return modes(self.distribution, digits)

    def laplace(self) -> Any:
        """The normal approximation at the mode."""
        from symbayes.posterior.approximate.laplace import Laplace

        return Laplace(self.distribution, self._log_arrangements)

    def quasi_bayes(self, order: Any = "interleaved", seed: int = 0) -> Any:
        """The quasi-Bayes approximation, which depends on the order of the observations."""
        from symbayes.posterior.approximate.quasi_bayes import QuasiBayes

        return QuasiBayes(self, order, seed)

    def sample(self, n: int = 10_000, seed: int | None = None) -> Any:
        """Random draws, whose estimates carry standard errors."""
        from symbayes.posterior.approximate.sample import sample

        return sample(self.distribution, n, seed, self.request, self._log_arrangements)

    def plot(self, of: Any = None, ax: Any = None, **options: Any) -> Any:
        """A matplotlib figure of the posterior."""
        from symbayes.posterior.plots import plot

        return plot(self, of, ax, **options)
