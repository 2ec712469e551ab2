"""The step that raises one form's power, in whole numbers or modulo a large one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import gcd
from typing import Any

import numpy as np
from flint import fmpz, fmpz_mat

from symbayes.engine.exact.arrangement import Arrangement
from symbayes.engine.exact.laplacian import Laplacian, weights_of
from symbayes.engine.exact.moduli import Modulus
from symbayes.engine.exact.rings import Array, objects

# Python's own integers are the quicker ones up to this size.
_SMALL_BITS = 1500


class Raising:
    """Between steps the state is K on ``sets``. The last step gives K on the wanted sets."""

    def __init__(
        self,
        arrangement: Arrangement,
        form: int,
        powers: Sequence[int],
        unit: int,
        wanted: Sequence[int],
        is_repeated: bool,
    ) -> None:
        """``powers`` are those before any step, in which ``unit`` stands for 1."""
        self.form, self.unit, present = form, unit, len(powers)
        self.sets, degenerate = split_by_pivot(arrangement, form, present)
        self._powers = list(powers)
        columns = self.sets + degenerate
        self._along = objects([arrangement.along(each, form) for each in self.sets])
        self._rows = list(dict.fromkeys([*self.sets, *wanted] if is_repeated else wanted))
        self._pivots = objects([arrangement.pivot(each) for each in self._rows])
        self._laplacian = Laplacian.of(arrangement, present, self._rows, columns)
        self._zeros = np.zeros(len(degenerate), dtype=object)
        if degenerate:
            self._constraints = Laplacian.of(arrangement, present, degenerate, columns)
            units = np.eye(len(columns), len(degenerate), -len(self.sets), dtype=object)
            self._system = self._constraints(units, self._weights(0)).tolist()

    def _weights(self, raised: int) -> Array:
        powers = self._powers.copy()
        powers[self.form] += self.unit * raised
        return weights_of(powers)

    def divisor(self, count: int) -> int:
        """What step ``count`` takes out: as much of count - 1 as is prime to the unit."""
        number = max(count - 1, 1)
        while (shared := gcd(number, self.unit)) > 1:
            number //= shared
        return number

    def last(self, state: Array, count: int) -> Mapping[int, Any]:
        values = self._laplacian(self._lifted(state, count - 1), self._weights(count))
        return dict(zip(self._rows, values // (self._pivots * self.divisor(count)), strict=True))

    def advance(self, state: Array, counts: range, modulus: Modulus | None = None) -> Array:
        laplacian, pivots = self._laplacian.head(len(state)), self._pivots[: len(state)]
        divide = modulus and modulus.divider(pivots)
        for count in counts:
            if type(state[0]) is int and state[0].bit_length() > _SMALL_BITS:
                state = objects(list(map(fmpz, state)))
            state = laplacian(self._lifted(state, count - 1, modulus), self._weights(count))
            if divide:
                state = divide(state, self.divisor(count))
            else:
                state //= pivots * self.divisor(count)
        return state

    def _lifted(self, state: Array, raised: int, modulus: Modulus | None = None) -> Array:
        """Y, with its degenerate rows solved for."""
        lifted = state * self._along
        if not (size := len(self._zeros)):
            return lifted
        known = self._constraints(np.concatenate((lifted, self._zeros)), self._weights(raised))
        system = fmpz_mat(self._system)
        for i in range(size):
            system[i, i] += self.unit * (raised + 1)
        inverse, common = system.inv().numer_denom()
        solved = objects((inverse * fmpz_mat(size, 1, known.tolist())).entries())
        if modulus:
            modulus.owe(-common)
            return np.concatenate((lifted * -common, solved))
        return np.concatenate((lifted, solved // -common))


def split_by_pivot(
    arrangement: Arrangement, form: int, present: int
) -> tuple[list[int], list[int]]:
    """The regular and the degenerate sets on which raising this form has Y nonzero."""
    sets = arrangement.completed_by(form, present)
    return [s for s in sets if arrangement.pivot(s)], [s for s in sets if not arrangement.pivot(s)]
