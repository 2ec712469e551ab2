"""symbayes derive"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from symbayes.cli.common import emit, model_options, output_option

if TYPE_CHECKING:
    from symbayes.files.model_file import ModelFile

_SUFFIXES = {".tex": "latex", ".md": "markdown"}


@click.command("derive")
@model_options
@click.option(
    "--format",
    "kind",
    type=click.Choice(["text", "latex", "markdown"], case_sensitive=False),
    help="By default text, or what the suffix of --output says: .tex or .md.",
)
@click.option("--labels", is_flag=True, help="Use the model's labels, not the papers' numbers.")
@click.option("--numbers", is_flag=True, help="Use the model's counts, not symbols for them.")
@output_option
def command(
    file: ModelFile, kind: str | None, labels: bool, numbers: bool, output: str | None
) -> None:
    """Work out a model's posterior step by step, as formulas."""
    from symbayes.reference.derivation import derive

    derivation = derive(file.posterior(), numbers=numbers, labels=labels, title=file.title)
    kind = kind or _SUFFIXES.get(Path(output or "").suffix.lower(), "text")
    emit(getattr(derivation, f"to_{kind}")(), output, file.inputs)
