"""The section for `genoscan qc`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from genoscan.io.result_files import Result
from genoscan.report.histograms import histograms
from genoscan.report.section import Plot, Section, Table
from genoscan.report.style import new_panels
from genoscan.report.thinning import visible
from genoscan.runtime.log import counted

_BINS = 40
# Columns, and the labels of their axes.
_VARIANTS = {
    "MAF": "Minor allele frequency",
    "F_MISS": "Missing rate of a variant",
    "HWE_P": "Hardy-Weinberg p-value",
}
_SAMPLES = {
    "F_MISS": "Missing rate of a sample",
    "F": "Inbreeding coefficient F",
    "X_F": "F on X (males near 1)",
}


def qc_section(result: Result) -> Section:
    plots, summaries, sizes = [], [], []
    for noun, labels in (("variant", _VARIANTS), ("sample", _SAMPLES)):
        if not result.has(suffix := f".{noun}s.tsv"):
            continue
        table = result.read(suffix, numbers=[name for name in labels if name in result.columns(suffix)])
        sizes.append(counted(table.height, noun))
        measures = {labels[name]: table[name].filter(table[name].is_finite()) for name in labels if name in table}
        if measures := {name: values for name, values in measures.items() if len(values)}:
            plots.append(Plot(f"{noun}s", f"The {noun}s that passed.", histograms(measures, f"{noun.capitalize()}s")))
            summaries += [(name, len(v), v.min(), v.median(), v.max()) for name, v in measures.items()]
    if result.has(".pca.tsv"):
        plots += _components(result)
    summary = pl.DataFrame(summaries, ["Measure", "Values", "Least", "Median", "Greatest"], orient="row")
    text = f"The plots show what passed the filters: {' and '.join(sizes)}."
    return Section("Quality control", text, plots, [Table("Summary", summary)])


def _components(result: Result) -> list[Plot]:
    names = [name for name in ("PC1", "PC2", "PC3", "PC4") if name in result.columns(".pca.tsv")]
    if not names or (scores := result.read(".pca.tsv", numbers=names).drop_nulls()).is_empty():
        return []
    pairs = [(names[at], names[at + 1]) for at in sorted({0, len(names) - 2})] if len(names) > 1 else []
    has_values = result.has(".eigenvalues.tsv")
    figure, panels = new_panels(max(len(pairs), 1) + has_values, height=3.3)
    for axes, (across, up) in zip(panels, pairs, strict=False):
        x, y = scores[across].to_numpy(), scores[up].to_numpy()
        shown = visible(x, y)
        axes.plot(x[shown], y[shown], "o", markersize=3, markeredgewidth=0, alpha=0.6)
        axes.set(xlabel=across, ylabel=up)
        axes.locator_params(nbins=5)
    if not pairs:
        panels[0].hist(scores["PC1"].to_numpy(), _BINS)
        panels[0].set(xlabel="PC1", ylabel="Samples")
    if has_values:
        _scree(panels[-1], result.read(".eigenvalues.tsv", numbers=["EIGENVALUE"])["EIGENVALUE"])
    caption = "The samples' principal components. Clusters or gradients mean ancestry, batches or relatives."
    return [Plot("pca", caption, figure)]


def _scree(axes: Axes, eigenvalues: pl.Series) -> None:
    axes.bar(np.arange(1, len(eigenvalues) + 1), eigenvalues.to_numpy())
    axes.set(xlabel="Component", ylabel="Eigenvalue", xlim=(0.4, len(eigenvalues) + 0.6))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
