"""SKAT's SetID and weight files, and REGENIE's set-list, annotation and mask files."""

import re
from pathlib import Path

import polars as pl

from genoscan.data.variant_sets import Listing, Masks
from genoscan.errors import InputError
from genoscan.io.tables import read_table
from genoscan.io.text import MAX_TEXT_BYTES, count_byte, read_blocks
from genoscan.runtime.log import counted, log

# These formats have no header, but people add one. It shows by what it calls the variants or the categories.
_HEADINGS = {
    "ID": r"(snp|snv|variant|var|marker|rs)s?[\W_]?(ids?|names?|list)?|ids?|name",
    "LIST": r"(anno|annotation|consequence)s?|category|categories",
}
_NO_WEIGHT = ["", ".", "NA", "NAN"]

# The peak memory of reading and matching a list, for each of its bytes and each of its entries.
_BYTES_PER_BYTE, _BYTES_PER_ENTRY = 4, 150


def memory_to_read(path: Path) -> int:
    """For these files and gene ranges. A pipe cannot be read twice, so it counts as nothing."""
    size = entries = 0
    for block in read_blocks(path, 1 << 22) if path.is_file() else ():
        size, entries = size + len(block), entries + count_byte(block, "\n") + count_byte(block, ",")
        if size > MAX_TEXT_BYTES:
            # The reader refuses it, and says why.
            return 0
    return _BYTES_PER_BYTE * size + _BYTES_PER_ENTRY * entries


def read_set_list(path: Path) -> Listing:
    """SET and ID, from a row per variant (SKAT) or per set (REGENIE)."""
    layouts = {2: ["SET", "ID"], 4: ["SET", "CHROM", "POS", "ID"]}
    expected = "a set and a variant (SKAT), or a set, chromosome, position and list of variants (REGENIE)"
    table = _read(path, layouts, expected, heading="ID")
    _refuse(table, pl.col("SET") == "", path, "the set has no name")
    if "POS" in table:
        _refuse(table, _number("POS").is_null(), path, f"the third cell is not a position. A row is {expected}")
        # A set that lists nothing still gets its row.
        table = table.select("SET", pl.col("ID").replace("", ".").str.split(",")).explode("ID")
    else:
        _refuse(table, pl.col("ID") == "", path, "the variant has no name")
    return Listing(table.select("SET", pl.col("ID").str.strip_chars()).filter(pl.col("ID") != ""), str(path))


def read_masks(annotation_path: Path, mask_path: Path) -> Masks:
    masks = _read(mask_path, {2: ["MASK", "LIST"]}, "a mask's name and its categories, as in M2 LoF,missense", "LIST")
    _refuse(masks, (pl.col("MASK") == "") | (pl.col("LIST") == ""), mask_path, "a mask needs a name and categories")
    _refuse(masks, ~pl.col("MASK").is_first_distinct(), mask_path, "this mask is defined twice. Rename one")
    categories = {name: [*filter(None, map(str.strip, cell.split(",")))] for _, name, cell in masks.iter_rows()}
    return Masks(_read_annotations(annotation_path), categories)


def read_weights(path: Path) -> Listing:
    """ID and WEIGHT. A row whose weight is missing is left out."""
    table = _read(path, {2: ["ID", "WEIGHT"]}, "a variant and its weight, with a decimal point", heading="ID")
    table = table.filter(~pl.col("WEIGHT").str.to_uppercase().is_in(_NO_WEIGHT))
    valid = _number("WEIGHT").is_between(0, float("inf"), closed="left").fill_null(False)
    _refuse(table, ~valid, path, "a weight is a number of 0 or more, with a decimal point; a header starts with #")
    return Listing(table.select("ID", _number("WEIGHT")), str(path))


def _read_annotations(path: Path) -> Listing:
    layouts = {3: ["ID", "SET", "CATEGORY"], 4: ["ID", "SET", "DOMAIN", "CATEGORY"]}
    table = _read(path, layouts, "a variant, its set, perhaps a domain, and a category", heading="ID")
    if "DOMAIN" in table and table.select(_number("CATEGORY").is_not_null().mean() > 0.5).item():
        log.warning("%s: the fourth column has numbers, and is not used. Give weights with --weights.", path)
        table = table.drop("CATEGORY").rename({"DOMAIN": "CATEGORY"})
    _refuse(table, pl.any_horizontal(pl.exclude("line") == ""), path, "a cell is empty. Fill it, or remove the row")
    return Listing(table.drop("line"), str(path))


def _read(path: Path, layouts: dict[int, list[str]], expected: str, heading: str) -> pl.DataFrame:
    """The columns of the layout with the table's width, as text, after `line`."""
    table = read_table(path)
    if not (first := table.first_row):
        raise InputError(f"{path}: the file is empty.")
    table = table.with_first_row_as_data()
    columns = [cells for cells in table.columns(range(len(first))) if (cells != "").any()]
    # R and pandas put their row names first, under an empty heading.
    has_row_names = not columns[0][0] and len(columns) - 1 in layouts and columns[0].is_unique().all()
    if (names := layouts.get(len(columns) - has_row_names)) is None:
        raise InputError(
            f"{path}, line {table.lines[0]}: found {counted(len(columns), 'column')}, but a row is {expected}."
        )
    rows = pl.DataFrame({"line": table.lines} | dict(zip(names, columns[has_row_names:], strict=True)))
    rows = rows.filter(~pl.col(names[0]).str.starts_with("#"))
    is_heading = rows.height and re.fullmatch(_HEADINGS[heading], rows[heading][0], re.IGNORECASE)
    if is_heading or (rows.height and (has_row_names or first[:2] == ["V1", "V2"])):
        log.info("%s: line %d is taken as a header.", path, rows["line"][0])
        rows = rows[1:]
    if rows.is_empty():
        raise InputError(f"{path}: the file has only a header.")
    return rows


def _number(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Float64, strict=False)


def _refuse(table: pl.DataFrame, where: pl.Expr, path: Path, problem: str) -> None:
    if (bad := table.filter(where)).height:
        raise InputError(f"{path}, line {bad['line'][0]}: {problem}.")
