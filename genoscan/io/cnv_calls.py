"""Copy-number calls for other programs: PennCNV's .rawcnv, and VCF."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import polars as pl

from genoscan import __version__
from genoscan.data.copy_numbers import normal_copies
from genoscan.data.variants import PARS_AS_X
from genoscan.io.bgzf import write_bgzf

# PennCNV's fourth state is loss of heterozygosity.
_PENNCNV_STATES = (1, 2, 3, 5, 6)
_VCF_FIELDS = """\
##ALT=<ID=DEL,Description="Fewer copies than normal">
##ALT=<ID=DUP,Description="More copies than normal">
##INFO=<ID=IMPRECISE,Number=0,Type=Flag,Description="The ends are those of the outermost markers">
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type of variant">
##INFO=<ID=END,Number=1,Type=Integer,Description="Position of the last marker">
##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="Bases gained, or lost if negative">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=CN,Number=1,Type=Integer,Description="Copies, in samples with this call">
##FORMAT=<ID=CNQ,Number=1,Type=Float,Description="Phred-scaled likelihood ratio against the normal copies">
"""
# By normal and then by called copies. Arrays cannot tell which chromosomes bear two extra copies.
_GENOTYPES = {2: ("1/1", "0/1", "0/0", "0/1", "./1"), 1: ("1", "0", "1", "1", "1")}
_WITHOUT_CALL = np.array([".:.:.", "0:.:.", "0/0:.:."], object)


def write_rawcnv(file: BinaryIO, calls: pl.DataFrame) -> None:
    """Spaces separate its fields, so those in names become underscores."""
    for call in calls.with_columns(pl.col(pl.String).str.replace_all(r"\s", "_")).iter_rows(named=True):
        region = f"chr{call['CHROM']}:{call['START']}-{call['END']}"
        line = (
            f"{region:<29} numsnp={call['N_MARKERS']:<6} length={call['END'] - call['START'] + 1:<11,} "
            f"state{_PENNCNV_STATES[call['CN']]},cn={call['CN']} {call['IID']} "
            f"startsnp={call['FIRST_ID']} endsnp={call['LAST_ID']} conf={call['CONFIDENCE']:.3f}\n"
        )
        file.write(line.encode())


def write_cnv_vcf(file: BinaryIO, calls: pl.DataFrame, samples: pl.DataFrame, contigs: pl.Series) -> None:
    """A record for each distinct stretch and direction, bgzipped."""
    write_bgzf(file, map(str.encode, _vcf_lines(calls, samples, contigs.unique(maintain_order=True))))


def _vcf_lines(calls: pl.DataFrame, samples: pl.DataFrame, contigs: pl.Series) -> Iterator[str]:
    names = {name: re.sub(r"[^\w.|+-]", "_", PARS_AS_X.get(name, name)) for name in contigs}
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(names.values()))}
    yield f"##fileformat=VCFv4.2\n##source=genoscan {__version__}\n{_VCF_FIELDS}"
    yield from (f"##contig=<ID={name}>\n" for name in ranks)
    ids = samples["IID"].str.replace_all(r"[\t\n\r]", "_")
    yield "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids]) + "\n"
    columns, sex = {name: column for column, name in enumerate(samples["IID"])}, samples["SEX"].to_numpy()
    plain = {name: _WITHOUT_CALL[normal_copies(pl.Series([name]), sex)[0]].tolist() for name in ("1", "X", "Y")}
    records = calls.group_by("CHROM", "START", "END", is_loss=pl.col("CN") < pl.col("NORMAL_CN")).agg(
        "IID", "NORMAL_CN", "CN", "CONFIDENCE"
    )
    rank = pl.col("CHROM").replace_strict({name: ranks[names[name]] for name in names}, return_dtype=pl.Int64)
    for contig, start, end, is_loss, *carriers in records.sort(rank, "START", "END", "is_loss", "CHROM").iter_rows():
        cells = plain.get(contig, plain["1"]).copy()
        for name, normal, copies, confidence in zip(*carriers, strict=True):
            cells[columns[name]] = f"{_GENOTYPES[normal][copies]}:{copies}:{confidence * 10 / np.log(10):.1f}"
        kind, length = ("DEL", start - end - 1) if is_loss else ("DUP", end - start + 1)
        # A symbolic allele is placed at the base before it.
        site = f"{names[contig]}\t{max(start - 1, 1)}\t.\tN\t<{kind}>\t.\tPASS"
        yield "\t".join([site, f"IMPRECISE;SVTYPE={kind};END={end};SVLEN={length}", "GT:CN:CNQ", *cells]) + "\n"
