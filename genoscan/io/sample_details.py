"""Sexes and pedigrees for samples whose genotype file has none."""

from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX, Samples
from genoscan.errors import InputError
from genoscan.io.columns import TextColumn
from genoscan.io.plink_text import SEXES
from genoscan.io.sample_tables import SampleTable
from genoscan.runtime.arrays import Integers
from genoscan.runtime.log import log

_UNKNOWN = ["0", "-9", "", ".", "NA", "N/A", "NAN", "U", "UNKNOWN"]


def update_sex(samples: Samples, path: Path) -> Samples:
    """From a table's SEX or GENDER column, or its only column besides the IDs. Others keep the sex they had."""
    columns = SampleTable(path, samples, "COLUMN").columns()
    named = [column for column in columns if column.cells.name.upper() in ("SEX", "GENDER")] or columns
    if len(named) > 1:
        raise InputError(
            f"{path}: --update-sex needs one column called SEX, or only IDs and sexes. For a .fam use --fam."
        )
    return Samples(samples.table.with_columns(SEX=sex_codes(named[0]).fill_null(samples.table["SEX"])))


def sex_codes(column: TextColumn) -> pl.Series:
    """Null for a sample with no row."""
    path, cells = column.path, column.cells.str.to_uppercase()
    codes = cells.replace_strict(SEXES | dict.fromkeys(_UNKNOWN, UNKNOWN_SEX), default=None, return_dtype=pl.Int8)
    if (other := codes.is_null() & cells.is_not_null()).any():
        raise column.error(other.to_numpy(), ". Write 1 or M for male, 2 or F for female, and NA for unknown.")
    if "0" in cells and "1" in cells and FEMALE not in codes:
        raise InputError(
            f"{path}: the sexes are 0 and 1. Write 1 or M for male, 2 or F for female, and NA for unknown."
        )
    log.info("%s: %s males and %s females.", path, *(f"{(codes == sex).sum():,}" for sex in (MALE, FEMALE)))
    return codes


def rows_in_fam(samples: Samples, fam: Samples, path: Path) -> Integers:
    """Each sample's row in a .fam, or -1."""
    located = samples.locate(fam.table, str(path))
    rows = np.full(len(samples), -1)
    rows[located[located >= 0]] = np.flatnonzero(located >= 0)
    if (rows >= 0).sum() < (located >= 0).sum():
        raise InputError(f"{path}: several samples have one IID, and a VCF has no FID to tell them by.")
    return rows


def cells_at(column: TextColumn, rows: Integers) -> TextColumn:
    """A row of -1 gives a null."""
    index = pl.Series(rows).replace(-1, None)
    return TextColumn(column.path, column.cells.gather(index), column.lines.gather(index))


def with_pedigree(samples: Samples, fam: Samples, path: Path) -> Samples:
    """Family IDs, parents and sexes from a .fam."""
    rows = pl.Series(rows_in_fam(samples, fam, path)).replace(-1, None)
    report = log.warning if rows.has_nulls() else log.info
    report("%s describes %s of the %s samples.", path, f"{rows.count():,}", f"{len(samples):,}")
    return Samples(pl.DataFrame([column.gather(rows).fill_null(samples.table[column.name]) for column in fam.table]))
