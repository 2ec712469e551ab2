"""What a model hands over: independent parts, each a prior and a likelihood, and their names."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.engine.integrand import Integrand, Product
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.scalars import Scalar, normal

Counts: TypeAlias = dict[Hashable, Scalar]


@dataclass(frozen=True)
class Piece:
    """One term of a prior's density, and the public variables as polynomials in its own."""

    integrand: Integrand
    variables: Mapping[str, Polynomial]


@dataclass(frozen=True)
class Chart:
    """One way to write a prior, as a sum of pieces that are built when first needed."""

    variables: Collection[str]
    pieces: Callable[[], Sequence[Piece]]


@dataclass(frozen=True)
class Space:
    """A prior's own space, {x >= 0, each sum c x = 1}, with its unnormalised density there."""

    constraints: tuple[dict[str, Scalar], ...]
    factors: Product
    variables: Mapping[str, Polynomial]


@dataclass(frozen=True, eq=False)
class Part:
    """An independent part of a posterior. A query uses the first chart with all its variables."""

    name: str
    charts: Sequence[Chart]
    space: Callable[[], Space]
    likelihood: Product
    check_prior: Callable[[], None] = lambda: None
    """Raises ImproperError if the prior diverges in a way that only the model can see."""

    @classmethod
    def of_blocks(
        cls,
        name: str,
        integrand: Integrand,
        variables: Mapping[str, Polynomial],
        likelihood: Product,
    ) -> Part:
        """A part whose prior is one integrand, on its own simplices."""

        def space() -> Space:
            kernel = [
                (Polynomial.variable(v), normal(b - 1)) for v, b in integrand.parameters.items()
            ]
            sums = tuple(dict.fromkeys(block, fmpq(1)) for block in integrand.blocks)
            return Space(sums, (*kernel, *integrand.factors), variables)

        chart = Chart(variables, lambda: [Piece(integrand, variables)])
        return cls(name, (chart,), space, likelihood)


@dataclass(frozen=True)
class Layout:
    """The labels and variables of a vector or, row by row, of a table."""

    labels: Sequence[Any]
    variables: Sequence[str]
    column_labels: Sequence[Any] | None = None


@dataclass(frozen=True)
class Specification:
    """``derived`` variables are polynomials in the parts' own. Results print the ``notes``."""

    parts: Sequence[Part]
    derived: Mapping[str, Polynomial] = field(default_factory=dict)
    vectors: Mapping[str, Layout] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Experiment(ABC):
    """A model bound to its priors: all that a posterior needs besides counts. It must pickle."""

    @abstractmethod
    def read(self, counts: Any) -> Counts:
        """A user's counts, keyed so that two readings add."""

    @abstractmethod
    def specify(self, counts: Counts) -> Specification: ...

    @abstractmethod
    def arrangements(self, counts: Counts) -> Sequence[Sequence[Scalar]]:
        """The counts of each multinomial experiment, or an InputError if there are none."""

    @abstractmethod
    def family(self, counts: Counts) -> Any:
        """The posterior, as a member of its conjugate family."""
