"""Manhattan and quantile-quantile plots, for any number of tests."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from genoscan.report.genome import Genome
from genoscan.report.style import BLUE, GREY, INK, MARKERS, P_LABEL, PALE, SKY, VERMILION, WIDE, label, new_plot
from genoscan.report.thinning import visible
from genoscan.runtime.arrays import Array
from genoscan.stats.tails import chi_square_1_quantile

_QQ_STEPS = 2000
_FEW = 500


def manhattan(tests: pl.DataFrame, *, threshold: float | None = None, named: pl.DataFrame | None = None) -> Figure:
    """`tests` has CHROM, POS and NEG_LOG10_P. `threshold` is a p-value. `named` has those and ID, best first."""
    figure, axes = new_plot(WIDE, 3.6)
    tests = _placed(tests)
    genome = Genome(tests)
    x, y = genome.place(tests["CHROM"], tests["POS"]), tests["NEG_LOG10_P"].to_numpy()
    shown = visible(x, y)
    x, y = x[shown], y[shown]
    is_odd = np.searchsorted(genome.edges, x) % 2 == 1
    size = 3 if len(x) > _FEW else 4.5
    for chosen, colour in ((is_odd, BLUE), (~is_odd, SKY)):
        axes.plot(x[chosen], y[chosen], "o", color=colour, markersize=size, markeredgewidth=0)
    line = -np.log10(threshold) if threshold else 0.0
    if threshold:
        axes.axhline(line, color=VERMILION, linestyle="--", linewidth=0.8)
    end, top = genome.edges[-1] or 1.0, max(y.max(initial=1), line)
    axes.set(xlim=(-0.005 * end, 1.005 * end), ylim=(-0.015 * top, 1.1 * top), ylabel=P_LABEL)
    genome.mark(axes.xaxis)
    if named is not None:
        _name_peaks(axes, genome, _placed(named))
    return figure


def _placed(tests: pl.DataFrame) -> pl.DataFrame:
    usable = tests["CHROM"].is_not_null() & tests["POS"].is_finite() & tests["NEG_LOG10_P"].is_finite()
    return tests if usable.fill_null(False).all() else tests.filter(usable)


def _name_peaks(axes: Axes, genome: Genome, peaks: pl.DataFrame) -> None:
    """A name is left out where a better peak's would be in its way."""
    written: list[tuple[float, float]] = []
    for x, y, name in zip(genome.place(peaks["CHROM"], peaks["POS"]), peaks["NEG_LOG10_P"], peaks["ID"], strict=True):
        along, half = x / genome.edges[-1], 0.004 * len(label(name))
        if all(abs(along - other) > half + other_half for other, other_half in written):
            written.append((along, half))
            side = "left" if along < half else "right" if along > 1 - half else "center"
            axes.annotate(label(name), (x, y), (0, 4), textcoords="offset points", ha=side, fontsize=8, color=INK)


def inflation(neg_log_p: Array) -> float:
    """Lambda: the median p-value as a chi-square on one degree of freedom, over its null value."""
    return chi_square_1_quantile(10 ** -float(np.median(neg_log_p))) / chi_square_1_quantile(0.5)


def qq(series: Mapping[str, Array]) -> Figure:
    """Each series is -log10 P, with NaN where there is none. The band holds 95% of the longest one's null values."""
    figure, axes = new_plot()
    most = 0
    for number, (name, values) in enumerate(series.items()):
        observed = values[np.isfinite(values)]
        if not len(observed):
            continue
        observed.sort()
        most = max(most, len(observed))
        ranks = _distinct_ranks(observed)
        text = f"{label(name)}, " * bool(name) + f"\N{GREEK SMALL LETTER LAMDA} = {inflation(observed):.3f}"
        marker = MARKERS[number % len(MARKERS)]
        expected = -np.log10((ranks - 0.5) / len(observed))
        axes.plot(expected, observed[-ranks], marker, markersize=3, markeredgewidth=0, label=text)
    if most:
        ranks = np.unique(np.geomspace(1, most, 200).round())
        expected = -np.log10((ranks - 0.5) / most)
        low, high = (-np.log10(special.betaincinv(ranks, most + 1 - ranks, tail)) for tail in (0.975, 0.025))
        axes.fill_between(expected, low, high, color=PALE, linewidth=0, zorder=0)
        axes.plot([0, expected[0]], [0, expected[0]], color=GREY, linewidth=0.8, zorder=1)
        # A lone key would look like one more point.
        lone = {"markerscale": 0, "handlelength": 0, "fontsize": 10}
        axes.legend(loc="upper left", **(lone if len(series) == 1 else {"frameon": True}))
    axes.set(xlabel=f"Expected {P_LABEL}", ylabel=f"Observed {P_LABEL}", xlim=(0, None), ylim=(0, None))
    return figure


def _distinct_ranks(ascending: Array) -> Array:
    """Ranks from the top, at least one in every step along either axis. Those between lie under them."""
    count = len(ascending)
    along = np.geomspace(1, count, _QQ_STEPS).round().astype(np.int64)
    up = count - np.searchsorted(ascending, np.linspace(ascending[0], ascending[-1], _QQ_STEPS))
    return np.union1d(along, up.clip(1, count))
