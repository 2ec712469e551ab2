"""Seeded problems for other software. Each family holds one thing that breaks programs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

GRADES = (1, 2, 3)


@dataclass(frozen=True)
class Problem:
    """``asked`` are polynomials whose moments are wanted, besides the variables' own."""

    blocks: list[dict[str, Any]]
    factors: dict[str, int]
    asked: tuple[str, ...] = ()
    mode_of: str | None = None


def _count(random: Random, size: int) -> int:
    """From size to twice that. Of Random's methods, only random() is the same in every Python."""
    return size + int(random.random() * (size + 1))


def _counts(random: Random, forms: list[str], size: int) -> dict[str, int]:
    return {form: _count(random, size) for form in forms}


def _uniform(*names: str) -> list[dict[str, Any]]:
    return [{name: 1, f"not_{name}": 1} for name in names]


def conjugate(random: Random, grade: int) -> Problem:
    """A Dirichlet prior and multinomial counts: the posterior is again Dirichlet."""
    names = [f"p{i + 1}" for i in range(2 * grade)]
    prior = {name: f"{_count(random, 2)}/2" for name in names}
    return Problem([prior], _counts(random, names, 4**grade), mode_of="p1")


def censored(random: Random, grade: int) -> Problem:
    """A 2 x 2 table in which some units have only a row or only a column."""
    cells, margins = list("abcd"), ["a + b", "c + d", "a + c", "b + d"]
    counts = _counts(random, cells, 4**grade) | _counts(random, margins, 3**grade)
    return Problem([dict.fromkeys(cells, 1)], counts, ("a*d - b*c",))


def smoothed(random: Random, grade: int) -> Problem:
    """A histogram on a circle under the filter (1, 2, 1)/4: every factor mixes three variables."""
    k = 3 + grade
    forms = [f"(w{(i - 1) % k} + 2*w{i} + w{(i + 1) % k})/4" for i in range(k)]
    return Problem([{f"w{i}": 1 for i in range(k)}], _counts(random, forms, grade), (forms[0],))


def zero_counts(random: Random, grade: int) -> Problem:
    """Categories that were never seen, under a prior whose density is infinite at zero."""
    unseen = [f"z{i + 1}" for i in range(grade)]
    counts = _counts(random, ["a", "b", "b + z1"], 4**grade) | dict.fromkeys(unseen, 0)
    return Problem([dict.fromkeys(["a", "b", *unseen], "1/2")], counts)


def tiny_parameters(random: Random, grade: int) -> Problem:
    """Prior parameters near zero, so that much of the mass is too near an edge for doubles."""
    prior = dict.fromkeys("abc", f"1/{10 ** (2 * grade - 1)}")
    return Problem([prior], _counts(random, ["a", "a + b", "b + c"], 2 + grade))


def underflow(random: Random, grade: int) -> Problem:
    """The genetic linkage model, with so many counts that the likelihood is below 1e-308."""
    return Problem(_uniform("p"), _counts(random, ["1/2 + p/4", "not_p/2", "p/4"], 200 * 2**grade))


def ridge(random: Random, grade: int) -> Problem:
    """Only the product p q is identified, so the maximum is a curve."""
    counts = _counts(random, ["p*q", "not_p + p*not_q"], 5**grade)
    return Problem(_uniform("p", "q"), counts, ("p*q",))


def several_modes(random: Random, grade: int) -> Problem:
    """One of two coins is tossed three times. Swapping the coins gives a second, distant mode."""
    forms = [f"w*p^{h}*not_p^{3 - h} + not_w*q^{h}*not_q^{3 - h}" for h in range(4)]
    counts = _counts(random, forms, grade) | _counts(random, forms[::3], 2 + 4 * grade)
    return Problem(_uniform("w", "p", "q"), counts, ("p*q",))


def boundary_mode(random: Random, grade: int) -> Problem:
    """Randomized response with fewer yeses than the coin alone forces: the mode is at zero."""
    yes = _count(random, 5**grade)
    counts = {"p + not_p/2": yes, "not_p/2": yes + _count(random, 3**grade)}
    return Problem(_uniform("p"), counts, mode_of="p")


FAMILIES: dict[str, Callable[[Random, int], Problem]] = {
    family.__name__.replace("_", "-"): family
    for family in (
        conjugate,
        censored,
        smoothed,
        zero_counts,
        tiny_parameters,
        underflow,
        ridge,
        several_modes,
        boundary_mode,
    )
}
