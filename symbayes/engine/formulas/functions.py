"""SymPy's Sum, beta, hyper and appellf1, taught to give exact values at whole numbers.

SymPy leaves a terminating series or beta(2, 3) unevaluated, and attacks a nested sum from the
inside with symbolic summation, which can hang. The subclasses keep their parents' names, which is
how printers and ``lambdify`` recognise them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, TypeAlias

import mpmath
import sympy
from flint import fmpq, fmpz

from symbayes.engine.formulas.tidy import gamma, tidy
from symbayes.engine.integrand import is_count
from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.scalars import Scalar, normal, to_sympy

Point: TypeAlias = dict[sympy.Symbol, int]

# Substitution alone sums a series of up to this many terms; a longer one waits for doit().
_EAGER_RATIONAL_TERMS = 20_000
_EAGER_TERMS_IN_ONE_SYMBOL = 12
# Up to here mpmath adds the terms, and watches for cancellation. Past it, it may give up.
_LONGEST_MPMATH_SERIES = 1000
_MOST_GUARD_BITS = 20_000


class _Exact:
    """Decimals come from the exact value, so cancellation among terms costs no digits."""

    def _eval_evalf(self: Any, prec: int) -> sympy.Expr | None:
        if self.free_symbols:
            return None
        value = self.xreplace({x: sympy.Rational(x) for x in self.atoms(sympy.Float)}).doit()
        if isinstance(value, type(self)):
            return None if isinstance(self, Sum) else super()._eval_evalf(prec)  # type: ignore[misc]
        return value.evalf(prec // 3 + 1)


def _for_lambdify(function: Any, *arguments: Any) -> Any:
    """mpmath's own Appell function loses every digit at a few hundred counts, and says nothing."""
    return function(*arguments)._to_mpmath(mpmath.mp.prec)


class beta(sympy.beta):
    @classmethod
    def eval(cls, x: sympy.Expr, y: sympy.Expr) -> None:
        return None

    def doit(self, **hints: Any) -> sympy.Expr:
        return tidy(self.in_gammas()).doit()

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        # SymPy 1.14 writes the arguments of its own beta as plain text.
        name = r"\operatorname{B}" + ("" if exp is None else f"^{{{exp}}}")
        return name + r"\left({}, {}\right)".format(*map(printer._print, self.args))

    def in_gammas(self) -> sympy.Expr:
        x, y = self.args
        return gamma(x) * gamma(y) / gamma(x + y)


class Held(sympy.UnevaluatedExpr):
    """The base of a power, such as 2^-670, that is worked out only by ``doit``."""

    is_commutative = True

    def _eval_evalf(self, prec: int) -> sympy.Expr:
        return self.args[0]._eval_evalf(prec)


class hyper(_Exact, sympy.hyper):
    @classmethod
    def eval(cls, ap: sympy.Tuple, bq: sympy.Tuple, z: sympy.Expr) -> sympy.Expr | None:
        if z == 0:
            return sympy.S.One
        if _is_short(_last_term(ap), (*ap, *bq, z)):
            return tidy(to_sympy(_series(ap, bq, z)))
        return None

    def doit(self, **hints: Any) -> sympy.Expr:
        if _last_term(self.ap) is None or self.has(sympy.Float):
            return self
        return tidy(to_sympy(_series(self.ap, self.bq, self.argument)))

    @staticmethod
    def _imp_(ap: Sequence[Any], bq: Sequence[Any], z: Any) -> Any:
        if min(map(mpmath.re, ap), default=0) >= -_LONGEST_MPMATH_SERIES:
            return mpmath.hyper(ap, bq, z)
        return _for_lambdify(hyper, ap, bq, z)

    def fdiff(self, argindex: int = 3) -> sympy.Expr:
        return _adopt(super().fdiff(argindex))


class appellf1(_Exact, sympy.appellf1):
    @classmethod
    def eval(cls, *args: sympy.Expr) -> sympy.Expr | None:
        a, b1, b2 = args[:3]
        rows, columns = _last_term([a, b1]), _last_term([a, b2])
        if rows is not None and columns is not None and _is_short(rows * columns + rows, args):
            return _double_series(*args)
        return None

    def doit(self, **hints: Any) -> sympy.Expr:
        if _last_term(self.args[:3]) is None or self.has(sympy.Float):
            return self
        return _double_series(*self.args)

    @staticmethod
    def _imp_(*arguments: Any) -> Any:
        return _for_lambdify(appellf1, *arguments)

    def _eval_mpmath(self) -> tuple[Any, ...]:
        return mpmath.autoprec(mpmath.appellf1), self.args

    def fdiff(self, argindex: int = 5) -> sympy.Expr:
        if argindex < 5:
            raise sympy.core.function.ArgumentIndexError(self, argindex)
        return _adopt(super().fdiff(argindex))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        parts = [printer._print(part) for part in self.args]
        name = "F_{1}" if exp is None else f"F_{{1}}^{{{exp}}}"
        return name + r"\left({}; {}, {}; {}; {}, {}\right)".format(*parts)


