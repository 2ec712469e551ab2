"""symbayes verify: a verdict on each claim of a model file."""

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

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile


@click.command("verify")
@model_options
@click.option(
    "--claim",
    "claims",
    nargs=2,
    multiple=True,
    metavar="QUERY FIGURE",
    help="Check this in place of the file's claims. May be repeated.",
)
@work_options
@json_option
@output_option
def command(
    file: ModelFile,
    claims: tuple[tuple[str, str], ...],
    options: dict[str, Any],
    as_json: bool,
    output: str | None,
) -> None:
    """Check published figures against the truth.

    The exit status is 1 if a claim differs, and otherwise 3 if one is undecided.
    """
    from symbayes.reference.verify import verify

    report = verify(file, claims or None, **options)
    verdicts = [verdict.to_json() for verdict in report]
    whole = {"title": file.title, "source": file.source, "passed": report.passed}
    emit(json_text(whole | {"claims": verdicts}) if as_json else str(report), output, file.inputs)
    if not report.passed:
        sys.exit(1 if any(verdict.agrees is False for verdict in report) else 3)
