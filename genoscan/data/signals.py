"""Log R ratios and B allele frequencies along the genome, a sample at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from genoscan.data.variants import standard_markers
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, unmasked


@dataclass(frozen=True)
class Signal:
    """Float32 values by marker, NaN where missing. `unused` counts the sample's markers that the source lacks."""

    lrr: Array
    baf: Array
    unused: int = 0


class SignalSource(Protocol):
    """Can be pickled, and read again."""

    @property
    def markers(self) -> pl.DataFrame:
        """ID, CHROM and POS, in any order, and null where unknown."""

    @property
    def ids(self) -> Sequence[str]: ...

    def read(self, sample: int) -> Signal: ...


@dataclass(frozen=True)
class ArraySignals:
    """A source made of arrays shaped (samples, markers). Log ratios alone, as from aCGH, need no `baf`."""

    markers: pl.DataFrame
    ids: Sequence[str]
    lrr: Array
    baf: Array | None = None

    def __post_init__(self) -> None:
        shape = (len(self.ids), self.markers.height)
        if any(np.shape(matrix) != shape for matrix in (self.lrr, self.baf) if matrix is not None):
            raise InputError(f"The signals must be shaped {shape}, with a row per sample and a column per marker.")
        object.__setattr__(self, "markers", standard_markers(self.markers))

    def read(self, sample: int) -> Signal:
        baf = np.full(self.markers.height, np.nan) if self.baf is None else self.baf[sample]
        return Signal(unmasked(self.lrr[sample]).astype(np.float32), unmasked(baf).astype(np.float32))
