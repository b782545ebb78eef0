"""Estimates with their 95% intervals, a row for each."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genoscan.report.style import GREY, MARKERS, PALE, WIDE, label, new_plot

_Z95 = 1.959964


def named_rows(names: Sequence[str], width: float = WIDE, row_height: float = 0.3) -> tuple[Figure, Axes]:
    """Row i is at height i, with the first on top."""
    figure, axes = new_plot(width, 1.0 + row_height * max(len(names), 2))
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    for row in range(1, len(names)):
        axes.axhline(row - 0.5, color=PALE, linewidth=0.5, zorder=0)
    return figure, axes


def forest(names: Sequence[str], series: Mapping[str, tuple[pl.Series, pl.Series]], quantity: str) -> Figure:
    """Each series has an estimate and its standard error for every row. Either may be missing."""
    figure, axes = named_rows(names, row_height=0.16 + 0.12 * len(series))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for number, (name, (estimates, errors)) in enumerate(series.items()):
        heights = np.arange(len(names)) + 0.7 * ((number + 0.5) / len(series) - 0.5)
        marker = MARKERS[number % len(MARKERS)]
        axes.errorbar(
            estimates.to_numpy(), heights, xerr=_Z95 * errors.to_numpy(), fmt=marker, markersize=4, label=label(name)
        )
    axes.set_xlabel(quantity)
    if any(series):
        figure.legend(loc="outside right upper")
    return figure
