"""The posterior as an explicit mixture of Dirichlet distributions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import comb, prod
from typing import Any, NamedTuple

from flint import fmpq

from symbayes.engine.factoring import homes_of, positive_form
from symbayes.engine.integral import Integral, masses
from symbayes.engine.integrand import Integrand
from symbayes.engine.request import Request
from symbayes.errors import NoExactFormError, TooExpensiveError
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import exact
from symbayes.numbers.vectors import Frame
from symbayes.posterior.distribution import Distribution, PosteriorPiece
from symbayes.posterior.events.changes import absorbed
from symbayes.posterior.events.conditions import variables_of
from symbayes.posterior.events.views import charted
from symbayes.posterior.precision import evaluate

MOST_COMPONENTS = 10_000
_MOST_PRODUCTS = 200_000
_ROWS_SHOWN = 20


class Component(NamedTuple):
    """Independent Dirichlet ``blocks``, in whose variables the model's ``variables`` are given."""

    weight: Any
    blocks: tuple[dict[str, Any], ...]
    variables: Mapping[str, Any]


class Mixture(Sequence[Component]):
    def __init__(self, components: Sequence[Component]) -> None:
        self._components = components

    def __len__(self) -> int:
        return len(self._components)

    def __getitem__(self, index: Any) -> Any:
        return self._components[index]

    def to_frame(self, most: int | None = None) -> Frame:
        """A row for each component: its weight and its parameters."""
        shown = self[:most]
        tables = [{n: b for block in each.blocks for n, b in block.items()} for each in shown]
        names = list(dict.fromkeys(name for table in tables for name in table))
        rows = (
            [str(k), each.weight, *map(table.get, names)]
            for k, (each, table) in enumerate(zip(shown, tables, strict=True), 1)
        )
        notes = [f"... and {len(self) - len(shown):,} more"] * (len(shown) < len(self))
        if any(str(value) != name for name, value in self[0].variables.items()):
            notes.append("Each component's .variables gives the model's variables in these.")
        return Frame(["", "weight", *names], rows, f"Mixture of {len(self):,} Dirichlets", notes)

    def __repr__(self) -> str:
        return str(self.to_frame(_ROWS_SHOWN))

    def _repr_html_(self) -> str:
        return self.to_frame(_ROWS_SHOWN)._repr_html_()


def mixture(distribution: Distribution, of: Any, request: Request) -> Mixture:
    """Of the parts of the posterior that ``of`` depends on."""
    names = variables_of(distribution.select(of).polynomials)
    components: list[tuple[Integral, Mapping[str, Any]]] = []
    for piece in charted(distribution, names or [next(iter(distribution.names))]):
        variables = {name: piece.variables[name].to_sympy() for name in sorted(names)}
        room = MOST_COMPONENTS - len(components)
        components += [(Integral(each), variables) for each in _terms(piece, room)]

    def weights(request: Request) -> list[Any]:
        values = masses([integral for integral, _ in components], request)
        total = sum(values, fmpq(0))
        return [value / total for value in values]

    return Mixture(
        [
            Component(
                weight,
                tuple({n: exact(b) for n, b in block.items()} for block in each.integrand.blocks),
                variables,
            )
            for weight, (each, variables) in zip(
                evaluate(weights, None, request), components, strict=True
            )
        ]
    )


def _terms(piece: PosteriorPiece, room: int) -> Iterator[Integrand]:
    integrand = absorbed(piece.integrand)
    homes = homes_of(integrand.blocks)
    weights = tuple((f, n) for f, n in integrand.factors if not f.variables)
    sums = Integrand(
        (), tuple((positive_form(f, homes), n) for f, n in integrand.factors if f.variables)
    )
    if not sums.is_polynomial:
        raise NoExactFormError(
            "the posterior is not a finite mixture: a sum has a power that is not a whole number. "
            "Use marginal() or sample()"
        )
    whole = Polynomial.constant(1)
    for f, n in sums.factors:
        # A sum to the power n has more than n terms.
        size = _most_terms(f, int(n)) if n < room else room + 1
        if size > room or len(whole.terms) * size > _MOST_PRODUCTS:
            raise _too_many()
        whole = whole * f ** int(n)
        if len(whole.terms) > room:
            raise _too_many()
    for monomial, c in whole.terms.items():
        term = Polynomial({monomial: c}), fmpq(1)
        yield absorbed(Integrand(integrand.blocks, (*weights, term)))


def _most_terms(f: Polynomial, n: int) -> int:
    box = prod(f.degree([name]) * n + 1 for name in f.variables)
    return min(box, comb(n + len(f.terms) - 1, n))


def _too_many() -> TooExpensiveError:
    return TooExpensiveError(
        f"the mixture is too large to list, as it may have more than {MOST_COMPONENTS:,} "
        "components. Use marginal() for one quantity, or sample()"
    )
