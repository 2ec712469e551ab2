"""Binomial sums of a row of Beta weights, in linear time. The last step of a chain meets such rows.

If (p e + q) t_(e+1) = (r e + s) t_e, then the sums o_j = sum_e C(j, e) t_e and their differences
d_j = o_(j+1) - o_j satisfy (p j + q) d_j = (p + r) j d_(j-1) + s o_j.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from flint import fmpq, fmpz, fmpz_mat, fmpz_poly

SHORTEST = 64
"""A Taylor shift is as quick on shorter rows."""
_LONGEST_RATIO_BITS = 512


def binomial_sums(row: Sequence[Any]) -> list[Any] | None:
    """None for other rows. The relation is guessed from four entries, and checked on them all."""
    if len(row) < SHORTEST or not (relation := _guess(row)):
        return None
    p, q, r, s = relation
    sums, difference = [row[0]], fmpz(0)
    for j, (entry, following) in enumerate(pairwise(row)):
        if not (lead := p * j + q) or lead * following != (r * j + s) * entry:
            return None
        difference = ((p + r) * j * difference + s * sums[-1]) // lead
        sums.append(sums[-1] + difference)
    return sums


def _guess(row: Sequence[Any]) -> list[fmpz] | None:
    equations = []
    for e, (entry, following) in enumerate(pairwise(row[:4])):
        if not entry or (ratio := fmpq(following, entry)).height_bits() > _LONGEST_RATIO_BITS:
            return None
        equations.append([e * ratio.p, ratio.p, -e * ratio.q, -ratio.q])
    relation = fmpz_mat(equations).nullspace()[0].transpose().tolist()[0]
    shared = fmpz_poly(relation).content()
    return [each // shared for each in relation]
