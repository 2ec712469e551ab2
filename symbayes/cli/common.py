"""The options and the output that commands share."""

from __future__ import annotations

import io
import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any, TypeAlias

import click

from symbayes import limits
from symbayes.cli.work import cluster, local_workers, progress_bar
from symbayes.errors import InputError
from symbayes.numbers.text import require
from symbayes.output import check_destination, write_whole

Command: TypeAlias = Callable[..., Any]

digits_option = click.option(
    "--digits", type=click.IntRange(1, limits.DIGITS), metavar="D", help="Prove D digits."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON.")


def _text_file(ctx: click.Context, option: click.Parameter, path: str | None) -> str | None:
    if Path(path or "").suffix.lower() in (".xlsx", ".xls", ".docx", ".pdf", ".png", ".svg"):
        raise InputError(f"--output {path}: this writes text, such as .txt, .json or .csv")
    return path


output_option = click.option(
    "--output",
    "-o",
    metavar="FILE",
    callback=_text_file,
    help="Write to FILE in place of standard output.",
)


def _figure_format(path: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot {path}: end the name with .png, .svg or .pdf")
    return suffix[1:]


def _prepare_plot(ctx: click.Context, option: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        _figure_format(path)
        require("matplotlib", "plot").use("agg")
    return path


plot_option = click.option(
    "--plot", metavar="FILE", callback=_prepare_plot, help="Draw a picture: .png, .svg or .pdf."
)


def model_options(command: Command) -> Command:
    """MODEL, --z and --counts, which reach the command as ``file``, a ``ModelFile``."""

    @click.argument("model", required=False)
    @click.option("--z", "--Z", "z", metavar="FILE", help="The matrix Z, in place of MODEL.")
    @click.option("--counts", metavar="FILE", help="The counts, in place of any in MODEL.")
    @wraps(command)
    def run(model: str | None, z: str | None, counts: str | None, **others: Any) -> Any:
        if model and z and "paths" in others:
            # With --z, the first of a command's own files stands where MODEL would.
            model, others["paths"] = None, (model, *others["paths"])
        if (model is None) == (z is None):
            raise click.UsageError("give either a model file or --z FILE")
        from symbayes.files.model_file import load, load_tables

        file = load(model, counts) if model is not None else load_tables(str(z), counts)
        for path in {others.get("output"), others.get("plot")} - {None, "-"}:
            check_destination(str(path), [*file.inputs, *others.get("paths", ())])
        return command(file=file, **others)

    return run


def work_options(command: Command) -> Command:
    """--budget, --jobs and --scheduler, which reach the command as ``options`` for a posterior."""

    @click.option(
        "--budget",
        type=float,
        default=60,
        metavar="SECONDS",
        help="Refuse a query estimated to take longer (default 60).",
    )
    @click.option(
        "--jobs", "-j", type=click.IntRange(1, limits.JOBS), metavar="N", help="Use N processes."
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Use the Dask cluster at ADDRESS.")
    @wraps(command)
    def run(budget: float, jobs: int | None, scheduler: str | None, **others: Any) -> Any:
        if jobs and scheduler:
            raise click.UsageError("give --jobs or --scheduler, not both")
        if not budget > 0:
            raise click.BadParameter("give a positive number of seconds", param_hint="--budget")
        with ExitStack() as stack:
            options: dict[str, Any] = {"budget": budget}
            if scheduler:
                options["executor"] = stack.enter_context(cluster(scheduler))
            elif jobs and jobs > 1:
                options["executor"] = stack.enter_context(local_workers(jobs))
            if sys.stderr.isatty():
                options["progress"] = stack.enter_context(progress_bar)
            return command(options=options, **others)

    return run


def emit(text: str, output: str | None = None, inputs: Iterable[str | Path] = ()) -> None:
    """A command's result: to ``output`` if one was named, or else to standard output."""
    progress_bar.clear()
    text = text if text.endswith("\n") else text + "\n"
    if output not in (None, "-"):
        write_whole(str(output), text, inputs)
        return
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        # Python flushes again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the output: {error.strerror}") from None


def write_figure(figure: Any, path: str, inputs: Iterable[str | Path] = ()) -> None:
    """``figure`` is a Matplotlib figure, or axes in one."""
    data = io.BytesIO()
    figure.figure.savefig(data, format=_figure_format(path), dpi=150, bbox_inches="tight")
    write_whole(path, data.getvalue(), inputs)


def json_text(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False)
