"""Reading files."""

import random
import tempfile
from collections import Counter
from collections.abc import Iterable

from row import Row

from symbayes.files.counts import read_counts_file


def rows(seed: int) -> Iterable[Row]:
    labels = [f"brand {i}" for i in range(7)]
    observations = random.Random(seed).choices(labels, k=10**6)
    file = tempfile.NamedTemporaryFile("w", suffix=".csv")  # noqa: SIM115 (the row keeps it open)
    file.writelines(f"{i},{label}\n" for i, label in enumerate(observations))
    file.flush()
    counts = Counter(observations)
    yield Row(
        "a million observations, one a line",
        lambda: read_counts_file(file.name, labels).counts,
        lambda found: found == counts,
        5,
        500,
    )
