"""One line of the benchmark."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Row:
    """``run`` is timed on a fresh problem, in its own process, with imports done.

    ``check`` gets its result and says whether an independent route agrees. ``peers`` are other
    ways to do the same job, timed beside it and stopped at a limit.
    """

    name: str
    run: Callable[[], Any]
    check: Callable[[Any], bool]
    seconds: float | None = None
    megabytes: float = 2000
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