class Sum(_Exact, sympy.Sum):
    # SymPy's constructor and free_symbols each rebuild the summand, which is slow in deep nests.
    def __new__(cls, function: Any, *limits: Any, **assumptions: Any) -> sympy.Expr:
        if isinstance(function, cls):
            function, limits = function.function, (*function.limits, *limits)
        arguments = sympy.sympify(function, strict=True), *(sympy.Tuple(*each) for each in limits)
        node = sympy.Expr.__new__(cls, *arguments)
        node.is_commutative = True
        return node

    @property
    def free_symbols(self) -> set[sympy.Symbol]:
        symbols = self.function.free_symbols
        for index, first, last in self.limits:
            symbols = symbols - {index} | first.free_symbols | last.free_symbols
        return symbols

    def doit(self, **hints: Any) -> sympy.Expr:
        """Add the terms, outermost index first. A limit that is not a count leaves the sum."""
        if (floats := self.atoms(sympy.Float)) and not self.free_symbols:
            return self.evalf(mpmath.libmp.prec_to_dps(max(x._prec for x in floats)))
        try:
            unit, rest = _without_units(self, frozenset())
            return tidy(unit * to_sympy(_compile(rest, frozenset())({})))
        except _NotACount:
            return self

    def _mpmathcode(self, printer: Any) -> str:
        *inner, (index, first, last) = self.limits
        term = Sum(self.function, *inner) if inner else self.function
        names = sorted(map(printer._print, term.free_symbols - {index}))
        function = f"lambda {', '.join([printer._print(index), *names])}: {printer._print(term)}"
        arguments = [function, printer._print(first), printer._print(last), *names]
        return f"{printer._module_format(f'{__name__}.sum_in_mpmath')}({', '.join(arguments)})"


def sum_in_mpmath(term: Callable[..., Any], first: Any, last: Any, *arguments: Any) -> Any:
    """What ``lambdify`` calls for a sum: it adds again, with more bits, if the terms cancel."""
    if first != int(first) or last != int(last) or last < first:
        raise InputError(f"this formula is a finite sum, and its limit {last} is not a count")
    guard = 20
    while True:
        with mpmath.extraprec(guard):
            values = [mpmath.mpmathify(x) for x in arguments]
            terms = [term(mpmath.mpf(k), *values) for k in range(int(first), int(last) + 1)]
            total, size = mpmath.fsum(terms), mpmath.fsum(terms, absolute=True)
        if size <= mpmath.ldexp(abs(total), guard - 10) or not mpmath.isfinite(size):
            return +total
        if guard > _MOST_GUARD_BITS:
            raise TooExpensiveError("the terms of this sum cancel too far: use subs() and doit()")
        guard *= 4


class _NotACount(Exception):
    pass


def _adopt(expr: sympy.Expr) -> sympy.Expr:
    ours = {sympy.hyper: hyper, sympy.appellf1: appellf1}
    return expr.replace(lambda e: type(e) in ours, lambda e: ours[type(e)](*e.args))


def _last_term(upper: Sequence[Any]) -> int | None:
    """Where a series with these upper parameters stops, if it does."""
    return min((int(-a) for a in map(normal, upper) if is_count(-a)), default=None)


def _is_short(terms: int | None, arguments: Sequence[sympy.Expr]) -> bool:
    if terms is None or any(part.has(sympy.Float) for part in arguments):
        return False
    symbols = set().union(*(part.free_symbols for part in arguments if not part.is_Rational))
    if all(part.is_Rational for part in arguments):
        return terms <= _EAGER_RATIONAL_TERMS
    return terms <= (_EAGER_TERMS_IN_ONE_SYMBOL if len(symbols) < 2 else 1)


def _series(upper: Sequence[Any], lower: Sequence[Any], z: Any) -> Scalar:
    """A hypergeometric series, by binary splitting if it terminates."""
    upper, lower, z = [normal(a) for a in upper], [normal(b) for b in lower], normal(z)
    last = _last_term(upper)
    if last is None:
        return hyper(list(map(to_sympy, upper)), list(map(to_sympy, lower)), to_sympy(z))

    def split(start: int, stop: int) -> tuple[Scalar, Scalar, Scalar]:
        if stop - start == 1:
            top = prod((a + start for a in upper), start=z)
            return top, prod((b + start for b in lower), start=fmpq(stop)), top
        middle = (start + stop) // 2
        (p, q, t), (r, s, u) = split(start, middle), split(middle, stop)
        return p * r, q * s, t * s + p * u

    if last == 0:
        return fmpq(1)
    _, bottom, top = split(0, last)
    return 1 + top / bottom


