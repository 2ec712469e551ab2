"""The number types that one plan can run in: integers and balls here, and ``symbols``.

A ring holds numbers in NumPy object arrays, with one separate scale for a whole array, so that
no loop ever divides or takes a gcd.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from math import inf, lcm
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_poly, ctx, fmpq, fmpz, fmpz_mpoly_ctx, fmpz_poly

from symbayes.engine import cost
from symbayes.engine.closed import GammaProduct
from symbayes.engine.exact import beta_rows, windows
from symbayes.numbers.balls import to_ball
from symbayes.numbers.scalars import Scalar

Array: TypeAlias = np.ndarray[Any, Any]
Scaled: TypeAlias = tuple[Array, Any]
"""Numbers, and the scale that multiplies them all."""

Ratios: TypeAlias = tuple[Sequence[Any], Sequence[Any]]
"""The numerators and denominators of a sequence's term-to-term ratios."""

# Up to this many products, NumPy's loop beats a conversion to FLINT's polynomials.
_FEW_PRODUCTS = 3000
_SHORT_ROW = 250


def objects(items: Sequence[Any], size: int | None = None) -> Array:
    """An object array of exactly ``size`` entries, padded with zeros."""
    array = np.zeros(len(items) if size is None else size, dtype=object)
    array[: len(items)] = np.fromiter(items, dtype=object, count=len(items))[: len(array)]
    return array


