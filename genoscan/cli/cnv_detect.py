"""`genoscan cnv detect`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genoscan.cli.options import FILE, Number, Options, cluster_options, run_options, setting
from genoscan.cli.run import Run, start_run
from genoscan.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from genoscan.analyses.cnv.detect import Detection

EXAMPLE = "\b\nExample:\n  genoscan cnv detect --signal testdata/cnv.signal.tsv.gz --out results/demo"
_LENGTH = Number(1, 1e12)


@click.command(epilog=EXAMPLE)
@click.option(
    "--signal",
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE...",
    multiple=True,
    required=True,
    help="PennCNV signal files, Illumina Final Reports, wide tables or aCGH log ratios; or a folder of them.",
)
@click.option("--markers", type=FILE, help="Table of ID, CHROM and POS. [default: the signals', or else --pfb's]")
@click.option("--pfb", type=FILE, help="Table of Name and PFB, the B allele's frequency. [default: the cohort's]")
@click.option("--gc", type=FILE, help="Table of Name and GC, such as a .gcmodel, to remove waves with.")
@click.option("--fasta", type=FILE, help="The genome, to measure GC content in instead.")
@click.option("--update-sex", type=FILE, help="Table of sample IDs and SEX. [default: as X and Y show]")
@click.option(
    "--split-par", type=click.Choice(["b36", "b37", "b38"]), help="Build whose pseudo-autosomal ends of X are diploid."
)
@click.option("--model", type=FILE, help="An earlier run's .cnv-model.json, to use instead of training.")
@click.option("--no-train", is_flag=True, help="Use the built-in model as it is.")
@click.option("--no-center", is_flag=True, help="Keep the log ratios' level, as a targeted array may need.")
@click.option(
    "--cnv-length", type=_LENGTH, metavar="BASES", help="A variant's mean length. [default: 100 kb, or 10 markers]"
)
@click.option(
    "--normal-length", type=_LENGTH, metavar="BASES", help="Mean distance between variants. [default: 50 Mb, or more]"
)
@setting("--min-markers", click.IntRange(1), 3, "The fewest markers in a call.")
@setting("--min-confidence", Number(0), 10.0, "The lowest log likelihood ratio of a call.")
@setting("--join-gap", Number(0, 0.5), 0.2, "Join like calls across a gap of up to this share of their markers.")
@run_options
@cluster_options
def detect(**options: Any) -> None:
    """Call copy-number variants from log R ratios and B allele frequencies.

    Writes the calls in PREFIX.cnv.tsv, PREFIX.rawcnv and PREFIX.cnv.vcf.gz; each sample's quality in
    PREFIX.cnv-samples.tsv; the model; and the posteriors that cnv assoc --calls PREFIX reads.
    """
    with start_run("cnv", options) as run:
        from genoscan.analyses.cnv.detect import CallRules, detect_cnvs
        from genoscan.data.cnv_model import CnvModel
        from genoscan.data.samples import Samples
        from genoscan.io.cnv_model import CNV_MODEL
        from genoscan.io.marker_values import gc_from_fasta, read_marker_values
        from genoscan.io.sample_details import update_sex
        from genoscan.io.signals import SignalFiles

        if options["gc"] and options["fasta"]:
            raise InputError("--gc and --fasta both give GC content. Give one of them.")
        table = run.outputs.main_table(".cnv.tsv")
        model = CNV_MODEL.read(options["model"]) if options["model"] else CnvModel()
        model = replace(
            model,
            variant_length=options["cnv_length"] or model.variant_length,
            normal_length=options["normal_length"] or model.normal_length,
        )
        source = SignalFiles(options["signal"])
        source.markers = _placed(source.markers, options)
        ids = source.markers["ID"]
        gc = options["gc"] and read_marker_values(options["gc"], ids, "GC", 100)
        found = detect_cnvs(
            source,
            pfb=options["pfb"] and read_marker_values(options["pfb"], ids, "PFB", 2),
            gc=gc_from_fasta(options["fasta"], source.markers) if options["fasta"] else gc,
            sex=options["update_sex"] and update_sex(Samples.from_ids(source.ids), options["update_sex"]).sex,
            model=model,
            train=not (options["model"] or options["no_train"]),
            center=not options["no_center"],
            rules=CallRules(**{name: options[name] for name in ("min_markers", "min_confidence", "join_gap")}),
            seed=options["seed"],
            runtime=run.runtime,
        )
        table.write(found.calls)
        if not run.outputs.streaming:
            _write_others(run, found)


def _placed(markers: "pl.DataFrame", options: Options) -> "pl.DataFrame":
    import polars as pl

    from genoscan.data.regions import BUILDS
    from genoscan.io.markers import locate_markers, read_markers

    unplaced = not markers["POS"].count()
    if path := options["markers"] or (options["pfb"] if unplaced else None):
        markers = locate_markers(markers["ID"], read_markers(path), path).select(markers.columns)
    elif unplaced:
        raise InputError(f"{options['signal'][0]} has no columns Chr and Position. Give them with --markers.")
    if build := BUILDS.get(options["split_par"]):
        in_par = (pl.col("CHROM") == "X") & ~pl.col("POS").is_between(build.par1_end, build.par2_start, closed="none")
        markers = markers.with_columns(CHROM=pl.when(in_par).then(pl.lit("XY")).otherwise("CHROM"))
    return markers


def _write_others(run: Run, found: "Detection") -> None:
    from genoscan.io.cnv_calls import write_cnv_vcf, write_rawcnv
    from genoscan.io.cnv_model import CNV_MODEL
    from genoscan.io.copy_numbers import SUFFIX, write_copy_numbers
    from genoscan.io.results import TableWriter

    open_output = run.outputs.open
    write_rawcnv(open_output(".rawcnv"), found.calls)
    write_cnv_vcf(open_output(".cnv.vcf.gz"), found.calls, found.samples, found.markers["CHROM"])
    for name, table in (("samples", found.samples), ("markers", found.markers), ("tracks", found.tracks)):
        TableWriter(open_output(f".cnv-{name}.tsv")).write(table)
    CNV_MODEL.write(open_output(".cnv-model.json"), found.model)
    write_copy_numbers(open_output(SUFFIX), found.markers, found.samples, found.departures)
