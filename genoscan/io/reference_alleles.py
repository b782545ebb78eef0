"""Which of an array's alleles is REF, by a reference genome if there is one."""

from pathlib import Path

import polars as pl

from genoscan.data.variants import PARS_AS_X, contig_name
from genoscan.errors import InputError
from genoscan.runtime.log import counted, log

_MAX_MISMATCHES = 0.05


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
    import pysam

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
