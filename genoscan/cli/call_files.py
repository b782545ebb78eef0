"""What `genoscan call` reads and writes."""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

from genoscan.analyses.call import CalledBlock, Calling, train_model
from genoscan.cli.call_probes import open_probes
from genoscan.cli.options import Options
from genoscan.cli.run import Run
from genoscan.data.call_model import CallModel
from genoscan.data.genotypes import pack_codes
from genoscan.data.intensities import IntensitySource
from genoscan.data.samples import UNKNOWN_SEX, Samples
from genoscan.errors import InputError
from genoscan.io.allele_signals import SummaryFiles
from genoscan.io.array_sheets import parent_columns, read_sample_sheet
from genoscan.io.bed import write_fileset
from genoscan.io.call_model import read_model, write_model
from genoscan.io.called import MatrixWriter, VcfWriter
from genoscan.io.columns import NO_BATCH, batch_labels
from genoscan.io.folders import expand_folders
from genoscan.io.markers import locate_markers, read_markers
from genoscan.io.reference_alleles import name_alleles
from genoscan.io.results import TableWriter
from genoscan.io.sample_details import sex_codes
from genoscan.io.true_calls import read_truth
from genoscan.runtime.arrays import Array, Words
from genoscan.runtime.log import counted, log

_OUTPUTS = ("calls", "bed", "vcf", "quality", "signal", "snps")
_SIGNALS = ("Log R Ratio", "B Allele Freq")
# By ALT alleles, so that -1 is the last.
_BED_CODES = np.array([3, 2, 0, 1], np.uint8)


def run_genotypes(run: Run) -> None:
    options, outputs = run.options, run.outputs
    wanted = set(options["write"] or (["calls"] if outputs.streaming else _OUTPUTS))
    if unknown := wanted - set(_OUTPUTS):
        raise InputError(f"--write has no output called {min(unknown)!r}. Choose from {', '.join(_OUTPUTS)}.")
    if outputs.streaming and wanted != {"calls"}:
        raise InputError("--out - streams only the calls. --write asks for more, so give a prefix.")
    if options["plot_snps"] and "snps" not in wanted:
        raise InputError("--plot-snps adds to the tables of SNPs. Put snps in --write, and give --out a prefix.")
    model = read_model(options["model"]) if options["model"] else None
    source, markers, _ = _open_signals(run, model)
    samples, batches = _read_samples(options, source.sample_ids)
    calling = Calling(source, markers=markers, samples=samples, batches=batches, model=model)
    variants = name_alleles(calling.markers.filter(~pl.col("INTENSITY_ONLY")), options["fasta"])
    if wanted & {"bed", "vcf"} and not options["fasta"]:
        log.info("With no --fasta, REF is provisional: it stands for allele A, and ALT for allele B.")
    blocks = calling.blocks(
        min_posterior=options["min_posterior"],
        max_score=options["max_score"],
        tables="snps" in wanted,
        quality="quality" in wanted,
        signal="signal" in wanted,
        plotted=options["plot_snps"],
        runtime=run.runtime,
    )
    packed = _write_blocks(run, wanted, source.sample_ids, variants, blocks)
    if "bed" in wanted:
        write_fileset(outputs, _without_spaces(calling.samples), pl.Series("PHENO1", [-9] * len(samples)), packed)
    for _ in packed:
        pass
    if not outputs.streaming:
        TableWriter(outputs.open(".call-samples.tsv")).write(calling.sample_table())


def run_training(run: Run) -> None:
    file = run.outputs.open(".model.npz")
    source, markers, affinity = _open_signals(run, None)
    samples, _ = _read_samples(run.options | {"batch_correction": False, "batch_name": None}, source.sample_ids)
    truth = read_truth(run.options["truth"], source.markers["ID"], source.sample_ids)
    model = train_model(source, truth, markers=markers, samples=samples, affinity=affinity, runtime=run.runtime)
    log.info("The model has %s.", counted(model.markers.height, "marker"))
    write_model(file, model)


def _open_signals(run: Run, model: CallModel | None) -> tuple[IntensitySource, pl.DataFrame | None, dict[str, Array]]:
    """The signals, the rows of --markers that describe them, and the affinities of any probes."""
    options = run.options
    if sum(bool(options[name]) for name in ("summary", "probes", "cel")) != 1:
        raise InputError("Give the signals in one way: --summary, --probes or --cel.")
    for name in ("cdf", "probe_seqs") if options["summary"] else ("scale",):
        if options[name]:
            raise InputError(f"--{name.replace('_', '-')} does not apply to this kind of signal. Leave it out.")
    markers = read_markers(options["markers"]) if options["markers"] else None
    source: IntensitySource
    affinity: dict[str, Array]
    if options["summary"]:
        known = model.markers if model and markers is None else markers
        source, affinity = SummaryFiles(expand_folders(options["summary"]), scale=options["scale"], markers=known), {}
    else:
        source, affinity = open_probes(run, model.affinity if model else None)
    if markers is not None:
        markers = locate_markers(source.markers["ID"], markers, options["markers"])
    return source, markers, affinity


