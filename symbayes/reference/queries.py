"""Queries written as text, such as ``mean(a)``. They are parsed, and never executed."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from flint import fmpq

from symbayes import limits
from symbayes.errors import InputError, NoExactFormError
from symbayes.numbers.text import did_you_mean, quoted
from symbayes.numbers.vectors import Matrix, Vector
from symbayes.reference.figures import read_product

# What each query takes.
_FORMS = {
    "normalizing_constant": (),
    "evidence": (),
    "mean": ("f",),
    "var": ("f",),
    "sd": ("f",),
    "mode": ("f",),
    "median": ("f",),
    "cov": ("f", "g"),
    "corr": ("f", "g"),
    "probability": ("event",),
    "quantile": ("f", "q"),
    "cdf": ("f", "x"),
    "pdf": ("f", "x"),
}
_NOTATION = {"E": "mean", "P": "probability", "Pr": "probability"}
MARGINAL = ("quantile", "cdf", "pdf")
LOGARITHMS = {"log": None, "ln": None, "log10": 10, "log2": 2}
"""Their bases; None is e."""

_CALL = re.compile(r"(?:([-0-9(.][^A-Za-z_]*)\* *)?([A-Za-z_]\w*) *\((.*)\) *(?:\[([^\[\]]*)\])?")
_CHAINED = re.compile(rf"\) *\. *({'|'.join(MARGINAL)}) *\(")


@dataclass(frozen=True)
class Query:
    """``scale`` times the answer of ``name``, then any ``logarithm``, which may be ``negated``."""

    text: str
    name: str
    arguments: tuple[str, ...] = ()
    index: tuple[int | str, ...] = ()
    scale: fmpq | int = 1
    logarithm: str | None = None
    negated: bool = False

    @property
    def is_constant(self) -> bool:
        return self.name in ("normalizing_constant", "evidence")

    def ask(self, source: Any, **options: Any) -> Any:
        """The answer of a posterior, before the scale and the logarithm."""
        if self.name in MARGINAL:
            of, at = self.arguments
            return getattr(source.marginal(of), self.name)(at, **options)
        return self._pick(getattr(source, self.name)(*self.arguments, **options))

    def estimate(self, draws: Any) -> Any:
        """As ``ask``, from a posterior's draws."""
        if self.name in ("mode", "pdf"):
            raise NoExactFormError(f"draws do not estimate a {self.name}")
        if self.name == "cdf":
            return draws.probability("({}) < ({})".format(*self.arguments))
        return self._pick(getattr(draws, self.name)(*self.arguments))

    def _pick(self, answer: Any) -> Any:
        """The one number of an answer that the index names."""
        wanted = 2 if isinstance(answer, Matrix) else int(isinstance(answer, Vector))
        if len(self.index) != wanted:
            example = ("", "[label]", "[row, column]")[wanted]
            raise InputError(f"a claim is about one number: write {self.name}(...){example}")
        try:
            return answer[self.index if wanted == 2 else self.index[0]] if wanted else answer
        except IndexError:
            raise InputError("the index is past the end; positions count from 0") from None


def read_query(text: Any, where: str) -> Query:
    if not isinstance(text, str) or len(text) > limits.TEXT_LENGTH:
        raise InputError(f"{where}: a query is text, of at most {limits.TEXT_LENGTH:,} characters")
    text = " ".join(text.split())
    outer = _call(re.sub("^- ?(?=l)", "-1*", text), where)
    if outer.name not in LOGARITHMS:
        return _checked(outer, where)
    if abs(outer.scale) != 1 or outer.index:
        raise InputError(f"{where}: put a scale or an index inside the logarithm")
    inner = _checked(_call(outer.arguments[0].strip(), where), where)
    return replace(inner, text=text, logarithm=outer.name, negated=outer.scale < 0)


def _call(text: str, where: str) -> Query:
    """With everything between the outer brackets as one argument."""
    found = _CALL.fullmatch(text + "()" * (text in _FORMS))
    if not found:
        raise InputError(
            f"{where}: {quoted(text)} is not a query; write one like mean(p), "
            "probability(p > q) or normalizing_constant()"
        )
    scale, name, inside, index = found.groups()
    factor = read_product(scale, f"{where}, scale") if scale else 1
    if factor == 0:
        raise InputError(f"{where}: a scale of zero leaves nothing to check")
    keys = [key.strip() for key in index.split(",")] if index is not None else []
    return Query(
        text,
        name,
        (inside,),
        tuple(int(key) if re.fullmatch("-?[0-9]{1,9}", key) else _bare(key) for key in keys),
        factor,
    )


def _checked(call: Query, where: str) -> Query:
    name, (inside,) = _NOTATION.get(call.name, call.name), call.arguments
    if name == "marginal" and (found := _CHAINED.search(inside)):
        name, inside = found[1], f"{inside[: found.start()]}, {inside[found.end() :]}"
    if name not in _FORMS:
        raise InputError(f"{where}: unknown query {quoted(name)}{did_you_mean(name, _FORMS)}")
    parts = [inside] if name == "probability" else inside.split(",")
    arguments = tuple(map(_bare, parts)) if inside.strip() else ()
    of_vector = name in ("cov", "corr") and len(arguments) == 1 and call.index
    if not all(arguments) or (len(arguments) != len(_FORMS[name]) and not of_vector):
        raise InputError(f"{where}: write {name}({', '.join(_FORMS[name])})")
    if name == "median":
        name, arguments = "quantile", (*arguments, "1/2")
    if call.index and name in MARGINAL:
        raise InputError(f"{where}: {name} is of one variable, and takes no index")
    return replace(call, name=name, arguments=arguments)


def _bare(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
