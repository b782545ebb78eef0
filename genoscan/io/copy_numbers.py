"""The posteriors that `cnv detect` keeps for `cnv assoc`: a zip file of two tables and binary records."""

import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import polars as pl

from genoscan.data.copy_numbers import DEPARTURE, CopyNumbers
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array

SUFFIX = ".cnv-posteriors.zip"
_FORMAT = b"genoscan copy numbers 1\n"
_MARKERS = pl.Schema({"CHROM": pl.String(), "POS": pl.Int64(), "ID": pl.String()})
_SAMPLES = pl.Schema({"IID": pl.String(), "SEX": pl.Int8(), "QC_PASS": pl.Boolean()})


def write_copy_numbers(
    file: BinaryIO, markers: pl.DataFrame, samples: pl.DataFrame, departures: Iterable[Array]
) -> None:
    """`departures` may come in any order, and in parts."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def member(name: str) -> IO[bytes]:
            # Opened by name, a member has a fixed date, so that equal results are equal bytes.
            return archive.open(name, "w", force_zip64=True)

        with member("format") as part:
            part.write(_FORMAT)
        for name, table, schema in (("markers.csv", markers, _MARKERS), ("samples.csv", samples, _SAMPLES)):
            with member(name) as part:
                part.write(table.select(schema.names()).write_csv().encode())
        with member("departures") as part:
            for records in departures:
                part.write(records.tobytes())


def read_copy_numbers(path: Path) -> CopyNumbers:
    damaged = InputError(f"{path} is damaged, or is not from cnv detect. Run genoscan cnv detect again.")
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.read("format") != _FORMAT:
                raise InputError(f"{path} is from another version of genoscan. Run genoscan cnv detect again.")
            markers = pl.read_csv(archive.read("markers.csv"), schema=_MARKERS)
            samples = pl.read_csv(archive.read("samples.csv"), schema=_SAMPLES)
            data = archive.read("departures")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, pl.exceptions.PolarsError):
        raise damaged from None
    if len(data) % DEPARTURE.itemsize:
        raise damaged
    records = np.frombuffer(data, DEPARTURE)
    if (records["marker"] >= markers.height).any() or (records["sample"] >= samples.height).any():
        raise damaged
    return CopyNumbers.from_records(markers, samples, records)
