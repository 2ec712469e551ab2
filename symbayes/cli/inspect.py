"""symbayes inspect: what kind of model a matrix Z is, and why."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from symbayes.cli.common import (
    emit,
    json_option,
    json_text,
    model_options,
    output_option,
    plot_option,
    write_figure,
)
from symbayes.errors import InputError
from symbayes.structure.structure import structure

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile


@click.command("inspect")
@model_options
@json_option
@output_option
@plot_option
def command(file: ModelFile, as_json: bool, output: str | None, plot: str | None) -> None:
    """What kind of model a matrix Z is, and why.

    Every "no" comes with its witness. An infeasible Z is described like any other.
    """
    if file.Z is None:
        raise InputError(f"inspect needs a fixed ratio model's Z, and this model is {file.kind}")
    found = structure(file.Z)
    report = found.report()
    if plot:
        write_figure(found.plot(), plot, file.inputs)
    emit(json_text(report.to_dict()) if as_json else str(report), output, file.inputs)
