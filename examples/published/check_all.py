"""Check every published example, and rewrite the table in docs/published.md.

    python examples/published/check_all.py

A claim with the note "reference" is not a published figure. It is a model-computed value, from a
route independent of symbayes, and the run fails if one of them differs.
"""

import sys
from collections import Counter
from pathlib import Path

import symbayes as sb
from symbayes.reference.verdicts import abridged

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent.parent / "docs" / "published.md"
BUDGET = 30
WORDS = {True: "agree", False: "differ", None: "undecided"}
START, END = "<!-- written by check_all.py -->", "<!-- end of check_all.py -->"


def table(header, rows):
    return ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]


def tally(verdicts):
    found = Counter(
        WORDS[v.agrees] + (" by estimate" if v.standard_error is not None else "") for v in verdicts
    )
    return "; ".join(f"{words}: {count}" for words, count in sorted(found.items())) or "none"


def main():
    examples, faults, wrong = [], [], []
    for path in sorted(HERE.glob("*.toml")):
        file = sb.load(path)
        report = sb.verify(file, budget=BUDGET)
        print(report, end="\n\n", flush=True)
        printed = [verdict for verdict in report if verdict.note != "reference"]
        references = [verdict for verdict in report if verdict.note == "reference"]
        examples.append((f"`{path.stem}`", file.source, tally(printed), tally(references)))
        faults += [
            (f"`{path.stem}`", f"`{v.query}`", abridged(v.printed), v.true_value, v.finding)
            for v in printed
            if v.agrees is False
        ]
        wrong += [f"{path.stem}: {v}" for v in references if v.agrees is False]
    if wrong:
        sys.exit("\n".join(["Reference values differ:", *wrong]))
    lines = [
        START,
        "",
        *table(("Example", "Source", "Printed figures", "Reference values"), examples),
        "",
        "## The figures that do not hold",
        "",
        *table(("Example", "Claim", "Printed", "True value", "Verdict"), faults),
        "",
        END,
    ]
    before, _, rest = PAGE.read_text("utf-8").partition(START)
    PAGE.write_text(before + "\n".join(lines) + rest.partition(END)[2], "utf-8")


if __name__ == "__main__":
    main()
