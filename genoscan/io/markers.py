"""Where an array's markers lie: an Affymetrix annot.csv, an Illumina SNP map, or a plain table."""

import re
from pathlib import Path

import polars as pl

from genoscan.data.variants import standard_contigs
from genoscan.errors import InputError
from genoscan.io.columns import TextColumn
from genoscan.io.tables import Table, read_table
from genoscan.runtime.log import counted, examples, log

# Header names without their case, spaces and punctuation, the preferred first.
_NAMES = {
    "ID": ("probesetid", "probeset", "id", "name", "snpname", "snpid", "markerid", "marker", "snp", "rsid"),
    "CHROM": ("chrom", "chr", "chromosome"),
    "POS": ("pos", "position", "physicalposition", "bp", "mapinfo", "coor"),
    "ALLELE_A": ("allelea", "a"),
    "ALLELE_B": ("alleleb", "b"),
    "STRAND": ("strand", "refstrand"),
    "PAR1": ("chrxpseudoautosomalregion1", "chrxpseudoautosomalregion"),
    "PAR2": ("chrxpseudoautosomalregion2",),
    "ALLELES": ("alleles", "snp"),
}
_REQUIRED = ("ID", "CHROM", "POS")
_UNKNOWN = ["", "---", "NA", "N/A", "nan", "NaN", ".", "0"]
_MAX_POSITION = 2**31 - 1


def read_markers(path: Path) -> pl.DataFrame:
    """ID, CHROM, POS, ALLELE_A and ALLELE_B, in the file's order and null where unknown. IDs are unique.

    CHROM is XY in the pseudo-autosomal regions. Alleles given on the minus strand are complemented.
    """
    table = read_table(path)
    if not table.first_row:
        raise InputError(f"{path}: the file is empty.")
    table, places = _find_columns(table)
    cells = pl.DataFrame(dict(zip(places, table.columns(list(places.values())), strict=True)))
    markers = tidy_markers(cells.with_columns(line=table.lines), path)
    markers = markers.unique(pl.exclude("line"), keep="first", maintain_order=True)
    if (repeated := markers.filter(pl.col("ID").is_duplicated())).height:
        name = repeated["ID"][0]
        first, second = repeated.filter(pl.col("ID") == name)["line"][:2]
        raise InputError(f"{path}, lines {first} and {second}: {name!r} is described in two ways. Keep one row.")
    return markers.drop("line")


def tidy_markers(cells: pl.DataFrame, path: Path) -> pl.DataFrame:
    """The columns of `read_markers` and `line`, from text cells named ID, `line` and any others of `_NAMES`."""
    cells = cells.with_columns(pl.lit(None, pl.String).alias(name) for name in _NAMES if name not in cells.columns)
    cells = cells.with_columns(pl.exclude("ID", "line").replace(_UNKNOWN, None))
    # pandas writes 1.0 in a column of numbers that has gaps.
    cells = cells.with_columns(pl.col("PAR1", "PAR2").str.replace(r"^(\d+)\.0+$", "${1}"))
    positions = cells["POS"].cast(pl.Float64, strict=False)
    is_whole = ((positions % 1 == 0) & positions.is_between(-1, _MAX_POSITION)).fill_null(False)
    if (bad := cells["POS"].is_not_null() & ~is_whole).any():
        raise TextColumn(path, cells["POS"], cells["line"]).error(bad.to_numpy(), ". Write a whole number of bases.")
    contig = pl.lit(standard_contigs(cells["CHROM"]))
    in_par = (contig == "X") & pl.any_horizontal(pl.col("PAR1", "PAR2").is_in(["1", "2"]))
    return cells.select(
        "ID",
        CHROM=pl.when(in_par).then(pl.lit("XY")).otherwise(contig),
        POS=pl.when(positions > 0).then(positions.cast(pl.Int64)),
        ALLELE_A=_forward_allele("ALLELE_A", 1),
        ALLELE_B=_forward_allele("ALLELE_B", 2),
        line="line",
    )


def locate_markers(ids: pl.Series, markers: pl.DataFrame, path: Path) -> pl.DataFrame:
    """A row of `markers` for each of `ids`, all null but the ID where it has none. Stops if the overlap is poor."""
    found = int(ids.is_in(markers["ID"].implode()).sum())
    if 2 * found < min(len(ids), markers.height) or not found:
        raise InputError(
            f"{path} describes only {found:,} of the {counted(len(ids), 'marker')}. Its IDs look like "
            f"{examples(markers['ID'])}; the signals' look like {examples(ids)}. Is it for another chip?"
        )
    report = log.info if 2 * found > len(ids) else log.warning
    report("%s describes %s of the %s.", path, f"{found:,}", counted(len(ids), "marker"))
    return ids.alias("ID").to_frame().join(markers, on="ID", how="left", maintain_order="left")


def _find_columns(table: Table) -> tuple[Table, dict[str, int]]:
    keys = [re.sub(r"[^a-z0-9]", "", name.casefold()) for name in table.first_row]
    places: dict[str, int] = {}
    for column, names in _NAMES.items():
        if free := [keys.index(name) for name in names if name in keys and keys.index(name) not in places.values()]:
            places[column] = free[0]
    if places.keys() >= set(_REQUIRED):
        return table, places
    if len(keys) in (3, 5) and keys[2].isdecimal():
        return table.with_first_row_as_data(), dict(zip(_NAMES, range(len(keys)), strict=False))
    absent = " or ".join(name for name in _REQUIRED if name not in places)
    raise InputError(
        f"{table.path}, line {table.first_line}: found no {absent} column. Give an annot.csv, or a table with the "
        "header ID, CHROM, POS and optionally ALLELE_A, ALLELE_B, and no title above it."
    )


def _forward_allele(column: str, place: int) -> pl.Expr:
    pair = pl.col("ALLELES").str.extract(r"^\[?([A-Za-z-])/?([A-Za-z-])\]?$", place)
    allele = pl.coalesce(column, pair).str.to_uppercase()
    complement = allele.str.reverse().str.replace_many(list("ACGT"), list("TGCA"))
    return pl.when(pl.col("STRAND") == "-").then(complement).otherwise(allele)
