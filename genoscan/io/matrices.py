"""Writes wide tables of numbers, a block of rows at a time."""

from collections.abc import Sequence
from typing import BinaryIO

import polars as pl

from genoscan.io.results import TableWriter, escape
from genoscan.runtime.arrays import Array


def write_header(file: BinaryIO, names: Sequence[str]) -> None:
    TableWriter(file).write(pl.DataFrame(schema=dict.fromkeys(names, pl.String)))


def write_rows(file: BinaryIO, labels: pl.DataFrame, values: Array) -> None:
    """The numbers stay in one column until they are text, since a frame costs time for each column."""
    numbers = pl.Series(values.ravel()).cast(pl.String).reshape(values.shape).arr.join("\t")
    labels = labels.with_columns(escape(pl.col(pl.String)))
    text = labels.with_columns(numbers).write_csv(separator="\t", include_header=False, quote_style="never")
    file.write(text.encode())
