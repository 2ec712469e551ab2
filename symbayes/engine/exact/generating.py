"""Many variables and small counts, as one coefficient of a generating function, modulo primes.

With independent Gamma variables, E prod l_j^n_j is prod n_j! times the coefficient of t^n in
F = prod_i (1 - L_i)^-b_i, where L_i = sum_j G_ij t_j. With H_i = F / (1 - L_i), Euler's identity
gives each degree of F from the last: degree * F = sum b_i L_i H_i, and H_i = F + L_i H_i.
The cost is prod (n_j + 1) for each variable, form and prime. Primes are independent jobs.

The coefficient times q^2N is an integer, for q the parameters' denominator. Since
|l_j| <= max_i |G_ij| sum g, it is at most q^2N prod max^n_j (b_+)_N / prod n_j! in size, and primes
are taken until their product is past twice that.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil, prod

import numpy as np
from flint import arb, fmpq

from symbayes.engine import cost
from symbayes.engine.exact.forms import Forms
from symbayes.engine.exact.primes import PRIME_BITS, Primes, row_by_row
from symbayes.engine.exact.rings import Array
from symbayes.engine.integrand import Integrand, Product
from symbayes.engine.parallel import elapsed, is_shared_out, spread
from symbayes.engine.plan import Plan
from symbayes.engine.queries import MonomialQueries
from symbayes.engine.request import Request, Value

_METHOD = "generating function"
# A sum of 40 products of a residue and twice one fits a signed word. 2^40 points fit no budget.
_MOST_FORMS = 40
_BATCH_ENTRIES = 4_000_000
_PIECES = 16


def propose(core: Integrand, queries: Sequence[Product], request: Request) -> Iterator[Plan]:
    forms = Forms.of(core) if len(core.factors) <= _MOST_FORMS else None
    if forms is None or sum(forms.powers) >= 2 ** (PRIME_BITS - 2):
        return
    wanted = MonomialQueries(queries)
    asked = [forms.positions(each) for each in wanted.monomials]
    rows: set[tuple[int, ...]] = {(i,) for i in range(len(forms.names))}
    rows.update(each[:length] for each in asked for length in range(1, len(each) + 1))
    chains = sorted(rows, key=lambda chain: (len(chain), chain))
    bits = _bound_bits(forms, len(chains[-1]))
    primes, m = Primes.count_for(bits), len(forms.powers)
    points = cost.real(prod(n + 1 for n in forms.powers))
    widest = points / (1 + sum(n * (n + 2) for n in forms.powers) / 2) ** 0.5
    batch = max(1, min(primes, int(_BATCH_ENTRIES / (widest * (len(chains) + m)))))
    work = points * primes * len(chains) * (m * 9e-10 + 3e-9)
    if is_shared_out(work, request):
        batch = min(batch, ceil(primes / _PIECES))
    each_batch = points * (5e-8 + m * 2e-8) + sum(forms.powers) * (m * 2e-5 + batch * 2e-6)
    seconds = 2e-4 + work + ceil(primes / batch) * each_batch + primes * 3e-5
    size = 24 * points + 40 * widest * (len(chains) + m) * (batch + 1)

    def run() -> list[Value]:
        moduli = Primes.covering(bits, forms.denominator)
        pieces = [
            (forms, chains, Primes(moduli.values[i : i + batch])) for i in range(0, primes, batch)
        ]
        residues = np.hstack(spread(_residues, pieces, seconds, request, _METHOD, size))
        row_of = {chain: i for i, chain in enumerate([*chains, ()])}
        integers = moduli.lift(residues[[row_of[each] for each in asked]].T)
        closed, q = forms.normaliser(), forms.denominator
        closed.times_power(fmpq(q), fmpq(-2 * sum(forms.powers)))
        for n in forms.powers:
            closed.times_gamma(fmpq(n + 1))
        scale = closed.exact()
        values = []
        for chain, integer in zip(asked, integers, strict=True):
            rises = (forms.numerators[i] + q * chain[:at].count(i) for at, i in enumerate(chain))
            values.append(fmpq(integer * prod(rises), forms.raised_total(len(chain))) * scale)
        return wanted.combine(values)

    yield Plan(_METHOD, elapsed(seconds, request), size, run, f"modulo {primes} primes")


def _bound_bits(forms: Forms, degree: int) -> int:
    total, count = fmpq(sum(forms.numerators), forms.denominator) + degree, sum(forms.powers)
    size = arb(total + count).lgamma() - arb(total).lgamma()
    size += 2 * count * arb(forms.denominator).log()
    for column, n in zip(forms.columns, forms.powers, strict=True):
        size += n * arb(max(map(abs, column))).log() - arb(n + 1).lgamma()
    return max(0, int((size / arb(2).log()).upper().ceil().fmpz())) + 1


@row_by_row()
def _residues(forms: Forms, chains: list[tuple[int, ...]], primes: Primes) -> Array:
    """For each prime, the coefficient in F / prod_(i in chain) (1 - L_i), and last that in F."""
    k, q, count = len(forms.names), forms.denominator, len(primes.values)
    residues, reduced = primes.residues, primes.reduced
    entries = np.stack([residues([g[c[-1]] * q * q for c in chains]).T for g in forms.columns], -1)
    parameters = residues(forms.numerators).T[:, :, None]
    row_of = {chain: i for i, chain in enumerate(chains)}
    sizes = np.array(forms.powers)[:, None] + 1
    degrees = np.zeros(1, dtype=np.int32)
    for size in sizes.flat:
        degrees = np.add.outer(degrees, np.arange(size, dtype=np.int32)).ravel()
    strides = len(degrees) // np.cumprod(sizes, axis=0)
    levels = np.split(np.argsort(degrees, kind="stable"), np.cumsum(np.bincount(degrees))[:-1])
    place = np.zeros(len(degrees), dtype=np.intp)
    # A level ends with a zero, which stands for every point outside the box.
    level = np.ones((len(chains), count, 2), dtype=np.int64)
    level[..., -1] = 0
    for degree, points in enumerate(levels[1:], 1):
        place[points] = np.arange(len(points))
        below = np.where(points // strides % sizes > 0, place[points - strides], -1)
        grown = np.zeros((len(chains), count, len(points) + 1), dtype=np.int64)
        for row, old in enumerate(level):
            gathered = old.take(below, axis=1, mode="wrap")
            grown[row, :, :-1] = reduced(np.einsum("pj,pjx->px", entries[row], gathered))
        total = np.zeros_like(grown[0])
        for i in range(0, k, _MOST_FORMS):
            some = slice(i, min(k, i + _MOST_FORMS))
            total = reduced(total + (grown[some] * parameters[some]).sum(axis=0))
        total = reduced(total * np.array([[pow(degree * q, -1, p)] for p in primes.values]))
        # Sums are left unreduced for one step: they stay below twice the prime.
        grown[:k] += total
        for row, chain in enumerate(chains[k:], k):
            grown[row] = reduced(grown[row] + grown[row_of[chain[:-1]]])
        level = grown
    return np.vstack([level[..., 0], total[:, 0]])
