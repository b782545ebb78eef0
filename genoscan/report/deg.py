"""The section for `genoscan deg`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genoscan.io.result_files import Result
from genoscan.report.section import Plot, Section, Table, top_rows
from genoscan.report.style import BLUE, GREY, INK, P_LABEL, VERMILION, label, new_plot
from genoscan.report.thinning import visible
from genoscan.runtime.log import counted

_TITLE = "Differential expression"
_FDR = 0.05
_NAMED = 8
_AXES = {"LOGFC": "log\N{SUBSCRIPT TWO} fold change", "AVE_EXPR": "Mean expression", "NEG_LOG10_P": P_LABEL}


def deg_section(result: Result) -> Section:
    present = result.columns()
    # The columns of --annotation follow NOTE, and may have any name.
    own = present.index("NOTE") + 1 if "NOTE" in present else len(present)
    is_f_test, notes = "F" in present[:own], present[own:][:2]
    statistics = ["F"] if is_f_test else ["T", "L95", "U95"]
    genes = result.read(texts=["ID", *notes], numbers=[*_AXES, *statistics, "P", "P_ADJ"])
    tested = genes.filter(pl.col(name).is_finite() for name in _AXES)
    if tested.is_empty():
        return Section(_TITLE, f"The table has {counted(genes.height, 'gene')}, and no p-value.")
    found, raised = pl.col("P_ADJ").lt(_FDR).fill_null(False), pl.col("LOGFC") > 0
    changed = {("Differs", VERMILION, "^"): found}
    if not is_f_test:
        changed = {("Up", VERMILION, "^"): found & raised, ("Down", BLUE, "v"): found & ~raised}
    groups = {look: tested.filter(rule) for look, rule in ({("Not significant", GREY, "o"): ~found} | changed).items()}
    best = top_rows(tested)
    volcano, axes = _scatter(groups, "LOGFC", "NEG_LOG10_P")
    _name_genes(axes, best.filter(found).head(_NAMED))
    by_mean, axes = _scatter(groups, "AVE_EXPR", "LOGFC")
    axes.axhline(0, color=INK, linewidth=0.6)
    shape, axes = new_plot(height=2.8)
    axes.hist(tested["P"].drop_nulls(), bins=40, range=(0, 1))
    axes.axhline(tested.height / 40, color=INK, linestyle="--", linewidth=0.8)
    axes.set(xlabel="P", ylabel="Genes", xlim=(0, 1))
    bend = "" if is_f_test else " A bend suggests arrays that are not normalised."
    plots = [
        Plot("volcano", f"Each gene's p-value against its change. Triangles have P_ADJ < {_FDR}.", volcano),
        Plot("ma", f"Each gene's change against its mean.{bend}", by_mean),
        Plot(
            "p-values", "Unchanged genes give a flat histogram. The dashed line is its height if none changed.", shape
        ),
    ]
    text = f"Of {counted(genes.height, 'gene')}, {tested.height:,} have a p-value and "
    text += f"{tested.filter(found).height:,} have P_ADJ < {_FDR}."
    text += " This is an F-test, whose LOGFC is the highest level minus the lowest." * is_f_test
    return Section(_TITLE, text, plots, [Table("The strongest changes", best.drop("NEG_LOG10_P"))])


def _scatter(groups: dict[tuple[str, str, str], pl.DataFrame], across: str, up: str) -> tuple[Figure, Axes]:
    figure, axes = new_plot(height=4.2)
    for (name, colour, marker), genes in groups.items():
        x, y = genes[across].to_numpy(), genes[up].to_numpy()
        shown, size = visible(x, y), 2.5 if colour == GREY else 4
        text = f"{name} ({len(x):,})"
        axes.plot(x[shown], y[shown], marker, color=colour, markersize=size, markeredgewidth=0, alpha=0.7, label=text)
    axes.set(xlabel=_AXES[across], ylabel=_AXES[up])
    figure.legend(loc="outside upper center", ncols=3, markerscale=1.5, handletextpad=0, columnspacing=1)
    return figure, axes


def _name_genes(axes: Axes, genes: pl.DataFrame) -> None:
    """Names point inwards, and one is left out where a better gene's is at its height."""
    middle, line = np.mean(axes.get_xlim()), 0.04 * np.ptp(axes.get_ylim())
    written: list[tuple[bool, float]] = []
    for name, x, y in genes.select("ID", "LOGFC", "NEG_LOG10_P").rows():
        is_right = x > middle
        if all(side != is_right or abs(y - height) > line for side, height in written):
            written.append((is_right, y))
            offset, align = (-4, "right") if is_right else (4, "left")
            axes.annotate(
                label(name, 16), (x, y), (offset, 0), textcoords="offset points", ha=align, va="center", fontsize=7
            )
