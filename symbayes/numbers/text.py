"""Users' words on the way out: each stays text wherever it lands."""

from __future__ import annotations

import difflib
import html
import re
import reprlib
from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import Any

from symbayes.errors import SymbayesError

# Control codes, line separators, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {c: "{" + c + "}" for c in "[]*"}  # After a row's \\ these would be its arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9.]+([eE][+-]?[0-9]+)?")
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 70


def terminal_text(text: Any) -> str:
    """One line, with control codes spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def latex_text(text: Any) -> str:
    return terminal_text(text).translate(_LATEX)


def html_text(text: Any) -> str:
    # Notebooks typeset whatever stands between two dollar signs in one element.
    return html.escape(terminal_text(text)).replace("$", "<span>$</span>")


def spreadsheet_text(text: Any) -> str:
    """With a leading apostrophe where a spreadsheet would see a formula."""
    line = terminal_text(text)
    formula = line.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(line)
    return "'" + line if formula else line


def quoted(value: Any) -> str:
    """A value as a message shows it: on one line, and cut if it is long."""
    try:
        return terminal_text(_SHORT.repr(value))
    except ValueError:  # Python refuses to print a huge integer.
        return "a huge number"


def listed(options: Iterable[Any], most: int = 8) -> str:
    first = [quoted(str(option)) for option in islice(options, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "")


def did_you_mean(word: Any, options: Iterable[Any]) -> str:
    """The end of a message about an unknown word: "; did you mean 'x'?", or the choices."""
    known = {str(option).casefold(): str(option) for option in islice(options, 5000)}
    close = difflib.get_close_matches(str(word)[:100].casefold(), known, n=1)
    if close:
        return f"; did you mean {quoted(known[close[0]])}?"
    return f"; the choices are {listed(known.values())}" if known else ""


def require(module: str, extra: str) -> Any:
    """Import a library that an extra provides, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise SymbayesError(
            f'this needs {module.partition(".")[0]}: run pip install ".[{extra}]" '
            "in the symbayes checkout"
        ) from None
