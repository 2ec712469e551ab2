"""Whether a product of powers of sums of lambdas is integrable on {Z lambda = 1}.

Within a distance s of a face of codimension k, it scales as s^(k + the powers that vanish there).
So it is integrable exactly when that exponent is positive on every face. If it fails on some face,
it fails on the largest face where the same negative powers vanish, so only those are tried.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import and_

from flint import fmpq

from symbayes.errors import TooExpensiveError
from symbayes.structure.peeling import Row
from symbayes.structure.polytope import Polytope

_MOST_FACES = 5_000


def divergence(z: Sequence[Row], powers: Sequence[tuple[Sequence[int], fmpq]]) -> list[int]:
    """The columns that vanish on a face where it diverges.

    None are returned if there is no such face, or if the polytope is too large to find it. The
    engine then meets the integral as it is, and cannot prove a digit of a divergent one.
    """
    try:
        polytope = Polytope(z)
    except TooExpensiveError:
        return []
    zeros = [(reduce(and_, (polytope.zeros[j] for j in columns)), n) for columns, n in powers]
    poles = {face for face, power in zeros if power < 0}
    faces = sorted(poles - {0})
    seen = {0, *faces}
    for face in faces:
        total = sum(power for zero, power in zeros if face & zero == face)
        if total <= -1 and total + polytope.dimension - polytope.face_dimension(face) <= 0:
            return sorted(j for j, zero in polytope.zeros.items() if face & zero == face)
        if len(faces) < _MOST_FACES:
            faces += sorted(smaller := {face & pole for pole in poles} - seen)
            seen |= smaller
    return []
