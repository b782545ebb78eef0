"""The sections for `genoscan epistasis select` and `forward`."""

import polars as pl

from genoscan.io.result_files import Result
from genoscan.report.section import Plot, Section, Table, top_rows
from genoscan.report.style import BLUE, GREY, INK, VERMILION, WIDE, label, log_scale, new_panels, new_plot
from genoscan.runtime.log import counted

_TERMS = 20
_GROUPS = 24


def lasso_section(result: Result) -> Section:
    genes = [name for name in ("GENE1", "GENE2") if name in result.columns()]
    terms = result.read(texts=["ID1", "ID2", "SOURCE", *genes, "NOTE"], numbers=["BETA"])
    tables = [Table("The selected terms with the largest coefficients", _largest(terms))]
    text = (
        f"The LASSO selected {counted(terms.height, 'term')}. Even a null trait usually selects a few, "
        "so only validation on other people is evidence."
    )
    if result.has(".validation.tsv"):
        confirmed = result.read(".validation.tsv", texts=["ID", "GENE"], numbers=["BETA", "SCREEN_BETA"])
        tables.append(Table("Variants selected in the second cohort", _largest(confirmed)))
        text += f" The second cohort's LASSO selected {counted(confirmed.height, 'variant')}."
    if result.has(".validation-pairs.tsv"):
        numbers = ["BETA", "SCREEN_BETA", "P", "NEG_LOG10_P", "P_ADJ"]
        pairs = result.read(".validation-pairs.tsv", texts=["ID1", "ID2"], numbers=numbers)
        tables.append(Table("The best pairs in the second cohort", top_rows(pairs)))
    return Section("Two-stage selection", text, _path(result) if result.has(".lasso-path.tsv") else [], tables)


def _largest(terms: pl.DataFrame) -> pl.DataFrame:
    return top_rows(terms.with_columns(SIZE=pl.col("BETA").abs()), "SIZE", _TERMS).drop("SIZE")


def _path(result: Result) -> list[Plot]:
    path = result.read(".lasso-path.tsv", numbers=["LAMBDA", "TERM_CT", "BIC", "SELECTED"])
    path = path.drop_nulls().filter(pl.col("LAMBDA") > 0)
    if path.is_empty():
        return []
    figure, panels = new_panels(2, columns=2, height=3.2)
    for axes, column, name in zip(panels, ("BIC", "TERM_CT"), ("BIC", "Terms in the model"), strict=True):
        axes.plot(path["LAMBDA"].to_numpy(), path[column].to_numpy(), "o-", markersize=2.5, linewidth=1)
        for penalty in path.filter(SELECTED=1)["LAMBDA"]:
            axes.axvline(penalty, color=VERMILION, linestyle="--", linewidth=0.8)
        log_scale(axes, "x")
        axes.invert_xaxis()
        axes.set(xlabel="Penalty \N{GREEK SMALL LETTER LAMDA} (log scale, decreasing)", ylabel=name)
    panels[1].locator_params("y", integer=True)
    return [Plot("path", "The LASSO path. The dashed line marks the chosen penalty, which has the least BIC.", figure)]


def forward_section(result: Result) -> Section:
    # A replication has no folds.
    counts = [name for name in ("OBS_CT", "GROUPS", "FOLD_CT") if name in result.columns()]
    steps = result.read(texts=["ID", "SPLIT"], numbers=["STEP", "U", "SELECTED", *counts])
    tables = [Table("The steps; SELECTED is 1 for those kept", steps)]
    if result.has(".forward-test.tsv"):
        names = [name for name in result.columns(".forward-test.tsv") if name not in ("TEST", "NOTE")]
        tables.append(Table("The test", result.read(".forward-test.tsv", texts=["TEST", "NOTE"], numbers=names)))
    text = "P tests any association with the model's genotype groups. Only a replication tests for interaction."
    return Section("Forward U-test", text, _groups(result) if result.has(".forward-groups.tsv") else [], tables)


def _groups(result: Result) -> list[Plot]:
    groups = result.read(".forward-groups.tsv", texts=["DEFINITION"], numbers=["OBS_CT", "MEAN", "SE"])
    groups = top_rows(groups.drop_nulls("MEAN"), "OBS_CT", _GROUPS).sort("MEAN", maintain_order=True)
    if groups.is_empty():
        return []
    figure, axes = new_plot(WIDE, 1.0 + 0.28 * groups.height)
    means, places = groups["MEAN"].to_numpy(), range(groups.height)
    axes.errorbar(means, places, xerr=groups["SE"].to_numpy(), fmt="o", color=BLUE, ecolor=GREY, markersize=4)
    names = [f"{label(name, 80)}  (n = {size:,.0f})" for name, size in groups.select("DEFINITION", "OBS_CT").rows()]
    axes.set_yticks(places, names, fontsize=8, color=INK)
    axes.set(xlabel="Mean trait, or case fraction", ylim=(-0.6, groups.height - 0.4))
    caption = (
        f"The unadjusted mean and its standard error in the largest groups, at most {_GROUPS}. "
        "A search exaggerates their differences."
    )
    return [Plot("groups", caption, figure)]
