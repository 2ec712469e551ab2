"""symbayes reference: test vectors for other software."""

from __future__ import annotations

import click

from symbayes.cli.common import emit, output_option
from symbayes.reference.families import FAMILIES, GRADES


@click.command("reference")
@click.option("--seed", type=int, default=0, help="The same seed gives the same bytes (default 0).")
@click.option(
    "--family",
    "families",
    type=click.Choice(list(FAMILIES)),
    multiple=True,
    help="Only this family. May be repeated.",
)
@click.option(
    "--grade",
    "grades",
    type=click.IntRange(GRADES[0], GRADES[-1]),
    multiple=True,
    help="Only this grade; higher is harder. May be repeated.",
)
@click.option("--schema", "only_schema", is_flag=True, help="Write the JSON Schema instead.")
@output_option
def command(
    seed: int,
    families: tuple[str, ...],
    grades: tuple[int, ...],
    only_schema: bool,
    output: str | None,
) -> None:
    """Write JSON test vectors: models, data, exact values and 50-digit decimals."""
    from symbayes.reference.vectors import reference, schema

    emit(schema() if only_schema else reference(seed, families, grades), output)
