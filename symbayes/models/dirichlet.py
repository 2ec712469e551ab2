"""The Dirichlet prior, and the Beta as its case of one variable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symbayes.errors import InputError
from symbayes.numbers.labelled import is_sequence, read_labels, read_vector
from symbayes.numbers.results import exact
from symbayes.numbers.scalars import Scalar, is_negative
from symbayes.numbers.text import quoted, terminal_text
from symbayes.numbers.vectors import Vector


class Dirichlet:
    """``b`` is ``{name: parameter}``, a list in the model's order, or one number for all.

    A zero makes the prior improper, which is allowed where the posterior is proper.
    """

    def __init__(self, b: Any = 1) -> None:
        named = hasattr(b, "items") and type(getattr(b, "index", None)).__name__ != "RangeIndex"
        self.names = read_labels((name for name, _ in b.items()), "Dirichlet") if named else None
        self._is_scalar = not named and not is_sequence(b)
        values = [v for _, v in b.items()] if named else [b] if self._is_scalar else b
        if not len(values):
            raise InputError("Dirichlet: there are no parameters; give one for each category")
        self._labels = self.names or [str(i + 1) for i in range(len(values))]
        self.values = tuple(read_vector(values, self._labels, "Dirichlet"))
        for label, value in zip(self._labels, self.values, strict=True):
            if is_negative(value):
                raise InputError(f"Dirichlet, {label}: the parameter {quoted(value)} is negative")

    def parameters(self, labels: Sequence[Any]) -> list[Scalar]:
        """One for each label, matched by name if the prior has names."""
        given = dict(zip(self.names, self.values, strict=True)) if self.names else self.values
        return read_vector(self.values[0] if self._is_scalar else given, labels, "Dirichlet")

    @property
    def b(self) -> Vector:
        return Vector(self._labels, map(exact, self.values), "b")

    def pdf(self, at: Any = None, of: str = "theta", digits: int | None = None) -> Any:
        """The density at a point or, without one, its formula."""
        from symbayes.models.density import density

        return density(self, at, of, digits)

    def __repr__(self) -> str:
        shown = [
            f"{terminal_text(label)}: {value}" if self.names else str(value)
            for label, value in self.b.items()
        ]
        return f"Dirichlet({', '.join(shown)})"


class Beta(Dirichlet):
    """A block of the one variable ``name``. Write ``1 - name`` for the rest."""

    def __init__(self, name: Any, a: Any = 1, b: Any = 1) -> None:
        self.name = str(name)
        super().__init__({self.name: a, f"1-{self.name}": b})

    def __repr__(self) -> str:
        return f"Beta({self.name!r}, {self.b[0]}, {self.b[1]})"
