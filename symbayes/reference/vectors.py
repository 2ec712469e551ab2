"""Test vectors as JSON. Every number is a string, so no reader needs big-number JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from random import Random
from typing import Any

from flint import arb, ctx

from symbayes.errors import InputError
from symbayes.models.dirichlet import Dirichlet
from symbayes.models.polynomial import posterior
from symbayes.numbers.parsing import read_polynomial
from symbayes.numbers.results import decimal_text, exact_text, proven
from symbayes.numbers.scalars import normal, read_rational
from symbayes.numbers.text import did_you_mean, quoted
from symbayes.reference.families import FAMILIES, GRADES, Problem

VERSION = 1
"""Raised whenever the layout, or the vectors of a seed, change."""
DIGITS = 50


def schema() -> str:
    return files(__package__).joinpath("vectors.schema.json").read_text("utf-8")


def reference(seed: int = 0, families: Sequence[str] = (), grades: Sequence[int] = ()) -> str:
    """The JSON text. A vector depends on its seed, family and grade, not on which others are in."""
    for name in families:
        if name not in FAMILIES:
            raise InputError(f"unknown family {quoted(name)}{did_you_mean(name, FAMILIES)}")
    if not set(grades) <= set(GRADES):
        raise InputError(f"grades go from {GRADES[0]} to {GRADES[-1]}")
    vectors = [
        _vector(seed, name, grade)
        for name in FAMILIES
        for grade in GRADES
        if name in (families or FAMILIES) and grade in (grades or GRADES)
    ]
    whole = {"format": "symbayes-reference", "version": VERSION, "seed": str(seed)}
    return json.dumps(whole | {"vectors": vectors}, indent=1) + "\n"


def _vector(seed: int, name: str, grade: int) -> dict[str, Any]:
    family = FAMILIES[name]
    problem = family(Random(f"{seed}/{name}/{grade}"), grade)
    blocks = [
        [{"variable": v, "parameter": str(read_rational(b, v))} for v, b in block.items()]
        for block in problem.blocks
    ]
    return {
        "id": f"{name}-{grade}",
        "family": name,
        "grade": grade,
        "about": family.__doc__,
        "model": {"blocks": blocks, "outcomes": [_polynomial(text) for text in problem.factors]},
        "counts": list(problem.factors.values()),
        "values": list(_values(problem)),
    }


def _polynomial(text: str) -> dict[str, Any]:
    terms = sorted(read_polynomial(text).terms.items())
    return {
        "text": text,
        "terms": [{"coefficient": str(c), "exponents": dict(monomial)} for monomial, c in terms],
    }


def _values(problem: Problem) -> Iterator[dict[str, Any]]:
    post = posterior([Dirichlet(block) for block in problem.blocks], problem.factors)
    constant = normal(post.normalizing_constant())
    yield _value("normalizing_constant", None, constant)
    with ctx.workprec(8 * DIGITS):
        logarithm = proven(arb(constant).log(), DIGITS)
    yield _value("log_normalizing_constant", None, logarithm)
    for of in (*(name for block in problem.blocks for name in block), *problem.asked):
        yield _value("mean", of, post.mean(of))
        yield _value("var", of, post.var(of))
    if problem.mode_of:
        yield _value("mode", problem.mode_of, post.mode(problem.mode_of))


def _value(quantity: str, of: str | None, value: Any) -> dict[str, Any]:
    return {
        "quantity": quantity,
        "of": of and _polynomial(of),
        "exact": exact_text(value),
        "decimal": decimal_text(value, DIGITS),
    }
