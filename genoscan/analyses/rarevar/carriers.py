"""Who carries each variant's minor allele, held sparsely."""

from dataclasses import dataclass

import numpy as np

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import count_genotypes, sample_flags
from genoscan.data.samples import MALE
from genoscan.data.variants import Inheritance
from genoscan.kernels.carriers import entries_of_rows, list_carriers
from genoscan.methods.filters import exceeds
from genoscan.runtime.arrays import Array, Floats, Integers, Mask

_READ_BYTES = 4 << 20


@dataclass(frozen=True)
class Sparse:
    """Row r has the entries from `starts[r]` up to `starts[r + 1]`. `samples` is int32."""

    starts: Integers
    samples: Array
    values: Floats

    @classmethod
    def of(cls, sizes: Integers, samples: Array, values: Floats) -> "Sparse":
        starts = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=starts[1:])
        return cls(starts, samples, values)

    @classmethod
    def stacked(cls, parts: "list[Sparse]") -> "Sparse":
        if len(parts) == 1:
            return parts[0]
        return cls.of(*map(np.concatenate, zip(*((p.sizes, p.samples, p.values) for p in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Integers:
        return self.starts[1:] - self.starts[:-1]

    def take(self, rows: Integers) -> "Sparse":
        sizes = self.starts[rows + 1] - self.starts[rows]
        entries = np.empty(sizes.sum(), np.int64)
        entries_of_rows(self.starts, rows, entries)
        return Sparse.of(sizes, self.samples[entries], self.values[entries])

    def where(self, kept: Mask) -> "Sparse":
        """The same rows, with only the `kept` entries."""
        if kept.all():
            return self
        return Sparse(np.append(0, kept.cumsum())[self.starts], self.samples[kept], self.values[kept])

    def dense(self, samples: int) -> Floats:
        values = np.zeros((len(self), samples))
        values[np.repeat(np.arange(len(self)), self.sizes), self.samples] = self.values
        return values


@dataclass(frozen=True)
class Carriers:
    """A row per variant. Samples are numbered among those that the analysis uses, and increase within a row.

    `carried` has the counts or dosages of the minor allele, a haploid's doubled. `missing` has the samples with no
    call, each with the variant's mean count. `frequency` and `count` take a haploid's allele once.
    """

    variants: Integers
    flipped: Mask  # the minor allele is REF
    frequency: Floats
    count: Floats
    carried: Sparse
    missing: Sparse

    def __len__(self) -> int:
        return len(self.variants)

    def take(self, rows: Integers) -> "Carriers":
        carried, missing = self.carried.take(rows), self.missing.take(rows)
        return Carriers(
            self.variants[rows], self.flipped[rows], self.frequency[rows], self.count[rows], carried, missing
        )

    def imputed(self) -> Sparse:
        """Minor-allele counts with the mean for a missing call."""
        if not len(self.missing.samples):
            return self.carried
        pairs = Sparse.stacked([self.carried, self.missing]).take(np.arange(2 * len(self)).reshape(2, -1).T.ravel())
        return Sparse(pairs.starts[::2].copy(), pairs.samples, pairs.values)

    def rare(self, max_maf: float) -> Mask:
        return (self.count > 0) & ~exceeds(self.frequency, max_maf)

    def common(self, max_maf: float) -> Mask:
        return exceeds(self.frequency, max_maf)


_NO_ROWS = Sparse(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))
NO_CARRIERS = Carriers(np.empty(0, np.int64), np.empty(0, bool), np.empty(0), np.empty(0), _NO_ROWS, _NO_ROWS)


class CarrierReader:
    """Reads the `used` samples of a cohort, among whom it finds the minor allele."""

    def __init__(self, cohort: Cohort, used: Mask) -> None:
        self._cohort, self._used = cohort, used
        self._male = cohort.samples.sex[used] == MALE
        self._flags, self._male_flags = sample_flags(used), sample_flags(used & (cohort.samples.sex == MALE))
        self._place = (np.cumsum(used) - 1).astype(np.int32)
        row_bytes = len(cohort.source.samples) * (4 if cohort.has_dosages else 0.25)
        self._batch = max(int(_READ_BYTES // row_bytes), 1)

    def __call__(self, indices: Integers, *, max_maf: float = 0.5) -> Carriers:
        """`indices` increase. Variants above `max_maf` keep their row and frequency, but list no samples."""
        read = self._from_dosages if self._cohort.has_dosages else self._from_calls
        parts = [read(indices[at : at + self._batch], max_maf) for at in range(0, max(len(indices), 1), self._batch)]
        flipped, frequency, count = (np.concatenate([part[field] for part in parts]) for field in range(3))
        carried, missing = (Sparse.stacked([part[field] for part in parts]) for field in (3, 4))  # type: ignore[misc]
        return Carriers(indices, flipped, frequency, count, carried, missing)

    def _from_calls(self, indices: Integers, max_maf: float) -> tuple[Mask, Floats, Floats, Sparse, Sparse]:
        block, inheritance = self._cohort.read(indices), self._cohort.inheritance(indices)
        counts = count_genotypes(block, self._flags)
        haploid = counts * (inheritance > Inheritance.X)[:, None]
        if (on_x := inheritance == Inheritance.X).any():
            haploid[on_x] = count_genotypes(block[on_x], self._male_flags)
        people = (counts - haploid / 2)[:, :3]
        flipped, frequency, count = _minor(people[:, 1] + 2 * people[:, 2], 2 * people.sum(axis=1))
        listed = ~exceeds(frequency, max_maf)
        doubles = np.where(flipped, counts[:, 0], counts[:, 2])
        carriers, absent = (counts[:, 1] + doubles) * listed, counts[:, 3] * listed
        mean = (counts[:, 1] + 2 * doubles) / np.maximum(counts[:, :3].sum(axis=1), 1)
        carried = Sparse.of(carriers, np.empty(carriers.sum(), np.int32), np.empty(carriers.sum()))
        missing = Sparse.of(absent, np.empty(absent.sum(), np.int32), np.repeat(mean, absent))
        if not listed.all():
            block = block[listed]
        list_carriers(
            block, self._flags, self._place, flipped[listed], carried.samples, carried.values, missing.samples
        )
        return flipped, frequency, count, carried, missing

    def _from_dosages(self, indices: Integers, max_maf: float) -> tuple[Mask, Floats, Floats, Sparse, Sparse]:
        dosages = self._cohort.read_dosages(indices).compress(self._used, axis=1).astype(np.float64)
        inheritance = self._cohort.inheritance(indices)[:, None]
        called = ~np.isnan(dosages)
        share = np.where((inheritance > Inheritance.X) | ((inheritance == Inheritance.X) & self._male), 0.5, 1) * called
        flipped, frequency, count = _minor(np.nansum(dosages * share, axis=1), 2 * share.sum(axis=1))
        dosages[flipped] = 2 - dosages[flipped]
        mean = np.nansum(dosages, axis=1) / np.maximum(called.sum(axis=1), 1)
        listed = ~exceeds(frequency, max_maf)[:, None]
        rows = [_where((dosages > 0) & listed, dosages), _where(~called & listed, mean[:, None])]
        return flipped, frequency, count, rows[0], rows[1]


def _minor(alt: Floats, total: Floats) -> tuple[Mask, Floats, Floats]:
    count = np.minimum(alt, total - alt)
    return alt > total / 2, count / np.maximum(total, 1), count


def _where(listed: Mask, values: Floats) -> Sparse:
    samples = np.nonzero(listed)[1].astype(np.int32)
    return Sparse.of(listed.sum(axis=1), samples, np.broadcast_to(values, listed.shape)[listed])
