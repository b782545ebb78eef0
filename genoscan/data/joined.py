"""Several sources, such as one for each chromosome, as one."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from genoscan.data.genotypes import DosageSource, GenotypeSource, centimorgans_of, pack_codes, unpack
from genoscan.data.samples import UNKNOWN_SEX, Samples
from genoscan.data.variants import Contigs, split_indices
from genoscan.errors import InputError
from genoscan.runtime.arrays import Array, Integers, Words
from genoscan.runtime.log import counted, log

_NO_CALL = 1


class JoinedSource:
    """The parts' variants in turn. Samples match by ID, and have no calls in a part that lacks them.

    `parts` are keyed by the names that messages give them.
    """

    def __init__(self, parts: Mapping[str, GenotypeSource], autosomes: int | None = None) -> None:
        self._parts: list[Any] = list(parts.values())
        self.samples = self._parts[0].samples
        located = [self._add_samples(name, part.samples) for name, part in parts.items()]
        # For each part, every sample's place in it, or -1.
        self.places: list[Integers] = []
        for name, found in zip(parts, located, strict=True):
            self.places.append(np.full(len(self.samples), -1))
            self.places[-1][found] = np.arange(len(found))
            if absent := len(self.samples) - len(found):
                log.warning("%s lacks %s of the other files. Their calls are missing.", name, counted(absent, "sample"))
        self.contigs = Contigs.from_runs(pl.concat(part.contigs.written for part in self._parts), autosomes)
        self.has_dosages = all(isinstance(part, DosageSource) and part.has_dosages for part in self._parts)
        self._starts = np.cumsum([0, *(part.contigs.variant_count for part in self._parts)]).tolist()
        self._aligned = [np.array_equal(found, np.arange(len(self.samples))) for found in located]

    def variants(self, indices: Integers) -> pl.DataFrame:
        tables: list[pl.DataFrame] = [self._parts[number].variants(own) for number, own in self._split(indices)]
        return pl.concat(tables).with_columns(CHROM=self.contigs.names_of(indices))

    def centimorgans(self, indices: Integers) -> pl.Series:
        return pl.concat([centimorgans_of(self._parts[number], own) for number, own in self._split(indices)])

    def read(self, indices: Integers) -> Words:
        blocks = []
        for number, own in self._split(indices):
            block = self._parts[number].read(own)
            if not self._aligned[number]:
                block = pack_codes(self._align(unpack(block, np.arange(4, dtype=np.uint8)), number, _NO_CALL))
            blocks.append(block)
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def read_dosages(self, indices: Integers) -> Array:
        return np.concatenate(
            [self._align(self._parts[number].read_dosages(own), number, np.nan) for number, own in self._split(indices)]
        )

    def _split(self, indices: Integers) -> Iterator[tuple[int, Integers]]:
        return split_indices(indices, self._starts)

    def _align(self, values: Array, number: int, absent: float) -> Array:
        aligned: Array = values.take(self.places[number], axis=1)
        aligned[:, self.places[number] < 0] = absent
        return aligned

    def _add_samples(self, name: str, samples: Samples) -> Integers:
        """Take in a part's new samples and known sexes, and return where each of its samples now is."""
        if samples.table.equals(self.samples.table):
            return np.arange(len(samples))
        found: Integers = self.samples.locate(samples.table, name).copy()
        new = found < 0
        shared = np.unique(found[~new])
        if len(shared) < (~new).sum():
            raise InputError(f"{name}: several samples have one IID, and the other files have no FID to tell them by.")
        if 2 * len(shared) < min(len(samples), len(self.samples)):
            raise InputError(
                f"{name}: only {len(shared):,} of its {len(samples):,} samples are in the files before it. "
                "Several files must hold different variants of the same people."
            )
        found[new] = len(self.samples) + np.arange(new.sum())
        table = pl.concat([self.samples.table, samples.table.filter(new)])
        sex = table["SEX"].to_numpy().copy()
        if (conflict := (sex[found] != samples.sex) & (sex[found] != UNKNOWN_SEX) & (samples.sex != UNKNOWN_SEX)).any():
            raise InputError(f"{name}: {next(samples.labels(conflict))!r} has the other sex in an earlier file.")
        sex[found] = np.maximum(sex[found], samples.sex)
        self.samples = Samples(table.with_columns(SEX=sex))
        return found
