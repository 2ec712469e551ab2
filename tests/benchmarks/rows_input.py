"""Reading files, and the command line from start to finish."""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from row import Row

from symbayes.files.counts import read_counts_file


def _command(*arguments: str) -> str:
    command = [sys.executable, "-m", "symbayes", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def rows(seed: int) -> Iterable[Row]:
    yield Row("symbayes --help", lambda: _command("--help"), lambda text: "fit" in text, 0.2)
    expected = (Path(__file__).parents[2] / "examples" / "example_4_2.txt").read_text()
    yield Row(
        "symbayes fit, Example 4.2",
        lambda: _command("fit", "example-4.2"),
        lambda text: (
            [w for w in text.split() if w.startswith("0.")]
            == [w for w in expected.split() if w.startswith("0.")]
        ),
        1.2,
    )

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
