"""Affymetrix chips, their probes, and what a scanner measured at them.

A table of probes has a row per probe and those of these columns that its file gives:

    SET       name of the probe set or SNP
    X, Y      the cell, from 0
    IS_PM     a perfect match, not a mismatch
    SEQUENCE  25 capital bases
    ALLELE    of a genotyping probe, as the file spells it; otherwise null
    POSITION  the offset from a SNP, or the place in a transcript
    STRAND    "f" or "r"; null where unknown
    BLOCK     the group within the set, from 0
    ATOM      shared by a perfect match and its mismatch within a block
    TYPE      of the set: "expression", "genotyping" or "other"
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats, Integers

PROBE_LENGTH = 25
# A probe has this many pairs of neighbouring bases, each one of 16.
PLACES, PAIR_COUNT = 24, 16
Intensities = NDArray[np.float32]


@dataclass(frozen=True)
class Chip:
    """The name is empty where a file does not give one."""

    name: str
    columns: int
    rows: int

    def __str__(self) -> str:
        return f"{self.name or 'an unnamed chip'} ({self.columns} x {self.rows} cells)"

    def cells(self, probes: pl.DataFrame, source: object) -> Integers:
        """Where the probes lie in a scan. `source` names their file in an error."""
        x, y = (probes[name].to_numpy().astype(np.int64) for name in "XY")
        if len(outside := np.flatnonzero((x < 0) | (x >= self.columns) | (y < 0) | (y >= self.rows))):
            raise InputError(
                f"{source}: the probe at x = {x[outside[0]]}, y = {y[outside[0]]} lies outside {self}. "
                "Give the file that belongs to this chip."
            )
        return np.asarray(x + self.columns * y)


@dataclass(frozen=True)
class Scan:
    """One array: each cell's mean at x + columns * y, and how many cells were flagged. Those keep their values."""

    chip: Chip
    means: Intensities
    masked: int = 0
    outliers: int = 0


@dataclass(frozen=True)
class ChipLayout:
    chip: Chip
    probes: pl.DataFrame


@dataclass(frozen=True)
class ProbeTable:
    """`values` is arrays x probes, with NaN for missing."""

    probes: pl.DataFrame
    arrays: list[str]
    values: Intensities


@dataclass(frozen=True)
class Energy:
    """The stacking energy of each kind of pair, from AA, AC to TT and then any penalties, and each place's weight."""

    stacks: Floats
    weights: Floats

    @property
    def parameters(self) -> Floats:
        return np.concatenate([self.stacks, self.weights])

    @staticmethod
    def from_parameters(parameters: Floats) -> "Energy":
        return Energy(parameters[:-PLACES], parameters[-PLACES:])


@dataclass(frozen=True)
class PdnnParameters:
    specific: Energy
    nonspecific: Energy
