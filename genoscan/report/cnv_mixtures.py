"""The copy-number classes that `genoscan cnv assoc` fitted to signals."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genoscan.io.result_files import Result
from genoscan.report.section import Plot
from genoscan.report.style import COLOURS, GREY, INK, label, new_panels
from genoscan.runtime.arrays import Floats

_MIXTURES, _CLASSES = ".cnv-mixtures.tsv", ".cnv-classes.tsv"
_MOST_BATCHES, _MOST_PANELS = 4, 12


def mixture_plots(result: Result, regions: pl.Series) -> list[Plot]:
    """`result` has no trait, since all traits share the fits. `regions` has the best first."""
    if not result.has(_MIXTURES):
        return []
    fits = result.read(_MIXTURES, texts=["REGION", "BATCH"], numbers=["CN", "N", "MEAN", "SD", "GOF_P"])
    shown: list[pl.DataFrame] = []
    for region in regions:
        worst_first = fits.filter(REGION=region).sort("GOF_P", nulls_last=True, maintain_order=True)
        shown += worst_first.partition_by("BATCH")[:_MOST_BATCHES]
    if not (shown := shown[:_MOST_PANELS]):
        return []
    signals = _signals(result, regions)
    figure, panels = new_panels(len(shown), columns=4 if len(shown) > 3 else 3, height=2.7)
    for axes, classes in zip(panels, shown, strict=True):
        region, batch, fit = classes.select("REGION", "BATCH", "GOF_P").row(0)
        _draw(axes, classes, signals.filter(pl.col("BATCH").eq_missing(batch), REGION=region))
        title = label(region) if batch is None else f"{label(region, 14)}, {label(batch, 14)}"
        axes.set_title(title + ("" if fit is None else f"\ngoodness of fit P = {fit:.2g}"), fontsize=9)
    caption = (
        "The fitted classes of the best regions, as curves, and the signals by their likeliest class. Each class is "
        "named with its expected count. The bar of CN0, which is set by a threshold, may be cut off."
    )
    caption += f" A region's {_MOST_BATCHES} worst-fitting batches are shown." * bool(fits["BATCH"].count())
    return [Plot("mixtures", caption, figure)]


def _signals(result: Result, regions: pl.Series) -> pl.DataFrame:
    signals = pl.DataFrame(schema={"REGION": pl.String, "SIGNAL": pl.Float64, "CN": pl.Float64})
    if result.has(_CLASSES):
        texts = ["REGION", *{"BATCH"}.intersection(result.columns(_CLASSES))]
        pieces = result.pieces(_CLASSES, texts=texts, numbers=["SIGNAL", "CN"])
        wanted = pl.col("REGION").is_in(regions.to_list()) & pl.col("SIGNAL").is_finite()
        signals = pl.concat(piece.filter(wanted) for piece in pieces)
    return signals if "BATCH" in signals.columns else signals.with_columns(BATCH=pl.lit(None, pl.String))


def _edges(signals: pl.Series, low: float, high: float) -> Floats:
    """Every bar covers equally many steps of rounded signals, or some would stand out for no reason."""
    width = (high - low or 1.0) / float(np.clip(2 * np.sqrt(len(signals)), 25, 60))
    values = np.unique(signals.to_numpy())
    if len(values) > 1 and (step := float(np.diff(values).min())) < high - low:
        width, low = np.ceil(width / step) * step, low - (low - values[0] + step / 2) % step
    return np.arange(low, high + 1.5 * width, width)


def _draw(axes: Axes, classes: pl.DataFrame, signals: pl.DataFrame) -> None:
    classes = classes.drop_nulls(["N", "MEAN"]).with_columns(pl.col("SD").fill_null(0)).sort("CN")
    if classes.is_empty():
        return
    # A wild signal would squeeze the classes into one bar.
    low, high = classes.select(
        low=(pl.col("MEAN") - 4 * pl.col("SD")).min(), high=(pl.col("MEAN") + 4 * pl.col("SD")).max()
    ).row(0)
    edges = _edges(signals["SIGNAL"], low, high)
    x, width = np.linspace(edges[0], edges[-1], 400), edges[1] - edges[0]
    stacked, tallest = np.zeros(len(edges) - 1), 0.0
    for copies, count, mean, sd in classes.select("CN", "N", "MEAN", "SD").rows():
        colour = COLOURS[int(copies - 1) % len(COLOURS)] if copies else GREY
        bars = np.histogram(signals.filter(CN=copies)["SIGNAL"], edges)[0]
        name = f"CN{copies:.0f} ({count:,.0f})"
        axes.stairs(stacked + bars, edges, baseline=stacked, fill=True, color=colour, alpha=0.7, label=name)
        stacked = stacked + bars
        if copies and sd:
            curve = count * width / (sd * np.sqrt(2 * np.pi)) * np.exp(-0.5 * ((x - mean) / sd) ** 2)
            axes.plot(x, np.where(np.abs(x - mean) < 4 * sd, curve, np.nan), color=INK, linewidth=0.9)
            tallest = max(tallest, min(curve.max(), count))
        tallest = max(tallest, bars.max() if copies else 0)
    axes.set(xlabel="Signal", ylabel="Samples", ylim=(0, 1.45 * (tallest or stacked.max() or 1)))
    axes.legend(loc="upper right", ncols=2, fontsize=7, handlelength=0.8, columnspacing=0.8, handletextpad=0.4)
