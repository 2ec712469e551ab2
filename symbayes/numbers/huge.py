"""SymPy values that print at any size.

Python refuses to print an integer of more than 4,300 digits. These subclasses equal their plain
twins, and print long numbers through FLINT.
"""

from __future__ import annotations

from typing import Any

import sympy
from flint import fmpz

# Below 640 digits, the lowest value to which Python's limit can be set.
_LONG_BITS = 2000


def _is_long(number: sympy.Rational) -> bool:
    return max(number.p.bit_length(), number.q.bit_length()) > _LONG_BITS


def printable(value: sympy.Expr) -> sympy.Expr:
    if not any(map(_is_long, value.atoms(sympy.Rational))):
        return value
    if value.is_Rational:
        return unfactored(value)
    kind = {sympy.Add: HugeAdd, sympy.Mul: HugeMul, sympy.Pow: HugePow}.get(value.func)
    return _node(kind, value.args) if kind else value


def unfactored(number: sympy.Rational) -> sympy.Rational:
    """The same number, whose roots stay as they are written."""
    return _number(HugeInteger if number.q == 1 else HugeRational, number.p, number.q)


def _number(kind: type, p: int, q: int) -> Any:
    number = sympy.Expr.__new__(kind)
    number.p = p
    if q != 1:
        number.q = q
    return number


def _node(kind: Any, args: tuple[Any, ...]) -> Any:
    node = sympy.Expr.__new__(kind, *args)
    node.is_commutative = True
    return node


def _spelled(number: sympy.Rational) -> sympy.Expr:
    """With symbols that are named by its digits."""
    top, bottom = (sympy.Symbol(str(fmpz(abs(n)))) for n in (number.p, number.q))
    return (-top if number.p < 0 else top) / (1 if number.q == 1 else bottom)


class _Huge(sympy.Expr):
    __slots__ = ()

    @property
    def func(self) -> Any:
        return type(self).__bases__[1]

    def _recipe(self, kind: type) -> tuple[Any, tuple[Any, ...]]:
        if self.is_Rational:
            return _number, (kind, self.p, self.q)
        return _node, (kind, self.args)

    def _plain(self) -> sympy.Expr:
        build, arguments = self._recipe(self.func)
        return build(*arguments)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._recipe(type(self))

    def __eq__(self, other: object) -> bool:
        return bool(self._plain() == (other._plain() if isinstance(other, _Huge) else other))

    def __hash__(self) -> int:
        return hash(self._plain())

    def _print(self, printer: Any, **options: Any) -> Any:
        plain = self._plain()
        long = {n: _spelled(n) for n in plain.atoms(sympy.Rational) if _is_long(n)}
        return printer._print(plain.xreplace(long), **options)

    _sympystr = _latex = _pretty = _print

    def _eval_power(self, exponent: sympy.Expr) -> Any:
        # SymPy factors a number to simplify its root, which takes minutes on these.
        if self.is_Rational and exponent.is_Rational and not exponent.is_Integer:
            return None
        return self._plain()._eval_power(exponent)


class HugeInteger(_Huge, sympy.Integer):
    __slots__ = ()


class HugeRational(_Huge, sympy.Rational):
    __slots__ = ()


class HugeAdd(_Huge, sympy.Add):
    __slots__ = ()


class HugeMul(_Huge, sympy.Mul):
    __slots__ = ()


class HugePow(_Huge, sympy.Pow):
    __slots__ = ()
