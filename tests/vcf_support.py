"""Writing VCF and BCF files, and a plain reader of them."""

import gzip

import numpy as np
import pysam
import pysam.bcftools

from genoscan.data.genotypes import unpack


def vcf_text(records, samples, contigs=("1", "2", "X", "Y", "MT")):
    """A record is CHROM, POS, ALT, FORMAT, the sample columns, and perhaps FILTER."""
    lines = ["##fileformat=VCFv4.3", '##FILTER=<ID=low,Description="">']
    lines += [f"##contig=<ID={name}>" for name in contigs]
    for name, number, kind in (("GT", 1, "String"), ("DS", "A", "Float"), ("DP", 1, "Integer")):
        lines.append(f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">')
    lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]))
    for contig, position, alt, keys, columns, *failed in records:
        fixed = [contig, str(position), f"v{position}", "A", alt, ".", "".join(failed) or "PASS", ".", keys]
        lines.append("\t".join([*fixed, *columns]))
    return "\n".join(lines) + "\n"


def save_forms(folder, text, name="in"):
    """The text in each form that is read, by suffix."""
    paths = {suffix: folder / f"{name}.{suffix}" for suffix in ("vcf", "vcf.gz", "gzip.gz", "bcf", "raw.bcf")}
    paths["vcf"].write_text(text)
    paths["gzip.gz"].write_bytes(gzip.compress(text.encode(), 1))
    pysam.tabix_compress(str(paths["vcf"]), str(paths["vcf.gz"]), force=True)
    pysam.bcftools.view("--no-version", "-Ob", "-o", str(paths["bcf"]), str(paths["vcf"]), catch_stdout=False)
    paths["raw.bcf"].write_bytes(gzip.decompress(paths["bcf"].read_bytes()))
    return paths


def everything(source):
    return np.arange(source.contigs.variant_count)


def calls_of(source):
    return unpack(source.read(everything(source)))[:, : len(source.samples)]


def plain_calls(records, male):
    """ALT counts by the documented rules, a call at a time."""
    rows = []
    for contig, _, alt, keys, columns, *_ in records:
        for number in range(1, alt.count(",") + 2):
            rows.append([])
            for column, is_male in zip(columns, male, strict=True):
                alleles = column.split(":")[0].replace("|", "/").split("/") if keys.startswith("GT") else ["."]
                called = [int(allele) == number for allele in alleles if allele != "."]
                one_copy = len(alleles) == 1 or contig in ("Y", "MT") or (contig == "X" and is_male)
                known = len(alleles) <= 2 and (len(called) == 2 or (called and one_copy))
                rows[-1].append(2 * np.mean(called) if known else np.nan)
    return np.array(rows)
