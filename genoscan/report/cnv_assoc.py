"""The section for `genoscan cnv assoc`."""

from dataclasses import replace

import polars as pl

from genoscan.io.result_files import Result
from genoscan.report.cnv_mixtures import mixture_plots
from genoscan.report.forest import forest
from genoscan.report.p_plots import manhattan
from genoscan.report.section import Plot, Section, Table, top_rows
from genoscan.report.set_plots import ALPHA, ordered_manhattan
from genoscan.report.style import label
from genoscan.runtime.log import counted

_TITLE = "Copy-number association"
_EFFECTS, _MARKERS = ".cnv-effects.tsv", ".cnv-markers.tsv"
_MOST_REGIONS = 6


def cnv_assoc_section(result: Result) -> Section:
    is_placed = "CHROM" in result.columns()
    numbers = ["OBS_CT", "STAT", "DF", "P", "P_ADJ", "NEG_LOG10_P", *["START"] * is_placed]
    rows = result.read(texts=["REGION", "TEST", "NOTE", *["CHROM"] * is_placed], numbers=numbers)
    tests = rows.filter(pl.col("NEG_LOG10_P").is_finite())
    ranked = rows.sort("NEG_LOG10_P", descending=True, nulls_last=True, maintain_order=True)
    regions = ranked["REGION"].unique(maintain_order=True)
    best = regions.head(_MOST_REGIONS)
    plots = []
    if is_placed and tests.height:
        plots.append(ordered_manhattan(tests.filter(TEST=tests["TEST"][0]), "REGION", "region"))
    if result.has(_MARKERS):
        markers = result.read(_MARKERS, texts=["CHROM"], numbers=["POS", "NEG_LOG10_P"]).drop_nulls()
        if markers.height:
            caption = "The Kolmogorov-Smirnov test of each marker whose copy number varies, with Bonferroni's limit."
            plots.append(Plot("markers", caption, manhattan(markers, threshold=ALPHA / markers.height)))
    plots += mixture_plots(replace(result, trait=""), best)
    if result.has(_EFFECTS):
        plots += _effect_plots(result, best)
    found = tests.filter(pl.col("P_ADJ") < ALPHA)["REGION"].n_unique()
    text = f"Of {counted(len(regions), 'region')}, {tests['REGION'].n_unique():,} have a p-value and "
    text += f"{found:,} have P_ADJ < {ALPHA} in some test. P_ADJ does not count the several tests of one region."
    table = top_rows(tests).drop("NEG_LOG10_P", "CHROM", "START", strict=False)
    return Section(_TITLE, text, plots, [Table("The strongest associations", table)])


def _effect_plots(result: Result, regions: pl.Series) -> list[Plot]:
    key = ["REGION", "TERM", "REFERENCE"]
    effects = result.read(_EFFECTS, texts=[*key, "TEST"], numbers=["BETA", "SE"])
    effects = regions.to_frame().join(effects, "REGION", maintain_order="left_right")
    # Effects that no method has are dropped only now, so that the order and the colours do not depend on them.
    effects = effects.filter(pl.col("SE").is_finite().any().over(key))
    if effects.is_empty():
        return []
    effects = effects.with_columns(METHOD=pl.col("TEST").str.replace("-(class|trend)$", ""))
    terms = effects.select(key).unique(maintain_order=True)
    names = [
        f"{label(region, 28)}: " + ("per copy" if term == "trend" else f"{label(term)} against {label(reference)}")
        for region, term, reference in terms.rows()
    ]
    series = {}
    for (method,), own in effects.group_by("METHOD", maintain_order=True):
        aligned = terms.join(own.unique(key, keep="first"), key, "left", nulls_equal=True, maintain_order="left")
        series[str(method)] = (aligned["BETA"], aligned["SE"])
    quantity = "Log odds ratio" if "OR" in result.columns(_EFFECTS) else "Difference in the trait"
    caption = "The effects in the best regions, with 95% intervals. Those with no finite estimate are left out."
    return [Plot("effects", caption, forest(names, series, quantity))]
