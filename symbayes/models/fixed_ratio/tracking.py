"""Theta and lambda through time with Z fixed, as section 6 of Smith and Queen proposes.

Old counts are dropped or discounted, so each period's posterior stays in the conjugate family.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from flint import fmpq

from symbayes.engine.request import Request, Value
from symbayes.errors import InputError
from symbayes.models.fixed_ratio.model import FixedRatioExperiment, FixedRatioModel
from symbayes.numbers.balls import to_ball
from symbayes.numbers.labelled import Labels, is_sequence, read_counts, read_matrix
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import read_rational, to_sympy
from symbayes.numbers.text import did_you_mean, quoted
from symbayes.numbers.vectors import Frame, Matrix, Vector
from symbayes.posterior.posterior import Posterior
from symbayes.posterior.precision import evaluate

_SIDES = ("theta", "lambda")


def _by_side(value: Any, name: str) -> list[fmpq | None]:
    given = value if isinstance(value, Mapping) else dict.fromkeys(_SIDES, value)
    for side in given.keys() - _SIDES:
        raise InputError(f"{name}: unknown side {quoted(side)}{did_you_mean(side, _SIDES)}")
    return [None if given.get(s) is None else read_rational(given[s], name) for s in _SIDES]


class _Memory:
    """``totals[t]`` weighs the counts of the first t periods, the last of them by 1."""

    def __init__(
        self, series: list[list[fmpq]], window: fmpq | None, discount: fmpq | None
    ) -> None:
        if window is not None and (window.q != 1 or window < 1):
            raise InputError(f"window: give a whole number of periods, at least 1, not {window}")
        if discount is not None and not 0 < discount <= 1:
            raise InputError(f"discount: give a number above 0 and at most 1, not {discount}")
        self.discount = fmpq(1) if discount is None else discount
        self.totals = [[fmpq(0)] * len(series[0])]
        for t, counts in enumerate(series):
            total = [self.discount * a + b for a, b in zip(self.totals[-1], counts, strict=True)]
            if window is not None and t >= window:
                weight, oldest = self.discount ** int(window), series[t - int(window)]
                total = [a - weight * b for a, b in zip(total, oldest, strict=True)]
            self.totals.append(total)


class Track:
    """Made by ``FixedRatioModel.track``. A period is a label, or a position from 0.

    Discounted counts are fractional, so most of their results need ``digits``.
    """

    def __init__(
        self,
        model: FixedRatioModel,
        series: Any,
        window: Any = None,
        discount: Any = None,
        theta_prior: Any = None,
        lambda_prior: Any = None,
        **options: Any,
    ) -> None:
        if isinstance(series, list | tuple) and all(isinstance(row, Mapping) for row in series):
            series = dict(enumerate(series, 1))
        table = read_matrix(series, "series")
        self.model, self.periods, self._options = model, table.row_labels, options
        self._counts = []
        for period, row in zip(self.periods, table.rows, strict=True):
            counts: Any = [row.get(j, 0) for j in range(table.shape[1])]
            counts = Vector(table.column_labels, counts) if table.has_column_labels else counts
            where = f"series, period {period}"
            counts = read_counts(counts, model.column_labels, where)
            self._counts.append([read_rational(count, where) for count in counts])
        sides = zip(_by_side(window, "window"), _by_side(discount, "discount"), strict=True)
        self._memories = [_Memory(self._counts, *side) for side in sides]
        self._start = FixedRatioExperiment(model, theta_prior, lambda_prior)
        self._made: dict[tuple[int, int], Posterior] = {}

    @property
    def counts(self) -> Matrix:
        rows = (map(exact, counts) for counts in self._counts)
        return Matrix(self.periods, self.model.column_labels, rows, "counts")

    def _belief(self, seen: int, age: int) -> Posterior:
        """Given the first ``seen`` periods, the last of which is ``age`` periods old."""
        if (seen, age) not in self._made:
            weighted = ([m.discount**age * n for n in m.totals[seen]] for m in self._memories)
            family = self._start.after(*weighted)
            self._made[seen, age] = self.model.posterior(
                None, family["theta"], family["lambda"], **self._options
            )
        return self._made[seen, age]

    def _position(self, period: Any) -> int:
        try:
            return Vector(self.periods, range(len(self.periods)))[period]
        except IndexError:
            raise InputError(f"there is no period at position {period}") from None

    def posterior(self, period: Any = -1) -> Posterior:
        """Once that period's counts are seen."""
        return self._belief(self._position(period) + 1, 0)

    def forecast(self, period: Any = None) -> Posterior:
        """Just before that period's counts are seen; by default, those of the one to come."""
        return self._belief(len(self.periods) if period is None else self._position(period), 1)

    def means(self, of: str = "lambda", digits: int | None = None) -> Matrix:
        """A vector's posterior mean, with a row for each period."""
        rows = [self.posterior(t).mean(of, digits=digits) for t in range(len(self.periods))]
        if not isinstance(rows[0], Vector):
            raise InputError('means: name a vector, such as "lambda" or "theta"')
        return Matrix(self.periods, rows[0].labels, rows, of)

    def forecasts(self, digits: int | None = None) -> Matrix:
        """Each period's expected shares given the earlier periods, and then the next one's."""
        beliefs = (self._belief(t, 1) for t in range(len(self.periods) + 1))
        rows = (belief.mean("psi", digits=digits) for belief in beliefs)
        return Matrix((*self.periods, "next"), self.model.column_labels, rows, "forecast")

    def _scores(self, request: Request) -> list[Value]:
        chances = (self._belief(t, 1).update(counts) for t, counts in enumerate(self._counts))
        return [_log(each.evidence_value(request), request) for each in chances]

    def scores(self, digits: int | None = None) -> Vector:
        """The log probability of each period's counts under its forecast."""
        values = evaluate(self._scores, digits, self.forecast().request)
        return Vector(self.periods, values, "log score")

    def score(self, digits: int | None = None) -> Any:
        """The sum of the scores. Of two windows or discounts, the higher forecast better."""
        return evaluate(lambda r: [sum(self._scores(r))], digits, self.forecast().request)[0]

    def summary(self, digits: int | None = 4) -> Frame:
        scores = (*self.scores(digits), None)
        forecasts = self.forecasts(digits).to_frame()
        rows = ((*row, score) for row, score in zip(forecasts.rows, scores, strict=True))
        return Frame(("period", *forecasts.columns[1:], "log score"), rows, "Forecast shares")

    def plot(self, columns: Any = None, ax: Any = None) -> Any:
        """Observed shares over their forecasts: a panel for each column, or all on ``ax``."""
        from symbayes.models.fixed_ratio.forecast_plot import draw

        labels = self.model.column_labels
        if columns is not None and not is_sequence(columns):
            columns = [columns]
        chosen = range(len(labels)) if columns is None else map(Labels(labels).find, columns)
        return draw(self, list(chosen), ax)


def _log(value: Value, request: Request) -> Value:
    if request.bits is not None:
        return to_ball(value).log()
    import sympy

    return sympy.log(to_sympy(value), evaluate=value == 1)
