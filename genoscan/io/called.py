"""Called genotypes as text: matrices with a column per array, and VCF. Every cell is looked up in a table."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import pysam

from genoscan import __version__
from genoscan.data.variants import PARS_AS_X, contig_name
from genoscan.errors import InputError
from genoscan.io.bgzf import EOF_BLOCK, compress
from genoscan.io.matrices import write_header
from genoscan.io.outputs import Outputs
from genoscan.io.results import escape
from genoscan.runtime.arrays import Array, Mask
from genoscan.runtime.log import counted, log

# By a call's value, so that -1 is the last. The shorter cells are padded with zero bytes.
_CALLS = np.array([b"\t0", b"\t1", b"\t2", b"\t-1"], "S4")
_GENOTYPES = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."], "S4")
_HAPLOID_GENOTYPES = np.array([b"\t0", b"\t.", b"\t1", b"\t."], "S4")
# Numbers have four decimals, and are cut off short of 10.
_STEPS, _MOST = 10_000, 99_999
_TBI_POSITIONS = 1 << 29
_MAX_MISMATCHES = 0.05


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


def name_alleles(snps: pl.DataFrame, fasta: Path | None) -> pl.DataFrame:
    """CHROM, POS, ID, REF and ALT for every SNP. Unless IS_CHECKED against `fasta`, REF is merely allele A.

    IS_SWAPPED marks where REF is allele B. HAS_BASES is false where the alleles are known only as A and B.
    """
    a, b = pl.col("ALLELE_A"), pl.col("ALLELE_B")
    has_bases = (a.str.contains("^[ACGT]+$") & b.str.contains("^[ACGT]+$") & (a != b)).fill_null(False)
    is_named = (a != b).fill_null(False)
    snps = snps.with_columns(HAS_BASES=has_bases)
    base = pl.lit(None, pl.String) if fasta is None else pl.lit(_reference_bases(snps, fasta))
    is_swapped = (base == b).fill_null(False)
    first, second = pl.when(is_named).then(a).otherwise(pl.lit("A")), pl.when(is_named).then(b).otherwise(pl.lit("B"))
    named = snps.select(
        pl.col("CHROM").fill_null("0"),
        pl.col("POS").fill_null(0),
        "ID",
        REF=pl.when(is_swapped).then(second).otherwise(first),
        ALT=pl.when(is_swapped).then(first).otherwise(second),
        HAS_BASES="HAS_BASES",
        IS_SWAPPED=is_swapped,
        IS_CHECKED=(base == a).fill_null(False) | is_swapped,
    )
    return named.with_columns(pl.col("CHROM", "ID", "REF", "ALT").str.replace_all(r"\s", "_"))


def _reference_bases(snps: pl.DataFrame, path: Path) -> pl.Series:
    """Null where a SNP cannot be checked."""
    try:
        fasta = pysam.FastaFile(str(path))
    except (OSError, ValueError):
        raise InputError(f"{path} cannot be read as FASTA. It must be plain or bgzipped, and indexable.") from None
    with fasta:
        contigs = {contig_name(name): name for name in fasta.references}
        own = pl.col("CHROM").replace(PARS_AS_X).replace_strict(contigs, default=None, return_dtype=pl.String)
        is_snv = pl.col("HAS_BASES") & ((pl.col("ALLELE_A") + pl.col("ALLELE_B")).str.len_bytes() == 2)
        places = snps.select(pl.when(is_snv).then(own), "POS").iter_rows()
        bases = pl.Series(
            [fasta.fetch(name, at - 1, at).upper() if name and at else None for name, at in places], dtype=pl.String
        )
    misfits = int(((bases != snps["ALLELE_A"]) & (bases != snps["ALLELE_B"])).sum())
    if not bases.count():
        raise InputError(f"{path}: no SNP has a position on its contigs and two bases as alleles. See --markers.")
    if misfits > _MAX_MISMATCHES * bases.count():
        raise InputError(
            f"{path}: neither allele is the reference's at {misfits:,} of {counted(bases.count(), 'SNP')}. "
            "The markers must be of its build, with alleles on the forward strand."
        )
    log.info("%s confirms REF at %s of %s.", path, f"{bases.count() - misfits:,}", counted(len(bases), "SNP"))
    return bases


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
        self._file.write(EOF_BLOCK)
        self._file.flush()
        # htslib would warn of every SNP at position 0.
        verbosity = pysam.set_verbosity(1)
        pysam.tabix_index(self._file.name, force=True, preset="vcf", index=self._index.name, csi=self._is_long)
        pysam.set_verbosity(verbosity)
