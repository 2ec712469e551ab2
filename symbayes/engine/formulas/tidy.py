"""The last step of every symbolic result: cancel what cancels, and factor what is left."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
from flint import fmpq, fmpz

from symbayes.engine.formulas import factored
from symbayes.engine.formulas.factored import Term, multiply, power, primitive
from symbayes.numbers.scalars import normal, to_sympy

# A longer ratio of Gamma functions is shorter as it stands than as a product of linear factors.
_LONGEST_RISE = 1000
_LARGEST_FACTORIAL = 20_000


def tidy(expr: sympy.Expr) -> sympy.Expr:
    """An equal expression whose rational functions are factored and Gamma ratios cancelled.

    It is finite wherever ``expr`` is: no new denominator appears, and no Gamma function gets a
    smaller argument than one it had. Sums and hypergeometric functions are left as they are.
    """
    if expr.is_Atom:
        return expr
    reader = _Reader(expr)
    c, factors = reader.read(expr)
    rest = reader.write((fmpq(1), factors))
    # SymPy would spread the number over the terms.
    spreads = rest.is_Add and c not in (0, 1, -1) and not factored.is_linear(rest)
    return sympy.Mul(to_sympy(c), rest, evaluate=not spreads)


def gamma(argument: sympy.Expr) -> sympy.Expr:
    """SymPy would work out a factorial of any size, though it may be about to cancel."""
    huge = argument.is_Rational and argument > _LARGEST_FACTORIAL
    return sympy.gamma(argument, evaluate=not huge)


def prime_powers(number: sympy.Rational) -> dict[sympy.Expr, int]:
    """So that 4^n / 2^n cancels. A large numerator or denominator is not factored."""
    return {
        sympy.Integer(int(p)): int(e) * sign
        for part, sign in ((number.p, 1), (number.q, -1))
        for p, e in (fmpz(part).factor() if part < 2**64 else [(part, 1)])
    }


def regrouped(powers: dict[sympy.Expr, Any]) -> list[tuple[sympy.Expr, Any]]:
    """Bases and exponents, with the integers that share an exponent multiplied together."""
    numbers: dict[Any, sympy.Expr] = defaultdict(lambda: sympy.S.One)
    others = []
    for base, exponent in powers.items():
        if base.is_Integer and 0 < base < 2**64:
            numbers[exponent] *= base
        else:
            others.append((base, exponent))
    return [*((base, exponent) for exponent, base in numbers.items()), *others]


def _gammas(expr: sympy.Expr) -> Iterator[sympy.Expr]:
    """The arguments of the Gamma functions that arithmetic alone leads to."""
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        for part in expr.args:
            yield from _gammas(part)
    elif isinstance(expr, sympy.gamma) and factored.is_linear(expr.args[0]):
        yield expr.args[0]
    elif isinstance(expr, sympy.rf) and all(map(factored.is_linear, expr.args)):
        yield from (expr.args[0], sympy.Add(*expr.args))


def _anchors(expr: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    """For each argument of Gamma, the least one that lies a modest whole number below it."""
    families = defaultdict(list)
    for argument in set(_gammas(expr)):
        offset, rest = argument.as_coeff_Add()
        families[rest, offset % 1].append(offset)
    anchors = {}
    for (rest, fraction), offsets in families.items():
        # Numbers start from (0, 1], where Gamma(1/2) and Gamma(1) are known.
        anchor = (fraction or sympy.S.One) if rest == 0 and min(offsets) > 0 else min(offsets)
        for offset in sorted(offsets):
            if offset - anchor > (_LARGEST_FACTORIAL if rest == 0 else _LONGEST_RISE):
                anchor = offset
            anchors[rest + offset] = rest + anchor
    return anchors


class _Reader:
    def __init__(self, expr: sympy.Expr) -> None:
        self.anchors = _anchors(expr)
        self.polynomials: set[sympy.Expr] = set()
        self.known: dict[sympy.Expr, Term] = {}

    def read(self, expr: sympy.Expr) -> Term:
        if expr not in self.known:
            self.known[expr] = self._read(expr)
        return self.known[expr]

    def _read(self, expr: sympy.Expr) -> Term:
        if factored.is_linear(expr):
            return self._of_polynomials(primitive(expr))
        if expr.is_Mul:
            return multiply([self.read(part) for part in expr.args])
        if expr.is_Add:
            return self._add([self.read(part) for part in expr.args])
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, sympy.gamma) and expr.args[0] in self.anchors:
            return self._gamma(expr.args[0])
        if isinstance(expr, sympy.rf) and all(map(factored.is_linear, expr.args)):
            start, end = expr.args[0], sympy.Add(*expr.args)
            if start.is_positive:
                return multiply([self._gamma(end), power(self._gamma(start), -1)])
        return fmpq(1), {expr: 1}

    def _of_polynomials(self, term: Term) -> Term:
        self.polynomials.update(term[1])
        return term

    def _gamma(self, argument: sympy.Expr) -> Term:
        anchor = self.anchors[argument]
        steps = range(int(argument - anchor))
        if anchor.is_Rational:
            start = normal(anchor)
            rises = [(start + i, {}) for i in steps]  # type: list[Term]
        else:
            rises = [self.read(anchor + i) for i in steps]
        value = gamma(anchor)
        rest = (fmpq(1), {value: 1}) if isinstance(value, sympy.gamma) else self.read(value)
        return multiply([rest, *rises])

    def _power(self, base: sympy.Expr, exponent: sympy.Expr) -> Term:
        if exponent.is_Integer:
            return power(self.read(base), int(exponent))
        if base.is_Rational and base > 0 and exponent.free_symbols:
            whole, rest = exponent.as_coeff_Add()
            whole, rest = (whole, rest) if whole.is_Integer else (0, exponent)
            return normal(base**whole), {p: rest * e for p, e in prime_powers(base).items()}
        if base.is_number:
            return fmpq(1), {base: exponent}
        # Its sign is unknown, so the base stays whole.
        return fmpq(1), {tidy(base): exponent}

    def _add(self, terms: Sequence[Term]) -> Term:
        """Take out what is common, then add those terms that differ only in polynomials."""
        common = {}
        for base in {base for _, factors in terms for base in factors}:
            exponents = [factors.get(base, 0) for _, factors in terms]
            if all(type(e) is int for e in exponents):
                shared = base in self.polynomials or min(exponents) > 0
                common[base] = min(exponents) if shared else min(max(exponents), 0)
            elif len(set(exponents)) == 1:
                common[base] = exponents[0]
        shared_part = multiply([(fmpq(1), common)])
        groups = defaultdict(list)
        for term in terms:
            c, factors = multiply([term, power(shared_part, -1)])
            plain = {b: e for b, e in factors.items() if b in self.polynomials and type(e) is int}
            plain = {b: e for b, e in plain.items() if e > 0}
            others = frozenset((b, e) for b, e in factors.items() if b not in plain)
            groups[others].append((c, plain))
        parts = [
            multiply([part, (fmpq(1), dict(others))])
            for others, group in groups.items()
            for part in self._add_polynomials(group)
            if part[0] != 0
        ]
        if len(parts) == 1:
            return multiply([shared_part, parts[0]])
        if len(parts) < len(terms) or shared_part[1]:
            # Over one denominator, a sum that did not combine is only longer.
            below = {b: e for b, e in shared_part[1].items() if b in self.polynomials}
            below = {b: e for b, e in below.items() if type(e) is int and e < 0}
            parts = [multiply([part, (fmpq(1), below)]) for part in parts]
            shared_part = multiply([shared_part, power((fmpq(1), below), -1)])
        total = sympy.Add(*map(self.write, parts))
        rest = (normal(total), {}) if total.is_Rational else (fmpq(1), {total: 1})
        return multiply([shared_part, rest])

    def _add_polynomials(self, group: list[Term]) -> list[Term]:
        total = factored.add(group) if len(group) > 1 else None
        if total is None:
            return group
        before = sum(map(factored.length, group))
        symbols = set().union(*(base.free_symbols for base in total[1]))
        if len(symbols) > 2 and factored.length(total) > 1.5 * before + 10:
            return group
        return [self._of_polynomials(total)]

    def write(self, term: Term) -> sympy.Expr:
        c, factors = term[0], dict(term[1])
        gammas = []
        for base in [base for base in factors if isinstance(base, sympy.gamma)]:
            if type(factors[base]) is int and factored.is_linear(base.args[0]):
                count = factors.pop(base)
                sign = 1 if count > 0 else -1
                for _ in range(abs(count)):
                    argument, c = self._absorb(base.args[0], sign, c, factors)
                    gammas.append((argument, sign))
        parts = (base**exponent for base, exponent in regrouped(factors))
        return sympy.Mul(to_sympy(c), *_write_gammas(gammas), *parts)

    def _absorb(
        self, argument: sympy.Expr, sign: int, c: fmpq, factors: dict[sympy.Expr, int]
    ) -> tuple[sympy.Expr, fmpq]:
        """x Gamma(x) is Gamma(x + 1)."""
        while not argument.is_Rational:
            content, bases = self.read(argument)
            (base,) = bases
            if type(factors.get(base)) is not int or factors[base] * sign <= 0:
                break
            factors[base] -= sign
            c /= content**sign
            argument += 1
        return argument, c


def gamma_as_rising(argument: sympy.Expr) -> sympy.Expr:
    """Gamma(n + 4/3) as Gamma(1/3) (1/3)_(n+1), whose second factor is rational at each whole n."""
    start = _fraction(argument)
    if not start or argument.is_Rational:
        return gamma(argument)
    return sympy.gamma(start) * sympy.rf(start, argument - start)


def _fraction(argument: sympy.Expr) -> sympy.Expr:
    """The fractional part, if the symbols may be counts; but SymPy knows Gamma at halves."""
    start = argument.as_coeff_Add()[0] % 1
    real = any(s.is_positive and not s.is_integer for s in argument.free_symbols)
    return start if start.is_Rational and start.q > 2 and not real else sympy.S.Zero


def _write_gammas(gammas: list[tuple[sympy.Expr, int]]) -> Iterator[sympy.Expr]:
    """As rising factorials wherever that leaves no Gamma of a fraction."""
    balance: dict[sympy.Expr, int] = defaultdict(int)
    for argument, sign in gammas:
        balance[_fraction(argument)] += sign
    for argument, sign in gammas:
        cancels = balance[_fraction(argument)] == 0
        yield (gamma_as_rising if cancels else gamma)(argument) ** sign
