"""Polynomials and events on the way in. Text is parsed, and never executed."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from math import comb
from typing import Any, NoReturn

from flint import fmpq

from symbayes import limits
from symbayes.errors import InputError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import DECIMAL, is_sympy, read_number
from symbayes.numbers.text import did_you_mean, quoted

_TOKEN = re.compile(
    rf"(?P<number>{DECIMAL})|(?P<name>[^\W\d²³¹⁰-⁹][^\W²³¹⁰-⁹]*)"
    r"|(?P<sign>\*\*|[<>=!]=|&&|\S)",
)
_SPELLINGS = {
    **dict.fromkeys(["<=", "≤"], "<"),
    **dict.fromkeys([">=", "≥"], ">"),
    **dict.fromkeys(["&&", ",", "and"], "&"),
    **dict.fromkeys(["×", "·"], "*"),
    "**": "^",
    "−": "-",
}
_COEFFICIENT_BITS = limits.NUMBER_DIGITS * 10 // 3


def read_polynomial(
    value: Any, variables: Container[str] | None = None, where: str = ""
) -> Polynomial:
    """From text, SymPy or a number.

    Given ``variables``, any other name in text is an error, and any other SymPy symbol is part
    of a coefficient.
    """
    if isinstance(value, Polynomial):
        return value
    if isinstance(value, str):
        parser = _Parser(value, variables, where)
        return parser.finish(parser.sum())
    if is_sympy(value):
        return _Walker(value, variables, where).read(value)
    return Polynomial.constant(read_number(value, where or "polynomial"))


def read_event(value: Any, variables: Container[str] | None = None) -> list[Polynomial]:
    """The polynomials that are all positive on the event. Weak and strict signs read alike."""
    if isinstance(value, str):
        parser = _Parser(value, variables, "event")
        return parser.finish(parser.conjunction())
    if (isinstance(value, list | tuple) and value) or type(value).__name__ == "And":
        parts = getattr(value, "args", value)
        return [each for part in parts for each in read_event(part, variables)]
    if hasattr(value, "gts"):
        return [read_polynomial(value.gts - value.lts, variables, "event")]
    if type(value).__name__ in ("BooleanTrue", "BooleanFalse"):
        # SymPy decides some inequalities as they are written.
        return [Polynomial.constant(1 if value else -1)]
    raise InputError(f"event: {quoted(value)} is not an inequality; write one like 'p > q'")


class _Arithmetic:
    """Products and powers that are sized up before they are computed."""

    def __init__(self, source: Any, variables: Container[str] | None, where: str) -> None:
        self.source, self.variables, self.where = source, variables, where
        self.work = 0.0
        self.depth = 0

    def fail(self, problem: str) -> NoReturn:
        place, source = f"{self.where}: " if self.where else "", quoted(self.source)
        raise InputError(place + (problem if source in place else f"in {source}, {problem}"))

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            self.fail(f"the nesting is past the limit of {limits.NESTING}")

    def add(self, parts: list[Polynomial]) -> Polynomial:
        if len(parts) == 1:
            return parts[0]
        # Unlike denominators multiply, so the size of a sum is checked as it grows.
        if len(parts) > 2 and sum(map(_bits, parts)) > _COEFFICIENT_BITS:
            parts = [self.add(parts[: len(parts) // 2]), self.add(parts[len(parts) // 2 :])]
        total = Polynomial.sum(parts)
        self._admit(0, 0, _bits(total))
        return total

    def multiply(self, left: Polynomial, right: Polynomial) -> Polynomial:
        degree = left.degree() + right.degree()
        terms = len(left.terms) * len(right.terms)
        width = len(left.variables | right.variables)
        if terms > 1000 and width < 50:
            terms = max(terms // 1000, min(terms, comb(degree + width, width)))
        self._admit(degree, terms * _weight(width), _bits(left) + _bits(right))
        return left * right

    def power(self, base: Polynomial, exponent: Any) -> Polynomial:
        if type(exponent) is not fmpq or exponent.q != 1:
            self.fail("a power is not a whole number, so this is no polynomial")
        n = abs(int(exponent.p))
        if n > _COEFFICIENT_BITS:
            self.fail("a power is past the limit: the result would be too large")
        if exponent < 0:
            base = self.inverse(base)
        degree, size, width = base.degree() * n, len(base.terms), len(base.variables)
        self._admit(degree, 0, 0)
        terms = min(comb(n + size - 1, n), comb(degree + width, width)) if size else 0
        bits = n * (_bits(base) + (size - 1).bit_length())
        self._admit(degree, min(terms, 10**9) * _weight(width), bits)
        if size == 1 and n:
            ((monomial, c),) = base.terms.items()
            return Polynomial({tuple((name, e * n) for name, e in monomial): c**n})
        return base**n

    def inverse(self, divisor: Polynomial) -> Polynomial:
        if divisor.variables:
            self.fail("a variable divides, so this is no polynomial")
        if not divisor:
            self.fail("there is a division by zero")
        return Polynomial.constant(1 / divisor.constant_term)

    def _admit(self, degree: int, terms: float, bits: int) -> None:
        if degree > limits.DEGREE:
            self.fail(f"the degree is past the limit of {limits.DEGREE:,}")
        if bits > _COEFFICIENT_BITS:
            self.fail(f"a coefficient is past the limit of {limits.NUMBER_DIGITS:,} digits")
        # One short term is free: the length of the text already bounds those.
        self.work += max(0.0, terms * (1 + bits / 4000) - 2)
        if self.work > limits.TERMS:
            self.fail(
                f"multiplying out is past the limit of {limits.TERMS:,} terms; "
                "give each factor with its own power"
            )


def _bits(polynomial: Polynomial) -> int:
    rationals = (c for c in polynomial.terms.values() if type(c) is fmpq)
    return max((c.height_bits() - 1 for c in rationals), default=0)


def _weight(width: int) -> float:
    """A term costs more when it is laid out over many variables."""
    return 1 + width / 50


class _Parser(_Arithmetic):
    """Recursive descent. From loose to tight: and, comparisons, sums, products, signs, powers."""

    def __init__(self, text: str, variables: Container[str] | None, where: str) -> None:
        super().__init__(text, variables, where)
        if len(text) > limits.TEXT_LENGTH:
            self.fail(f"the length is past the limit of {limits.TEXT_LENGTH:,} characters")
        self.tokens = _TOKEN.finditer(text)
        self.word = ""
        self.take()

    def take(self) -> str:
        taken, token = self.word, next(self.tokens, None)
        self.word = _SPELLINGS.get(token[0], token[0]) if token else ""
        self.kind = token.lastgroup if token and self.word == token[0] else "sign"
        self.start = token.start() if token else len(self.source)
        return taken

    def expected(self, what: str) -> NoReturn:
        found = f"{quoted(self.word)} at character {self.start + 1}" if self.word else "the end"
        self.fail(f"expected {what} but found {found}")

    def finish(self, result: Any) -> Any:
        if self.word:
            self.expected("an operator (write products with *, and powers with ^)")
        return result

    def conjunction(self) -> list[Polynomial]:
        conditions = self.chain()
        while self.word == "&":
            self.take()
            conditions += self.chain()
        if self.word in ("or", "|"):
            self.fail("'or' is not supported: add the probabilities of disjoint events")
        return conditions

    def chain(self) -> list[Polynomial]:
        if self.word == "(" and self._brackets_an_inequality():
            self.descend()
            self.take()
            conditions = self.conjunction()
            self.close()
            self.depth -= 1
            return conditions
        conditions, left = [], self.sum()
        while self.word in ("<", ">"):
            sign, right = self.take(), self.sum()
            conditions.append(left - right if sign == ">" else right - left)
            left = right
        if not conditions:
            self.expected("< or >")
        return conditions

    def _brackets_an_inequality(self) -> bool:
        depth = 0
        for mark in re.compile("[()<>≤≥]").finditer(self.source, self.start):
            depth += 1 if mark[0] == "(" else -1
            if mark[0] not in "()" or not depth:
                return mark[0] != ")"
            if depth > limits.NESTING:
                break
        return False

    def close(self) -> None:
        if self.word != ")":
            self.expected("')' or an operator (write products with *)")
        self.take()

    def sum(self) -> Polynomial:
        parts = [self.product()]
        while self.word in ("+", "-"):
            parts.append(self.product() if self.take() == "+" else -self.product())
        return self.add(parts)

    def product(self) -> Polynomial:
        result = self.signed()
        while self.word in ("*", "/"):
            factor = self.signed() if self.take() == "*" else self.inverse(self.signed())
            result = self.multiply(result, factor)
        return result

    def signed(self) -> Polynomial:
        self.descend()
        if self.word in ("+", "-"):
            result = self.signed() if self.take() == "+" else -self.signed()
        else:
            result = self.atom()
            if self.word == "^":
                self.take()
                exponent = self.signed()
                result = self.power(result, None if exponent.variables else exponent.constant_term)
        self.depth -= 1
        return result

    def atom(self) -> Polynomial:
        if self.kind == "number":
            number = Polynomial.constant(read_number(self.take(), self.where or "polynomial"))
            self._admit(0, 1, _bits(number))
            return number
        if self.kind == "name":
            name = self.take()
            known = self.variables is None or name in self.variables
            if self.word == "(" and (self.variables is None or not known):
                self.fail(f"{name}(...) is no polynomial; write products with *")
            if not known:
                options = self.variables if isinstance(self.variables, Iterable) else ()
                self.fail(f"{quoted(name)} is not a variable{did_you_mean(name, options)}")
            return Polynomial.variable(name)
        if self.word != "(":
            self.expected("a number, a variable or '('")
        self.take()
        inner = self.sum()
        self.close()
        return inner


class _Walker(_Arithmetic):
    """SymPy's own expansion has no limits, so its trees are walked here."""

    def read(self, node: Any) -> Polynomial:
        self.descend()
        result = self._read(node.as_expr() if node.is_Poly else node)
        self.depth -= 1
        return result

    def _is_variable(self, symbol: Any) -> bool:
        return self.variables is None or symbol.name in self.variables

    def _read(self, node: Any) -> Polynomial:
        if node.is_Symbol and self._is_variable(node):
            return Polynomial.variable(node.name)
        if node.is_Add:
            return self.add([self.read(term) for term in node.args])
        if not any(map(self._is_variable, node.free_symbols)):
            return Polynomial.constant(read_number(node, self.where or "polynomial"))
        if node.is_Mul:
            result, *others = map(self.read, node.args)
            for factor in others:
                result = self.multiply(result, factor)
            return result
        if node.is_Pow:
            return self.power(self.read(node.base), read_number(node.exp, self.where or "power"))
        self.fail(f"{quoted(node)} is no polynomial")
        return None
