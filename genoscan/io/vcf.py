"""VCF and BCF files as a genotype source. A file is read once, and its calls are kept in a spool."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from threading import Semaphore

import numpy as np
import polars as pl

from genoscan.data.genotypes import word_count
from genoscan.data.regions import Region, before_split_par, with_pars
from genoscan.data.samples import Samples
from genoscan.data.variants import Contigs, highest_beyond_human
from genoscan.errors import InputError
from genoscan.io.bgzf import ByteStream
from genoscan.io.other_formats import refuse_other_format
from genoscan.io.spool import Spool, SpooledRows, SpooledTable
from genoscan.io.tabix import find_index, find_spans
from genoscan.io.vcf_records import BadRecordError, Batch, Decoder
from genoscan.io.vcf_stream import BATCH_BYTES, Header, Records, bcf_batches, read_header, text_batches
from genoscan.kernels import vcf_calls
from genoscan.runtime.arrays import Array, Integers, Words
from genoscan.runtime.executor import Runtime, no_progress
from genoscan.runtime.log import counted, log

STDIN = "-"


class VcfFile:
    """A variant for each ALT allele of the records in `regions`, of which there may be none.

    `describe` adds sexes to the samples, which are needed to read half-calls on X. `build` places the
    pseudo-autosomal regions: a key of BUILDS, "none", or by default what the header shows.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        dosages: bool = False,
        regions: Sequence[Region] = (),
        build: str | None = None,
        autosomes: int | None = None,
        describe: Callable[[Samples], Samples] = lambda samples: samples,
        runtime: Runtime | None = None,
        spool: Spool | None = None,
    ) -> None:
        from_stdin = str(path) == STDIN
        self.path, self.has_dosages = Path("standard input" if from_stdin else path), dosages
        runtime = runtime or Runtime()
        slots = Semaphore(runtime.threads)
        with ExitStack() as stack:
            if not from_stdin:
                refuse_other_format(self.path)
            file = sys.stdin.buffer if from_stdin else stack.enter_context(self.path.open("rb"))
            stream = ByteStream(file, self.path, runtime, slots)
            pieces = stack.enter_context(closing(stream.whole()))
            header, rest = read_header(pieces, self.path)
            self.samples = describe(Samples.from_ids(header.sample_ids))
            self.build = None if build == "none" else build or header.build()
            # A region, or one chromosome's file, may lack the numbers which show that 23 is not X.
            self.autosomes = autosomes = autosomes or highest_beyond_human(header.contig_numbers().values())
            regions = with_pars(regions, autosomes)
            body: Iterator[bytes] = chain([rest], pieces)
            index = find_index(self.path) if regions and stream.is_bgzf and not from_stdin else None
            if index:
                pieces.close()
                spans, last = find_spans(index, before_split_par(regions), header.contig_numbers(), autosomes)
                body = stack.enter_context(closing(stream.spans(spans, last)))
                log.info("%s: reading --region through %s.", self.path, index.name)
            decoder = Decoder(
                samples=self.samples, dosages=dosages, regions=regions, build=self.build, autosomes=autosomes
            )
            batches = self._decode(body, header, decoder, replace(runtime, progress=no_progress), slots, bool(index))
            self._store(batches, spool or Spool(), autosomes)

    def variants(self, indices: Integers) -> pl.DataFrame:
        return self._variants.read(indices).select(self.contigs.names_of(indices).alias("CHROM"), pl.all())

    def read(self, indices: Integers) -> Words:
        return self._calls.read(indices)

    def read_dosages(self, indices: Integers) -> Array:
        return self._dosages.read(indices)

    def _decode(
        self, body: Iterator[bytes], header: Header, decoder: Decoder, runtime: Runtime, slots: Semaphore, indexed: bool
    ) -> Iterator[Batch]:
        def decode(records: Records) -> Batch:
            with slots:
                data = b"".join(records.pieces)
                return decoder.decode_bcf(header, data) if header.is_bcf else decoder.decode_text(data)

        units = bcf_batches(body, self.path) if header.is_bcf else text_batches(body, self.path)
        counts_lines = not (header.is_bcf or indexed)
        done = header.data.count(b"\n") if counts_lines else 0
        try:
            for batch in runtime.map(decode, units, label="", total=0, unit_memory=16 * BATCH_BYTES):
                done += batch.lines
                yield batch
        except BadRecordError as error:
            place = f"{'line' if counts_lines else 'record'} {done + error.args[0] + 1}"
            place += " of those read through the index" if indexed else ""
            raise InputError(f"{self.path}, {place}: {error.args[1]}. Mend or remove it.") from None

    def _store(self, batches: Iterator[Batch], spool: Spool, autosomes: int | None) -> None:
        self._calls = SpooledRows(spool, word_count(len(self.samples)), np.uint64)
        self._dosages = SpooledRows(spool, len(self.samples), np.float32)
        self._variants = SpooledTable(spool)
        tally, multiallelic = np.zeros(vcf_calls.TALLIES, np.int64), 0
        failed, names, lengths = [np.zeros(0, bool)], list[str](), list[int]()
        for batch in batches:
            self._calls.append(batch.calls)
            self._dosages.append(batch.dosages)
            self._variants.append(batch.variants.drop("CHROM", "FAILED"))
            failed.append(batch.variants["FAILED"].to_numpy())
            tally, multiallelic = tally + batch.tally, multiallelic + batch.multiallelic
            for length, name in batch.variants["CHROM"].rle().struct.unnest().iter_rows():
                if names[-1:] != [name]:
                    names.append(name)
                    lengths.append(0)
                lengths[-1] += length
        self._variants.flush()
        runs = pl.DataFrame({"len": lengths, "value": names}, schema={"len": pl.UInt32, "value": pl.String})
        self.contigs = Contigs.from_runs(runs, autosomes)
        # The variants whose FILTER is neither PASS nor a dot.
        self.failed = np.concatenate(failed)
        # Whether some call or dosage was read as haploid because of its contig.
        self.assumed_haploid = bool(tally[vcf_calls.HALF_AS_HAPLOID] or tally[vcf_calls.DS_AS_HAPLOID])
        if names:
            self._report(tally, multiallelic)

    def _report(self, tally: Integers, multiallelic: int) -> None:
        if self.has_dosages and not tally[vcf_calls.WITH_DS]:
            raise InputError(f"{self.path}: no record has a DS field. Leave out --dosage to use GT.")
        if not self.has_dosages and not tally[vcf_calls.WITH_GT]:
            raise InputError(f"{self.path}: no record has a GT field. If they have DS, give --dosage DS.")
        for count, noun, what in (
            (multiallelic, "multiallelic record", "split into a variant for each ALT allele"),
            (tally[vcf_calls.HALF_AS_HAPLOID], "half-call", "on a male's X, on Y or on MT read as haploid"),
            (tally[vcf_calls.HALF_AS_MISSING], "half-call", "such as 0/. read as missing"),
            (tally[vcf_calls.WITHOUT_ALT], "call", "of an ALT allele in a record that has none read as missing"),
            (tally[vcf_calls.PARTIAL_DS], "call", "with fewer DS values than ALT alleles read from GT instead"),
            (tally[vcf_calls.POLYPLOID_CALLS], "call", "of more than two alleles read as missing"),
        ):
            if count:
                log.info("%s: %s %s.", self.path, counted(count, noun), what)
