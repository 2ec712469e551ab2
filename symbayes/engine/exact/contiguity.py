"""Linear forms, by a recurrence that raises one power at a time. The cost is linear in N.

With k independent Gamma variables g, count the coordinates as forms too, and let
U = exp(-sum g) prod l_i^a_i. The state is K_T = int U / prod_(i in T) l_i, for sets T of k - 1
forms. Write d_T(x) for the determinant of T's forms and x. Integration by parts along the line
where T vanishes, and Cramer's rule, give the step that raises a_j:

    d_T(1) K'_T = (L Y)_T,  Y_T = d_T(l_j) K_T,

where L is the Laplacian of the complex of independent forms, weighted by the new powers a. Only
sets with d_T(l_j) nonzero take part, so zeros in the forms make the step shorter.

Repeating rates and zeros make d_T(1) = 0 for some T. Parts again, with the field l_j times the
line's direction, gives (1 + L) Y = 0 in those rows, at the old powers. L is similar to a positive
semidefinite matrix, so that system always has one solution.

Each K_T is the mean of a polynomial of degree N + 1 in g. If no form has a negative entry, a step
multiplies it by at most max l_j (b_+ + N + 1). That bound lets workers share the steps by moduli.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil, comb
from random import Random
from typing import Any, NamedTuple

from flint import fmpq, fmpz_mat

from symbayes.engine import cost
from symbayes.engine.closed import product
from symbayes.engine.exact.arrangement import Arrangement
from symbayes.engine.exact.forms import Forms
from symbayes.engine.exact.moduli import by_moduli
from symbayes.engine.exact.raising import Raising, split_by_pivot
from symbayes.engine.exact.rings import Array, objects
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.parallel import elapsed, is_shared_out, room_for, workers
from symbayes.engine.plan import Plan
from symbayes.engine.queries import MonomialQueries
from symbayes.engine.request import Request, Value

_METHOD = "recurrence in the powers"
_MOST_STATES = 300_000
# Numbers shorter than this cost mostly the call, which every worker would repeat.
_SHORTEST_SHARED = 6000
_ROUND_SECONDS = 1.5


class _Phase(NamedTuple):
    """What one step costs while one form is raised."""

    fixed: float
    per_bit: float


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    k, m = sum(map(len, core.blocks)), len(core.factors)
    states = comb(k + m, min(k - 1, m + 1))
    forms = Forms.of(core) if states <= _MOST_STATES else None
    if forms is None:
        return
    wanted = MonomialQueries(queries)
    raises = len({forms.positions(each)[:-1] for each in wanted.monomials}) - 1
    seconds, bits, size_bytes, phases = 1e-4, 0.0, 0.0, []
    for done, power in enumerate(forms.powers):
        size, steps = comb(k + done, k - 1), cost.real(power)
        typical = bits + steps * forms.bits_per_count / 2
        bits += steps * forms.bits_per_count
        # Sampling gets a two-hundredth of the time that is at stake.
        at_stake = min(size * (steps * (done + 3) * cost.add(typical) + 1e-5), request.to_beat / m)
        samples = min(200, int(at_stake / 200 / (6e-6 + k * k * 1e-7)))
        live, solved = (size * share for share in _shares(forms, done, samples))
        links = min(done, k - 1)
        calls = live * (3 * links * live / size + 10) + solved * (3 * links + solved + 9)
        # Numbers that no longer fit the cache cost more.
        slowness = min(2.2, 1 + cost.storage(calls, typical) / 1e7)
        fixed = 1e-5 + calls * 7e-8 * slowness + (solved > 0) * 2e-5 + solved**3 * 4e-8
        phase = _Phase(fixed, calls * 5e-12 * slowness)
        phases.append(phase)
        work = steps * (phase.fixed + phase.per_bit * typical)
        is_shared = typical > _SHORTEST_SHARED and forms.is_nonnegative
        seconds += (
            6e-5
            + size * (k + done + 8 * links) * 3.5e-7
            + (elapsed(work, request) if is_shared else work)
        )
        size_bytes = max(size_bytes, cost.storage(calls, bits) + size * (600 + 100 * solved))
    seconds += (raises > 0) * states * (k + m) * 1e-6 + raises * (1e-4 + states * 2e-6)
    seconds += raises * states * cost.add(bits) + (2 + len(wanted.monomials)) * 2 * cost.gcd(bits)
    size_bytes += cost.storage(states * bool(raises) + k * raises, bits)
    moduli = 1
    if forms.is_nonnegative and is_shared_out(seconds, request):
        # Each worker holds all the tables, and so does this process.
        moduli = int(min(workers(request), room_for(size_bytes, request) - 1))
    yield Plan(
        _METHOD,
        seconds,
        size_bytes,
        lambda: _Run(forms, phases, moduli, request).values(wanted),
        f"up to {states} integrals at a time",
    )


def _shares(forms: Forms, done: int, samples: int) -> tuple[float, float]:
    """Estimates of how many sets take part in raising the next form, and need the linear system."""
    if not samples:
        return 1.0, 0.0
    k, rng = len(forms.names), Random(done)
    vectors = [[int(i == j) for j in range(k)] for i in range(k)] + forms.columns[:done]
    live = solved = 0
    for _ in range(samples):
        rows = rng.sample(vectors, k - 1)
        if fmpz_mat([*rows, forms.columns[done]]).det():
            live += 1
            solved += fmpz_mat([*rows, [1] * k]).det() == 0
    return (live + 1) / (samples + 1), solved / (samples + 1)


class _Run:
    """K is kept whole: times q for each unit of degree, and over most of each power's factorial."""

    def __init__(self, forms: Forms, phases: list[_Phase], moduli: int, request: Request) -> None:
        self.forms, self.phases, self.moduli, self.request = forms, phases, moduli, request
        self.arrangement, self.powers = Arrangement(forms.columns), list(forms.numerators)
        self.corners = [(1 << len(self.powers)) - 1 ^ 1 << i for i in range(len(self.powers))]

    def values(self, wanted: MonomialQueries) -> list[Value]:
        forms, q = self.forms, self.forms.denominator
        asked = [forms.positions(each) for each in wanted.monomials]
        # What is raised next, after each run of coordinates.
        following: dict[tuple[int, ...], set[int]] = {(): set()}
        for positions in asked:
            for length in range(1, len(positions)):
                following[positions[: length - 1]].add(positions[length - 1])
                following.setdefault(positions[:length], set())
        state: Mapping[int, Any] = dict(zip(self.corners, self.powers, strict=True))
        closed, kept = forms.normaliser(), []
        for done, power in enumerate(forms.powers):
            form, is_last = len(self.powers), done + 1 == len(forms.powers)
            outputs = self._needed(following[()] if is_last else {form + 1}, form + 1)
            raising = Raising(self.arrangement, form, [*self.powers, 0], q, outputs, power > 1)
            inner = self._repeat(raising, objects([state[each] for each in raising.sets]), done)
            state = raising.last(inner, power)
            self.powers.append(q * power)
            closed.times_gamma(fmpq(power))
            kept += [(n - 1) // raising.divisor(n) for n in range(2, power + 1) if q > 1]
        closed.times_power(fmpq(q), fmpq(-sum(forms.powers)))
        scale = closed.exact() / product(kept)
        states: dict[tuple[int, ...], Mapping[int, Any]] = {(): state}
        for positions in list(following)[1:]:
            earlier, form = positions[:-1], positions[-1]
            powers = [a + q * earlier.count(i) for i, a in enumerate(self.powers)]
            outputs = self._needed(following[positions], len(powers))
            raising = Raising(self.arrangement, form, powers, q, outputs, False)
            before = objects([states[earlier][each] for each in raising.sets])
            states[positions] = raising.last(before, 1)

        def moment(positions: tuple[int, ...]) -> fmpq:
            last = states[positions[:-1]]
            value = sum(last[self.corners[i]] for i in positions[-1:] or range(len(self.corners)))
            return fmpq(value, forms.raised_total(max(len(positions), 1))) * scale

        return wanted.combine(list(map(moment, asked)))

    def _needed(self, raised_next: set[int], present: int) -> list[int]:
        sets = (split_by_pivot(self.arrangement, form, present)[0] for form in raised_next)
        return self.corners + [each for some in sets for each in some]

    def _repeat(self, raising: Raising, state: Array, done: int) -> Array:
        """All steps but the last, in rounds. Each round's moduli are as long as it needs."""
        forms, phase, first = self.forms, self.phases[done], 1
        power, earlier = forms.powers[done], sum(forms.powers[:done])
        while first < power:
            bits = max(each.bit_length() for each in state)
            steps = ceil(_ROUND_SECONDS / (phase.fixed + phase.per_bit * bits))
            counts = range(first, min(power, first + min(steps, max(64, (earlier + first) // 16))))
            advance = partial(raising.advance, counts=counts)
            if self.moduli > 1 and bits > _SHORTEST_SHARED:
                largest, total = max(forms.columns[done]), sum(self.powers)
                growth = product([largest * (total + forms.denominator * n) for n in counts])
                bits += (growth // product(list(map(raising.divisor, counts))) + 1).bit_length()
                state = by_moduli(advance, state, bits, self.moduli, self.request)
            else:
                state = advance(state)
            first = counts.stop
            self.request.report(_METHOD, (earlier + first) / sum(forms.powers))
        return state
