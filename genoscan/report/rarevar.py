"""The section for `genoscan rarevar test`."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genoscan.io.result_files import Result
from genoscan.report.forest import named_rows
from genoscan.report.genome import Genome
from genoscan.report.p_plots import qq
from genoscan.report.section import TOP_ROWS, Plot, Section, Table
from genoscan.report.set_plots import ALPHA, ordered_manhattan
from genoscan.report.style import (
    BLUE,
    GREY,
    HALF,
    INK,
    MARKERS,
    ORANGE,
    P_LABEL,
    PALE,
    label,
    log_scale,
    new_panels,
    shared_legend,
)
from genoscan.report.thinning import visible
from genoscan.runtime.log import counted

_TITLE = "Rare variants"
_VARIANTS = ".rarevar-variants.tsv"
_KEY = ["SET", "MASK"]
_PANELS = 6
# The tests that suit the most kinds of gene come first.
_PREFERRED = ("acato", "skato", "skat", "burden")
_ROLES = {"rare": (BLUE, "o"), "pooled": (ORANGE, "s"), "common": (GREY, "^")}


def rarevar_section(result: Result) -> Section:
    numbers = ["N_VARIANTS", "P", "NEG_LOG10_P", "P_ADJ", "BETA", "SE", "MAC", "START"]
    rows = result.read(texts=[*_KEY, "TEST", "CHROM", "NOTE"], numbers=numbers)
    tests = rows.filter(pl.col("NEG_LOG10_P").is_finite())
    sets = counted(rows["SET"].n_unique(), "set")
    withheld = rows.filter(pl.col("P").is_null(), pl.col("NOTE").str.contains("TOO_FEW_CASES"))["TEST"]
    caveat = ""
    if len(withheld):
        caveat = f" Too few cases or controls leave {' and '.join(withheld.unique(maintain_order=True))} without a P."
    if tests.is_empty():
        return Section(_TITLE, f"The table has {sets}, and no p-value.{caveat}")
    by_test = {str(name): own for (name,), own in tests.group_by("TEST", maintain_order=True)}
    main = next(name for name in (*_PREFERRED, *by_test) if name in by_test)
    ranked = tests.sort("NEG_LOG10_P", descending=True, maintain_order=True)
    best = ranked.unique("SET", keep="first", maintain_order=True).head(TOP_ROWS)
    plots = [
        ordered_manhattan(by_test[main], "SET", "set and mask"),
        Plot(
            "qq",
            "Each test's p-values against those that chance would give. Sets with few carriers fall below the line.",
            qq({name: own["NEG_LOG10_P"].to_numpy() for name, own in by_test.items()}),
        ),
        Plot("tests", "Every test of the best sets.", _compare_tests(best, by_test)),
    ]
    if result.has(_VARIANTS):
        plots += _variant_plots(result, best.head(_PANELS))
    found = tests.filter(pl.col("P_ADJ") < ALPHA)["SET"].n_unique()
    text = f"Of {sets}, {tests['SET'].n_unique():,} have a p-value and {found:,} have P_ADJ < {ALPHA} in some test. "
    text += "P_ADJ does not count the several tests of one set." + caveat
    return Section(
        _TITLE, text, plots, [Table("The best sets, each with its best mask and test", best.drop("NEG_LOG10_P"))]
    )


def set_name(name: str | None, mask: str | None) -> str:
    return label(name) if mask in (None, "all") else f"{label(name, 18)} ({label(mask, 12)})"


def _compare_tests(best: pl.DataFrame, by_test: dict[str, pl.DataFrame]) -> Figure:
    figure, axes = named_rows([set_name(*key) for key in best.select(_KEY).rows()], HALF, 0.28)
    places = best.select(_KEY).with_row_index("ROW")
    for number, (name, tests) in enumerate(by_test.items()):
        own = places.join(tests, _KEY, nulls_equal=True, maintain_order="left")
        # Tests often agree, and would hide one another.
        heights = own["ROW"] + 0.6 * ((number + 0.5) / len(by_test) - 0.5)
        axes.plot(own["NEG_LOG10_P"], heights, MARKERS[number % len(MARKERS)], markersize=4, label=label(name))
    axes.set(xlabel=P_LABEL, xlim=(0, None))
    shared_legend(figure, columns=4)
    return figure


def _variant_plots(result: Result, best: pl.DataFrame) -> list[Plot]:
    numbers = ["POS", "MAC", *{"CHOSEN"}.intersection(result.columns(_VARIANTS))]
    pieces = result.pieces(_VARIANTS, texts=[*_KEY, "CHROM", "ROLE"], numbers=numbers)
    variants = pl.concat(piece.join(best, _KEY, "semi", nulls_equal=True, maintain_order="left") for piece in pieces)
    by_set = variants.filter(pl.col("MAC") > 0).drop_nulls(["CHROM", "POS"]).partition_by(_KEY, as_dict=True)
    keys = [key for key in best.select(_KEY).rows() if key in by_set]
    if not keys:
        return []
    figure, panels = new_panels(len(keys), height=2.5)
    for axes, key in zip(panels, keys, strict=True):
        _draw_variants(axes, by_set[key])
        axes.set_title(set_name(*key))
    shared_legend(figure)
    caption = "The variants of the best sets. One tall stem can carry a whole set's result."
    caption += " To skat and skato, a set's pooled variants are one." * bool(variants.filter(ROLE="pooled").height)
    return [Plot("variants", caption, figure)]


def _draw_variants(axes: Axes, variants: pl.DataFrame) -> None:
    genome = Genome(variants)
    variants = variants.with_columns(X=genome.place(variants["CHROM"], variants["POS"]))
    variants = variants[visible(variants["X"].to_numpy(), variants["MAC"].log().to_numpy())]
    counts = variants["MAC"].to_numpy()
    floor = 0.7 * min(counts.min(), 1)
    axes.vlines(variants["X"], floor, counts, color=PALE, linewidth=0.6, zorder=0)
    for role, (colour, marker) in _ROLES.items():
        if (own := variants.filter(ROLE=role)).height:
            axes.plot(
                own["X"], own["MAC"], marker, color=colour, markersize=3.5, markeredgewidth=0, label=role.capitalize()
            )
    if "CHOSEN" in variants.columns and (own := variants.filter(CHOSEN=1)).height:
        axes.plot(own["X"], own["MAC"], "o", color=INK, fillstyle="none", markersize=6, mew=0.5, label="Chosen by aggu")
    log_scale(axes, "y")
    axes.set(ylim=(floor, 1.4 * max(counts.max(), 10)), ylabel="Minor alleles")
    axes.locator_params(axis="x", nbins=3)
    genome.mark(axes.xaxis, characters=40)
