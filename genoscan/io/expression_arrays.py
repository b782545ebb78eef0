"""Joins CEL files or a probe-level table with a chip's layout and probe sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genoscan.data.probes import Chip, Intensities, ProbeTable
from genoscan.errors import InputError
from genoscan.io.cdf import read_cdf
from genoscan.io.cel import read_cel, require_chip
from genoscan.io.probe_tab import read_probe_tab
from genoscan.runtime.arrays import Integers
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log, log_dropped

_UNUSED = ("POSITION", "STRAND")
# These are read beside the layout, which takes as long as several of them.
_EARLY_ARRAYS = 6
# A text file, in the parts that it is read in and whole.
_BYTES_PER_CELL, _BYTES_PER_FILE_BYTE = 80, 4
# The share of the variance in log intensity that the probe sets must explain. A wrong layout's explain none.
_LEAST_EXPLAINED = 0.02
_SETS_TO_JUDGE = 100
_ARRAYS_TO_JUDGE = 4


@dataclass(frozen=True)
class _File:
    path: Path
    size: int = 1


def read_arrays(paths: Mapping[str, Path], cdf: Path | None, sequences: Path | None, runtime: Runtime) -> ProbeTable:
    """Perfect-match probes, in the sets of the CDF if there is one, and otherwise of the file of sequences."""
    early, others = list(paths.values())[:_EARLY_ARRAYS], list(paths.values())[_EARLY_ARRAYS:]
    readers: list[Any] = [partial(_read_layout, cdf, sequences), *(partial(read_cel, path) for path in early)]
    (declared, probes), *first_scans = runtime.in_threads(call, readers, _BYTES_PER_FILE_BYTE * early[0].stat().st_size)
    chip = first_scans[0].chip
    for path, scan in zip(early, first_scans, strict=True):
        require_chip(scan, chip, path)
    if declared and (declared.columns, declared.rows) != (chip.columns, chip.rows):
        raise InputError(f"{cdf} describes {declared}, but {early[0]} is {chip}. Give that chip's CDF file.")
    cells = chip.cells(probes, cdf or sequences)
    log.info("Reading %s of %s, at %s.", counted(len(paths), "array"), chip, counted(len(cells), "probe"))
    # RMA holds a second matrix of this size. This refuses at once a study that would not fit.
    runtime.workers(8 * len(paths) * len(cells))
    values = np.empty((len(paths), len(cells)), np.float32)
    values[: len(early)] = [scan.means.take(cells) for scan in first_scans]
    scans = runtime.map(
        partial(_read_probes, chip, cells),
        map(_File, others),
        label="Reading arrays",
        total=len(others),
        unit_memory=_BYTES_PER_CELL * chip.columns * chip.rows,
    )
    for row, scan in enumerate(scans, len(early)):
        values[row] = scan
    if not _sets_show(probes["SET"], values):
        raise InputError(
            f"{cdf or sequences}: the probes of a set are no more alike than any others on these arrays of {chip}. "
            "Give the file that belongs to this chip."
        )
    return ProbeTable(probes, list(paths), values)


def with_sequences(table: ProbeTable, path: Path) -> ProbeTable:
    """The perfect-match probes that a probe_tab file has."""
    if not {"X", "Y"} <= set(table.probes.columns):
        raise InputError(f"The probes cannot be found in {path} without columns x and y. Add those, or a sequence.")
    probes = _join_sequences(table.probes.with_row_index().filter("IS_PM"), path)
    return ProbeTable(probes.drop("index"), table.arrays, table.values.take(probes["index"].to_numpy(), axis=1))


def refuse_genotyping(probes: pl.DataFrame, path: Path) -> None:
    if "ALLELE" in probes.columns and 2 * probes["ALLELE"].count() > len(probes):
        raise InputError(f"{path}: these probes measure SNPs' alleles, not expression. Use `genoscan call`.")


def _read_probes(chip: Chip, cells: Integers, file: _File) -> Intensities:
    return read_cel(file.path, chip=chip).means.take(cells)


def _read_layout(cdf: Path | None, sequences: Path | None) -> tuple[Chip | None, pl.DataFrame]:
    if cdf:
        layout = read_cdf(cdf)
        refuse_genotyping(layout.probes, cdf)
        probes = layout.probes.filter("IS_PM", pl.col("TYPE") != "genotyping").select("SET", "X", "Y", "IS_PM")
        return layout.chip, _join_sequences(probes, sequences) if sequences else probes
    assert sequences
    listed = read_probe_tab(sequences, skipped=_UNUSED)
    refuse_genotyping(listed, sequences)
    probes = listed.select("SET", "X", "Y", "IS_PM", "SEQUENCE").filter("IS_PM")
    # Cells are much quicker to compare than names, and seldom repeat.
    if (np.diff(np.sort(probes["X"].to_numpy() + (probes["Y"].to_numpy().astype(np.int64) << 32))) > 0).all():
        return None, probes
    distinct = probes.unique(["SET", "X", "Y"], keep="first", maintain_order=True)
    log_dropped(len(probes) - len(distinct), "probe", f"listed twice in {sequences}")
    return None, distinct


def _join_sequences(probes: pl.DataFrame, path: Path) -> pl.DataFrame:
    """By cell, since a custom CDF regroups the probes and renames their sets."""
    known = read_probe_tab(path, skipped=_UNUSED).select("X", "Y", "SEQUENCE").unique(["X", "Y"], keep="first")
    found = probes.drop("SEQUENCE", strict=False).join(known, on=["X", "Y"], maintain_order="left")
    if 4 * len(found) < 3 * len(probes):
        raise InputError(
            f"{path} has only {len(found):,} of the {len(probes):,} perfect-match probes. Give this chip's whole file."
        )
    log_dropped(len(probes) - len(found), "probe", f"no sequence in {path}")
    lost = probes.join(found, on="SET", how="anti")["SET"].unique().sort()
    log_dropped(len(lost), "probe set", f"no sequence in {path}", lost)
    return found


def _sets_show(names: pl.Series, values: Intensities) -> bool:
    """A probe_tab file does not name its chip, and another chip's would give results that mean nothing."""
    levels = np.log(np.maximum(values[:: -(-len(values) // _ARRAYS_TO_JUDGE)], 1), dtype=float).mean(axis=0)
    # A set's probes are mostly together, so only the runs' names need comparing.
    runs = names.rle().struct.unnest()
    sets = np.repeat(runs["value"].rank("dense").to_numpy() - 1, runs["len"].to_numpy())
    sizes = np.bincount(sets)
    if len(sizes) < _SETS_TO_JUDGE or len(levels) < 2 * len(sizes):
        return True
    between = (np.bincount(sets, levels - levels.mean()) ** 2 / sizes).sum()
    within = (len(levels) * levels.var() - between) / (len(levels) - len(sizes))
    return bool(within <= (1 - _LEAST_EXPLAINED) * levels.var())
