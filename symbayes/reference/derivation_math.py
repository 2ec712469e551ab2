"""Formulas as plain text or LaTeX, broken into lines that fit a page."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

from symbayes.engine.formulas.factored import is_linear
from symbayes.numbers.text import terminal_text

# In characters of average width, on an A4 or letter page with 2 cm margins.
_LINE = 78
# These work in LaTeX's math mode and in MathJax alike, which \text{\%} does not.
_MATH = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\backslash ",
    "~": r"{\sim}",
    "^": r"{\wedge}",
    "`": r"\grave{~}",
    "|": r"\vert ",
    "≤": r"{\le}",
    "≥": r"{\ge}",
    **{c: "{" + c + "}" for c in "<>[]*"},
}
_RUNS = re.compile("([" + re.escape("".join(_MATH)) + "])")
_PLAIN_NAME = re.compile("[A-Za-z]+[0-9]*(_[A-Za-z0-9]+)*")


class Name(NamedTuple):
    text: str
    latex: str


def label(text: Any) -> Name:
    """A user's words, which stay words inside a formula."""
    line = terminal_text(text)
    runs = (_MATH.get(run, rf"\text{{{run}}}") for run in _RUNS.split(line) if run)
    return Name(line, line if line.isascii() and line.isdigit() else "".join(runs))


def letter(name: str) -> Name:
    """A variable, with a Greek name as its letter and what follows "_" as a subscript."""
    if _PLAIN_NAME.fullmatch(name):
        return Name(name, sympy.latex(sympy.Symbol(name)))
    return Name(f"[{terminal_text(name)}]", f"({label(name).latex})")


def subscript(stem: str, *indices: Any) -> Name:
    """lambda_3 for a number, and lambda[words] for words."""
    names = [label(index) for index in indices]
    text = ",".join(name.text for name in names)
    return Name(
        f"{stem}_{text}" if text.isdigit() else f"{stem}[{text}]",
        f"{letter(stem).latex}_{{{','.join(name.latex for name in names)}}}",
    )


