"""A structure as tables and as JSON: what `symbayes inspect` prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from symbayes.errors import InputError, TooExpensiveError
from symbayes.numbers.vectors import Frame

if TYPE_CHECKING:
    from symbayes.structure.structure import Structure
    from symbayes.structure.witnesses import Witness

PROPERTIES = (
    "dnh",
    "graphical",
    "decomposable",
    "recursive",
    "quasi_incremental",
    "feasible",
    "identifiable",
    "product_form",
)
_LISTS = ("order", "range_sets", "residuals", "separators", "parents")
_MOST_SHOWN = 40
"""Past this many rows or columns, the tables give only the properties."""


class Report:
    """A question that is past a limit, or that turns on a symbol, is left undecided, with why."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.undecided: dict[str, str] = {}
        self.witnesses: dict[str, Witness | None] = {
            name: self._try(name, lambda name=name: structure.witness(name)) for name in PROPERTIES
        }
        self.dimension = self._try("dimension", lambda: structure.dimension)
        self.simple = self._try("simple_ordering", lambda: structure.simple_ordering)

    def _try(self, name: str, answer: Callable[..., Any]) -> Any:
        try:
            return answer()
        except (TooExpensiveError, InputError) as error:
            self.undecided[name] = str(error)
            return None

    def answers(self) -> dict[str, bool | None]:
        found = {name: witness is None for name, witness in self.witnesses.items()}
        found["simple_ordering"] = self.simple is not None
        return {name: None if name in self.undecided else value for name, value in found.items()}

    def _form(self) -> Any:
        """Lambda in its simplest variables, if it has any and they can be written out."""
        structure = self.structure
        if "product_form" in self.undecided:
            return None
        form = self.simple and structure.simple_form
        form = form or structure.product_form or structure.matrix.parametrization
        return form if form and self._try("lambda", lambda: form.lambdas) else None

    def _frames(self) -> Iterator[Frame]:
        structure = self.structure
        n, m = structure.matrix.table.shape
        why = {name: witness.text for name, witness in self.witnesses.items() if witness}
        why["simple_ordering"] = "" if self.simple else "no order of cliques meets Definition 5.1"
        why |= self.undecided
        words = {True: "yes", False: "no", None: "undecided"}
        rows = (
            (name.replace("_i", "-i").replace("_", " "), words[answer], why.get(name))
            for name, answer in self.answers().items()
        )
        title = f"Z has {n:,} rows and {m:,} columns"
        if self.dimension is not None:
            title += f", and lambda has dimension {self.dimension:,}"
        yield Frame(("property", "holds", "why not"), rows, title)
        if max(n, m / 2) <= _MOST_SHOWN:
            sets = structure.range_sets, structure.separators, structure.residuals
            steps = (
                (row, *(", ".join(each[row]) for each in sets), parent)
                for row, parent in structure.parents.items()
            )
            yield Frame(("row", "range set", "separator", "residual", "parent"), steps)
            if form := self._form():
                yield form.to_frame()

    def to_dict(self) -> dict[str, Any]:
        """Plain data. Exact numbers and formulas are strings."""
        structure, form = self.structure, self._form()
        witnesses = {
            name: {"text": witness.text, "rows": witness.rows, "columns": witness.columns}
            | ({"weights": [*map(str, witness.weights)]} if witness.weights else {})
            for name, witness in self.witnesses.items()
            if witness
        }
        return {
            "rows": structure.row_labels,
            "columns": structure.column_labels,
            "properties": self.answers(),
            "witnesses": witnesses,
            "dimension": self.dimension,
            **{name: getattr(structure, name) for name in _LISTS},
            "cliques": self._try("cliques", lambda: structure.cliques),
            "simple_ordering": self.simple
            and {"cliques": self.simple.cliques, "r_star": self.simple.r_star},
            "lambda": form
            and {
                "order": form.order,
                "blocks": [[*block] for block in form.shares],
                "values": [*map(str, form.lambdas)],
                "conditions": [*map(str, form.conditions)],
            },
            "undecided": self.undecided,
        }

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._frames()))

    def _repr_html_(self) -> str:
        return "".join(frame._repr_html_() for frame in self._frames())
