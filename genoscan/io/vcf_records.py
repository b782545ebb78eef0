"""Turns whole records of VCF text or of BCF into variants, packed calls and dosages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.data.genotypes import HARD_CALL_DISTANCE, word_count
from genoscan.data.regions import MAX_POSITION, Region, in_regions, split_par
from genoscan.data.samples import MALE, Samples
from genoscan.data.variants import HUMAN_AUTOSOMES, Inheritance, contig_name, inheritance_of
from genoscan.io.bcf import Site, read_records
from genoscan.io.vcf_stream import Header
from genoscan.kernels import vcf_calls
from genoscan.kernels.packed import CALLS_PER_WORD
from genoscan.runtime.arrays import Array, Integers, Mask, Words

MAX_ALTS = 10_000
_SITE_COLUMNS = dict.fromkeys(["CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER"], pl.String)
_PROBLEMS = {
    vcf_calls.BAD_WIDTH: "the record does not have 9 tab-separated fields and then one for each sample in the header",
    vcf_calls.BAD_GT: "a GT is not a genotype such as 0/1",
    vcf_calls.BAD_ALLELE: "a GT names an allele that is not in ALT",
    vcf_calls.BAD_DS: "a DS is not one number for each ALT allele",
    vcf_calls.DS_RANGE: "a DS is not from 0 to 2, or from 0 to 1 where GT is haploid",
    vcf_calls.DS_SCALE: "there is no GT to show whether the DS of haploid samples runs to 1 or to 2",
}


class BadRecordError(Exception):
    """Its arguments are a record's place in its batch, and what is wrong with it."""


@dataclass(frozen=True)
class Batch:
    """`variants` has a row for each ALT allele, with FAILED beside the usual columns."""

    variants: pl.DataFrame
    calls: Words
    dosages: Array
    tally: Integers
    lines: int
    multiallelic: int


