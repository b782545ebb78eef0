"""The section for `genoscan epistasis scan`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from genoscan.io.result_files import Result
from genoscan.report.genome import Genome
from genoscan.report.section import Plot, Section, Table, top_rows
from genoscan.report.style import (
    BLUE,
    DIVERGING,
    GREY,
    INK,
    P_LABEL,
    PALE,
    SEQUENTIAL,
    VERMILION,
    label,
    log_scale,
    new_panels,
    new_plot,
)
from genoscan.report.thinning import visible
from genoscan.runtime.log import counted

_DRAWN_PAIRS = 6
_LEVEL = 0.05


def pair_scan_section(result: Result) -> Section:
    optional = [name for name in ("P_INTERACTION", "P_FAMILY") if name in result.columns()]
    numbers = ["POS1", "POS2", "BETA", "P", "NEG_LOG10_P", "P_ADJ", *optional]
    points, best = [], []
    for piece in result.pieces(texts=["CHROM1", "ID1", "CHROM2", "ID2", "NOTE"], numbers=numbers):
        best.append(top_rows(piece))
        places = piece.select(pl.col("CHROM1", "CHROM2").cast(pl.Categorical), "POS1", "POS2", "NEG_LOG10_P", "P_ADJ")
        points.append(places.filter(pl.col("NEG_LOG10_P").is_finite()).drop_nulls())
    pairs = pl.concat(points)
    plots = [_map(pairs)] if pairs.height else []
    if "P_FAMILY" in optional and result.has(".epi-perm.tsv"):
        plots += _permuted_curve(result)
    if result.has(".epi-cells.tsv"):
        plots += _cells(result)
    text = (
        f"The scan reported {counted(pairs.height, 'pair')}, "
        f"{(pairs['P_ADJ'] <= _LEVEL).sum():,} of them with Bonferroni's P_ADJ at most {_LEVEL}."
    )
    if "P_INTERACTION" in optional:
        text += " P tests both variants jointly, so it is no evidence of interaction: see P_INTERACTION."
    loci = {
        f"CHROM{n}": pl.format("{}:{}", f"CHROM{n}", pl.col(f"POS{n}").cast(pl.Int64, strict=False)) for n in (1, 2)
    }
    top = top_rows(pl.concat(best)).with_columns(**loci).drop("POS1", "POS2")
    return Section(
        "Pair scan", text, plots, [Table("The best pairs", top.rename({"CHROM1": "PLACE1", "CHROM2": "PLACE2"}))]
    )


def _map(pairs: pl.DataFrame) -> Plot:
    sides = [pairs.select(CHROM=f"CHROM{side}", POS=f"POS{side}") for side in (1, 2)]
    genome = Genome(pl.concat(sides))
    # A pixel keeps its last point, and the best pairs are drawn on top.
    order = np.argsort(pairs["NEG_LOG10_P"].to_numpy(), kind="stable")
    x, y = np.sort([genome.place(side["CHROM"], side["POS"])[order] for side in sides], axis=0)
    shown = visible(x, y)
    x, y, pairs = x[shown], y[shown], pairs[order[shown]]
    figure, axes = new_plot(height=4.2)
    dots = axes.scatter(x, y, 14, pairs["NEG_LOG10_P"].to_numpy(), cmap=f"{SEQUENTIAL}_r", edgecolors=GREY, lw=0.3)
    passes = (pairs["P_ADJ"] <= _LEVEL).to_numpy()
    if passes.any():
        ring = {"markersize": 7, "fillstyle": "none", "markeredgewidth": 0.8}
        axes.plot(x[passes], y[passes], "o", color=VERMILION, label=f"P_ADJ at most {_LEVEL}")[0].set(**ring)
        axes.legend(loc="lower right")
    end = genome.edges[-1]
    axes.plot([0, end], [0, end], color=GREY, linewidth=0.6, zorder=0)
    if len(edges := genome.edges) <= 50:
        axes.vlines(edges, edges, end, color=PALE, linewidth=0.5, zorder=0)
        axes.hlines(edges, 0, edges, color=PALE, linewidth=0.5, zorder=0)
    axes.set(xlim=(-0.02 * end, 1.02 * end), ylim=(-0.02 * end, 1.02 * end))
    for axis in (axes.xaxis, axes.yaxis):
        genome.mark(axis, 40)
    figure.colorbar(dots, label=P_LABEL, shrink=0.8)
    caption = "Each reported pair at its two positions. Pairs on the diagonal are close, and may only tag one variant."
    return Plot("map", caption, figure)


def _permuted_curve(result: Result) -> list[Plot]:
    names = ["RANK", "NEG_LOG10_P", "PERM_MEDIAN", "PERM_L95", "PERM_U95"]
    curve = result.read(".epi-perm.tsv", numbers=names).drop_nulls()
    if curve.is_empty():
        return []
    rank, observed, median, low, high = curve.select(names).to_numpy().T
    figure, axes = new_plot(height=4.2)
    axes.fill_between(rank, low, high, color=PALE, linewidth=0, label="95% of null scans")
    axes.plot(rank, median, color=GREY, label="Their median")
    axes.plot(rank, observed, "o", color=BLUE, markersize=3.5, label="Observed")
    log_scale(axes, "x")
    axes.set(xlabel="Rank of the pair", ylabel=P_LABEL)
    axes.legend(loc="upper right")
    return [Plot("permutations", "The best pairs against the best of scans on permuted traits.", figure)]


def _cells(result: Result) -> list[Plot]:
    is_binary = "CASE_FRACTION" in result.columns(".epi-cells.tsv")
    column, what = ("CASE_FRACTION", "case fraction") if is_binary else ("MEAN", "mean trait")
    numbers = ["RANK", "NEG_LOG10_P", "A1_CT1", "A1_CT2", "OBS_CT", column]
    cells = result.read(".epi-cells.tsv", texts=["ID1", "ID2", "A1_1", "A1_2"], numbers=numbers).drop_nulls(numbers)
    pairs = cells.rename({column: "VALUE"}).partition_by("RANK")[:_DRAWN_PAIRS]
    if not pairs:
        return []
    figure, panels = new_panels(len(pairs), height=3.0)
    for axes, pair in zip(panels, pairs, strict=True):
        _draw_cells(axes, pair)
    caption = (
        f"The best pairs' {what} and samples (n) in each genotype cell, not adjusted for covariates. "
        "Red is above the pair's overall value, and blue below. Small cells are noisy."
    )
    return [Plot("genotypes", caption, figure)]


def _draw_cells(axes: Axes, pair: pl.DataFrame) -> None:
    rows, columns, sizes = pair.select("A1_CT1", "A1_CT2", "OBS_CT").to_numpy().astype(int).T
    values = pair["VALUE"].to_numpy()
    excess = values - np.average(values, weights=sizes)
    shades = np.full((3, 3), np.nan)
    shades[rows, columns] = excess / (np.abs(excess).max() or 1)
    # The ends of the colour scale are too dark for black text.
    axes.imshow(shades, DIVERGING, vmin=-1.8, vmax=1.8, origin="lower", aspect="auto")
    for row, column in zip(*np.nonzero(np.isnan(shades)), strict=True):
        axes.text(column, row, "n = 0", ha="center", va="center", fontsize=8, color=GREY)
    for row, column, value, size in zip(rows, columns, values, sizes, strict=True):
        text = f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
        axes.text(column, row, f"{text}\nn = {size:,}", ha="center", va="center", fontsize=8, color=INK)
    first = pair.row(0, named=True)
    y_label, x_label = (f"{label(first[f'ID{n}'])}: copies of {label(first[f'A1_{n}'], 6)}" for n in (1, 2))
    title = f"{first['RANK']:.0f}.  {P_LABEL} = {first['NEG_LOG10_P']:.1f}"
    axes.set(xticks=range(3), yticks=range(3), xlabel=x_label, ylabel=y_label, title=title)
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color=PALE)
