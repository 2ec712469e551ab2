"""Variables that are named without being listed: the table p of a large Z has millions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from symbayes.numbers.polynomial import Polynomial


class Names(Sequence[str]):
    """letter_1, letter_2, ... or, with two sizes, letter_1_1, letter_1_2, ..."""

    def __init__(self, letter: str, *sizes: int) -> None:
        self.letter, self.sizes = letter, sizes

    def __len__(self) -> int:
        return prod(self.sizes)

    def __getitem__(self, position: Any) -> Any:
        position = range(len(self))[position]
        indices = divmod(position, self.sizes[1]) if self.sizes[1:] else (position,)
        return "_".join([self.letter, *(str(index + 1) for index in indices)])

    def __iter__(self) -> Iterator[str]:
        numbers = ([str(k + 1) for k in range(size)] for size in self.sizes)
        return map("_".join, product([self.letter], *numbers))

    def __contains__(self, name: object) -> bool:
        return self.indices(name) is not None

    def indices(self, name: object) -> list[int] | None:
        """Counted from 0."""
        letter, *words = str(name).split("_")
        if letter != self.letter or len(words) != len(self.sizes):
            return None
        if not all(w.isascii() and w.isdigit() and w[0] != "0" and len(w) < 12 for w in words):
            return None
        indices = [int(word) - 1 for word in words]
        return indices if all(map(int.__lt__, indices, self.sizes)) else None


class Variables(Mapping[str, Polynomial]):
    """Each family of names has a function of its indices, called when one is first wanted."""

    def __init__(
        self,
        families: Mapping[Names, Callable[..., Polynomial]],
        known: Mapping[str, Polynomial] | None = None,
    ) -> None:
        self._families, self._known = families, known or {}
        self._made = dict(self._known)

    def __getitem__(self, name: str) -> Polynomial:
        if name not in self._made:
            for names, make in self._families.items():
                if (indices := names.indices(name)) is not None:
                    self._made[name] = make(*indices)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._made or any(name in names for names in self._families)

    def __iter__(self) -> Iterator[str]:
        for names in (*self._families, self._known):
            yield from names

    def __len__(self) -> int:
        return sum(map(len, (*self._families, self._known)))