def _double_series(*arguments: sympy.Expr) -> sympy.Expr:
    """Appell's F1, as a terminating series of Gauss functions."""
    a, b1, b2, c, x, y = map(normal, arguments)
    if _last_term([a, b1]) is None:
        b1, b2, x, y = b2, b1, y, x
    terms, weight = [], fmpq(1)
    for k in range((_last_term([a, b1]) or 0) + 1):
        terms.append(weight * _series([a + k, b2], [c + k], y))
        weight = weight * (a + k) * (b1 + k) * x / ((c + k) * (k + 1))
    return tidy(to_sympy(_total(terms)))


def _total(terms: Sequence[Scalar]) -> Scalar:
    if all(type(term) is fmpq for term in terms):
        return sum(terms, fmpq(0))
    return sympy.Add(*map(to_sympy, terms))


def _without_units(expr: sympy.Expr, indices: frozenset) -> tuple[sympy.Expr, sympy.Expr]:
    """Gamma(1/3 + k) as Gamma(1/3) times a rational, so that the terms of a sum are rational."""
    if isinstance(expr, Sum):
        unit, rest = _without_units(expr.function, indices.union(expr.variables))
        return unit, Sum(rest, *expr.limits)
    if isinstance(expr, beta):
        return _without_units(expr.in_gammas(), indices)
    if expr.is_Mul:
        units, rests = zip(*(_without_units(part, indices) for part in expr.args), strict=True)
        return sympy.Mul(*units), sympy.Mul(*rests)
    if expr.is_Pow and expr.exp.is_Integer:
        unit, rest = _without_units(expr.base, indices)
        return unit**expr.exp, rest**expr.exp
    if isinstance(expr, sympy.gamma) and expr.free_symbols <= indices:
        start = expr.args[0].as_coeff_Add()[0] % 1
        if start and start.is_Rational and (expr.args[0] - start).is_integer:
            return sympy.gamma(start), sympy.rf(start, expr.args[0] - start, evaluate=False)
    return sympy.S.One, expr


@lru_cache(maxsize=4096)
def _rising(p: int, q: int, length: int) -> fmpq:
    if length < 0:
        return 1 / _rising(p + q * length, q, -length)
    if q == 1:
        return fmpq(fmpz(p).rising(length))
    if length < 2:
        return fmpq(p, q) ** length
    return _rising(p, q, length // 2) * _rising(p + q * (length // 2), q, length - length // 2)


def _rationally(function: type, values: list[fmpq]) -> fmpq | None:
    """The value of a function at rational arguments, where that is rational."""
    x, y = values[0], values[-1]
    if function is sympy.Add:
        return sum(values[1:], x)
    if function is sympy.Mul:
        return prod(values)
    if y.q != 1:
        return None
    if function is sympy.Pow and (x != 0 or y >= 0):
        return x ** int(y)
    if function is sympy.gamma and x > 0:
        return _rising(1, 1, int(x) - 1)
    if function is sympy.rf and x > 0 and x + y > 0:
        return _rising(int(x.p), int(x.q), int(y))
    if function is sympy.binomial and is_count(x) and y >= 0:
        return fmpq(fmpz.bin_uiui(int(x), int(y)))
    return None


def _compile(expr: sympy.Expr, indices: frozenset) -> Callable[[Point], Scalar]:
    """``expr`` as a function of its indices, which works in FLINT while its values are rational."""
    if isinstance(expr, Sum):
        return _compile_sum(expr, indices)
    if expr in indices:
        return lambda point: fmpq(point[expr])
    if expr.is_Atom:
        value = normal(expr)
        return lambda point: value
    if isinstance(expr, hyper):
        upper, lower = ([_compile(part, indices) for part in side] for side in expr.args[:2])
        z = _compile(expr.argument, indices)
        return lambda at: _series([a(at) for a in upper], [b(at) for b in lower], z(at))
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, sympy.Function)):
        return lambda at: normal(expr.subs(at).doit())
    parts, function = [_compile(part, indices) for part in expr.args], expr.func

    def evaluate(point: Point) -> Scalar:
        values = [part(point) for part in parts]
        if all(type(value) is fmpq for value in values):
            result = _rationally(function, values)
            if result is not None:
                return result
        result = function(*map(to_sympy, values))
        return normal(result.doit() if function is appellf1 else result)

    return evaluate


def _compile_sum(expr: Sum, indices: frozenset) -> Callable[[Point], Scalar]:
    *inner, (index, first, last) = expr.limits
    term = _compile(Sum(expr.function, *inner) if inner else expr.function, indices | {index})
    limits = _compile(first, indices), _compile(last, indices)
    needed = list(expr.free_symbols & indices)
    known: dict[tuple[int, ...], Scalar] = {}

    def evaluate(point: Point) -> Scalar:
        # An inner sum is added once for each value of the indices that it mentions.
        key = tuple(point[name] for name in needed)
        if key not in known:
            start, stop = (limit(point) for limit in limits)
            if not (is_count(start) and is_count(stop - start)):
                raise _NotACount
            values = range(int(start), int(stop) + 1)
            known[key] = _total([term(point | {index: k}) for k in values])
        return known[key]

    return evaluate
