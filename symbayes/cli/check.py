"""symbayes check: test another program's draws or numbers."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from symbayes.cli.common import (
    emit,
    json_option,
    json_text,
    model_options,
    output_option,
    work_options,
)
from symbayes.errors import InputError

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile


@click.command("check")
@model_options
@click.argument("paths", nargs=-1, metavar="[DRAWS]...")
@click.option("--draws", multiple=True, metavar="FILE", help="The same as DRAWS.")
@click.option(
    "--variable",
    "variables",
    multiple=True,
    metavar="NAME",
    help="Check only this. May be repeated.",
)
@click.option(
    "--level", default=0.01, show_default=True, help="The most that correct draws may fail."
)
@click.option(
    "--number",
    "numbers",
    nargs=2,
    multiple=True,
    metavar="QUERY VALUE",
    help="Check a number in place of draws. May be repeated.",
)
@click.option("--digits", default=6, show_default=True, help="Digits to which numbers must agree.")
@work_options
@json_option
@output_option
def command(
    file: ModelFile,
    paths: tuple[str, ...],
    draws: tuple[str, ...],
    variables: tuple[str, ...],
    level: float,
    numbers: tuple[tuple[str, str], ...],
    digits: int,
    options: dict[str, Any],
    as_json: bool,
    output: str | None,
) -> None:
    """Test another program's draws, or its numbers, against the truth.

    DRAWS are tables or Stan's CSV files, one for each chain or with a chain column.
    The exit status is 1 if the check fails.
    """
    from symbayes.files.draws import read_draws
    from symbayes.reference.check import check

    paths += draws
    if bool(paths) == bool(numbers):
        raise InputError("give either files of draws, or --number QUERY VALUE")
    if len(dict(numbers)) < len(numbers):
        raise InputError("--number: one query is given twice")
    answers: Any = read_draws(paths) if paths else dict(numbers)
    posterior = file.posterior(**options)
    report = check(posterior, answers, variables=variables or None, level=level, digits=digits)
    emit(json_text(report.to_json()) if as_json else str(report), output, [*file.inputs, *paths])
    if not report.passed:
        sys.exit(1)