class Ring:
    """What all rings can do alike. Subclasses add faster ways."""

    name = ""
    has_convolution = False
    slowness = 1.0
    """How many times more a number costs than an integer of the same bits."""

    def bits(self, exact_bits: float) -> float:
        """The size of a number that would have so many bits as an integer."""
        return exact_bits

    def power_seconds(self, size: float, passes: float, bits: float) -> float:
        return size * passes * cost.add(bits)

    def hankel_seconds(self, width: float, size: float, bits: float) -> float:
        return width * size * 2 * cost.multiply(bits / 2)

    def pascal_seconds(self, width: float, bits: float) -> float:
        return width * width / 2 * cost.add(bits)

    def rounding_seconds(self, left: float, right: float, is_line: bool) -> float:
        """What a product of these lengths costs beyond one of integers. A line has no gaps."""
        return 0.0

    def weighing_seconds(self, bits: float) -> float:
        return 2 * cost.multiply(bits)

    def finishing_seconds(self, bits: float) -> float:
        return 3 * cost.gcd(bits)

    def closing_seconds(self, gammas: GammaProduct) -> float:
        return cost.gcd(gammas.exact_bits() / 4)

    def precision(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def closed(self, gammas: GammaProduct) -> Any:
        return gammas.exact()

    def fraction(self, scalar: Scalar) -> tuple[Any, Any]:
        """A scalar as a numerator in the ring over an integer."""
        raise NotImplementedError

    def scale(self, scalar: Any) -> Any:
        """A scalar as a scale."""
        return fmpq(scalar)

    def progression(self, first: Any, step: int, count: int) -> Sequence[Any]:
        return [first + step * i for i in range(count)]

    def quotient(self, top: Any, bottoms: Sequence[Any]) -> Any:
        """Ring elements as a scale."""
        raise NotImplementedError

    def convolve(self, left: Array, right: Array, size: int) -> Array:
        raise NotImplementedError

    def clear(self, scalars: Iterable[Scalar]) -> tuple[list[Any], int]:
        """Numerators over one common denominator."""
        fractions = [self.fraction(scalar) for scalar in scalars]
        common = lcm(*(int(bottom) for _, bottom in fractions))
        return [top * (common // int(bottom)) for top, bottom in fractions], common

    def sequence(self, ratios: Ratios) -> Scaled:
        """The terms that start at 1 and have these ratios."""
        tops, bottoms = ratios
        one = self.fraction(fmpq(1))[0] ** 0
        rises = np.multiply.accumulate(objects([one, *tops]))
        falls = np.multiply.accumulate(objects([one, *bottoms[::-1]]))[::-1]
        return rises * falls, self.quotient(one, bottoms)

    def power(self, positions: Sequence[int], terms: Sequence[Any], n: int, size: int) -> Array:
        """The coefficients of (sum of term * t^position)^n."""
        values = objects([terms[0] ** 0])
        for _ in range(n):
            grown = np.zeros(len(values) + max(positions), dtype=object)
            for position, term in zip(positions, terms, strict=True):
                grown[position : position + len(values)] += values * objects([term])
            values = grown
        return objects(values.tolist(), size)

    def rising_ratios(self, start: Scalar, count: int) -> Ratios:
        top, bottom = self.fraction(start)
        return self.progression(top, bottom, count), [bottom] * count

    def hankel(self, rows: Array, start: Scalar, size: int) -> Scaled:
        """out[r, k] = sum over a of rows[r, a] * (start)_(a + k)."""
        width = rows.shape[1]
        moments, scale = self.sequence(self.rising_ratios(start, width + size - 2))
        if self.has_convolution and width * size > _FEW_PRODUCTS:
            full = (self.convolve(row[::-1], moments, len(moments)) for row in rows)
            return np.array([row[width - 1 :] for row in full]), scale
        return rows.dot(moments[np.add.outer(np.arange(width), np.arange(size))]), scale

    def pascal(self, rows: Array, transposed: bool) -> Array:
        """out[r, j] = sum over e of rows[r, e] * C(e, j), or C(j, e) if transposed."""
        rows = rows.copy()
        width = rows.shape[1]
        for i in range(1, width):
            if transposed:
                rows[:, i:] = rows[:, i:] + rows[:, i - 1 : -1]
            else:
                low = width - 1 - i
                rows[:, low:-1] = rows[:, low:-1] + rows[:, low + 1 :]
        return rows

    def primitive(self, values: Array) -> Scaled:
        """With any common factor moved to the scale."""
        return values, 1

    def finish(self, value: Any, scale: Any) -> Any:
        return value * scale


class Integers(Ring):
    has_convolution = True

    def power_seconds(self, size: float, passes: float, bits: float) -> float:
        return 0.0

    def hankel_seconds(self, width: float, size: float, bits: float) -> float:
        if width * size <= _FEW_PRODUCTS // 10:
            return super().hankel_seconds(width, size, bits)
        small = 3 * (width + size)
        termwise = (width + size) * (4 * cost.CALL + 2 * cost.multiply(bits, small))
        return termwise + self.pascal_seconds(width, small) + cost.multiply(size * small)

    def pascal_seconds(self, width: float, bits: float) -> float:
        horner = width * width / 2 * (5e-9 + (bits + width / 2) * 5e-12)
        return 4e-6 + min(horner, 5 * cost.multiply(width * (bits + width)))

    def progression(self, first: Any, step: int, count: int) -> Sequence[Any]:
        return range(first, first + step * count, step)

    def fraction(self, scalar: Scalar) -> tuple[Any, Any]:
        return int(scalar.p), int(scalar.q)

    def convolve(self, left: Array, right: Array, size: int) -> Array:
        product = fmpz_poly(left.tolist()).mul_low(fmpz_poly(right.tolist()), size)
        return objects(product.coeffs(), size)

    def sequence(self, ratios: Ratios) -> Scaled:
        """In the smallest integers. Each term comes from the last, so factorials never form."""
        first = term = fmpz(1)
        for top, bottom in zip(*ratios, strict=True):
            term *= top
            shared = term.gcd(bottom)
            term //= shared
            if shared != bottom:
                first *= bottom // shared
        terms = [term := first]
        terms += [term := term * top // bottom for top, bottom in zip(*ratios, strict=True)]
        return objects(terms), fmpq(1, first)

    def power(self, positions: Sequence[int], terms: Sequence[Any], n: int, size: int) -> Array:
        context = fmpz_mpoly_ctx.get(("t", 1), "lex")
        base = context.from_dict({(p,): c for p, c in zip(positions, terms, strict=True)})
        result = base**n
        values = np.zeros(size, dtype=object)
        values[[int(e) for (e,) in result.monoms()]] = objects(result.coeffs())
        return values

    def hankel(self, rows: Array, start: Scalar, size: int) -> Scaled:
        """With w_a = rows[a] (start)_a, out[k] / k! is [t^k] of sum w_a (1 - t)^(-start - a).

        Once their common factor is out, the w_a have O(N) bits, where factorials have N log N.
        """
        width = rows.shape[1]
        if width * size <= _FEW_PRODUCTS // 10:
            return super().hankel(rows, start, size)
        moments, scale = self.sequence(self.rising_ratios(start, width - 1))
        weighted, content = self.primitive(rows * moments)
        tops, bottoms = self.rising_ratios(start + width - 1, size - 1)
        series, series_scale = self.sequence((tops, [q * k for k, q in enumerate(bottoms, 1)]))
        binomials, flip = fmpz_poly(series.tolist()), fmpz_poly([1, -1])
        out = [
            objects(fmpz_poly(row[::-1].tolist())(flip).mul_low(binomials, size).coeffs(), size)
            for row in weighted
        ]
        factorials = np.multiply.accumulate(objects([fmpz(1), *range(1, size)]))
        return np.array(out) * factorials, scale * content * series_scale

    def primitive(self, values: Array) -> Scaled:
        polynomial = fmpz_poly(values.ravel().tolist())
        content = polynomial.content()
        if content < 2:
            return values, fmpq(1)
        reduced = objects((polynomial / content).coeffs(), values.size)
        return reduced.reshape(values.shape), fmpq(content)

    def pascal(self, rows: Array, transposed: bool) -> Array:
        width = rows.shape[1]
        if transposed:
            if len(rows) == 1 and (sums := beta_rows.binomial_sums(rows[0].tolist())):
                return objects(sums).reshape(rows.shape)
            # C(m, j) C(j, e) = C(m, e) C(m - e, m - j), where m is the last index.
            binomials = self.sequence((range(width - 1, 0, -1), range(1, width)))[0]
            return self.pascal((rows * binomials)[:, ::-1], False)[:, ::-1] // binomials
        shift = fmpz_poly([1, 1])
        return np.array([objects(fmpz_poly(r.tolist())(shift).coeffs(), width) for r in rows])


class Balls(Ring):
    """Rounding errors pile up, and ``lost`` bits cancel, so the precision has a margin."""

    name = " in balls"
    has_convolution = True
    slowness = 2.0

    def __init__(self, bits: int, lost: float) -> None:
        self._bits = 2 * bits + 64 + int(min(lost, 1e15))

    def bits(self, exact_bits: float) -> float:
        return self._bits

    def power_seconds(self, size: float, passes: float, bits: float) -> float:
        return 30 * cost.multiply(size * bits)

    def hankel_seconds(self, width: float, size: float, bits: float) -> float:
        plain = super().hankel_seconds(width, size, bits)
        rounding = self.rounding_seconds(width, width + size, False)
        return min(plain, 15 * cost.multiply((width + size) * bits) + rounding)

    def rounding_seconds(self, left: float, right: float, is_line: bool) -> float:
        by_windows = (left + right) * (5e-6 + self._bits * 1e-8) if is_line else inf
        return min(left * right * 4e-9, by_windows)

    def pascal_seconds(self, width: float, bits: float) -> float:
        product = width * 20 * cost.multiply(bits) + 4 * cost.multiply(width * bits)
        return product if width > _SHORT_ROW else super().pascal_seconds(width, bits)

    def pascal(self, rows: Array, transposed: bool) -> Array:
        """C(e, j) = e! / j! / (e - j)!, so this is a product with the exponential series."""
        width = rows.shape[1]
        if width <= _SHORT_ROW:
            return super().pascal(rows, transposed)
        series = self.sequence(([1] * (width - 1), range(1, width)))[0]
        if transposed:
            return np.array([self.convolve(row * series, series, width) / series for row in rows])
        turned = (self.convolve((row / series)[::-1], series, width)[::-1] for row in rows)
        return np.array([row * series for row in turned])

    def closing_seconds(self, gammas: GammaProduct) -> float:
        return len(gammas.gammas) * 300 * cost.multiply(self._bits)

    def precision(self) -> AbstractContextManager[Any]:
        return ctx.workprec(self._bits)

    def closed(self, gammas: GammaProduct) -> Any:
        return gammas.ball()

    def fraction(self, scalar: Scalar) -> tuple[Any, Any]:
        return to_ball(scalar), 1

    def scale(self, scalar: Any) -> Any:
        return to_ball(scalar)

    def convolve(self, left: Array, right: Array, size: int) -> Array:
        return objects(windows.multiply(left.tolist(), right.tolist()), size)

    def sequence(self, ratios: Ratios) -> Scaled:
        terms = [term := arb(1)]
        terms += [term := term * top / bottom for top, bottom in zip(*ratios, strict=True)]
        return objects(terms), arb(1)

    def power(self, positions: Sequence[int], terms: Sequence[Any], n: int, size: int) -> Array:
        base = np.zeros(max(positions) + 1, dtype=object)
        base[list(positions)] = objects(terms)
        return objects((arb_poly(base.tolist()) ** n).coeffs(), size)
