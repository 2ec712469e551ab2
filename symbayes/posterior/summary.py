"""The two reports on a posterior: its table of moments, and the plan for computing them."""

from __future__ import annotations

from typing import Any

from symbayes.engine.plan import describe_cost
from symbayes.engine.request import Request
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.labelled import label_text
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.text import terminal_text
from symbayes.numbers.vectors import Frame
from symbayes.posterior.covariance import covariances
from symbayes.posterior.distribution import Distribution
from symbayes.posterior.precision import evaluate, evaluate_roots
from symbayes.posterior.selection import Selection


def _selections(distribution: Distribution, of: Any) -> list[Selection]:
    """Without ``of``, every vector that is not a table, and no variable twice."""
    if of is not None:
        return [
            distribution.select(each) for each in (of if isinstance(of, list | tuple) else [of])
        ]
    layouts = list(distribution.specification.vectors.items())
    distinct = {tuple(v.variables): name for name, v in reversed(layouts) if not v.column_labels}
    return [distribution.select(name) for name in reversed(distinct.values())]


def summary(distribution: Distribution, of: Any, digits: int | None, request: Request) -> Frame:
    selections = _selections(distribution, of)
    names = [name for each in selections for name in each.layout.variables]
    labels = [label_text(label) for each in selections for label in each.labels]
    polynomials = [f for each in selections for f in each.polynomials]
    squares = [(f, f) for f in polynomials]
    # The spreads come first, as the means are then known.
    sds = evaluate_roots(lambda r: covariances(distribution, squares, r), digits, request)
    means = evaluate(lambda r: distribution.moments(polynomials, r), digits, request)
    columns = {"": names, "label": labels, "mean": _short(means), "sd": _short(sds)}
    if all(name.endswith(label) for name, label in zip(names, labels, strict=True)):
        del columns["label"]
    rows = zip(*columns.values(), strict=True)
    return Frame(columns, rows, notes=distribution.specification.notes)


def _short(values: list[Any]) -> list[Any]:
    """A long formula would make the whole table unreadable."""
    return ["(a long formula)" if is_symbolic(v) and len(str(v)) > 80 else v for v in values]


class Explanation(str):
    """A plan as text, with its estimated ``seconds`` and ``bytes``."""

    seconds: float
    bytes: float

    def __repr__(self) -> str:
        return str(self)


def explain(distribution: Distribution, of: Any, request: Request) -> Explanation:
    """Without ``of``, the plan for the constant and every mean. Nothing is computed."""
    polynomials = [f for each in _selections(distribution, of) for f in each.polynomials]
    asked = distribution.asked(polynomials)
    lines = []
    for part in distribution.parts:
        reduced = [integral.reduced for integral in distribution.integrals(part)]
        pieces = f"{len(reduced)} pieces, " if len(reduced) > 1 else ""
        closed = sum(len(block) - 1 for each in reduced for block in each.free)
        left = sum(len(each.cores) for each in reduced)
        lines.append(
            f"{terminal_text(part.name)}: {pieces}{closed} dimensions in closed form, "
            f"{left} {'integral' if left == 1 else 'integrals'} left"
        )
    try:
        trees = distribution.tree_plans(asked, request)
        jobs = [work.job for work in distribution.jobs(polynomials, request, of is None, trees)]
    except (NoExactFormError, TooExpensiveError) as error:
        lines.append(f"No plan: {error}")
        seconds = size = float("inf")
    else:
        lines += [
            f"  {job.core.dimension}-dimensional, {len(job.queries) - 1} moments, by {job.plan}"
            for job in jobs
        ]
        lines += [
            f"  {terminal_text(part.name)} itself, {len(asked[part])} moments, by {plan}"
            for part, plan in trees.items()
        ]
        plans = [*(job.plan for job in jobs), *trees.values()]
        seconds = sum(plan.seconds for plan in plans)
        size = max((plan.bytes for plan in plans), default=0.0)
        over = seconds > request.budget.seconds or size > request.budget.bytes
        lines.append(f"In all: {describe_cost(seconds, size)}{', past the budget' * over}")
    text = Explanation("\n".join(lines))
    text.seconds, text.bytes = seconds, size
    return text
