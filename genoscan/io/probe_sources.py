"""Probe-level arrays, read one at a time, and the copy numbers made from them, read by SNP."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.intensities import Intensities
from genoscan.data.probes import Chip
from genoscan.data.snp_probes import AffinityModel, ProbeSource
from genoscan.errors import InputError
from genoscan.io.cel import are_alike, array_name, read_cel
from genoscan.io.probe_tab import read_probe_tab
from genoscan.io.probe_table import stream_probe_table
from genoscan.io.spool import Spool, SpooledRows
from genoscan.runtime.arrays import Array, Integers
from genoscan.runtime.log import log

_LOWEST_LOG, _HIGHEST_LOG = 4, 20
_TILE_BYTES = 64 << 20


class SpooledProbeTable:
    """A probe-level table, with its intensities on disk and in the file's order."""

    def __init__(self, path: Path) -> None:
        self._spool = Spool()
        self._parts: list[SpooledRows] = []
        self._levels = np.zeros(2, np.int64)
        self.probes, names = stream_probe_table(path, self._keep)
        self.sample_ids = [array_name(name) for name in names]
        if len(set(self.sample_ids)) < len(names):
            raise InputError(f"{path}: two columns differ only by .CEL, and would be one array. Rename one.")
        # Scanners' intensities are in the hundreds and thousands.
        self._is_log = not self._levels[1] and 2 * self._levels[0] > self.probes.height * len(self.sample_ids)
        if self._is_log:
            log.warning("%s: no intensity exceeds %d, so they are taken to be on the log2 scale.", path, _HIGHEST_LOG)

    def _keep(self, values: Array) -> None:
        if values.size:
            self._levels += [np.count_nonzero(values > level) for level in (_LOWEST_LOG, _HIGHEST_LOG)]
            self._parts.append(SpooledRows(self._spool, values.shape[1], np.float32))
            self._parts[-1].append(np.ascontiguousarray(values, np.float32))

    def read(self, array: int) -> Array:
        values = np.concatenate([part.read(np.array([array]))[0] for part in self._parts])
        return np.exp2(values) if self._is_log else values


def add_sequences(probes: pl.DataFrame, origin: Path, probe_tab: Path) -> pl.DataFrame:
    """The probes that `origin` lists, each with the SEQUENCE that `probe_tab` has for its set and cell, or null."""
    if not {"X", "Y"} <= set(probes.columns):
        raise InputError(f"{origin} has no columns x and y, by which to find its probes in {probe_tab}. Add them.")
    keys = ["SET", "X", "Y"]
    listed = read_probe_tab(probe_tab).select(*keys, "SEQUENCE").unique(keys, keep="first")
    probes = probes.drop("SEQUENCE", strict=False).join(listed, on=keys, how="left", maintain_order="left")
    found, matches = probes["SEQUENCE"].filter(probes["IS_PM"]).count(), int(probes["IS_PM"].sum())
    overlap = f"{probe_tab} has sequences for {found:,} of the {matches:,} perfect-match probes of {origin}"
    if 2 * found < min(matches, listed.height):
        raise InputError(f"{overlap}. Give the probe_tab file of this chip.")
    log.info("%s.", overlap)
    return probes


@dataclass(frozen=True)
class CelArrays:
    """`paths` are by array name. `origin` is the file that says which `chip` they must be."""

    paths: dict[str, Path]
    chip: Chip
    cells: Array
    origin: Path

    @cached_property
    def sample_ids(self) -> list[str]:
        return list(self.paths)

    def read(self, array: int) -> Array:
        scan = read_cel(path := self.paths[self.sample_ids[array]])
        if not are_alike(scan.chip, self.chip):
            raise InputError(
                f"{path} is a scan of {scan.chip}, but {self.origin} is for {self.chip}. "
                "Call each chip apart, with its own model."
            )
        return scan.means.take(self.cells)


@dataclass(frozen=True)
class TableArrays:
    """Some `rows` of a table's arrays."""

    table: ProbeSource
    rows: Integers

    @property
    def sample_ids(self) -> list[str]:
        return self.table.sample_ids

    def read(self, array: int) -> Array:
        return self.table.read(array).take(self.rows)


class SpooledColumns:
    """A float32 matrix on disk that is written by column and read by row. A few columns at a time are turned over."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._held: list[Array] = []
        self._tiles: list[SpooledRows] = []

    def append(self, column: Array) -> None:
        self._held.append(column)
        if len(self._held) * column.nbytes >= _TILE_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._tiles.append(SpooledRows(self._spool, len(self._held), np.float32))
            self._tiles[-1].append(np.stack(self._held, axis=1, dtype=np.float32))
            self._held = []

    def read(self, rows: Integers) -> Array:
        return np.hstack([tile.read(rows) for tile in self._tiles])


class SpooledCopyNumbers:
    """An intensity source. `copies` has each array's (2, SNPs) in turn."""

    def __init__(self, copies: Iterable[Array], model: AffinityModel, sample_ids: list[str]) -> None:
        self.sample_ids, self.markers = sample_ids, pl.DataFrame({"ID": model.probes.ids})
        self._covariance, self._a, self._b = model.covariance, SpooledColumns(), SpooledColumns()
        for a, b in copies:
            self._a.append(a)
            self._b.append(b)
        self._a.flush()
        self._b.flush()

    def read(self, indices: Integers) -> Intensities:
        return Intensities(self._a.read(indices), self._b.read(indices), self._covariance[indices, None])
