"""Theta's conjugate family: Dickey's distribution, and the filtered-variate ones.

All are one thing: theta = G alpha, where alpha has a Dirichlet density times powers of linear
forms. Without the filter G, alpha is theta.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from flint import fmpq

from symbayes.engine.integrand import Integrand, Product
from symbayes.errors import InputError
from symbayes.models.dirichlet import Dirichlet
from symbayes.numbers.labelled import Labels, Table, read_labels, read_matrix, read_vector
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import Scalar, is_negative, normal
from symbayes.numbers.text import quoted
from symbayes.numbers.vectors import Frame, Matrix, Vector
from symbayes.posterior.specification import Layout, Part

Form: TypeAlias = dict[int, Scalar]
"""A linear form: its non-zero coefficients, by position."""


class Conjugate:
    """``labels`` name theta, unless the user gave none. ``filter`` has one form for each theta."""

    def __init__(
        self,
        labels: Sequence[str] | None,
        parameters: Sequence[Scalar],
        powers: Iterable[tuple[Form, Scalar]] = (),
        filter: Sequence[Form] | None = None,
    ) -> None:
        self.labels, self.parameters = labels, tuple(parameters)
        self.powers, self.filter = tuple(powers), filter

    @property
    def size(self) -> int:
        return len(self.parameters if self.filter is None else self.filter)

    @property
    def thetas(self) -> list[str]:
        return [f"theta_{i + 1}" for i in range(self.size)]

    @property
    def alphas(self) -> list[str]:
        if self.filter is None:
            return self.thetas
        return [f"alpha_{i + 1}" for i in range(len(self.parameters))]

    def integrand(self) -> Integrand:
        names = self.alphas
        block = dict(zip(names, self.parameters, strict=True))
        return Integrand((block,), tuple((linear(form, names), n) for form, n in self.powers))

    def variables(self) -> dict[str, Polynomial]:
        """Theta, and any alpha, in the integrand's variables."""
        names = self.alphas
        rows = zip(self.thetas, self.filter or (), strict=False)
        return {theta: linear(row, names) for theta, row in rows} | {
            name: Polynomial.variable(name) for name in names
        }

    def vectors(self) -> dict[str, Layout]:
        alpha = Layout(tuple(self._components), tuple(self.alphas))
        theta = Layout(tuple(self._categories), tuple(self.thetas))
        return {"theta": theta} | ({} if self.filter is None else {"alpha": alpha})

    def filtered(self, form: Form) -> Form:
        """A form in theta, as one in alpha."""
        if self.filter is None:
            return form
        total: Form = {}
        for i, c in form.items():
            for j, entry in self.filter[i].items():
                total[j] = total.get(j, 0) + c * entry
        return {j: normal(total[j]) for j in sorted(total)}

    def pdf(self, at: Any = None, of: str = "theta", digits: int | None = None) -> Any:
        """The density of "theta" or "alpha" at a point, or without one, its formula."""
        from symbayes.models.density import density

        return density(self, at, of, digits)

    @property
    def _categories(self) -> Sequence[str]:
        return self.labels or [str(i + 1) for i in range(self.size)]

    @property
    def _components(self) -> Sequence[str]:
        numbers = [str(i + 1) for i in range(len(self.parameters))]
        return self._categories if self.filter is None else numbers

    @property
    def b(self) -> Vector:
        return Vector(self._components, map(exact, self.parameters), "b")

    @property
    def n(self) -> Vector:
        return Vector(range(1, len(self.powers) + 1), (exact(n) for _, n in self.powers), "n")

    @property
    def forms(self) -> Matrix:
        """One row for each component, and one column for each form."""
        rows = [[_entry(f, i) for f, _ in self.powers] for i in range(len(self.parameters))]
        return Matrix(self._components, self.n.labels, rows)

    @property
    def G(self) -> Matrix:
        """The filter, or in a Dickey distribution the forms."""
        if self.filter is None:
            return self.forms
        rows = [[_entry(row, j) for j in range(len(self.parameters))] for row in self.filter]
        return Matrix(self._categories, self._components, rows, "G")

    def __repr__(self) -> str:
        integrand, variables = self.integrand(), self.variables()
        b = ", ".join(map(str, self.b))
        lines = [f"{theta} = {variables[theta]}" for theta in self.thetas if self.filter]
        rows = [(str(form), str(exact(n))) for form, n in integrand.factors]
        title = f"{'Filtered' * bool(lines)}{'Dickey' if rows else 'Dirichlet'} with b = ({b})"
        head = str(Frame(("form", "power"), rows, title)) if rows else title
        return "\n".join([head, *lines])


class Dickey(Conjugate):
    """Dirichlet(b) times prod_j (sum_i G[i][j] theta_i)^n[j]: a row of G for each category."""

    def __init__(self, b: Any, G: Any, n: Any) -> None:
        table = _nonnegative(G, "G")
        labels = table.row_labels if table.has_row_labels else None
        if isinstance(b, Mapping):
            labels = read_labels(b, "b")
            table = rows_in_order(table, labels, "G")
        super().__init__(labels, _parameters(b, table.row_labels), _powers(table, n, "G"))


class FilteredDirichlet(Conjugate):
    """theta = G alpha with alpha ~ Dirichlet(b). Each column of G sums to 1."""

    def __init__(self, G: Any, b: Any = 1) -> None:
        table = _filter(G)
        labels = table.row_labels if table.has_row_labels else None
        super().__init__(labels, _parameters(b, table.column_labels), (), table.rows)


