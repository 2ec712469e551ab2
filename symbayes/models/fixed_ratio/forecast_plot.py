"""One-step forecasts through time, with the shares that were then observed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy

from symbayes.errors import InputError
from symbayes.numbers.text import require, terminal_text

if TYPE_CHECKING:
    from symbayes.models.fixed_ratio.tracking import Track

_DIGITS, _MOST_PANELS, _MOST_TICKS = 3, 24, 6


def draw(track: Track, columns: Sequence[int], ax: Any) -> Any:
    """Returns the figure. A band is two predictive standard deviations of the observed share."""
    if not 0 < len(columns) <= _MOST_PANELS:
        raise InputError(f"a plot shows from 1 to {_MOST_PANELS} columns: choose with columns=")
    pyplot = require("matplotlib.pyplot", "plot")
    counts = numpy.array(track.counts, dtype=float)
    sizes = counts.sum(axis=1, keepdims=True)
    sizes[sizes == 0] = numpy.nan
    means = numpy.array(track.forecasts(_DIGITS), dtype=float)
    beliefs = (*map(track.forecast, range(len(counts))), track.forecast())
    variances = numpy.array([each.var("psi", digits=_DIGITS) for each in beliefs], dtype=float)
    # The period to come is taken to be of the average size.
    noise = (means * (1 - means) - variances) / numpy.vstack(
        [sizes, [counts.sum() / len(counts) or 1]]
    )
    spread = 2 * numpy.sqrt(variances + numpy.maximum(noise, 0))
    if ax is None:
        across = min(3, len(columns))
        down = -(-len(columns) // across)
        figure = pyplot.figure(figsize=(3.4 * across + 0.6, 2.3 * down + 0.7), layout="constrained")
        panels = [figure.add_subplot(down, across, k + 1) for k in range(len(columns))]
        figure.suptitle("Observed shares, and one-step forecasts ± 2 sd")
    else:
        panels = [ax] * len(columns)
    times, names = numpy.arange(len(means)), [*map(terminal_text, track.periods), "next"]
    ticks = times[::-1][:: -(-len(times) // _MOST_TICKS)]
    for j, panel in zip(columns, panels, strict=True):
        label = terminal_text(track.model.column_labels[j])
        (line,) = panel.plot(times, means[:, j])
        low, high = numpy.clip([means[:, j] - spread[:, j], means[:, j] + spread[:, j]], 0, 1)
        panel.fill_between(times, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        dots = "black" if ax is None else line.get_color()
        panel.plot(times[:-1], (counts / sizes)[:, j], "o", color=dots, markersize=3)
        panel.set_xticks(ticks, [names[t] for t in ticks], parse_math=False)
        panel.set(xlabel="period", ylabel="share")
        if ax is None:
            panel.set_title(label, parse_math=False)
        else:
            panel.text(
                times[-1], means[-1, j], f" {label}", color=dots, va="center", parse_math=False
            )
    return panels[0].figure
