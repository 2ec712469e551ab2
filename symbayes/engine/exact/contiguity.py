"""Dense linear forms, by a recurrence that raises one power at a time. The cost is linear in N.

With k independent Gamma variables g, count the coordinates as forms too, and let
U = exp(-sum g) prod l_i^a_i. The state is K_T = int U / prod_(i in T) l_i, for each set T of k - 1
forms. Write d_T(x) for the determinant of T's forms and x. Integration by parts along the line
where T vanishes, and Cramer's rule, give the step that raises a_j:

    d_T(1) K'_T = (L Y)_T,  Y_T = d_T(l_j) K_T,

where L is the Laplacian of the complete complex on the forms, weighted by the new powers a.

Repeating rates and zeros make d_T(1) = 0 for some T. Parts again, with the field w times the line's
direction for any form w, gives (1 + L) (d(w) K') = 0 in those rows. L is similar to a positive
semidefinite matrix, so that system always has one solution.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, count
from math import comb, gcd
from typing import Any

import numpy as np
from flint import fmpq, fmpz, fmpz_mat

from symbayes.engine import cost
from symbayes.engine.closed import product
from symbayes.engine.exact.forms import Forms
from symbayes.engine.exact.rings import Array, objects
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.plan import Plan
from symbayes.engine.queries import MonomialQueries
from symbayes.engine.request import Request, Value

_MOST_STATES = 300_000


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    k, m = sum(map(len, core.blocks)), len(core.factors)
    states = comb(k + m, min(k - 1, m + 1))
    forms = Forms.of(core) if states <= _MOST_STATES else None
    if forms is None:
        return
    wanted = MonomialQueries(queries)
    share = _degenerate_share(forms)
    raises = len({forms.positions(each)[:-1] for each in wanted.monomials}) - 1
    seconds, bits = 1e-4, 0.0
    for phase, power in enumerate([*forms.powers, raises]):
        size, steps = comb(k + min(phase + 1, m), k - 1), cost.real(power)
        typical = bits + steps * forms.bits_per_count / 2 * (phase < m)
        bits += steps * forms.bits_per_count
        solved = share * size
        inner = size if solved or phase == m else comb(k + phase, k - 1)
        each = 2e-5 + inner * (3 * phase + 9) * cost.add(1.5 * typical) * (2 if solved else 1)
        each += solved**3 * 4e-8 + solved**2 * (2e-7 + cost.multiply(typical, 4 * solved))
        setup = size * (k + phase + k * k / 3) * 1.2e-6
        seconds += steps * each + setup * (min(k, raises) if phase == m else 1)
    seconds += (2 + len(wanted.monomials)) * 2 * cost.gcd(bits)
    size_bytes = cost.storage(states * (k + m + raises), bits) + cost.storage(
        (share * states) ** 2, 500
    )
    yield Plan(
        "recurrence in the powers",
        seconds,
        size_bytes,
        lambda: _run(forms, wanted, request),
        f"{states} integrals at a time",
    )


def _determinant(rows: Sequence[Sequence[int]]) -> fmpz:
    return fmpz_mat(list(rows)).det()


def _vectors(forms: Forms) -> list[list[int]]:
    k = len(forms.names)
    return [[int(i == j) for j in range(k)] for i in range(k)] + forms.columns


def _degenerate_share(forms: Forms) -> float:
    """An estimate, from evenly spaced sets, of how many rows need the linear system."""
    vectors, k = _vectors(forms), len(forms.names)
    stride = 1 + comb(len(vectors), k - 1) // 24
    sample = [rows for i, rows in enumerate(combinations(vectors, k - 1)) if i % stride == 0]
    flat = [rows for rows in sample if _determinant([*rows, [1] * k]) == 0]
    return sum(fmpz_mat(list(rows)).rank() == k - 1 for rows in flat) / len(sample)


class _Complex:
    """The sets T among the first forms, in an order that later complexes keep as their start."""

    def __init__(self, vectors: list[list[int]]) -> None:
        self.vectors, k = vectors, len(vectors[0])
        self.sets = sorted(combinations(range(len(vectors)), k - 1), key=lambda s: s[::-1])
        self.index = {each: i for i, each in enumerate(self.sets)}
        faces, cofaces = [], [list[tuple[int, int, int]]() for _ in self.sets]
        for number, larger in enumerate(combinations(range(len(vectors)), k)):
            faces.append([self.index[larger[:i] + larger[i + 1 :]] for i in range(k)])
            for i, face in enumerate(faces[-1]):
                cofaces[face].append((number, larger[i], (-1) ** i))
        self._faces = np.array(faces)
        self._cofaces, self._added, self._signs = np.moveaxis(np.array(cofaces), 2, 0)
        self._determinants: dict[tuple[int, ...], Array] = {}

    def determinants(self, form: Sequence[int], earlier: _Complex | None = None) -> Array:
        key = tuple(form)
        if key not in self._determinants:
            known = list(earlier._determinants.get(key, ())) if earlier else []
            sets = self.sets[len(known) :]
            known += [_determinant([*(self.vectors[i] for i in each), form]) for each in sets]
            self._determinants[key] = objects(known)
        return self._determinants[key]

    def weights(self, powers: Sequence[int]) -> Array:
        return objects([fmpz(power) for power in powers])[self._added] * self._signs

    def laplacian(self, values: Array, weights: Array, rows: Any = slice(None)) -> Array:
        terms = values[self._faces]
        boundary = terms[:, ::2].sum(axis=1) - terms[:, 1::2].sum(axis=1)
        return (boundary[self._cofaces[rows]] * weights[rows]).sum(axis=1)

    @cached_property
    def degenerate(self) -> tuple[Array, Array]:
        """The independent sets with d_T(1) = 0, and d(w) for a form w that none of them spans."""
        k = len(self.vectors[0])
        flat = np.flatnonzero(self.determinants([1] * k) == 0)
        ranks = [fmpz_mat([self.vectors[i] for i in self.sets[row]]).rank() for row in flat]
        rows = flat[np.array(ranks, dtype=int) == k - 1]
        if not len(rows):
            return rows, rows
        candidates = (self.determinants([base**i for i in range(k)]) for base in count(2))
        return rows, next(each for each in candidates if each[rows].all())

    @cached_property
    def _couplings(self) -> list[tuple[int, int, int, int]]:
        """The entries of L among degenerate sets: row, column, whose power, and sign."""
        place = {int(row): i for i, row in enumerate(self.degenerate[0])}
        return [
            (i, place[face], int(added), int(sign) * (-1) ** position)
            for row, i in place.items()
            for larger, added, sign in zip(
                self._cofaces[row], self._added[row], self._signs[row], strict=True
            )
            for position, face in enumerate(self._faces[larger].tolist())
            if face in place
        ]

    def step(
        self, state: Array, form: int, powers: Sequence[int], unit: int, divisor: int
    ) -> Array:
        """Raise one form. ``powers`` are the new ones, in which ``unit`` stands for 1."""
        weights, pivots = self.weights(powers), self.determinants([1] * len(self.vectors[0]))
        state = objects(state.tolist(), len(self.sets))
        right = self.laplacian(state * self.determinants(self.vectors[form]), weights)
        regular = pivots != 0
        state[regular], state[~regular] = right[regular] // (pivots[regular] * divisor), 0
        rows, along = self.degenerate
        if len(rows):
            system = [[unit * (i == j) for j in range(len(rows))] for i in range(len(rows))]
            for i, j, added, sign in self._couplings:
                system[i][j] += sign * powers[added]
            known = self.laplacian(state * along, weights, rows)
            inverse, common = fmpz_mat(system).inv().numer_denom()
            solved = (inverse * fmpz_mat(len(rows), 1, known.tolist())).entries()
            state[rows] = objects(solved) // (along[rows] * -common)
        return state


def _coprime_part(number: int, other: int) -> int:
    while (shared := gcd(number, other)) > 1:
        number //= shared
    return number


def _run(forms: Forms, wanted: MonomialQueries, request: Request) -> list[Value]:
    """K is kept whole: times q for each unit of degree, and over most of each power's factorial."""
    vectors, k, q = _vectors(forms), len(forms.names), forms.denominator
    powers, ones = list(forms.numerators), [1] * k
    current = _Complex(vectors[:k])
    state = objects([fmpz(b) for b in reversed(powers)])
    closed, kept, done = forms.normaliser(), [], 0
    for form, power in enumerate(forms.powers, k):
        earlier, current = current, _Complex(vectors[: form + 1])
        pivots, along = earlier.determinants(ones), earlier.determinants(vectors[form])
        current.determinants(ones, earlier)
        current.determinants(vectors[form], earlier)
        # Without degenerate sets, those that hold the new form are needed only at the end.
        is_short = not len(earlier.degenerate[0])
        weights, pivots = earlier.weights(powers), np.where(pivots == 0, 1, pivots)
        for n in range(1, power + 1):
            divisor = _coprime_part(max(n - 1, 1), q)
            if divisor < n - 1:
                kept.append((n - 1) // divisor)
            if is_short and n < power:
                lifted = state * along
                state = (earlier.laplacian(lifted, weights) + lifted * (q * n)) // (
                    pivots * divisor
                )
            else:
                state = current.step(state, form, [*powers, q * n], q, divisor)
            if n % 64 == 0 or len(state) > 1000:
                request.report("recurrence in the powers", (done + n) / sum(forms.powers))
        powers.append(q * power)
        done += power
        closed.times_gamma(fmpq(power))
    closed.times_power(fmpq(q), fmpq(-done))
    scale = closed.exact() / product(kept)
    corners = [current.index[tuple(j for j in range(k) if j != i)] for i in range(k)]
    states: dict[tuple[int, ...], Array] = {(): state}

    def moment(positions: tuple[int, ...]) -> fmpq:
        for length in range(1, len(positions)):
            if (prefix := positions[:length]) not in states:
                raised = [a + q * prefix.count(i) for i, a in enumerate(powers)]
                states[prefix] = current.step(states[prefix[:-1]], prefix[-1], raised, q, 1)
        last = states[positions[:-1]]
        value = last[corners[positions[-1]]] if positions else last[corners].sum()
        return fmpq(value, forms.raised_total(max(len(positions), 1))) * scale

    return wanted.combine([moment(forms.positions(each)) for each in wanted.monomials])
