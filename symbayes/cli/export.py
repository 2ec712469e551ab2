"""symbayes export: a model as a Stan program or as PyMC code."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from symbayes.cli.common import emit, json_option, json_text, model_options, output_option

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile


@click.command("export")
@model_options
@click.option(
    "--to",
    "language",
    type=click.Choice(["stan", "pymc"], case_sensitive=False),
    help="The default is pymc for an --output that ends in .py, and otherwise stan.",
)
@json_option
@output_option
def command(file: ModelFile, language: str | None, as_json: bool, output: str | None) -> None:
    """Write the model, with its priors and counts, for Stan or PyMC.

    With --output NAME.stan, Stan's data go to NAME.data.json. Without it they end the program,
    as a comment.
    """
    import json

    from symbayes.reference.export import export

    language = language or ("pymc" if output and output.endswith(".py") else "stan")
    program = export(file.posterior(), language)
    if as_json:
        emit(json_text({"code": program.code, "data": program.data}), output, file.inputs)
    elif output and output != "-":
        program.write(output, file.inputs)
    else:
        data = "" if program.data is None else f"// Data: {json.dumps(program.data)}"
        emit((program.code + data).rstrip())
