"""Carlson's R function: the engine, with nothing around it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from symbayes.engine.integral import Integral, ratio
from symbayes.engine.integrand import Integrand
from symbayes.engine.request import Budget, Progress, Request
from symbayes.errors import InputError
from symbayes.models.dirichlet import Dirichlet
from symbayes.numbers.labelled import read_matrix, read_vector
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import is_negative
from symbayes.numbers.text import quoted
from symbayes.posterior.precision import evaluate

if TYPE_CHECKING:
    from concurrent.futures import Executor


def carlson_r(
    b: Any,
    G: Any,
    n: Any,
    digits: int | None = None,
    budget: float | Budget | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Any:
    """E[prod_j (sum_i G[i][j] u_i)^n[j]] for u ~ Dirichlet(b), which the papers write R(b, G, -n).

    G has a row for each component and a column for each form, and no negative entry. The powers
    are any rationals.
    """
    integrand = carlson_integrand(b, G, n)
    top, bottom = [Integral(integrand)], [Integral(Integrand(integrand.blocks))]
    request = Request(None, Budget.read(budget), executor, progress)
    return evaluate(lambda r: [ratio(top, bottom, r)], digits, request)[0]


def carlson_integrand(b: Any, G: Any, n: Any) -> Integrand:
    table = read_matrix(G, "G")
    names = [f"u_{i + 1}" for i in range(table.shape[0])]
    parameters = Dirichlet(b).parameters(table.row_labels)
    powers = read_vector(n, table.column_labels, "n")
    forms = []
    for label, column in zip(table.column_labels, table.transposed().rows, strict=True):
        for i, entry in column.items():
            if is_negative(entry):
                place = f"G, row {table.row_labels[i]}, column {label}"
                raise InputError(f"{place}: {quoted(entry)} is negative")
        forms.append(Polynomial.linear({names[i]: entry for i, entry in column.items()}))
    block = dict(zip(names, parameters, strict=True))
    return Integrand((block,), tuple(zip(forms, powers, strict=True)))
