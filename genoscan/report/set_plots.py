"""Genes or regions along the genome, where they may be few and unevenly spread."""

import polars as pl
from matplotlib.axes import Axes

from genoscan.report.genome import Genome
from genoscan.report.p_plots import manhattan
from genoscan.report.section import Plot, top_rows
from genoscan.report.style import GREY

ALPHA = 0.05
_FEW = 500


def ordered_manhattan(tests: pl.DataFrame, name: str, noun: str) -> Plot:
    """`tests` has the rows of one TEST that have a p-value, with their `name`, CHROM and START."""
    start = pl.col("START")
    # By position, a chromosome with one gene would have no width.
    places = tests.with_columns(
        ID=name, POS=start.rank("dense").over("CHROM") if tests["CHROM"].n_unique() > 1 else start
    )
    named = top_rows(places.filter(pl.col("P_ADJ") < ALPHA)).unique("ID", keep="first", maintain_order=True)
    figure = manhattan(places, threshold=ALPHA / places.height, named=named)
    if places.height < _FEW:
        for points in figure.axes[0].lines:
            points.set_markersize(5)
        shade_chromosomes(figure.axes[0], Genome(places.drop_nulls(["CHROM", "POS"])))
    caption = f"The {tests['TEST'][0]} test of each {noun}, in the genome's order. "
    return Plot("manhattan", caption + "The dashed line is Bonferroni's limit for these points.", figure)


def shade_chromosomes(axes: Axes, genome: Genome) -> None:
    for left, right in zip(genome.edges[1::2], genome.edges[2::2], strict=False):
        axes.axvspan(left, right, color=GREY, alpha=0.12, linewidth=0, zorder=0)