def _read_samples(options: Options, ids: list[str]) -> tuple[Samples, list[str] | None]:
    """The arrays with any sexes and parents, and their batches if those are to be corrected."""
    sex, batches, path = None, None, options["samples"]
    if options["batch_name"] and not path:
        raise InputError("--batch-name is a column of --samples. Give that table.")
    parents = []
    if path:
        sheet = read_sample_sheet(path, ids, drops_absent=False)
        parents = parent_columns(sheet, ids)
        columns = {column.cells.name.upper(): column for column in sheet.columns()}
        sexes = columns.get("SEX") or columns.get("GENDER")
        labels = sheet.columns([options["batch_name"]])[0] if options["batch_name"] else columns.get("BATCH")
        if not (sexes or labels):
            raise InputError(f"{path}: no column is called SEX or BATCH. Rename one, or give --batch-name.")
        if sexes:
            sex = sex_codes(sexes).fill_null(UNKNOWN_SEX).to_numpy()
        if labels and options["batch_correction"] is not False:
            batches = batch_labels(labels.cells)
            if unknown := batches.count(NO_BATCH):
                log.warning("%s: no batch is given for %s, which form one.", path, counted(unknown, "array"))
    if options["batch_correction"] and batches is None:
        batches = ["all"] * len(ids)
    return Samples(Samples.from_ids(ids, sex).table.with_columns(parents)), batches


def _without_spaces(samples: Samples) -> Samples:
    names = samples.table["IID"].str.replace_all(r"\s", "_")
    if names.is_duplicated().any():
        raise InputError(f"Two arrays would be {names.filter(names.is_duplicated())[0]!r} in a .fam. Rename one.")
    if not names.equals(samples.table["IID"]):
        log.warning("A .fam allows no space in an ID, so it has underscores for those in the arrays' names.")
    return Samples(samples.table.with_columns(names, pl.col("PAT", "MAT").str.replace_all(r"\s", "_")))


def _write_blocks(
    run: Run,
    wanted: set[str],
    ids: list[str],
    variants: pl.DataFrame,
    blocks: Iterator[tuple[pl.DataFrame, CalledBlock]],
) -> Iterator[tuple[pl.DataFrame, Words]]:
    """Writes every output but the PLINK fileset, and passes each block on for that."""
    outputs, done = run.outputs, 0

    def matrix(choice: str, suffix: str, names: list[str]) -> MatrixWriter | None:
        if choice not in wanted:
            return None
        file = sys.stdout.buffer if outputs.streaming else outputs.open(suffix)
        return MatrixWriter(file, names, compressed=suffix.endswith(".gz"))

    calls = matrix("calls", ".calls.tsv", ["ID", *ids])
    scores, posteriors = (matrix("quality", f".{name}.tsv.gz", ["ID", *ids]) for name in ("quality", "posterior"))
    signal_names = [f"{name}.{kind}" for name in ids for kind in _SIGNALS]
    signal = matrix("signal", ".signal.tsv.gz", ["Name", "Chr", "Position", *signal_names])
    vcf = VcfWriter(outputs, variants, ids) if "vcf" in wanted else None
    tables = [TableWriter(outputs.open(f".call-{name}.tsv")) for name in ("snps", "points") if "snps" in wanted]
    for markers, block in blocks:
        own, names = variants.slice(done, len(block.calls)), markers.filter(~pl.col("INTENSITY_ONLY")).select("ID")
        done += own.height
        if calls:
            calls.write(names, block.calls)
        if scores and posteriors and block.quality is not None:
            scores.write(names, block.quality[0])
            posteriors.write(names, block.quality[1])
        if signal and block.signal is not None:
            places = markers.select("ID", pl.col("CHROM").fill_null("0"), pl.col("POS").fill_null(0))
            signal.write(places, np.moveaxis(block.signal, 0, 2).reshape(markers.height, -1))
        for writer, table in zip(tables, (block.snps, block.points), strict=False):
            if table is not None:
                writer.write(table)
        alt_counts, swapped = block.calls.copy(), own["IS_SWAPPED"].to_numpy()
        alt_counts[swapped] = np.array([2, 1, 0, -1], np.int8)[alt_counts[swapped]]
        if vcf:
            vcf.write(own, alt_counts, block.haploid)
        yield own, pack_codes(_BED_CODES.take(alt_counts))
    for text in (calls, scores, posteriors, signal, vcf):
        if text:
            text.close()
