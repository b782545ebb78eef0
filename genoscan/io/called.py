"""Called genotypes as text: matrices with a column per array, and VCF. Every cell is looked up in a table."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from typing import BinaryIO

import numpy as np
import polars as pl

from genoscan import __version__
from genoscan.errors import InputError
from genoscan.io.bgzf import EOF_BLOCK, compress
from genoscan.io.matrices import write_header
from genoscan.io.outputs import Outputs
from genoscan.io.results import escape
from genoscan.runtime.arrays import Array, Mask

# By a call's value, so that -1 is the last. The shorter cells are padded with zero bytes.
_CALLS = np.array([b"\t0", b"\t1", b"\t2", b"\t-1"], "S4")
_GENOTYPES = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."], "S4")
_HAPLOID_GENOTYPES = np.array([b"\t0", b"\t.", b"\t1", b"\t."], "S4")
# Numbers have four decimals, and are cut off short of 10.
_STEPS, _MOST = 10_000, 99_999
_TBI_POSITIONS = 1 << 29


@cache
def _decimals() -> Array:
    """The cell for each number of steps from -_MOST, and last for a missing value."""
    steps = np.arange(-_MOST, _MOST + 1)
    cells = np.zeros((len(steps) + 1, 8), np.uint8)
    cells[:-1, [2, 4, 5, 6, 7]] = ord("0") + np.abs(steps)[:, None] // 10 ** np.arange(4, -1, -1) % 10
    cells[:, 0], cells[:_MOST, 1], cells[:-1, 3], cells[-1, 1:3] = ord("\t"), ord("-"), ord("."), list(b"NA")
    return cells.view(np.uint64)[:, 0]


def _lines(labels: pl.DataFrame, cells: Array) -> bytes:
    starts = labels.write_csv(separator="\t", include_header=False, quote_style="never").encode().split(b"\n")
    return b"".join(start + row.tobytes() + b"\n" for start, row in zip(starts, cells, strict=False)).translate(
        None, b"\0"
    )


class MatrixWriter:
    """Writes calls, or numbers to four decimals, after columns of labels."""

    def __init__(self, file: BinaryIO, names: Sequence[str], *, compressed: bool) -> None:
        self._file, self._compressed = file, compressed
        if len(set(names)) < len(names):
            raise InputError(f"An array is called {names[0]}, as the first column of the results is. Rename it.")
        write_header(header := BytesIO(), names)
        self._write(header.getvalue())

    def write(self, labels: pl.DataFrame, values: Array) -> None:
        if values.dtype == np.int8:
            cells = _CALLS.view(np.uint32).take(values)
        else:
            steps = np.rint(np.clip(values * _STEPS, -_MOST, _MOST))
            cells = _decimals().take(np.nan_to_num(steps, nan=_MOST + 1).astype(np.intp) + _MOST)
        self._write(_lines(labels.select(escape(pl.all().cast(pl.String))), cells))

    def close(self) -> None:
        self._file.write(EOF_BLOCK if self._compressed else b"")

    def _write(self, text: bytes) -> None:
        self._file.write(compress(text) if self._compressed else text)


class VcfWriter:
    """`variants` are all those to come, from `name_alleles`. A REF that no reference has confirmed is flagged PR."""

    def __init__(self, outputs: Outputs, variants: pl.DataFrame, sample_ids: Sequence[str]) -> None:
        self._is_long = bool((variants["POS"] >= _TBI_POSITIONS).any())
        self._index = outputs.open(".vcf.gz.csi" if self._is_long else ".vcf.gz.tbi")
        self._file = outputs.open(".vcf.gz")
        header = [
            "##fileformat=VCFv4.2",
            f"##source=genoscan {__version__} call",
            *(f"##contig=<ID={name}>" for name in variants["CHROM"].unique(maintain_order=True)),
            '##ALT=<ID=B,Description="The array\'s allele B, whose bases are not known. REF stands for allele A">',
            '##INFO=<ID=PR,Number=0,Type=Flag,Description="Provisional REF: allele A, not checked against a genome">',
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *sample_ids]),
        ]
        self._file.write(compress(("\n".join(header) + "\n").encode()))

    def write(self, variants: pl.DataFrame, alt_counts: Array, haploid: Mask) -> None:
        labels = variants.select(
            "CHROM",
            "POS",
            "ID",
            REF=pl.when("HAS_BASES").then("REF").otherwise(pl.lit("N")),
            ALT=pl.when("HAS_BASES").then("ALT").otherwise(pl.lit("<B>")),
            rest=pl.when("IS_CHECKED").then(pl.lit(".\t.\t.\tGT")).otherwise(pl.lit(".\t.\tPR\tGT")),
        )
        cells = _GENOTYPES.view(np.uint32).take(alt_counts)
        cells[:, haploid] = _HAPLOID_GENOTYPES.view(np.uint32).take(alt_counts[:, haploid])
        self._file.write(compress(_lines(labels, cells)))

    def close(self) -> None:
        import pysam

        self._file.write(EOF_BLOCK)
        self._file.flush()
        # htslib would warn of every SNP at position 0.
        verbosity = pysam.set_verbosity(1)
        pysam.tabix_index(self._file.name, force=True, preset="vcf", index=self._index.name, csi=self._is_long)
        pysam.set_verbosity(verbosity)
