"""Packed genotype blocks, and the sources that they are read from.

A block is a (variants, words) array of uint64 with .bed's two-bit codes. Rows are padded with REF calls,
which add nothing to any sum.
"""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX, Samples
from genoscan.data.variants import Contigs
from genoscan.errors import InputError
from genoscan.kernels import packed
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.runtime.arrays import CACHE_LINE, Array, Floats, Integers, Mask, Words

# ALT alleles for each two-bit code.
ALT_COUNTS = np.array([2.0, np.nan, 1.0, 0.0])
# As in PLINK 2, a dosage further than this from a whole number has no hard call.
HARD_CALL_DISTANCE = 0.1
_CODES_OF_BYTE = (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3
_CALLS_PER_PACKING = 1 << 18


class GenotypeSource(Protocol):
    """Genotypes that can be read again, by any thread or, after pickling, any process."""

    @property
    def samples(self) -> Samples: ...

    @property
    def contigs(self) -> Contigs: ...

    def variants(self, indices: Integers) -> pl.DataFrame:
        """CHROM, POS, ID, REF and ALT of the variants at these increasing indices."""

    def read(self, indices: Integers) -> Words:
        """A new block of the variants at these increasing indices."""


@runtime_checkable
class DosageSource(Protocol):
    """What a genotype source adds if it can hold expected ALT counts beside its hard calls."""

    @property
    def has_dosages(self) -> bool: ...

    def read_dosages(self, indices: Integers) -> Array:
        """A new (variants, samples) array of float32 from 0 to 2, NaN where missing. Haploids count double."""


@runtime_checkable
class MappedSource(Protocol):
    """A source whose variants have genetic positions."""

    def centimorgans(self, indices: Integers) -> pl.Series:
        """As text, so that a copy keeps their digits."""


def centimorgans_of(source: GenotypeSource, indices: Integers) -> pl.Series:
    """PLINK writes 0 for an unknown genetic position."""
    return source.centimorgans(indices) if isinstance(source, MappedSource) else pl.Series(["0"] * len(indices))


def word_count(samples: int) -> int:
    return -(-samples // CALLS_PER_WORD)


def pack_codes(codes: Array, padding: int = 3) -> Words:
    """Pack two-bit codes along the last axis."""
    samples = codes.shape[-1]
    padded = np.full((*codes.shape[:-1], word_count(samples) * CALLS_PER_WORD), padding, np.uint8)
    padded[..., :samples] = codes
    quads = padded.view(np.uint32)
    quads |= quads >> 6
    quads |= quads >> 12
    return quads.astype(np.uint8).view(np.uint64)


def pack(alt_counts: Array) -> Words:
    """Pack (variants, samples) ALT counts. NaN or a negative number is a missing call."""
    words = np.empty((len(alt_counts), word_count(alt_counts.shape[1])), np.uint64)
    # A few rows at a time stay in cache, but a transposed matrix needs enough of them to fill its cache lines.
    rows = max(_CALLS_PER_PACKING // max(alt_counts.shape[1], 1), CACHE_LINE)
    for start in range(0, len(words), rows):
        counts = alt_counts[start : start + rows].copy(order="K")
        one, two = counts == 1, counts == 2
        high = one | (counts == 0)
        if ((counts >= 0) & ~(high | two)).any():
            raise InputError("Genotypes must be 0, 1 or 2 ALT alleles, or NaN for a missing call.")
        words[start : start + rows] = pack_codes(2 * high.view(np.uint8) + ~(one | two))
    return words


def hard_calls(dosages: Array) -> Array:
    """The nearest ALT counts, or NaN where none is near."""
    nearest = np.rint(dosages)
    return np.where(np.abs(dosages - nearest) <= HARD_CALL_DISTANCE + 1e-6, nearest, np.nan)


def unpack(block: Words, values: Array = ALT_COUNTS) -> Array:
    """`values[code]` for every call, padding included."""
    by_byte = np.ascontiguousarray(values[_CODES_OF_BYTE]).view(f"V{4 * values.itemsize}")[:, 0]
    return by_byte.take(block.view(np.uint8), mode="wrap").view(values.dtype)


def sample_flags(samples: Mask) -> Words:
    """The form in which kernels take a set of samples."""
    return pack_codes(samples, padding=0)


def count_genotypes(block: Words, flags: Words) -> Integers:
    """(variants, 4): the flagged samples with 0, 1 and 2 ALT alleles, and with no call."""
    counts = np.empty((len(block), 4), np.int64)
    packed.count_calls(block, flags, counts)
    return counts


def alt_frequency(counts: Integers) -> Floats:
    with np.errstate(invalid="ignore"):
        frequency: Floats = (counts[:, 1] + 2 * counts[:, 2]) / (2 * counts[:, :3].sum(axis=1))
    return frequency


class SampleSelector:
    """Cuts blocks down to some of their samples, in the same order."""

    def __init__(self, kept: Mask) -> None:
        self._everyone = bool(kept.all())
        self._words = word_count(int(kept.sum()))
        self._kept = pack_codes(3 * kept, padding=0)
        # A call moves down by the number dropped before it in its word, one binary digit of that at a time.
        word, place = np.divmod(np.flatnonzero(kept), CALLS_PER_WORD)
        distance = place - (np.arange(len(word)) - np.searchsorted(word, word))
        moving = np.zeros((5, len(self._kept) * CALLS_PER_WORD), np.uint8)
        for stage in range(5):
            step = distance & (1 << stage)
            moving[stage, word * CALLS_PER_WORD + place] = 3 * (step > 0)
            place = place - step
        self._moves = pack_codes(moving)

    def __call__(self, block: Words) -> Words:
        if self._everyone:
            return block
        selected = np.empty((len(block), self._words), np.uint64)
        packed.select_samples(block, self._kept, self._moves, np.empty_like(self._kept), selected)
        return selected


class ArrayGenotypes:
    """A source held in memory. `alt_counts` is (variants, samples), with NaN for a missing call.

    With `dosages`, the counts may be fractions.
    """

    def __init__(
        self,
        alt_counts: Array,
        *,
        variants: pl.DataFrame | None = None,
        samples: Samples | None = None,
        dosages: bool = False,
    ) -> None:
        count, people = alt_counts.shape
        if variants is None:
            variants = pl.DataFrame({"POS": np.arange(1, count + 1)}).with_columns(
                CHROM=pl.lit("1"), ID=pl.format("v{}", "POS"), REF=pl.lit("A"), ALT=pl.lit("B")
            )
        self.samples = Samples.from_ids([f"s{n + 1}" for n in range(people)]) if samples is None else samples
        if (variants.height, len(self.samples)) != (count, people):
            raise InputError(
                f"The genotypes are {count} x {people}, but there are {variants.height} variants "
                f"and {len(self.samples)} samples. Give a row per variant."
            )
        self.contigs = Contigs.from_runs(variants["CHROM"].cast(pl.String).rle().struct.unnest())
        names = self.contigs.names_of(np.arange(count))
        self._variants = variants.select(names.alias("CHROM"), "POS", pl.col("ID").cast(pl.String), "REF", "ALT")
        self.has_dosages = dosages
        self._dosages = np.array(alt_counts if dosages else alt_counts[:0], np.float32)
        if ((self._dosages < 0) | (self._dosages > 2)).any():
            raise InputError("Dosages must be from 0 to 2, or NaN where missing.")
        self._block = pack(hard_calls(self._dosages) if dosages else np.asarray(alt_counts))

    @classmethod
    def from_pandas_plink(cls, array: Any) -> "ArrayGenotypes":
        """From `read_plink1_bin(..., ref="a0")`, which then counts the .bim's fifth column, ALT."""

        def text(name: str) -> list[str]:
            return [str(value) for value in array[name].values]

        sites = {"CHROM": text("chrom"), "ID": text("snp"), "REF": text("a1"), "ALT": text("a0")}
        people = {"FID": text("fid"), "IID": text("iid"), "PAT": text("father"), "MAT": text("mother")}
        sex = np.array([{"1": MALE, "2": FEMALE}.get(code, UNKNOWN_SEX) for code in text("gender")], np.int8)
        variants = pl.DataFrame(sites).with_columns(POS=array["pos"].values.astype(np.int64))
        samples = Samples(pl.DataFrame(people).with_columns(SEX=sex))
        return cls(array.transpose("variant", "sample").values, variants=variants, samples=samples)

    def variants(self, indices: Integers) -> pl.DataFrame:
        return self._variants[indices]

    def read(self, indices: Integers) -> Words:
        return self._block[indices]

    def read_dosages(self, indices: Integers) -> Array:
        return self._dosages[indices]
