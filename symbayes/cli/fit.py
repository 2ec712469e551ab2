"""symbayes fit"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symbayes.cli.common import (
    digits_option,
    emit,
    json_option,
    json_text,
    model_options,
    output_option,
    plot_option,
    work_options,
    write_figure,
)
from symbayes.errors import InputError, NoExactFormError, TooExpensiveError

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile

_SUFFIXES = {".json": "json", ".csv": "csv", ".tex": "latex"}
# The library's advice, in the words of the command line.
_OPTIONS = {
    "sample()": "--approximate sample",
    "laplace()": "--approximate laplace",
    "digits=": "--digits",
    "budget=": "--budget",
}


@click.command("fit")
@model_options
@click.option("--of", multiple=True, help="A vector, variable or polynomial to report. Repeatable.")
@click.option("--probability", "events", multiple=True, metavar="EVENT", help="Such as 'p > q'.")
@click.option(
    "--interval", "level", metavar="LEVEL", help="Add equal-tailed intervals, as in 0.95."
)
@digits_option
@click.option("--exact", is_flag=True, help="Exact values, in full, whatever their length.")
@click.option(
    "--approximate",
    type=click.Choice(["laplace", "quasi-bayes", "sample"]),
    help="An approximation in place of the exact posterior.",
)
@click.option("--draws", type=click.IntRange(10), default=10_000, help="For sample (10,000).")
@click.option("--seed", type=click.IntRange(0), default=0, help="For sample (0).")
@click.option("--explain", is_flag=True, help="Print the plan and its cost, and compute nothing.")
@json_option
@click.option(
    "--format",
    "layout",
    type=click.Choice(["text", "json", "csv", "latex"]),
    help="By default text, or what the name after --output suggests.",
)
@output_option
@plot_option
@click.option(
    "--plot-kind",
    type=click.Choice(["marginals", "histogram", "triangle"]),
    help="By default marginals, or a histogram for more than nine quantities.",
)
@work_options
def command(
    file: ModelFile,
    options: dict[str, Any],
    of: tuple[str, ...],
    events: tuple[str, ...],
    level: str | None,
    digits: int | None,
    exact: bool,
    approximate: str | None,
    draws: int,
    seed: int,
    explain: bool,
    as_json: bool,
    layout: str | None,
    output: str | None,
    plot: str | None,
    plot_kind: str | None,
) -> None:
    """Posterior means and standard deviations of MODEL, a model file or a built-in example.

    Values are exact where that is quick, and otherwise have proven digits.
    """
    from symbayes.cli.fitting import Approximation, Route, fit, wanted
    from symbayes.numbers.vectors import CSV_DIGITS

    if (digits is not None) + exact + (approximate is not None) > 1:
        raise click.UsageError("give at most one of --digits, --exact and --approximate")
    if as_json and layout not in (None, "json"):
        raise click.UsageError("give --json or --format, not both")
    layout = "json" if as_json else layout or _SUFFIXES.get(Path(output or "").suffix.lower())
    posterior = file.posterior(**options)
    if explain:
        plans = [posterior.explain(each, digits) for each in of or [None]]
        costs = [{"plan": plan, "seconds": plan.seconds, "bytes": plan.bytes} for plan in plans]
        emit(json_text(costs) if layout == "json" else "\n".join(plans), output, file.inputs)
        return
    try:
        if approximate:
            route: Route = Approximation(posterior, approximate, draws, seed)
        else:
            route = Route(posterior, digits, exact or bool(file.symbols))
        report = fit(file, route, of, events, level)
    except (TooExpensiveError, NoExactFormError, InputError) as error:
        message = str(error) if digits else str(error).replace("fewer digits, ", "")
        for argument, option in _OPTIONS.items():
            message = message.replace(argument, option)
        raise type(error)(message) from None
    if layout == "json":
        text = json_text(report.to_json())
    elif layout == "csv":
        text = report.to_frame(with_singles=True, digits=CSV_DIGITS).to_csv()
    else:
        text = (
            report.to_frame(with_singles=True).to_latex() if layout == "latex" else report.to_text()
        )
    if plot:
        shown = wanted(file, of)[0] if len(of) < 2 else list(of)
        compare = [approximate.replace("-", "_")] if approximate and approximate != "sample" else []
        write_figure(posterior.plot(shown, kind=plot_kind, compare=compare), plot, file.inputs)
    emit(text, output, file.inputs)
