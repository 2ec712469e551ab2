"""Which binomials to expand, so that a core becomes a sum with few indices.

Expanding (g + h)^n costs one index. The reductions then see g and h as factors of their own, and
often close much more than was expanded. The choice depends on a core's shape, not on its numbers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from flint import fmpq

from symbayes.engine.factoring import Homes, blocks_in, dehomogenise, homes_of, is_linear
from symbayes.engine.formulas.series import find_series
from symbayes.engine.integrand import Integrand, is_count
from symbayes.engine.reduction import Reduced
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar

MOST_INDICES = 24
_MOST_TERMS = 2000

# A series hides an index, or Appell's two, so it counts for a little less than they would.
_SERIES_COST, _APPELL_COST = 0.4, 0.9
# How many splits are followed at each depth, and how many reductions the search may spend.
_WIDTHS = (4, 2, 2)
_EFFORT = 400
_MOST_SPLITS, _FEWEST_SPLITS = 40, 6
_COUNT, _NOT_A_COUNT = fmpq(1), fmpq(1, 1009)


class Split(NamedTuple):
    factor: Polynomial
    left: Polynomial
    right: Polynomial

    def apply(self, core: Integrand, index: Scalar, rest: Scalar) -> Integrand:
        others = (each for each in core.factors if each[0] != self.factor)
        return Integrand(core.blocks, (*others, (self.left, index), (self.right, rest)))


def may_be_count(power: Scalar) -> bool:
    if isinstance(power, fmpq):
        return is_count(power)
    whole = power.is_integer is not False and power.as_coeff_Add()[0].is_Integer
    return bool(power.free_symbols and whole and not power.is_negative)


class Search:
    """With ``series``, a hypergeometric function may take the place of the last indices."""

    def __init__(self, series: bool, most: int = MOST_INDICES) -> None:
        self.series, self.most = series, most
        self._effort = _EFFORT
        self._known: dict[Any, tuple[float, Split | None]] = {}

    def split(self, core: Integrand) -> Split | None:
        """The first split of the best formula found; None if the core is one series."""
        cost, split = self._best(_shape(core), 0)
        if cost == inf and not all(may_be_count(n) for _, n in core.factors):
            raise NoExactFormError(
                "the integral has negative or fractional powers, and is no hypergeometric function "
                "that was recognised. Put numbers for the symbols, and ask for digits="
            )
        if cost >= self.most + 1:
            raise TooExpensiveError(
                f"the formula found is a sum over more than {self.most} indices, too large to be "
                "useful. Put numbers for the counts and ask for a value, or use a smaller model"
            )
        return split

    def cost(self, cores: Iterable[Integrand], depth: int = 0) -> float:
        """The number of indices, with a fraction for each series; infinite without a formula."""
        return sum(self._best(_shape(core), depth)[0] for core in cores)

    def _best(self, core: Integrand, depth: int) -> tuple[float, Split | None]:
        key = frozenset(map(frozenset, core.blocks)), frozenset(core.factors)
        if key not in self._known:
            self._known[key] = self._search(core, depth)
        return self._known[key]

    def _search(self, core: Integrand, depth: int) -> tuple[float, Split | None]:
        if (cost := self._series_cost(core)) is not None:
            return cost, None
        likely = sum(len(f.terms) - 1 if is_linear(f) else 3 for f, _ in core.factors)
        terms = _plain_cost(core)
        if depth >= self.most or likely > 3 * (self.most - depth) + 6 or terms > _MOST_TERMS:
            return inf, None
        options = []
        for split in islice(_splits(core), _MOST_SPLITS if self._effort > 0 else _FEWEST_SPLITS):
            self._effort -= 1 + terms // 20
            cores = Reduced(split.apply(core, _COUNT, _COUNT)).cores
            guess = sum(self._series_cost(each) or _plain_cost(each) for each in cores)
            options.append((guess, split, cores))
            if guess == 0:
                break
        options.sort(key=lambda option: option[0])
        best: tuple[float, Split | None] = inf, None
        for _, split, cores in options[: _WIDTHS[depth] if depth < len(_WIDTHS) else 1]:
            cost = 1 + self.cost(cores, depth + 1)
            best = (cost, split) if cost < best[0] else best
            if self._effort <= 0 or best[0] < 2:
                break
        return best

    def _series_cost(self, core: Integrand) -> float | None:
        if self.series and (series := find_series(core)):
            return _APPELL_COST if series.is_appell else _SERIES_COST
        return None


def _shape(core: Integrand) -> Integrand:
    blocks = tuple(dict.fromkeys(block, _COUNT) for block in core.blocks)
    powers = ((f, _COUNT if may_be_count(n) else _NOT_A_COUNT) for f, n in core.factors)
    return Integrand(blocks, tuple(powers))


def _plain_cost(core: Integrand) -> int:
    """The indices that the multinomial theorem would take."""
    return sum(len(f.terms) - 1 for f, _ in core.factors)


def _splits(core: Integrand) -> Iterator[Split]:
    """Ways to write a factor as g + h. The shortest factors come first, and subtraction last."""
    homes = homes_of(core.blocks)
    for factor, power in sorted(core.factors, key=lambda each: len(each[0].terms)):
        if not is_count(power):
            continue
        if not is_linear(factor):
            yield from _mixtures(factor, homes)
        sums = [Polynomial.linear(dict.fromkeys(block, 1)) for block in blocks_in(factor, homes)]
        others = [f for f, _ in core.factors if f != factor]
        seen = {factor, Polynomial({})}
        for left in _parts(factor, [*sums, *others] if is_linear(factor) else others):
            if left not in seen:
                right = factor - left
                seen |= {left, right}
                yield Split(factor, left, right)
        if not is_linear(factor):
            yield from _divisions(factor, others, homes)


def _mixtures(factor: Polynomial, homes: Homes) -> Iterator[Split]:
    """u f_u + v f_v + ..., over a block in which it is linear. Each f may be a short product."""
    for block in blocks_in(factor, homes):
        if factor.degree(block) > 1 or len(factor.terms) <= len(block):
            continue
        slices = []
        for name in block:
            vertex = {other: Polynomial.constant(int(other == name)) for other in block}
            part = factor.substitute(vertex)
            part = part if len(part.terms) < 2 else dehomogenise(part, homes)
            slices += [Polynomial.variable(name) * part] if part else []
        if len(slices) > 1:
            yield Split(factor, slices[0], Polynomial.sum(slices[1:]))


def _divisions(factor: Polynomial, others: list[Polynomial], homes: Homes) -> Iterator[Split]:
    """f = c + q g, for another factor g: how one row's mass depends on the last."""
    candidates = [g for g in others if g.is_rational and g.degree() <= factor.degree()]
    if not factor.is_rational or not candidates:
        return
    names = sorted(homes)
    flat = dehomogenise(factor, homes).to_flint(names)
    for other in candidates:
        divisor = dehomogenise(other, homes).to_flint(names)
        if divisor.is_constant():
            continue
        quotient, remainder = divmod(flat, divisor)
        if remainder.is_constant() and not (remainder.is_zero() or quotient.is_zero()):
            left = Polynomial.from_flint(quotient, names) * other
            yield Split(factor, left, Polynomial.from_flint(remainder, names))


def _parts(factor: Polynomial, others: list[Polynomial]) -> Iterator[Polynomial]:
    terms = factor.terms
    for other in others:
        shared = terms.keys() & other.terms.keys()
        if len(shared) == len(other.terms):
            # As much of the other factor as this one holds.
            shares = [terms[m] / c for m, c in other.terms.items()]
            if all(isinstance(share, fmpq) for share in shares) and min(shares) > 0:
                yield other * min(shares)
        yield Polynomial({m: c for m, c in terms.items() if m in shared})
    for name in sorted(factor.variables):
        yield Polynomial({m: c for m, c in terms.items() if name in dict(m)})
    alike = defaultdict(dict)  # type: dict[Any, dict[Any, Scalar]]
    for monomial, c in terms.items():
        alike[c][monomial] = c
    yield from map(Polynomial, alike.values())
    yield Polynomial(dict([next(iter(terms.items()))]))
