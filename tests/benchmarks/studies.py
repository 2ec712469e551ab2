"""What is not a single row: thresholds, and growth with N."""

from functools import partial
from random import Random

import workloads
from peers import exact_peers
from rows_exact import close
from timing import measure

import symbayes as sb


def thresholds(seed):
    """The lead is least on the smallest problems that a peer is slow on, so look exactly there."""
    makers = {
        family: lambda size, family=family: workloads.named(f"{family}_x{round(size)}")
        for family in ("linkage", "crime", "theta", "smooth6", "dense3", "generic4")
    } | {
        shape: lambda size, shape=shape: (
            [1] * len((p := workloads.fresh(Random(f"{seed} {shape}"), shape, size / 2))[0]),
            *p[1:],
        )
        for shape in workloads.SHAPES
    }
    peers = exact_peers([1])
    rivals = [peers[name] for name in peers if name.startswith(("SymPy", "LattE"))]
    for name, make in makers.items():
        line, size = name, 1.0
        for label, tools, slow in (("FLINT", [peers["FLINT"]], 0.1), ("SymPy or LattE", rivals, 1)):
            while size < 1e5 and (theirs := _quickest(tools, make(size), slow)) < slow:
                size = max(size * 1.25, size + 0.6)
            ours = measure(partial(sb.carlson_r, *make(size)), bool, 60).seconds
            line += (
                f"; {label} {theirs:.2g} s at N = {sum(make(size)[2])}, {theirs / ours:.0f} times"
            )
        print(line, flush=True)


def _quickest(tools, problem, slow):
    best = 5 * slow
    for tool in tools:
        if best >= slow:
            best = measure(partial(tool, *problem), bool, best).seconds or best
    return best


def growth(path, limit):
    """Time against N. Each tool goes on until it passes the limit."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, family in zip(panels, ("linkage", "theta", "generic3"), strict=True):
        tools = {
            "symbayes, exact": sb.carlson_r,
            "symbayes, 10 digits": partial(sb.carlson_r, digits=10),
        }
        for label, tool in (tools | exact_peers([1])).items():
            points = []
            for multiple in (round(10 ** (power / 2)) for power in range(13)):
                problem = workloads.named(f"{family}_x{multiple}")
                timing = measure(partial(tool, *problem), partial(_agrees, problem), limit)
                if timing.verdict != "right":
                    break
                points.append((sum(problem[2]), timing.seconds))
            axes.loglog(
                *(zip(*points, strict=True) if points else ([], [])), marker=".", label=label
            )
        axes.set(title=family, xlabel="observations")
    panels[0].set_ylabel("seconds")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=100)


def _agrees(problem, value):
    import sympy

    expected = sympy.Float(sb.carlson_r(*problem, digits=12), 20)
    return close(expected, sympy.sympify(value).evalf(20))
