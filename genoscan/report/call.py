"""The section for `genoscan call`."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from genoscan.io.result_files import Result
from genoscan.report.histograms import histograms
from genoscan.report.section import TOP_ROWS, Plot, Section, Table
from genoscan.report.style import BLUE, GREEN, INK, ORANGE, label, new_panels, shared_legend
from genoscan.report.thinning import visible

_SNPS, _POINTS = ".call-snps.tsv", ".call-points.tsv"
_GENOTYPES = {0: ("AA", BLUE, "o"), 1: ("AB", GREEN, "s"), 2: ("BB", ORANGE, "^"), -1: ("No call", INK, "x")}
_CLUSTERS = [
    f"{name}_{value}" for name in ("AA", "AB", "BB") for value in ("CT", "CONTRAST", "CONTRAST_SD", "STRENGTH")
]
_ARRAY_AXES = {"CALL_RATE": "Call rate", "HET_RATE": "Heterozygosity", "CONTRAST_NOISE": "Noise in contrast"}
_SNP_AXES = {"CALL_RATE": "Call rate", "B_FREQ": "Frequency of allele B", "SEPARATION": "Separation of clusters"}
_PER_PLOT, _MOST_SNPS = 12, 48


def call_section(result: Result) -> Section:
    arrays = result.read(texts=["IID", "SEX", "INFERRED_SEX", "BATCH", "NOTE"], numbers=list(_ARRAY_AXES))
    text = f"Flagged arrays: {arrays['NOTE'].count():,} of {arrays.height:,}."
    plots = [Plot("arrays", "The arrays. A noise of 1 is typical.", _histograms(arrays, _ARRAY_AXES, "Arrays"))]
    tables = [Table("The arrays with the lowest call rates", _lowest(arrays, "CALL_RATE"))]
    if result.has(_SNPS):
        snps = result.read(_SNPS, texts=["CHROM", "ID", "NOTE"], numbers=["POS", "LABEL_PROB", *_SNP_AXES])
        text += (
            f" SNPs not called: {snps['NOTE'].count():,} of {snps.height:,}."
            f" SNPs with a separation below 2: {(snps['SEPARATION'] < 2).sum():,}."
        )
        plots.append(
            Plot("snps", "The SNPs. Look at one with a separation below 2.", _histograms(snps, _SNP_AXES, "SNPs"))
        )
        tables.append(Table("The SNPs with the lowest call rates", _lowest(snps, "CALL_RATE")))
        if result.has(_POINTS):
            plots += _cluster_plots(result)
    return Section("Genotype calling", text, plots, tables)


def _histograms(table: pl.DataFrame, names: dict[str, str], unit: str) -> Figure:
    return histograms({name: table[column] for column, name in names.items()}, unit)


def _lowest(table: pl.DataFrame, column: str) -> pl.DataFrame:
    return table.sort(column, maintain_order=True).head(TOP_ROWS)


def _cluster_plots(result: Result) -> list[Plot]:
    points = result.read(_POINTS, texts=["ID"], numbers=["CONTRAST", "STRENGTH", "CALL"])
    points = points.filter(pl.col("CONTRAST").is_finite(), pl.col("STRENGTH").is_finite())
    names = points.select("ID").unique()
    pieces = result.pieces(_SNPS, texts=["ID"], numbers=["SEPARATION", "STRENGTH_SD", *_CLUSTERS])
    snps = pl.concat(piece.join(names, "ID", "semi", maintain_order="left") for piece in pieces)
    snps = snps.sort("SEPARATION", maintain_order=True, nulls_last=True)
    plots: list[Plot] = []
    for part in snps.head(_MOST_SNPS).iter_slices(_PER_PLOT):
        figure, panels = new_panels(part.height, columns=4, height=2.2)
        for axes, snp in zip(panels, part.iter_rows(named=True), strict=True):
            _draw_clusters(axes, snp, points.filter(ID=snp["ID"]))
        figure.supxlabel("Contrast (towards allele A on the right)", fontsize=9)
        figure.supylabel("Strength", fontsize=9)
        shared_legend(figure)
        first = len(plots) * _PER_PLOT + 1
        caption = (
            f"Cluster plots {first} to {first + part.height - 1} of the {snps.height:,} that were saved, the least "
            "separated first. Ellipses are two spreads from the centre, and dotted if the cluster is empty. "
            "Name other SNPs in --plot-snps of genoscan call."
        )
        plots.append(Plot("clusters", caption, figure))
    return plots


def _draw_clusters(axes: Axes, snp: dict[str, Any], points: pl.DataFrame) -> None:
    for call, (name, colour, marker) in _GENOTYPES.items():
        own = points.filter(CALL=call)
        x, y = own["CONTRAST"].to_numpy(), own["STRENGTH"].to_numpy()
        shown = visible(x, y)
        size = 4 if points.height < 500 or call < 0 else 2
        axes.plot(x[shown], y[shown], marker, color=colour, markersize=size, markeredgewidth=call < 0, label=name)
        if (centre := snp.get(f"{name}_CONTRAST")) is not None:
            width, height = 4 * snp[f"{name}_CONTRAST_SD"], 4 * snp["STRENGTH_SD"]
            dashes = "-" if snp[f"{name}_CT"] else ":"
            place = (centre, snp[f"{name}_STRENGTH"])
            axes.add_patch(Ellipse(place, width, height, fill=False, color=INK, linestyle=dashes, lw=0.6, zorder=3))
    separation = "" if snp["SEPARATION"] is None else f"\nseparation {snp['SEPARATION']:.1f}"
    axes.set_title(label(snp["ID"]) + separation, fontsize=8)
    axes.locator_params(nbins=4)
