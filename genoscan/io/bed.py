"""PLINK 1 binary filesets: .bed, with its .bim and .fam."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.data.genotypes import pack_codes, unpack, word_count
from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io.other_formats import refuse_other_format
from genoscan.io.outputs import Outputs
from genoscan.io.plink_text import BimFile, format_bim, format_fam, read_fam
from genoscan.runtime.arrays import Array, Integers, Words

SUFFIXES = (".bed", ".bim", ".fam")
_MAGIC = b"\x6c\x1b"
_VARIANT_MAJOR, _SAMPLE_MAJOR = b"\x01", b"\x00"
_HEADER = 3
# Variants looked at to tell padding from calls.
_PROBED_VARIANTS = 200


def fileset_paths(prefix: str | Path) -> list[Path]:
    """The .bed, .bim and .fam. Tab completion leaves a dot or a suffix on the prefix, so those are allowed."""
    prefix = str(prefix)
    if not Path(prefix + ".bed").exists():
        prefix = next((prefix.removesuffix(end) for end in (*SUFFIXES, ".") if prefix.endswith(end)), prefix)
    return [Path(prefix + suffix) for suffix in SUFFIXES]


class BedFile:
    """A genotype source. `autosomes` is their number, for reading PLINK's numeric codes of X, Y and MT.

    With a `build`, the pseudo-autosomal ends of X become contigs of their own.
    """

    def __init__(self, prefix: str | Path, *, autosomes: int | None = None, build: str | None = None) -> None:
        self.path, bim_path, fam_path = fileset_paths(prefix)
        if not self.path.exists():
            refuse_other_format(self.path.with_suffix(""))
        with self.path.open("rb") as file:
            header = file.read(_HEADER)
        if header not in (_MAGIC + _VARIANT_MAJOR, _MAGIC + _SAMPLE_MAJOR):
            raise InputError(f"{self.path}: this is not a PLINK 1 .bed file. Make one with plink2 --make-bed.")
        self._variant_major = header.endswith(_VARIANT_MAJOR)
        self.samples, self.fam_trait = read_fam(fam_path)
        self.bim = BimFile(bim_path, autosomes, build)
        self.contigs = self.bim.contigs
        self._check_size(bim_path, fam_path)
        if self._variant_major:
            self._check_last_byte(fam_path)

    def variants(self, indices: Integers) -> pl.DataFrame:
        return self.bim.rows(indices).drop("CM")

    def centimorgans(self, indices: Integers) -> pl.Series:
        return self.bim.rows(indices)["CM"]

    def read(self, indices: Integers) -> Words:
        if not self._variant_major:
            return self._read_sample_major(indices)
        rows, samples = self._read_rows(indices), len(self.samples)
        if samples % 4:
            rows[:, -1] |= 0xFF << 2 * (samples % 4) & 0xFF
        if rows.shape[1] % 8:
            padded = np.empty((len(rows), 8 * word_count(samples)), np.uint8)
            padded[:, : rows.shape[1]], padded[:, rows.shape[1] :] = rows, 0xFF
            rows = padded
        return rows.view(np.uint64)

    @property
    def _shape(self) -> tuple[int, int]:
        """Rows, and bytes in each."""
        variants, samples = self.contigs.variant_count, len(self.samples)
        return (variants, -(-samples // 4)) if self._variant_major else (samples, -(-variants // 4))

    def _read_rows(self, indices: Integers) -> Array:
        width = self._shape[1]
        rows = np.empty((len(indices), width), np.uint8)
        starts = np.flatnonzero(np.diff(indices, prepend=-2) != 1).tolist()
        with self.path.open("rb") as file:
            for start, stop in pairwise([*starts, len(indices)]):
                file.seek(_HEADER + int(indices[start]) * width)
                if file.readinto(rows[start:stop].data) != (stop - start) * width:
                    raise InputError(f"{self.path}: the file was cut short while it was being read.")
        return rows

    def _read_sample_major(self, indices: Integers) -> Words:
        by_sample = np.memmap(self.path, np.uint8, "r", _HEADER, self._shape)
        return pack_codes(((by_sample[:, indices // 4] >> (2 * (indices % 4)).astype(np.uint8)) & 3).T)

    def _check_size(self, bim_path: Path, fam_path: Path) -> None:
        rows, width = self._shape
        actual, expected = self.path.stat().st_size, _HEADER + rows * width
        if actual != expected:
            cause = "It is truncated, or the" if actual < expected else "The"
            raise InputError(
                f"{self.path} has {actual:,} bytes, but {self.contigs.variant_count:,} variants ({bim_path}) "
                f"and {len(self.samples):,} samples ({fam_path}) need {expected:,}. {cause} .bim or .fam "
                "does not match it; restore the three files from one source."
            )

    def _check_last_byte(self, fam_path: Path) -> None:
        """A .fam that is off by up to three samples gives the right size, but not the right padding."""
        count = self.contigs.variant_count
        probed = np.linspace(0, count - 1, min(count, _PROBED_VARIANTS)).astype(np.int64)
        codes = unpack(self._read_rows(probed)[:, -1:].copy(), np.arange(4, dtype=np.uint8))
        used = (len(self.samples) - 1) % 4 + 1
        if (codes[:, used:] != codes[0, used:]).any():
            problem = "has calls after the last sample"
        elif used > 1 and count >= 50 and not codes[:, used - 1].any() and codes[:, 0].mean() > 0.5:
            problem = "has only padding for the last sample"
        else:
            return
        raise InputError(
            f"{self.path} {problem} of {fam_path}, so the two do not match. Restore the .fam that was written with it."
        )


def write_fileset(
    outputs: Outputs, samples: Samples, trait: pl.Series, blocks: Iterable[tuple[pl.DataFrame, Words]]
) -> None:
    """`trait` is the .fam's last column. Each block comes with its variants, which may have a CM column."""
    bed, bim, fam = (outputs.open(suffix) for suffix in SUFFIXES)
    fam.write(_as_text(format_fam(samples, trait)))
    bed.write(_MAGIC + _VARIANT_MAJOR)
    for variants, block in blocks:
        bim.write(_as_text(format_bim(variants)))
        rows = block.view(np.uint8)[:, : -(-len(samples) // 4)].copy()
        rows[:, -1] &= 0xFF >> 2 * (-len(samples) % 4)
        bed.write(rows.data)


def _as_text(table: pl.DataFrame) -> bytes:
    return table.write_csv(separator="\t", include_header=False, quote_style="never", null_value="-9").encode()
