"""A genotype source, seen through the samples and variants that passed the filters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from genoscan.data.genotypes import ALT_COUNTS, DosageSource, GenotypeSource, SampleSelector, unpack, word_count
from genoscan.data.samples import Samples
from genoscan.data.variants import Inheritance
from genoscan.runtime.arrays import Array, Integers, Mask, Words
from genoscan.runtime.executor import Runtime

Result = TypeVar("Result")

_BLOCK_BYTES = 12 << 20
_MAX_BLOCK, _MIN_BLOCK = 4096, 64


@dataclass(frozen=True)
class VariantBlock:
    """A work unit: some variants, by their increasing indices in the source."""

    indices: Integers

    @property
    def size(self) -> int:
        return len(self.indices)


class Cohort:
    """The masks run over the source's samples and variants. The default is all of them."""

    def __init__(
        self, source: GenotypeSource, *, sample_mask: Mask | None = None, variant_mask: Mask | None = None
    ) -> None:
        self.source = source
        self.sample_mask = np.ones(len(source.samples), bool) if sample_mask is None else sample_mask
        everything = np.broadcast_to(True, source.contigs.variant_count)
        self.variant_mask = everything if variant_mask is None else variant_mask
        self._select = SampleSelector(self.sample_mask)
        self._dosages = source if isinstance(source, DosageSource) and source.has_dosages else None

    @property
    def has_dosages(self) -> bool:
        return self._dosages is not None

    @cached_property
    def samples(self) -> Samples:
        return self.source.samples.select(self.sample_mask)

    @cached_property
    def variant_count(self) -> int:
        return int(np.count_nonzero(self.variant_mask))

    def with_samples(self, kept: Mask) -> "Cohort":
        """`kept` runs over this cohort's samples."""
        mask = self.sample_mask.copy()
        mask[mask] = kept
        return Cohort(self.source, sample_mask=mask, variant_mask=self.variant_mask)

    def with_variants(self, kept: Mask) -> "Cohort":
        """`kept` runs over the source's variants."""
        return Cohort(self.source, sample_mask=self.sample_mask, variant_mask=self.variant_mask & kept)

    def inheritance(self, indices: Integers) -> Array:
        contigs = self.source.contigs
        return contigs.inheritance[contigs.run_of(indices)]

    def inheritances(self) -> list[Inheritance]:
        """The kinds of contig that have a variant here."""
        contigs = self.source.contigs
        used = np.logical_or.reduceat(self.variant_mask, contigs.bounds[:-1])
        return [Inheritance(kind) for kind in np.unique(contigs.inheritance[used])]

    def variants(self, indices: Integers) -> pl.DataFrame:
        return self.source.variants(indices)

    def read(self, indices: Integers) -> Words:
        return self._select(self.source.read(indices))

    def read_dosages(self, indices: Integers) -> Array:
        """(variants, samples) float32 from 0 to 2, NaN where missing. Without dosages, these are the hard calls."""
        if self._dosages is None:
            return unpack(self.read(indices), ALT_COUNTS.astype(np.float32))[:, : len(self.samples)]
        dosages = self._dosages.read_dosages(indices)
        return dosages if self.sample_mask.all() else dosages.compress(self.sample_mask, axis=1)

    def blocks(self) -> Iterator[VariantBlock]:
        return _blocks(self.variant_mask, self._block_size)

    def map_blocks(
        self,
        task: Callable[[VariantBlock], Result],
        runtime: Runtime,
        label: str,
        *,
        extra_memory: int = 0,
        durable: bool = False,
    ) -> Iterator[Result]:
        """Run `task` on every block. `extra_memory` is what it needs beyond copies of its block."""
        memory = 3 * self._block_size * self._row_bytes + extra_memory
        return runtime.map(
            task, self.blocks(), label=label, total=self.variant_count, unit_memory=memory, durable=durable
        )

    @property
    def _row_bytes(self) -> int:
        samples = len(self.source.samples)
        return 4 * samples if self.has_dosages else 8 * word_count(samples)

    @property
    def _block_size(self) -> int:
        # Few variants still make enough blocks to share among threads.
        return max(min(_BLOCK_BYTES // self._row_bytes, _MAX_BLOCK, self.variant_count // 16), _MIN_BLOCK)


def _blocks(mask: Mask, size: int) -> Iterator[VariantBlock]:
    window = 64 * size
    held = np.empty(0, np.int64)
    for start in range(0, len(mask), window):
        held = np.concatenate([held, start + np.flatnonzero(mask[start : start + window])])
        while len(held) >= size:
            yield VariantBlock(held[:size])
            held = held[size:]
    if len(held):
        yield VariantBlock(held)
