"""A derivation as a document: numbered steps of prose and equations, in three formats."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import TypeAlias

import sympy

from symbayes.numbers.text import latex_text, terminal_text
from symbayes.reference.derivation_math import Name, as_latex, as_text, latex_pieces, pack, width

Math: TypeAlias = "Name | sympy.Expr"

EQUALS = Name("=", "=")
ABOUT = Name("~=", r"\approx")
PROPORTIONAL = Name("is proportional to", r"\propto")
DISTRIBUTED = Name("~", r"\sim")

_TEXT_WIDTH = 100
# A left side this narrow is never alone on its line.
_SHORT_SIDE = 15
_PREAMBLE = r"""\documentclass[fleqn]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern,amsmath}
\usepackage[margin=2cm]{geometry}
\allowdisplaybreaks
\sloppy"""
# Lets pdfLaTeX show the code point of a character that it lacks, where it would stop.
_FALLBACK = r"""\newcommand{\fallback}[2]{\ifdefined\DeclareUnicodeCharacter
  \ifcsname u8:\detokenize{#1}\endcsname\else\DeclareUnicodeCharacter{#2}{[U+#2]}\fi\fi}"""


@dataclass(frozen=True)
class Equation:
    left: Math
    rights: tuple[Math, ...]
    relation: Name = EQUALS


@dataclass
class Step:
    """Each item is an equation, or a paragraph: strings of prose with mathematics between them."""

    title: str
    items: list[Equation | tuple[str | Math, ...]] = field(default_factory=list)

    def say(self, *parts: str | Math) -> None:
        self.items.append(parts)

    def show(self, left: Math, *rights: Math, relation: Name = EQUALS) -> None:
        self.items.append(Equation(left, rights, relation))

    def groups(self) -> Iterator[tuple[bool, list]]:
        for displayed, items in groupby(self.items, lambda item: isinstance(item, Equation)):
            yield displayed, list(items)


@dataclass(frozen=True, repr=False)
class Derivation:
    """Prints as text, and shows as mathematics in a notebook.

    ``derivation["likelihood"]`` is one of its ``formulas``: a SymPy expression, or a dict of them.
    """

    title: str
    steps: Sequence[Step]
    names: Mapping[str, Name]
    formulas: Mapping[str, sympy.Expr | dict]

    def __getitem__(self, name: str) -> sympy.Expr | dict:
        return self.formulas[name]

    def to_text(self) -> str:
        blocks = [terminal_text(self.title)]
        for number, step in enumerate(self.steps, 1):
            heading = f"{number}. {step.title}"
            blocks.append(f"{heading}\n{'-' * len(heading)}")
            for displayed, items in step.groups():
                if displayed:
                    blocks.append("\n".join(map(self._text_equation, items)))
                else:
                    blocks += [_fill("".join(map(self._text, parts)), 0, 0) for parts in items]
        return "\n\n".join(blocks) + "\n"

    def to_markdown(self) -> str:
        """With mathematics between dollar signs, as Jupyter, MyST and GitHub read it."""
        blocks = [f"## {_markdown_text(self.title)}"]
        for number, step in enumerate(self.steps, 1):
            blocks.append(f"### {number}. {step.title}")
            blocks += self._body(step, _markdown_text, "$$\n\\begin{aligned}", "\\end{aligned}\n$$")
        return "\n\n".join(blocks) + "\n"

    def to_latex(self, standalone: bool = True) -> str:
        """A whole document, or else only its sections, which need amsmath."""
        blocks = [rf"\section*{{{latex_text(self.title)}}}"]
        for number, step in enumerate(self.steps, 1):
            blocks.append(rf"\subsection*{{{number}. {step.title}}}")
            blocks += self._body(step, latex_text, r"\begin{align*}", r"\end{align*}")
        # A blank line before a display would print as one.
        body = "\n\n".join(blocks).replace("\n\n\\begin{align*}", "\n\\begin{align*}") + "\n"
        if not standalone:
            return body
        rare = [rf"\fallback{{{c}}}{{{ord(c):04X}}}" for c in sorted(set(body)) if not c.isascii()]
        head = [_PREAMBLE, *([_FALLBACK] if rare else []), *rare, r"\begin{document}"]
        return "\n".join([*head, body + r"\end{document}", ""])

    __str__ = __repr__ = to_text
    _repr_markdown_ = to_markdown

    def _text(self, part: str | Math) -> str:
        if isinstance(part, str):
            return terminal_text(part)
        return part.text if isinstance(part, Name) else as_text(part, self.names)

    def _latex(self, part: Math) -> str:
        return part.latex if isinstance(part, Name) else as_latex(part, self.names)

    def _text_equation(self, equation: Equation) -> str:
        start = f"{self._text(equation.left)} {equation.relation.text} "
        first, *rest = " = ".join(map(self._text, equation.rights)).split("\n")
        return "\n".join([_fill(start + first, 4, 8), *(" " * (4 + len(start)) + r for r in rest)])

    def _latex_equation(self, equation: Equation) -> str:
        sides = [equation.left, *equation.rights]
        pieces = [[s.latex] if isinstance(s, Name) else latex_pieces(s, self.names) for s in sides]
        for side in pieces[1:]:
            side[0] = f"{equation.relation.latex} {side[0]}"
        if width(pieces[0][-1]) < _SHORT_SIDE:
            pieces[1][0] = f"{pieces[0].pop()} {pieces[1][0]}"
        return "& " + " \\\\\n& \\qquad ".join(pack(chain(*pieces)))

    def _body(
        self, step: Step, escape: Callable[[str], str], begin: str, end: str
    ) -> Iterator[str]:
        for displayed, items in step.groups():
            if displayed:
                yield "\n".join([begin, " \\\\\n".join(map(self._latex_equation, items)), end])
                continue
            for parts in items:
                yield "".join(
                    escape(p) if isinstance(p, str) else f"${self._latex(p)}$" for p in parts
                )


def _markdown_text(text: str) -> str:
    # Entities are text to every dialect; dollar signs are looked for before they are decoded.
    special = r"[\\`*_\[\]<>&#|~!$]"
    return re.sub(
        special, lambda c: "\\$" if c[0] == "$" else f"&#{ord(c[0])};", terminal_text(text)
    )


def _fill(text: str, first: int, later: int) -> str:
    return textwrap.fill(
        text,
        _TEXT_WIDTH,
        initial_indent=" " * first,
        subsequent_indent=" " * later,
        break_long_words=False,
        break_on_hyphens=False,
    )
