"""symbayes fit"""

from __future__ import annotations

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
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.output import check_destination

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile

_SUFFIXES = {".json": "json", ".csv": "csv", ".tex": "latex"}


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
    if plot:
        check_destination(plot, file.inputs)
    posterior = file.posterior(**options)
    if explain:
        plans = [posterior.explain(each, digits) for each in of or [None]]
        emit("\n".join(plans), output, file.inputs)
        return
    if approximate:
        route: Route = Approximation(posterior, approximate, draws, seed)
    else:
        route = Route(posterior, digits, exact or bool(file.symbols))
    try:
        report = fit(file, route, of, events, level)
    except (TooExpensiveError, NoExactFormError) as error:
        flags = "--digits D, --approximate sample, --approximate laplace, --budget SECONDS"
        raise type(error)(f"{error}\nThe options for these are {flags}.") from None
    figure = posterior.plot(wanted(file, of)[0] if len(of) < 2 else list(of)) if plot else None
    suggested = next((v for k, v in _SUFFIXES.items() if (output or "").lower().endswith(k)), None)
    layout = "json" if as_json else layout or suggested
    if layout == "json":
        text = json_text(report.to_json())
    elif layout == "csv":
        text = report.to_frame(with_singles=True, digits=CSV_DIGITS).to_csv()
    else:
        text = (
            report.to_frame(with_singles=True).to_latex() if layout == "latex" else report.to_text()
        )
    if plot:
        write_figure(figure, plot, file.inputs)
    emit(text, output, file.inputs)
