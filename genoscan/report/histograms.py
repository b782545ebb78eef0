"""Histograms of quality measures, side by side."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from genoscan.report.style import BLUE, log_scale, new_panels

_BINS = 40
_LEAST_RANGE = 0.01


def histograms(measures: Mapping[str, pl.Series], noun: str) -> Figure:
    """A panel for each measure. `noun` says what is counted, as in "Samples"."""
    figure, panels = new_panels(len(measures), height=2.4)
    for axes, (name, values) in zip(panels, measures.items(), strict=True):
        axes.set(xlabel=name, ylabel=noun)
        numbers = values.filter(values.is_finite()).to_numpy()
        if not len(numbers):
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "Not measured", ha="center")
            continue
        low, high = float(numbers.min()), float(numbers.max())
        # A narrow range widens downwards, so that no call rate seems to pass 1.
        start = min(low, high - _LEAST_RANGE) if high > _LEAST_RANGE else low
        counts, edges = np.histogram(numbers, _BINS, (start, max(high, start + _LEAST_RANGE)))
        axes.stairs(counts, edges, fill=True, color=BLUE)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=bool((numbers % 1 == 0).all())))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        # The few outliers are what one looks for, and a tall bar would hide them.
        if counts.max() > 100 * counts[counts > 0].min():
            log_scale(axes, "y")
            axes.set(ylim=(0.5, 1.5 * counts.max()), ylabel=f"{noun} (log scale)")
    return figure
