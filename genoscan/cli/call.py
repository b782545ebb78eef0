"""`genoscan call`."""

from pathlib import Path
from typing import Any

import click

from genoscan.cli.call_probes import probe_options
from genoscan.cli.options import FILE, RATE, DefaultVerbGroup, Number, cluster_options, group, names_option, run_options
from genoscan.cli.run import start_run

_INPUT = "--summary testdata/arrays.summary.txt --markers testdata/arrays.markers.tsv"
_EXAMPLE = f"\b\nExample:\n  genoscan call {_INPUT} --out results/calls"

_signal_options = group(
    click.option(
        "--summary",
        type=click.Path(exists=True, path_type=Path),
        metavar="FILE...",
        multiple=True,
        help="A and B signals: APT summaries, or Illumina Final Reports with X and Y.",
    ),
    click.option("--scale", type=click.Choice(["linear", "log2"]), help="Of --summary. [default: as its values show]"),
    probe_options,
    click.option("--markers", type=FILE, help="An annot.csv, or a table of ID, CHROM, POS, ALLELE_A and ALLELE_B."),
    click.option("--samples", type=FILE, help="Table of arrays, with SEX, BATCH or both."),
)


@click.group(cls=DefaultVerbGroup, epilog=_EXAMPLE)
def call() -> None:
    """Call genotypes from array intensities."""


@call.command(epilog=_EXAMPLE)
@_signal_options
@click.option("--model", type=FILE, help="From call train. [default: learn from these arrays]")
@click.option("--batch-name", metavar="COLUMN", help="The column of --samples that has batches. [default: BATCH]")
@click.option(
    "--batch-correction/--no-batch-correction",
    default=None,
    help="With no batches given, all arrays are one. [default: on if there are batches]",
)
@click.option("--min-posterior", type=RATE, metavar="X", help="No call below this. [default: 0.9, or 0.8 with --model]")
@click.option(
    "--max-score",
    type=Number(0),
    default=3.56,
    show_default=True,
    metavar="X",
    help="No call beyond this quality score.",
)
@click.option("--fasta", type=FILE, help="Reference genome, which tells which allele is REF.")
@names_option("--write", help="Which of calls, bed, vcf, quality, signal and snps to write. [default: all]")
@names_option("--plot-snps", help="More SNPs whose points are kept for cluster plots.")
@run_options
@cluster_options
def genotypes(**options: Any) -> None:
    """Call genotypes by MA-SNP, from A and B signals or, through PICR, from probes.

    Writes PREFIX.calls.tsv (0 AA, 1 AB, 2 BB, -1 no call), a PLINK fileset, an indexed VCF, quality matrices, QC
    tables, and PREFIX.signal.tsv.gz for `cnv detect`.
    """
    with start_run("call", options) as run:
        from genoscan.cli.call_files import run_genotypes

        run_genotypes(run)


@call.command(
    epilog=f"\b\nExample:\n  genoscan call train {_INPUT} --truth testdata/arrays.truth.tsv --out results/chip"
)
@_signal_options
@click.option("--truth", type=FILE, required=True, help="Known genotypes, laid out as PREFIX.calls.tsv is.")
@run_options
@cluster_options
def train(**options: Any) -> None:
    """Train a model, with which even one array can be called.

    Writes PREFIX.model.npz.
    """
    with start_run("call", options) as run:
        from genoscan.cli.call_files import run_training

        run_training(run)
