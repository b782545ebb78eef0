"""Any mix of signal files as one source. A file of one sample is parsed when needed, and the others are spooled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.signals import Signal
from genoscan.errors import InputError
from genoscan.io.final_report import is_final_report, read_final_report
from genoscan.io.folders import expand_folders
from genoscan.io.large_tables import LargeTable, open_large_table
from genoscan.io.markers import tidy_markers
from genoscan.io.signal_tables import SignalColumns, find_signal_columns
from genoscan.io.spool import Spool
from genoscan.runtime.arrays import Array, Integers

_LRR, _BAF, _SCORE = "Log R Ratio", "B Allele Freq", "GC Score"
_MAX_UNUSED = 0.05


@dataclass(frozen=True)
class _Alignment:
    """The source's marker for each of a file's rows, or -1. None if they are the same."""

    places: Integers | None
    markers: int

    def signal(self, values: Array) -> Signal:
        """`values` is (2, rows)."""
        if self.places is None:
            return Signal(*values)
        aligned, known = np.full((2, self.markers), np.nan, np.float32), self.places >= 0
        aligned[:, self.places[known]] = values[:, known]
        return Signal(aligned[0], aligned[1], int(np.count_nonzero(~known)))


@dataclass(frozen=True)
class _InFile:
    table: LargeTable
    columns: SignalColumns


@dataclass(frozen=True)
class _Spooled:
    """The `number`th sample of pieces that are each shaped (samples, 2, rows), and given as (offset, rows)."""

    spool: Spool
    pieces: list[tuple[int, int]]
    number: int
    alignment: _Alignment
    unused: int = 0

    def read(self) -> Signal:
        parts = [np.empty((2, rows), np.float32) for _, rows in self.pieces]
        for part, (offset, _) in zip(parts, self.pieces, strict=True):
            self.spool.read_into(part, offset + self.number * part.nbytes)
        signal = self.alignment.signal(np.concatenate(parts, axis=1))
        return Signal(signal.lrr, signal.baf, signal.unused + self.unused)


class SignalFiles:
    """The markers are the first file's. Other files are matched to them by name."""

    def __init__(self, given: Iterable[Path]) -> None:
        self._paths = expand_folders(given)
        if streams := [path for path in self._paths if not path.is_file()]:
            raise InputError(f"{streams[0]}: signals are read more than once, so give a file, not a stream.")
        self.markers = pl.DataFrame()
        self.ids: list[str] = []
        self._samples: list[_InFile | _Spooled] = []
        spool, origins = Spool(), dict[str, Path]()
        for path in self._paths:
            for name, sample in self._report(path, spool) if is_final_report(path) else self._table(path, spool):
                if name in origins:
                    raise InputError(
                        f"{origins[name]} and {path} both have the sample {name[:60]!r}. "
                        "Give each array its own ID, and all its chromosomes in one file."
                    )
                origins[name] = path
                self.ids.append(name)
                self._samples.append(sample)

    def read(self, sample: int) -> Signal:
        place = self._samples[sample]
        if isinstance(place, _Spooled):
            return place.read()
        texts = {"ID": place.columns.texts["ID"]} if "ID" in place.columns.texts else place.columns.texts
        described, values = zip(*_pieces(place.table, SignalColumns(texts, place.columns.samples)), strict=True)
        return self._align(pl.concat(described), place.table.path).signal(np.concatenate(values, axis=2)[0])

    def _table(self, path: Path, spool: Spool) -> Iterator[tuple[str, _InFile | _Spooled]]:
        table = open_large_table(path)
        columns = find_signal_columns(table)
        if len(columns.samples) == 1 and self.markers.height:
            yield next(iter(columns.samples)), _InFile(table, columns)
            return
        described, pieces = [], []
        for rows, values in _pieces(table, columns):
            described.append(rows)
            pieces.append((spool.append(values), rows.height))
        self._adopt(pl.concat(described), table)
        alignment = self._align(pl.concat(described), path)
        for number, name in enumerate(columns.samples):
            yield name, _Spooled(spool, pieces, number, alignment)

    def _report(self, path: Path, spool: Spool) -> Iterator[tuple[str, _InFile | _Spooled]]:
        for name, rows in read_final_report(path, [_LRR], optional=[_BAF, _SCORE]):
            if not self.markers.height:
                self._adopt(rows.select(pl.col(pl.String)), open_large_table(path))
            values = np.full((2, rows.height), np.nan, np.float32)
            values[0] = rows[_LRR].to_numpy()
            if _BAF in rows.columns:
                values[1] = rows[_BAF].to_numpy()
            # GenomeStudio scores 0 where a marker measures intensity alone.
            if _SCORE in rows.columns:
                values[1, rows[_SCORE].to_numpy() == 0] = np.nan
            signal, count = self._align(rows, path).signal(values), self.markers.height
            pieces = [(spool.append(np.stack([signal.lrr, signal.baf])), count)]
            yield name, _Spooled(spool, pieces, 0, _Alignment(None, count), signal.unused)

    def _adopt(self, described: pl.DataFrame, table: LargeTable) -> None:
        if not self.markers.height:
            cells = described.with_row_index("line", len(table.preamble) + 2)
            self.markers = tidy_markers(cells, table.path).select("ID", "CHROM", "POS").rechunk()

    def _align(self, described: pl.DataFrame, path: Path) -> _Alignment:
        if described["ID"].equals(self.markers["ID"]):
            return _Alignment(None, self.markers.height)
        places = match_markers(described["ID"], self.markers["ID"])
        if (unused := np.count_nonzero(places < 0)) > _MAX_UNUSED * len(places):
            raise InputError(
                f"{path} has {unused:,} markers, such as {described['ID'][int(np.argmin(places))][:40]!r}, that the "
                f"first sample of {self._paths[0]} lacks. Is that cut short? Run each kind of chip by itself."
            )
        return _Alignment(places, self.markers.height)


def match_markers(ids: pl.Series, known: pl.Series) -> Integers:
    """The place of each of `ids` in `known`, or -1. Repeats of a name are paired in order."""

    def keyed(names: pl.Series) -> pl.DataFrame:
        repeat = pl.lit(0) if names.n_unique() == len(names) else pl.int_range(pl.len()).over("ID")
        return pl.DataFrame({"ID": names}).with_columns(repeat=repeat.cast(pl.Int64))

    joined = keyed(ids).join(keyed(known).with_row_index(), on=["ID", "repeat"], how="left", maintain_order="left")
    return joined["index"].cast(pl.Int64).fill_null(-1).to_numpy()


def _pieces(table: LargeTable, columns: SignalColumns) -> Iterator[tuple[pl.DataFrame, Array]]:
    """The text columns, and values shaped (samples, 2, rows)."""
    numbers = {str(place): place for pair in columns.samples.values() for place in pair if place is not None}
    piece = None
    for piece in table.pieces(columns.texts, numbers):
        values = np.empty((len(columns.samples), 2, piece.height), np.float32)
        for sample, pair in zip(values, columns.samples.values(), strict=True):
            for row, place in zip(sample, pair, strict=True):
                row[:] = np.nan if place is None else piece[str(place)].to_numpy()
        described = pl.DataFrame([piece[name] for name in columns.texts])
        yield (
            described if "ID" in columns.texts else described.with_columns(ID=pl.format("{}:{}", "CHROM", "POS")),
            values,
        )
    if piece is None:
        raise InputError(f"{table.path}: the table has no rows. Is it cut short?")
