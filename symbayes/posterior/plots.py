"""Pictures of a posterior. Users' labels are drawn as they are, never as mathematics."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq

from symbayes.errors import ImproperError, InputError
from symbayes.numbers.labelled import is_sequence, read_counts
from symbayes.numbers.polynomial import Polynomial
from symbayes.numbers.results import is_symbolic
from symbayes.numbers.scalars import read_rational
from symbayes.numbers.text import did_you_mean, quoted, require, terminal_text
from symbayes.posterior import plot_triangle
from symbayes.posterior.plot_values import DRAWS, Curve, Source, is_one, observed_counts
from symbayes.posterior.selection import Selection

if TYPE_CHECKING:
    from symbayes.posterior.posterior import Posterior

KINDS = ("marginals", "histogram", "triangle")
APPROXIMATIONS = {"laplace": ("Laplace", "C1", "x"), "quasi_bayes": ("quasi-Bayes", "C2", "+")}

_MOST_PANELS, _MOST_BINS = 24, 2000
_SECONDS = 8.0


def plot(
    posterior: Posterior,
    of: Any = None,
    ax: Any = None,
    kind: str | None = None,
    level: Any = 0.95,
    prior: bool = True,
    compare: Any = (),
    data: Any = None,
    seed: int = 0,
) -> Any:
    """Returns the figure. ``ax`` is one set of axes, or one for each marginal."""
    chosen = posterior.distribution.select(of)
    size = len(chosen.polynomials)
    kind = ("marginals" if size <= 9 else "histogram") if kind is None else kind
    compare = list(compare) if is_sequence(compare) else [compare]
    for option, given, known in (("kind", [kind], KINDS), ("compare", compare, APPROXIMATIONS)):
        for word in given:
            if not isinstance(word, str) or word not in known:
                raise InputError(f"{option}: {quoted(word)} is unknown{did_you_mean(word, known)}")
    mass = read_rational(level, "level")
    if not 0 < mass < 1:
        raise InputError(f"level must be between 0 and 1, not {quoted(level)}: write 95% as 0.95")
    most = _MOST_PANELS if kind == "marginals" else _MOST_BINS
    if size > most:
        raise InputError(f"this picture shows at most {most:,} quantities: choose some with of=")
    for integral in (
        i for p in posterior.distribution.parts for i in posterior.distribution.integrals(p)
    ):
        if any(map(is_symbolic, integral.integrand.scalars())):
            raise InputError("a picture needs numbers, not symbols: give each symbol a value")
    if kind == "triangle" and not (
        size == 3 and is_one(posterior, Polynomial.sum(chosen.polynomials))
    ):
        raise InputError("a triangle shows three probabilities that sum to 1: choose them with of=")
    require("matplotlib.pyplot", "plot")
    picture = _Picture(posterior, chosen, mass, compare, seed)
    axes = [] if ax is None else list(np.ravel(ax))
    allowed = (0, 1, size) if kind == "marginals" else (0, 1)
    if len(axes) not in allowed or not all(hasattr(each, "plot") for each in axes):
        extra = f", or a list of {size}" if kind == "marginals" and size > 1 else ""
        raise InputError(f"ax must be one set of matplotlib axes{extra}")
    if kind == "marginals":
        return picture.marginals(axes, prior)
    return picture.histogram(axes, data) if kind == "histogram" else picture.triangle(axes)


@dataclass
class _Picture:
    posterior: Posterior
    chosen: Selection
    level: fmpq
    compare: Sequence[str]
    seed: int

    def __post_init__(self) -> None:
        self.forms = list(self.chosen.polynomials)
        self.labels = list(map(terminal_text, self.chosen.labels))
        self.interval = f"{100 * float(self.level):g}% interval"
        self.sources: dict[str, Source] = {}
        self.notes: list[str] = []
        self.approximations = {name: getattr(self.posterior, name)() for name in self.compare}
        self.main = self._source("posterior", self.posterior.distribution)

    def _source(self, name: str, distribution: Any) -> Source:
        seconds = _SECONDS / 2 if self.sources else _SECONDS
        self.sources[name] = Source(distribution, self.posterior.request, seconds, self.seed)
        return self.sources[name]

    def marginals(self, axes: list[Any], prior: bool) -> Any:
        summaries = self.main.summaries(self.forms, self.level, curves=True)
        ranges = [s.curve.x[[0, -1]] if s.curve else (s.mean, s.mean) for s in summaries]
        beside = self._other_curves(ranges, prior)
        size, own = len(self.forms), not axes
        if own:
            across = 2 if size == 4 else min(size, 3 if size <= 9 else 4)
            down = -(-size // across)
            figure = _figure(max(3.2 * across, 5.6), 2.2 * down + 1.1)
            axes = [figure.add_subplot(down, across, k + 1) for k in range(size)]
        shared = len(axes) < size
        for k, (label, name, summary) in enumerate(
            zip(self.labels, self.chosen.layout.variables, summaries, strict=True)
        ):
            ax, colour = (axes[0], f"C{k}") if shared else (axes[k], "C0")
            title = label if shared else "posterior"
            if summary.curve is None:
                ax.axvline(summary.mean, color=colour, label=title)
            else:
                ax.plot(*summary.curve, color=colour, label=title)
                _shade(ax, summary.curve, summary.lower, summary.upper, colour, self.interval)
            for other, (curves, style) in beside.items():
                if curves[k] is not None:
                    ax.plot(
                        *curves[k], label=other, **style | ({"color": colour} if shared else {})
                    )
            name = terminal_text(name)
            text = name if name == label or name.endswith(f"_{label}") else f"{name}: {label}"
            ax.set_xlabel(terminal_text(self.chosen.name) if shared else text, parse_math=False)
            ax.set_ylabel("density")
            # Narrow posteriors have long tick labels.
            ax.locator_params(nbins=4 if shared or np.ptp(ranges[k]) > 0.01 else 2)
        for ax in axes:
            ax.set_ylim(bottom=0)
        return self._finish(axes, own)

    def _other_curves(self, ranges: list[Any], prior: bool) -> dict[str, tuple[list[Any], dict]]:
        found: dict[str, tuple[list[Any], dict]] = {}
        if prior and any(count != 0 for count in self.posterior.counts.values()):
            try:
                source = self._source("prior", self.posterior.prior.distribution)
                found["prior"] = source.curves(self.forms, ranges), {"color": "0.45", "ls": ":"}
            except ImproperError:
                self.notes.append("the prior is improper")
        for name, approximation in self.approximations.items():
            label, colour, _ = APPROXIMATIONS[name]
            if name == "laplace":
                moments = approximation.mean(self.forms), approximation.sd(self.forms)
                curves = list(map(_normal_curve, *moments, ranges))
            else:
                curves = self._source(label, approximation.distribution).curves(self.forms, ranges)
            found[label] = curves, {"color": colour, "ls": "--" if name == "laplace" else "-."}
        return found

    def histogram(self, axes: list[Any], data: Any) -> Any:
        if data is None:
            counts = observed_counts(self.posterior, self.chosen)
        else:
            counts = [float(n) for n in read_counts(data, self.chosen.labels, "data", True)]
        summaries = self.main.summaries(self.forms, self.level, curves=False)
        mean, lower, upper = np.array([each[:3] for each in summaries]).T
        (ax,) = axes or [_figure(7.5, 4).add_subplot()]
        x = np.arange(len(mean))
        if counts and sum(counts):
            label = f"shares of {sum(counts):,.10g} observations"
            ax.bar(x, np.array(counts) / sum(counts), 0.92, color="0.82", label=label)
        edges = np.arange(len(x) + 1) - 0.5
        ax.stairs(
            upper, edges, baseline=lower, fill=True, color="C0", alpha=0.25, label=self.interval
        )
        ax.plot(x, mean, ".-", color="C0", label="posterior mean")
        for name, approximation in self.approximations.items():
            label, colour, marker = APPROXIMATIONS[name]
            ax.plot(x, list(approximation.mean(self.forms)), marker, color=colour, label=label)
        ticks = x[:: -(-len(x) // 20)]
        long = sum(len(self.labels[k]) + 1 for k in ticks) > 70
        slant = {"rotation": 45, "ha": "right"} if long else {}
        ax.set_xticks(ticks, [self.labels[k] for k in ticks], parse_math=False, **slant)
        ax.set_ylabel(terminal_text(self.chosen.name), parse_math=False)
        return self._finish([ax], not axes)

    def triangle(self, axes: list[Any]) -> Any:
        (ax,) = axes or [_figure(5.4, 5.2).add_subplot()]
        plot_triangle.frame(ax, self.labels)
        mean = plot_triangle.draw_mass(ax, self.main, self.forms, float(self.level))
        ax.plot(*mean @ plot_triangle.CORNERS, "o", color="black", markersize=3, label="mean")
        for name, approximation in self.approximations.items():
            label, colour, marker = APPROXIMATIONS[name]
            point = np.array(list(approximation.mean(self.forms))) @ plot_triangle.CORNERS
            ax.plot(*point, marker, color=colour, label=label)
        return self._finish([ax], not axes)

    def _finish(self, axes: list[Any], own: bool) -> Any:
        """One legend, whose title says what was estimated from draws."""
        drawn = [name for name, source in self.sources.items() if source.used_draws]
        notes = [f"{' and '.join(drawn)} estimated from {DRAWS:,} draws"] * bool(drawn)
        artists = [
            a for ax in axes for a in (*ax.lines, *ax.patches, *ax.collections, *ax.containers)
        ]
        # Matplotlib's own labels, which no legend shows, look like this.
        entries = {
            label: artist
            for artist in reversed(artists)
            if (label := artist.get_label())
            and not re.fullmatch(r"_(child|container)\d+|_nolegend_", label)
        }
        options = {"title": "; ".join(notes + self.notes), "fontsize": "small", "frameon": False}
        if own:
            options |= {"loc": "outside upper center", "ncols": min(len(entries), 5)}
        labels = list(reversed(entries))
        legend = (axes[0].figure if own else axes[0]).legend(
            [entries[label] for label in labels],
            ["-"] * len(labels),
            title_fontsize="small",
            **options,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, parse_math=False)
        return axes[0].figure


def _figure(width: float, height: float) -> Any:
    return require("matplotlib.pyplot", "plot").figure(
        figsize=(width, height), layout="constrained"
    )


def _shade(ax: Any, curve: Curve, lower: float, upper: float, colour: str, label: str) -> None:
    x, y = curve
    inside = (lower < x) & (x < upper)
    left, right = np.interp([lower, upper], x, y)
    x, y = [lower, *x[inside], upper], [left, *y[inside], right]
    ax.fill_between(x, y, color=colour, alpha=0.25, linewidth=0, label=label)


def _normal_curve(mean: float, sd: float, ends: Any) -> Curve | None:
    if not sd > 0 or ends[0] == ends[1]:
        return None
    x = np.linspace(ends[0], ends[1], 200)
    return Curve(x, np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)))
