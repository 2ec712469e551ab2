"""Sparse polynomials in named variables: the form in which models meet the engine.

A model may have thousands of variables and only a few in each term, so terms list their own
variables. Large products are FLINT's work, in a context of just the variables involved.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symbayes.numbers.scalars import Scalar, normal, quick_key, to_sympy

if TYPE_CHECKING:
    import sympy

Monomial: TypeAlias = tuple[tuple[str, int], ...]

_ZERO, _ONE = fmpq(0), fmpq(1)
# Past this many pairs of terms, converting to FLINT and back is the quicker way to multiply.
_FLINT_PAIRS = 400


def multiply_monomials(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    if len(left) == 1:
        left, right = right, left
    if len(right) == 1:
        (name, exponent), at = right[0], bisect_left(left, right[0][:1])
        if at < len(left) and left[at][0] == name:
            return (*left[:at], (name, left[at][1] + exponent), *left[at + 1 :])
        return left[:at] + right + left[at:]
    exponents = dict(left)
    for name, exponent in right:
        exponents[name] = exponents.get(name, 0) + exponent
    return tuple(sorted(exponents.items()))


def raise_monomial(monomial: Monomial, power: int) -> Monomial:
    return monomial if power == 1 else tuple((name, e * power) for name, e in monomial)


@lru_cache(maxsize=1 << 16)
def _monomial(name: str) -> Monomial:
    """Shared, as a large model has each variable in many forms."""
    return ((name, 1),)


def _coefficient(value: Any) -> Scalar:
    value = normal(value)
    return value if type(value) is fmpq else normal(value.expand())


class Polynomial:
    """Immutable. ``terms`` maps each monomial, sorted by name, to its non-zero coefficient."""

    __slots__ = ("_hash", "_variables", "terms")

    def __init__(self, terms: Mapping[Monomial, Any]) -> None:
        self.terms: dict[Monomial, Scalar] = {
            monomial: c
            for monomial, value in terms.items()
            if (c := value if type(value) is fmpq else _coefficient(value))
        }
        self._hash: int | None = None
        self._variables: frozenset[str] | None = None

    @classmethod
    def variable(cls, name: str) -> Polynomial:
        return cls({_monomial(name): _ONE})

    @classmethod
    def constant(cls, value: Any) -> Polynomial:
        return cls({(): value})

    @classmethod
    def linear(cls, coefficients: Mapping[str, Any], constant: Any = _ZERO) -> Polynomial:
        terms = dict(zip(map(_monomial, coefficients), coefficients.values(), strict=True))
        terms[()] = constant
        return cls(terms)

    @classmethod
    def collect(cls, terms: Iterable[tuple[Monomial, Scalar]]) -> Polynomial:
        """The sum of terms, among which a monomial may repeat."""
        total: dict[Monomial, Scalar] = {}
        for monomial, c in terms:
            total[monomial] = total[monomial] + c if monomial in total else c
        return cls(total)

    @classmethod
    def sum(cls, polynomials: Iterable[Polynomial]) -> Polynomial:
        return cls.collect(term for each in polynomials for term in each.terms.items())

    @classmethod
    def from_flint(cls, polynomial: Any, names: Sequence[str]) -> Polynomial:
        """``names`` are sorted, and stand for the generators in order."""
        return cls(
            {
                tuple((name, int(e)) for name, e in zip(names, exponents, strict=True) if e): c
                for exponents, c in polynomial.terms()
            }
        )

    def to_flint(self, names: Sequence[str]) -> fmpq_mpoly:
        """With ``names`` as the generators, in order. Coefficients must be rational."""
        position = {name: i for i, name in enumerate(names)}
        terms = {}
        for monomial, c in self.terms.items():
            exponents = [0] * len(names)
            for name, exponent in monomial:
                exponents[position[name]] = exponent
            terms[tuple(exponents)] = c
        return fmpq_mpoly_ctx.get(("x", len(names)), "lex").from_dict(terms)

    @property
    def variables(self) -> frozenset[str]:
        if self._variables is None:
            self._variables = frozenset([name for monomial in self.terms for name, _ in monomial])
        return self._variables

    @property
    def is_rational(self) -> bool:
        return all(type(c) is fmpq for c in self.terms.values())

    @property
    def constant_term(self) -> Scalar:
        return self.terms.get((), fmpq(0))

    def degree(self, among: Iterable[str] | None = None) -> int:
        """The total degree, in all variables or only in some."""
        names = self.variables if among is None else self.variables.intersection(among)
        return max((sum(e for name, e in m if name in names) for m in self.terms), default=0)

    def derivative(self, variable: str) -> Polynomial:
        return Polynomial(
            {
                tuple((n, e - (n == variable)) for n, e in monomial if (n, e) != (variable, 1)): c
                * exponent
                for monomial, c in self.terms.items()
                if (exponent := dict(monomial).get(variable, 0))
            }
        )

    def substitute(self, values: Mapping[str, Polynomial]) -> Polynomial:
        """Replace variables, all at once. Those not in ``values`` stay."""
        changes = {
            name: value
            for name in self.variables
            if name in values and (value := values[name]).terms != {_monomial(name): _ONE}
        }
        if not changes:
            return self
        parts = []
        for monomial, c in self.terms.items():
            part = Polynomial({tuple(p for p in monomial if p[0] not in changes): c})
            for name, exponent in monomial:
                if name in changes:
                    part *= changes[name] ** exponent
            parts.append(part)
        return parts[0] if len(parts) == 1 else Polynomial.sum(parts)

    def evaluate(
        self, values: Mapping[str, Any], convert: Callable[[Scalar], Any] = lambda c: c
    ) -> Any:
        """The value at a point of any number type, to which ``convert`` takes coefficients."""
        total = convert(fmpq(0))
        for monomial, c in self.terms.items():
            term = convert(c)
            for name, exponent in monomial:
                # Multiplying, as the power of a ball around zero is NaN.
                square = values[name]
                while exponent:
                    exponent, odd = divmod(exponent, 2)
                    term = term * square if odd else term
                    square = square * square if exponent else square
            total = total + term
        return total

    def to_sympy(self) -> sympy.Expr:
        import sympy

        return sympy.Add(
            *(
                sympy.Mul(to_sympy(c), *(sympy.Symbol(name) ** e for name, e in monomial))
                for monomial, c in self.terms.items()
            )
        )

    def __add__(self, other: Any) -> Polynomial:
        return Polynomial.sum((self, _polynomial(other)))

    __radd__ = __add__

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -c for monomial, c in self.terms.items()})

    def __sub__(self, other: Any) -> Polynomial:
        return self + -_polynomial(other)

    def __rsub__(self, other: Any) -> Polynomial:
        return -self + other

    def __mul__(self, other: Any) -> Polynomial:
        if not isinstance(other, Polynomial):
            return Polynomial({monomial: c * other for monomial, c in self.terms.items()})
        sizes = len(self.terms), len(other.terms)
        if sizes == (1, 1):
            [(left, a)], [(right, b)] = self.terms.items(), other.terms.items()
            return Polynomial({multiply_monomials(left, right): a * b})
        large = min(sizes) > 1 and sizes[0] * sizes[1] > _FLINT_PAIRS
        if large and self.is_rational and other.is_rational:
            names = sorted(self.variables | other.variables)
            return Polynomial.from_flint(self.to_flint(names) * other.to_flint(names), names)
        return Polynomial.collect(
            (multiply_monomials(left, right), a * b)
            for left, a in self.terms.items()
            for right, b in other.terms.items()
        )

    __rmul__ = __mul__

    def __pow__(self, exponent: int) -> Polynomial:
        if exponent < 2:
            return self if exponent else Polynomial.constant(1)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Polynomial) and self.terms == other.terms)

    def __hash__(self) -> int:
        if self._hash is None:
            keys = map(quick_key, self.terms.values())
            self._hash = hash(frozenset(zip(self.terms, keys, strict=True)))
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Polynomial, (self.terms,)

    def __str__(self) -> str:
        parts = []
        for monomial, c in self.terms.items():
            names = [(n if n.isidentifier() else f"({n})", e) for n, e in monomial]
            words = [name if e == 1 else f"{name}^{e}" for name, e in names]
            sign, c = (" - ", -c) if type(c) is fmpq and c < 0 else (" + ", c)
            if c != 1 or not words:
                words.insert(0, str(c) if type(c) is fmpq or c.is_Atom else f"({c})")
            parts.append(sign + "*".join(words))
        text = "".join(parts) or " + 0"
        return text[3:] if text[1] == "+" else "-" + text[3:]

    def __repr__(self) -> str:
        return f"Polynomial({self})"


def _polynomial(value: Any) -> Polynomial:
    return value if isinstance(value, Polynomial) else Polynomial.constant(value)