def table(rows: Sequence[Sequence[sympy.Expr]], names: Mapping[str, Name]) -> Name | None:
    """A matrix, unless it is too large for a page."""
    cells = [[as_text(entry, names) for entry in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
    if sum(widths) > _LINE * 0.9 or len(rows) > 30:
        return None
    text = ("[" + "".join(map(str.rjust, row, widths))[1:] + " ]" for row in cells)
    latex = (
        " & ".join(as_latex(entry, names).replace(r"\frac", r"\tfrac") for entry in row)
        for row in rows
    )
    array = rf"\begin{{array}}{{{'c' * len(widths)}}} " + r" \\[2pt] ".join(latex) + r" \end{array}"
    return Name("\n".join(text), rf"\left[{array}\right]")


def _natural(name: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(9), name)


class _Named(Printer):
    def __init__(self, names: Mapping[str, Name]) -> None:
        super().__init__()
        self.names = names

    def _name(self, symbol: sympy.Symbol) -> Name:
        return self.names.get(symbol.name) or letter(symbol.name)

    def _as_ordered_terms(self, expr: sympy.Add, order: Any = None) -> list[sympy.Expr]:
        """1 - x, not -x + 1; and r_2 before r_10."""
        terms = expr.as_ordered_terms()
        if is_linear(expr):
            terms.sort(key=lambda term: (term.is_Number, _natural(str(term.as_coeff_Mul()[1]))))
        return sorted(terms, key=lambda term: term.could_extract_minus_sign())


class _Text(_Named, StrPrinter):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        # A star in a label is hidden while those of powers and products are replaced.
        return self._name(symbol).text.replace("*", "\0")

    def _print_Sum(self, expr: sympy.Sum) -> str:
        limits = ("{} = {}..{}".format(*map(self._print, each)) for each in expr.limits[::-1])
        return f"sum[{', '.join(limits)}]({self._print(expr.function)})"

    def _print_beta(self, expr: sympy.beta) -> str:
        return f"B({self.stringify(expr.args, ', ')})"

    def _print_hyper(self, expr: sympy.hyper) -> str:
        groups = (self.stringify(part, ", ") for part in (expr.ap, expr.bq, expr.args[2:]))
        return f"{len(expr.ap)}F{len(expr.bq)}({'; '.join(groups)})"

    def _print_appellf1(self, expr: sympy.appellf1) -> str:
        return "F1({}; {}, {}; {}; {}, {})".format(*map(self._print, expr.args))


def as_text(expr: sympy.Expr, names: Mapping[str, Name]) -> str:
    return _Text(names).doprint(expr).replace("**", "^").replace("*", " ").replace("\0", "*")


class _Latex(_Named, LatexPrinter):
    """``pieces`` gives strings between which a line may break."""

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return self._name(symbol).latex

    def _print_hyper(self, expr: sympy.hyper, exp: str | None = None) -> str:
        head, groups = _call(expr)
        inside = ";\\, ".join(", ".join(map(self._print, group)) for group in groups)
        call = rf"{head}\!\left({inside}\right)"
        return call if exp is None else f"{call}^{{{exp}}}"

    def pieces(self, expr: sympy.Expr) -> list[str]:
        if expr.is_Mul:
            return self._product(expr)
        if isinstance(expr, sympy.Sum):
            signs = [r"\sum_{{{}={}}}^{{{}}}".format(*map(self._print, e)) for e in expr.limits]
            return _wrapped(" ".join([*signs[::-1], ""]), self._factor(expr.function, True), "")
        whole = self._print(expr)
        if width(whole) <= _LINE * 0.8 and not expr.has(sympy.Sum):
            return [whole]
        if expr.is_Add:
            return self._terms(expr)
        if expr.is_Pow:
            return _wrapped(
                r"\Bigl[", self.pieces(expr.base), rf"\Bigr]^{{{self._print(expr.exp)}}}"
            )
        if isinstance(expr, sympy.Function):
            head, groups = _call(expr)
            inside: list[str] = []
            for group in groups:
                for i, argument in enumerate(group, 1):
                    inside += _wrapped(
                        "", self.pieces(argument), ",\\," if i < len(group) else ";\\,"
                    )
            inside[-1] = inside[-1].removesuffix(";\\,")
            return _wrapped(head + r"\bigl(", inside, r"\bigr)")
        return [whole]

    def _terms(self, expr: sympy.Add) -> list[str]:
        pieces: list[str] = []
        for term in self._as_ordered_terms(expr):
            negative = term.could_extract_minus_sign()
            sign = "{}-" if negative else "{}+" if pieces else ""
            pieces += _wrapped(sign, self.pieces(-term if negative else term), "")
        return pieces

    def _factor(self, expr: sympy.Expr, last: bool) -> list[str]:
        pieces = self.pieces(expr)
        if expr.is_Add or (isinstance(expr, sympy.Sum) and not last):
            size = "Biggl" if expr.has(sympy.Sum) else "Bigl"
            return _wrapped(rf"\{size}(", pieces, rf"\{size[:-1]}r)")
        return pieces

    def _product(self, expr: sympy.Mul) -> list[str]:
        """Short factors share fractions, as many as fit a line; sums come last."""
        whole = self._print(expr)
        if width(whole) <= _LINE * 0.8 and not expr.has(sympy.Sum):
            return [whole]
        c, rest = expr.as_coeff_Mul(rational=True)
        rows: tuple[list[str], list[str]] = ([], [])
        for row, number in zip(rows, (abs(c.p), c.q), strict=True):
            row += [str(number)] if number != 1 else []
        long = []
        for factor in rest.as_ordered_factors():
            below = bool(factor.is_Pow and factor.exp.is_Integer and factor.exp < 0)
            shown = factor.base**-factor.exp if below else factor
            text = self._print(shown)
            if width(text) > _LINE * 0.7 or factor.has(sympy.Sum):
                long.append(factor)
            else:
                text = rf"\cdot {text}" if text[0].isdigit() and rows[below] else text
                rows[below].append(rf"\left({text}\right)" if shown.is_Add else text)
        tops, bottoms = (pack(row, _LINE * 0.7) for row in rows)
        tops += ["1"] * (len(bottoms) - len(tops))
        tops, bottoms = ([t.removeprefix(r"\cdot ") for t in row] for row in (tops, bottoms))
        factors = [
            [rf"\frac{{{top}}}{{{bottoms[i]}}}" if i < len(bottoms) else top]
            for i, top in enumerate(tops)
        ]
        long.sort(key=lambda factor: (isinstance(factor, sympy.Sum), factor.is_Pow))
        factors += [self._factor(factor, factor is long[-1]) for factor in long]
        pieces = [p for i, f in enumerate(factors) for p in _wrapped(_TIMES * (i > 0), f, "")]
        return _wrapped("-" if c < 0 else "", pieces, "")


_TIMES = r"{}\times "


def _call(expr: sympy.Function) -> tuple[str, list[tuple[sympy.Expr, ...]]]:
    """A function's name, and its arguments in the groups that semicolons part."""
    args = expr.args
    if isinstance(expr, sympy.hyper):
        return rf"{{}}_{len(args[0])}F_{len(args[1])}", [args[0], args[1], args[2:]]
    if isinstance(expr, sympy.appellf1):
        return "F_1", [args[:1], args[1:3], args[3:4], args[4:]]
    heads = {"gamma": r"\Gamma", "beta": r"\operatorname{B}"}
    name = type(expr).__name__
    return heads.get(name, rf"\operatorname{{{name}}}"), [args]


def _wrapped(before: str, pieces: list[str], after: str) -> list[str]:
    pieces = [before + pieces[0], *pieces[1:]]
    return [*pieces[:-1], pieces[-1] + after]


def width(latex: str) -> float:
    """An estimate, in characters: scripts are smaller, and a fraction is as wide as one part."""
    tokens = iter(re.findall(r"\\[A-Za-z]+|\\.|\S", latex))

    def one(token: str) -> float:
        if token == "{":
            return sum(map(one, iter(lambda: next(tokens, "}"), "}")))
        if token in (r"\frac", r"\binom"):
            return 1 + max(one(next(tokens)), one(next(tokens)))
        if token in "^_":
            return 0.65 * one(next(tokens))
        silent = token in (r"\left", r"\right", r"\text", r"\operatorname", r"\dot")
        return 0 if silent else 2.4 if token in ("+", "-", r"\times", r"\sum") else 1.05

    return sum(map(one, tokens))


def pack(pieces: Iterable[str], most: float = _LINE) -> list[str]:
    """Join pieces of LaTeX into lines."""
    lines: list[str] = []
    used = 0.0
    for piece in pieces:
        used += (size := width(piece))
        if lines and used <= most:
            lines[-1] += " " + piece
        else:
            used = size
            lines.append(piece)
    return lines


def as_latex(expr: sympy.Expr, names: Mapping[str, Name]) -> str:
    return _Latex(names).doprint(expr)


def latex_pieces(expr: sympy.Expr, names: Mapping[str, Name]) -> list[str]:
    return _Latex(names).pieces(expr)
