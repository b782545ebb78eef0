"""The section for `genoscan assoc`."""

import polars as pl

from genoscan.io.result_files import Result
from genoscan.report.p_plots import manhattan, qq
from genoscan.report.section import Plot, Section, Table, top_rows
from genoscan.runtime.log import counted

_GENOME_WIDE = 5e-8
_TITLE = "Single-variant association"


def assoc_section(result: Result) -> Section:
    present = result.columns()
    shown = [name for name in ("A1_FREQ", "OBS_CT", "BETA", "SE", "P_ADJ") if name in present]
    points, best, peaks, rows = [], [], [], 0
    for piece in result.pieces(texts=["CHROM", "ID", "A1"], numbers=["POS", "P", "NEG_LOG10_P", *shown]):
        rows += piece.height
        piece = piece.filter(pl.col("NEG_LOG10_P").is_finite())
        best.append(top_rows(piece))
        peaks.append(_peaks(piece))
        points.append(piece.select(pl.col("CHROM").cast(pl.Categorical), "POS", "NEG_LOG10_P").rechunk())
    tests = pl.concat(points)
    if tests.is_empty():
        return Section(_TITLE, f"The table has {counted(rows, 'variant')}, and no p-value.")
    significant = tests.select((10 ** -pl.col("NEG_LOG10_P") <= _GENOME_WIDE).sum()).item()
    plots = [
        Plot(
            "manhattan",
            "Each variant's p-value along the genome. The dashed line is genome-wide significance, P = 5e-8.",
            manhattan(tests, threshold=_GENOME_WIDE, named=_peaks(pl.concat(peaks))),
        ),
        Plot(
            "qq",
            "The p-values against those that chance would give, with a pointwise 95% band for independent tests. "
            "\N{GREEK SMALL LETTER LAMDA} is the genomic inflation factor, from the median p-value.",
            qq({"": tests["NEG_LOG10_P"].to_numpy()}),
        ),
    ]
    text = f"Variants: {rows:,}. With a p-value: {tests.height:,}. With P at most 5e-8: {significant:,}."
    return Section(_TITLE, text, plots, [Table("The strongest associations", top_rows(pl.concat(best)))])


def _peaks(tests: pl.DataFrame) -> pl.DataFrame:
    """Each chromosome's best variant, if it is significant."""
    significant = tests.filter(pl.col("P") <= _GENOME_WIDE).sort("NEG_LOG10_P", descending=True, maintain_order=True)
    return significant.unique("CHROM", keep="first", maintain_order=True)
