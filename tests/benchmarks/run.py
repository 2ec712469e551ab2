"""The benchmark: python tests/benchmarks/run.py [--seed S] [--only TEXT] [--limit SECONDS]"""

import pkgutil
import random
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import click

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent))

import studies  # noqa: E402
import study_cores  # noqa: E402
import study_planner  # noqa: E402
import workloads  # noqa: E402
from peers import flint_expansion  # noqa: E402
from timing import measure  # noqa: E402

import symbayes  # noqa: E402

# The targets are set for a machine on which the baseline needs this long for linkage_x100.
_REFERENCE_SECONDS = 4


def _row_line(row, scale, limit):
    timing = measure(row.run, row.check, 120)
    if timing.verdict != "right":
        return f"{row.name}: {timing.verdict}", False
    target = row.seconds and row.seconds * scale
    met = (not target or timing.seconds <= target) and timing.megabytes <= row.megabytes
    line = f"{row.name}: {timing.seconds:.2g} s, {timing.megabytes:.0f} MB"
    line += f" (target {target:.2g} s)" if target else ""
    line += "" if met else " MISSED"
    for label, peer in row.peers.items() if limit else ():
        theirs = measure(peer, row.check, 120 if label.startswith("PyMC") else limit)
        if theirs.seconds is None:
            line += f"\n    {label}: {theirs.verdict}"
        else:
            lead = theirs.seconds / timing.seconds
            line += (
                f"\n    {label}: {theirs.seconds:.2g} s, {lead:,.{0 if lead >= 10 else 2}f} times"
            )
            line += "" if theirs.verdict == "right" else f", {theirs.verdict}"
    return line, True


@click.command()
@click.option("--seed", type=int, help="For the fresh problems. By default a new one.")
@click.option("--only", default="", help="Rows or studies whose group or name holds this text.")
@click.option("--limit", default=5.0, help="Seconds for each peer (5). 0 leaves the peers out.")
@click.option("--plot", default="growth.png", help="Where the plot of time against N goes.")
def main(seed, only, limit, plot):
    """Exits with 1 if any value of symbayes is wrong."""
    seed = random.randrange(10**6) if seed is None else seed
    for module in pkgutil.walk_packages(symbayes.__path__, "symbayes."):
        if module.name != "symbayes.__main__":
            import_module(module.name)
    symbayes.carlson_r(*workloads.named("theta_x3"))
    baseline = measure(partial(flint_expansion, *workloads.named("linkage_x100")), bool, 60).seconds
    scale = baseline / _REFERENCE_SECONDS
    print(f"seed {seed}; the baseline takes {baseline:.1f} s, so targets are scaled by {scale:.2f}")
    all_right = True
    groups = sorted(HERE.glob("rows_*.py"))
    # Making a group's inputs takes time, so a study or a group that is named runs alone.
    named = [path for path in groups if path.stem == only]
    for path in [] if only.startswith("study ") else named or groups:
        for row in import_module(path.stem).rows(seed):
            if only in f"{path.stem} {row.name}":
                line, right = _row_line(row, scale, limit)
                print(line, flush=True)
                all_right &= right
    for name, study in {
        "study planner": partial(study_planner.planner, seed),
        "study thresholds": partial(studies.thresholds, seed),
        "study cores": study_cores.cores,
        "study growth": partial(studies.growth, plot, limit or 5),
    }.items():
        if only in name:
            study()
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