@dataclass(frozen=True, kw_only=True)
class Decoder:
    samples: Samples
    dosages: bool
    regions: Sequence[Region]
    build: str | None
    autosomes: int | None

    def decode_text(self, data: bytes) -> Batch:
        text = np.frombuffer(data, np.uint8)
        ends = np.fromiter(_newlines(data), np.int64)
        starts, count = np.concatenate([[0], ends[:-1] + 1]), len(ends)
        ends -= text[ends - 1] == ord("\r")
        lines = np.flatnonzero(ends > starts)
        starts, ends = starts[lines], ends[lines]
        copied, formats = np.empty_like(text), np.empty_like(ends)
        done, size = vcf_calls.copy_sites(text, starts, ends, copied, formats)
        if done < len(lines):
            raise BadRecordError(lines[done], _PROBLEMS[vcf_calls.BAD_WIDTH])
        table = pl.read_csv(
            "\t".join(_SITE_COLUMNS).encode() + b"\n" + copied[:size].tobytes(),
            separator="\t",
            quote_char=None,
            schema=_SITE_COLUMNS,
            encoding="utf8-lossy",
        )
        sites = self._choose(table.with_columns(line=lines))
        kept = np.searchsorted(lines, sites["line"].to_numpy())
        batch, alts = self._empty_batch(sites, count), sites["alts"].to_numpy(writable=True)
        alleles, codes = self._work_space()
        bad, problem = vcf_calls.pack_lines(
            *(text, formats[kept], ends[kept], alts, self._kinds(sites), self._haploids(), alleles, codes),
            *(batch.calls.view(np.uint8), batch.dosages, HARD_CALL_DISTANCE, batch.tally),
        )
        if problem:
            raise BadRecordError(sites["line"][bad], _PROBLEMS[problem])
        return batch

    def decode_bcf(self, header: Header, data: bytes) -> Batch:
        records: list[tuple[Site, dict[str, Array]]] = []
        try:
            records.extend(read_records(header, data))
        except ValueError:
            raise BadRecordError(len(records), "the record, or the header, is damaged") from None
        count = len(records)
        table = pl.DataFrame([record[0] for record in records], schema=_SITE_COLUMNS, orient="row")
        sites = self._choose(table.with_columns(line=np.arange(count)))
        batch, haploids, row = self._empty_batch(sites, count), self._haploids(), 0
        alleles, codes = self._work_space()
        for line, alts, kind in zip(sites["line"], sites["alts"], self._kinds(sites), strict=True):
            rows = slice(row, row := row + max(alts, 1))
            problem = _copy_bcf_fields(records[line][1], haploids[kind], alleles, batch.dosages[rows], batch.tally)
            calls = batch.calls[rows].view(np.uint8)
            problem = problem or vcf_calls.pack_record(
                alleles, alts, haploids[kind], codes, calls, batch.dosages[rows], HARD_CALL_DISTANCE, batch.tally
            )
            if problem:
                raise BadRecordError(line, _PROBLEMS[problem])
        return batch

    def _choose(self, table: pl.DataFrame) -> pl.DataFrame:
        """Check the fixed fields, keep the records in the regions, and count their ALT alleles."""
        position, alt = pl.col("POS").cast(pl.Int64, strict=False), pl.col("ALT")
        alts = (alt.str.count_matches(",", literal=True) + 1).cast(pl.Int64) * (alt != ".")
        names = pl.concat_str("CHROM", "ID", "REF", "ALT", "FILTER")
        faults = {
            "POS is not a whole number": ~position.is_between(0, MAX_POSITION).fill_null(False),
            "CHROM, ID, REF, ALT or FILTER is empty or is not UTF-8 text": (
                names.str.contains(r"[\x00-\x1f\ufffd]") | alt.str.contains("^,|,,|,$")
            ).fill_null(True),
            f"records are limited to {MAX_ALTS:,} ALT alleles": alts > MAX_ALTS,
        }
        for column in table.select(**faults):
            if column.any():
                raise BadRecordError(table["line"].filter(column)[0], column.name)
        sites = table.with_columns(position, alts=alts, FAILED=~pl.col("FILTER").is_in(["PASS", "."]))
        sites = split_par(sites, self.build, self.autosomes)
        return sites.filter(in_regions(sites, self.regions, self.autosomes)) if self.regions else sites

    def _empty_batch(self, sites: pl.DataFrame, lines: int) -> Batch:
        variants = sites.select("CHROM", "POS", "ID", "REF", "ALT", "FAILED")
        if multiallelic := int((sites["alts"] > 1).sum()):
            variants = variants.with_columns(pl.col("ALT").str.split(",")).explode("ALT")
        calls = np.empty((variants.height, word_count(len(self.samples))), np.uint64)
        dosages = np.full((variants.height * self.dosages, len(self.samples)), np.nan, np.float32)
        return Batch(variants, calls, dosages, np.zeros(vcf_calls.TALLIES, np.int64), lines, multiallelic)

    def _work_space(self) -> tuple[Array, Array]:
        count = len(self.samples)
        return np.empty((2, count), np.int16), np.full(word_count(count) * CALLS_PER_WORD, 3, np.uint8)

    def _kinds(self, sites: pl.DataFrame) -> Array:
        autosomes = self.autosomes or HUMAN_AUTOSOMES
        kinds = {name: int(inheritance_of(contig_name(name, autosomes))) for name in sites["CHROM"].unique()}
        return sites["CHROM"].replace_strict(kinds, return_dtype=pl.Int8).to_numpy().astype(np.int8)

    def _haploids(self) -> Mask:
        """For each kind of contig, the samples that have one copy."""
        haploids = np.ones((len(Inheritance), len(self.samples)), bool)
        haploids[Inheritance.AUTOSOMAL], haploids[Inheritance.X] = False, self.samples.sex == MALE
        return haploids


def _newlines(data: bytes) -> Iterator[int]:
    at = -1
    while (at := data.find(b"\n", at + 1)) >= 0:
        yield at


def _copy_bcf_fields(fields: dict[str, Array], haploid: Mask, alleles: Array, dosages: Array, tally: Integers) -> int:
    """Put a BCF record's GT and DS where the text parser would."""
    if (genotypes := fields.get("GT")) is None:
        alleles[0], alleles[1] = vcf_calls.DOT, vcf_calls.ABSENT
    elif genotypes.dtype.kind == "i":
        tally[vcf_calls.WITH_GT] += 1
        vcf_calls.read_bcf_genotypes(genotypes.ravel(), np.iinfo(genotypes.dtype).min + 1, alleles)
    else:
        return vcf_calls.BAD_GT
    if len(dosages) and (given := fields.get("DS")) is not None:
        tally[vcf_calls.WITH_DS] += 1
        if genotypes is None and haploid.any():
            return vcf_calls.DS_SCALE
        if given.dtype.kind == "S":
            return vcf_calls.BAD_DS
        if given.dtype.kind == "i":
            given = np.where(given > np.iinfo(given.dtype).min + 1, given, np.nan)
        given, extra = given.T[: len(dosages)], given.T[len(dosages) :]
        if not np.isnan(extra).all():
            return vcf_calls.BAD_DS
        # BCF's missing values are signalling NaNs, which would trouble later sums.
        np.copyto(dosages[: len(given)], given, where=~np.isnan(given))
    return vcf_calls.FINE
