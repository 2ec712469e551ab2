"""The entry point: finds a command, and turns errors into messages and exit statuses."""

from __future__ import annotations

import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from symbayes import __version__
from symbayes.errors import NoExactFormError, SymbayesError, TooExpensiveError

# Listed here, so that the help loads none of them.
_COMMANDS = {
    "fit": "Posterior means, standard deviations and more.",
    "inspect": "What kind of model a matrix Z is, and why.",
    "derive": "The derivation of the posterior, step by step.",
    "verify": "Check published figures against the truth.",
    "reference": "Write test vectors for other software.",
    "check": "Check a sampler's draws against the truth.",
    "export": "The model as Stan or PyMC code.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            from symbayes.numbers.text import did_you_mean, quoted

            ctx.fail(f"there is no command {quoted(cmd_name)}{did_you_mean(cmd_name, _COMMANDS)}")
        return import_module(f"symbayes.cli.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except MemoryError:
            click.echo("Error: memory ran out", err=True)
            ctx.exit(3)
        except SymbayesError as error:
            from symbayes.numbers.text import terminal_text

            message = "\n".join(map(terminal_text, str(error).split("\n")))
            click.echo(f"Error: {message}", err=True)
            ctx.exit(3 if isinstance(error, TooExpensiveError | NoExactFormError) else 2)


@click.group("symbayes", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="symbayes")
def cli() -> None:
    """Exact Bayesian posteriors for categorical data.

    Try: symbayes fit example-4.2

    Exit status: 0 done, 1 a claim or check failed, 2 bad input, 3 too expensive.
    """


def main() -> None:
    # Python acts on Ctrl-C only between FLINT's calls, which can be long. The system acts at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Such as Matplotlib's, of a letter that its font lacks.
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    cli()
