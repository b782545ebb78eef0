"""Gene ranges: a PLINK range list, BED, UCSC refFlat or GTF, gzipped or not."""

from pathlib import Path

import polars as pl

from genoscan.data.genes import Genes
from genoscan.errors import InputError
from genoscan.io.text import read_text

# The columns of the name, chromosome, start and end; and what makes the start 1-based.
_LAYOUTS = {
    "range list": (3, 0, 1, 2, 0),
    "BED": (3, 0, 1, 2, 1),
    "refFlat": (0, 2, 4, 5, 1),
    "GTF": (8, 0, 3, 4, 0),
}
_NOT_DATA = r"^(#|$|track\s|browser\s)"
_STRANDS = ("+", "-", ".")


def read_genes(path: Path) -> Genes:
    """The columns tell the format, except that only the suffix .bed tells BED from a range list.

    A GTF gene runs from its first feature to its last. Ranges of one name that overlap are merged.
    """
    text = pl.Series("text", read_text(path).split("\n"), pl.String).str.strip_chars()
    lines = text.to_frame().with_row_index("line", 1).filter(~pl.col("text").str.contains(_NOT_DATA))
    if lines.is_empty():
        raise InputError(f"{path}: the file has no genes.")
    kind = _format_of(path, lines["text"][0])
    *places, offset = _LAYOUTS[kind]
    tabbed = lines["text"][0].count("\t") >= max(places)
    cells = pl.col("text").str.split("\t") if tabbed else pl.col("text").str.extract_all(r"\S+")
    name, contig, start, end = (cells.list.get(place, null_on_oob=True).str.strip_chars() for place in places)
    if kind == "GTF":
        symbol, identifier = (name.str.extract(rf'\b{key} "([^"]+)"') for key in ("gene_name", "gene_id"))
        name = pl.coalesce(symbol, identifier)
    else:
        identifier = pl.col("line")
    ranges = lines.select(
        "line",
        unit=identifier,
        GENE=name.replace("", None),
        CHROM=contig,
        START=start.cast(pl.Int64, strict=False) + offset,
        END=end.cast(pl.Int64, strict=False),
    )
    valid = pl.col("GENE").is_not_null() & pl.col("START").is_between(0, pl.col("END") + offset)
    if (bad := ranges.filter(~valid.fill_null(False))).height:
        raise InputError(
            f"{path}, line {bad['line'][0]}: read as {kind}, this lacks a gene's name, or a start and an end that are "
            "whole numbers in order. Give a range list (chromosome, start, end, name), BED, refFlat or GTF; "
            "put # before a header."
        )
    units = ranges.group_by("unit", "CHROM", maintain_order=True)
    return Genes(_merged(units.agg(pl.first("line", "GENE"), pl.min("START"), pl.max("END"))), str(path))


def _format_of(path: Path, line: str) -> str:
    words, cells = line.split(), line.split("\t")
    if len(cells) >= 9 and cells[6] in _STRANDS and cells[3].isdecimal():
        return "GTF"
    if len(words) >= 11 and words[3] in _STRANDS:
        return "refFlat"
    return "BED" if path.name.lower().removesuffix(".gz").endswith(".bed") else "range list"


def _merged(ranges: pl.DataFrame) -> pl.DataFrame:
    """Copies of a gene far apart stay apart, so that what lies between them is in neither."""
    reach = pl.col("END").cum_max().shift().over("GENE", "CHROM")
    runs = ranges.sort("GENE", "CHROM", "START").with_columns(run=(pl.col("START") > reach).fill_null(True).cum_sum())
    merged = runs.group_by("run").agg(pl.first("GENE", "CHROM"), pl.min("line", "START"), pl.max("END"))
    return merged.sort("line").select("GENE", "CHROM", "START", "END")