class FilteredDickey(Conjugate):
    """theta = G alpha with alpha ~ Dickey(b, forms, n)."""

    def __init__(self, G: Any, b: Any, forms: Any, n: Any) -> None:
        table = _filter(G)
        labels = table.row_labels if table.has_row_labels else None
        columns = rows_in_order(_nonnegative(forms, "forms"), table.column_labels, "forms")
        parameters = _parameters(b, table.column_labels)
        super().__init__(labels, parameters, _powers(columns, n, "forms"), table.rows)


def linear(form: Form, names: Sequence[str]) -> Polynomial:
    return Polynomial.linear({names[i]: c for i, c in form.items()})


def _entry(form: Form, position: int) -> Any:
    return exact(form.get(position, fmpq(0)))


def _parameters(b: Any, labels: Sequence[str]) -> list[Scalar]:
    return Dirichlet(dict(zip(labels, read_vector(b, labels, "b"), strict=True))).parameters(labels)


def _nonnegative(matrix: Any, name: str) -> Table:
    table = read_matrix(matrix, name)
    for label, row in zip(table.row_labels, table.rows, strict=True):
        for j, entry in row.items():
            if is_negative(entry):
                place = f"{name}, row {label}, column {table.column_labels[j]}"
                raise InputError(f"{place}: {quoted(entry)} is negative")
    return table


def _filter(G: Any) -> Table:
    table = _nonnegative(G, "G")
    for label, column in zip(table.column_labels, table.transposed().rows, strict=True):
        total = total_of(column.values())
        if total != 1:
            raise InputError(
                f"G, column {label}: the entries sum to {quoted(total)}, not 1. G has a row for "
                'each category; write an entry that has no short decimal as a fraction, like "1/3"'
            )
    return table


def total_of(values: Iterable[Scalar]) -> Scalar:
    total = normal(sum(values, fmpq(0)))
    return total if type(total) is fmpq else normal(total.cancel())


def _powers(table: Table, n: Any, name: str) -> list[tuple[Form, Scalar]]:
    powers = read_vector(n, table.column_labels, "n")
    columns = table.transposed().rows
    for label, column, power in zip(table.column_labels, columns, powers, strict=True):
        if not column and power != 0:
            raise InputError(f"{name}, column {label}: every entry is zero, so there is no density")
    return [(column, n) for column, n in zip(columns, powers, strict=True) if n != 0]


def _order(own: Sequence[str] | None, size: int, labels: Sequence[str], name: str) -> list[int]:
    """For each of ``labels``, its position among a prior's own: by name if it has names."""
    if size != len(labels):
        raise InputError(f"{name} has {size} rows or categories, but {len(labels)} are needed")
    if own is None:
        return list(range(size))
    index = Labels(own)
    # Labels that only count the rows, as pandas' do, need not match.
    counted = list(own) in ([str(i + start) for i in range(size)] for start in (0, 1))
    if counted and any(index.get(label) is None for label in labels):
        return list(range(size))
    return [index.find(label, name) for label in labels]


def rows_in_order(table: Table, labels: Sequence[str], name: str) -> Table:
    own = table.row_labels if table.has_row_labels else None
    rows = tuple(table.rows[i] for i in _order(own, len(table.rows), labels, name))
    return Table(tuple(labels), table.column_labels, rows, True, table.has_column_labels)


def conjugate(prior: Any, labels: Sequence[str]) -> Conjugate:
    """Any prior on theta, with its categories in the order of ``labels``."""
    prior = getattr(prior, "family", prior)
    if isinstance(prior, Mapping) and isinstance(prior.get("theta"), Conjugate | Dirichlet):
        prior = prior["theta"]
    if prior is None or isinstance(prior, Dirichlet):
        return Conjugate(labels, (prior or Dirichlet(1)).parameters(labels))
    if not isinstance(prior, Conjugate):
        raise InputError(
            "theta's prior must be a Dirichlet, Dickey, FilteredDirichlet or FilteredDickey, or an "
            f"earlier posterior of theta, not {quoted(prior)}"
        )
    order = _order(prior.labels, prior.size, labels, "the prior")
    if prior.filter is not None:
        return Conjugate(labels, prior.parameters, prior.powers, [prior.filter[i] for i in order])
    place = {old: new for new, old in enumerate(order)}
    powers = [({place[i]: c for i, c in form.items()}, n) for form, n in prior.powers]
    return Conjugate(labels, [prior.parameters[i] for i in order], powers)


def theta_part(prior: Any, labels: Sequence[str], likelihood: Product) -> Part:
    """The likelihood is in theta_1..k. Under a filter, alpha_1..m are public too."""
    law = conjugate(prior, labels)
    return Part.of_blocks("theta", law.integrand(), law.variables(), likelihood)


def updated(
    prior: Any, labels: Sequence[str], forms: Iterable[Form], counts: Iterable[Scalar]
) -> Dirichlet | Conjugate:
    """The posterior, in its narrowest family, after each form in theta was seen so many times."""
    law = conjugate(prior, labels)
    b, merged = list(law.parameters), dict[tuple[Any, ...], Scalar]()
    seen = ((law.filtered(form), n) for form, n in zip(forms, counts, strict=True) if n != 0)
    for form, n in (*law.powers, *seen):
        (first, c), *others = key = tuple(sorted(form.items()))
        if not others and not is_negative(b[first] + n):
            b[first] = normal(b[first] + n)
        elif len(form) < len(b) or any(entry != c for _, entry in others):
            merged[key] = normal(merged.get(key, 0) + n)
    powers = [(dict(key), n) for key, n in merged.items() if n != 0]
    if law.filter is None and not powers:
        return Dirichlet(dict(zip(labels, b, strict=True)))
    kind = Dickey if law.filter is None else FilteredDickey if powers else FilteredDirichlet
    family = kind.__new__(kind)
    Conjugate.__init__(family, labels, b, powers, law.filter)
    return family
