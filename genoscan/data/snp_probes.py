"""The probes of a genotyping chip, grouped by SNP, and what has been learnt about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from genoscan.data.probes import Chip
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers, spread_ranges

PM_A, PM_B, MM_A, MM_B = range(4)


@dataclass(frozen=True)
class SnpProbes:
    """`counts` is (SNPs, 4): how many probes of each kind, from PM_A to MM_B, a SNP has. They come in that order."""

    ids: pl.Series
    counts: Array

    @cached_property
    def starts(self) -> Integers:
        """Each SNP's first probe, and then the number of probes."""
        return np.concatenate([[0], np.cumsum(self.counts, dtype=np.int64)[3::4]])

    def take(self, snps: Integers) -> tuple["SnpProbes", Integers]:
        """Some of the SNPs, and where their probes are here."""
        _, probes = spread_ranges(self.starts[snps], self.starts[snps + 1])
        return SnpProbes(self.ids.gather(snps), self.counts[snps]), probes

    def spread_sample(self, most: int) -> Integers:
        return np.linspace(0, len(self.ids) - 1, min(most, len(self.ids))).astype(np.int64)

    def describe(self) -> tuple[Integers, Integers, Integers]:
        """Each probe's SNP, its kind, and its rank among the SNP's probes of that kind."""
        groups, ranks = spread_ranges(np.zeros(self.counts.size, np.int64), self.counts.ravel().astype(np.int64))
        return groups // 4, groups % 4, ranks


class ProbeSource(Protocol):
    """Arrays that can be read one at a time."""

    @property
    def sample_ids(self) -> list[str]: ...

    def read(self, array: int) -> Array:
        """New float32 intensities in the order of the `SnpProbes`, NaN where missing."""


class ColumnStore(Protocol):
    """A matrix that is written by column and read by row, and need not fit in memory."""

    def append(self, column: Array) -> None: ...

    def flush(self) -> None:
        """Call this after the last column."""

    def read(self, rows: Integers) -> Array: ...


@dataclass(frozen=True, kw_only=True)
class AffinityModel:
    """What each probe gains from a copy of A and of B, (probes, 2), on an array whose median intensity is 1.

    `covariance` is that of each SNP's copy numbers, as in `Intensities`. A model made from CEL files knows their
    `chip`, and the probes' `cells`.
    """

    probes: SnpProbes
    affinities: Array
    background: float
    covariance: Array
    chip: Chip | None = None
    cells: Array | None = None

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            "ids": np.frombuffer(self.probes.ids.str.join("\0").item().encode(), np.uint8),
            "counts": self.probes.counts,
            "affinities": self.affinities,
            "background": np.array(self.background),
            "covariance": self.covariance,
        }
        if self.chip is None or self.cells is None:
            return arrays
        size = np.array([self.chip.columns, self.chip.rows])
        return arrays | {"chip": np.array(self.chip.name), "size": size, "cells": self.cells.astype(np.uint32)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], origin: str) -> "AffinityModel":
        """Kernels do not check their indices, so the arrays must be seen to fit together."""
        damaged = InputError(f"{origin}: the probes' affinities are damaged. Train the model again.")
        try:
            ids = pl.Series("ID", [arrays["ids"].tobytes().decode()]).str.split("\0")[0].alias("ID")
            model = cls(
                probes=SnpProbes(ids, arrays["counts"].astype(np.uint16)),
                affinities=np.ascontiguousarray(arrays["affinities"], np.float32),
                background=float(arrays["background"]),
                covariance=arrays["covariance"].astype(np.float32),
                chip=Chip(str(arrays["chip"]), *map(int, arrays["size"])) if "cells" in arrays else None,
                cells=arrays["cells"].astype(np.uint32, copy=False) if "cells" in arrays else None,
            )
        except (KeyError, TypeError, ValueError):
            raise damaged from None
        count = model.probes.starts[-1]
        shapes = model.probes.counts.shape, model.covariance.shape, model.affinities.shape
        if shapes != ((len(ids), 4), (len(ids), 3), (count, 2)) or not model.background > 0:
            raise damaged
        if (
            model.chip
            and model.cells is not None
            and (model.cells.shape != (count,) or model.cells.max() >= model.chip.columns * model.chip.rows)
        ):
            raise damaged
        return model
