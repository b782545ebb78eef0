"""`genoscan simulate`."""

from typing import TYPE_CHECKING, Any

import click

from genoscan.cli.options import MINOR_FREQUENCY, RATE, DefaultVerbGroup, Number, Options, run_options, setting
from genoscan.cli.run import Run, start_run
from genoscan.cli.simulate_arrays import arrays
from genoscan.cli.simulate_cnv import simulate_cnv
from genoscan.cli.simulate_comorbid import simulate_comorbid
from genoscan.cli.simulate_expression import expression
from genoscan.cli.simulate_mlpa import mlpa

if TYPE_CHECKING:
    from genoscan.simulate.cohort import SimulatedCohort
    from genoscan.simulate.exome import SimulatedExome
    from genoscan.simulate.mixed import SimulatedMixed

_EXAMPLE = "\b\nExample:\n  genoscan simulate --samples 2000 --variants 10000 --out results/cohort"


@click.group(cls=DefaultVerbGroup, epilog=_EXAMPLE)
def simulate() -> None:
    """Make example data with known answers."""


@simulate.command(epilog=_EXAMPLE)
@setting("--samples", click.IntRange(4), 1000, "People.")
@setting("--variants", click.IntRange(1), 5000, "Variants in all.")
@setting("--chromosomes", click.IntRange(1, 22), 22, "The most autosomes to spread them over.")
@setting("--x-variants", click.IntRange(0), 0, "How many of them lie on X.")
@setting("--min-maf", MINOR_FREQUENCY, 0.05, "ALT frequencies are uniform from this to 0.5.")
@setting("--ld", RATE, 0.8, "Linkage between neighbours, in blocks of 50; 0 for none.")
@setting("--missing-rate", RATE, 0.01, "Share of calls that are missing.")
@setting("--covariates", click.IntRange(0), 2, "Normal covariates, each with a small effect.")
@setting("--case-fraction", RATE, 0.5, "Share of people who are cases.")
@setting("--main-effects", click.IntRange(0), 2, "Variants with an effect of their own.")
@setting("--main-effect", Number(-50, 50), 0.4, "Their log odds ratio per allele.")
@setting("--pairs", click.IntRange(0), 1, "Interacting pairs.")
@setting("--pair-effect", Number(-50, 50), 1.0, "Their log odds ratio per product of allele counts.")
@run_options
def cohort(**options: Any) -> None:
    """Simulate a cohort with LD, missing calls, covariates and planted effects.

    Writes a PLINK fileset, whose .fam has the case/control trait; PREFIX.pheno.tsv, with that trait (CC) and a
    quantitative one (QT); PREFIX.covar.tsv; and the planted effects in PREFIX.truth.tsv.
    """
    with start_run("simulate", options) as run:
        from genoscan.simulate.cohort import CohortDesign, SimulatedCohort

        _write_cohort(run, SimulatedCohort(CohortDesign(**_design(options))))


@simulate.command(epilog="\b\nExample:\n  genoscan simulate exome --samples 5000 --genes 200 --out results/exome")
@setting("--samples", click.IntRange(4), 2000, "People.")
@setting("--variants", click.IntRange(1), 10_000, "Variants in all.")
@setting("--genes", click.IntRange(1), 200, "Genes, of unequal sizes, that share them.")
@setting("--chromosomes", click.IntRange(1, 22), 22, "The most autosomes to spread the genes over.")
@setting("--spectrum", Number(0, 10), 1.7, "A rare variant has k copies with a chance proportional to 1/k^X.")
@setting("--common-fraction", RATE, 0.04, "Share of variants with a frequency above 0.01.")
@setting("--missing-rate", RATE, 0.001, "Share of calls that are missing.")
@setting("--covariates", click.IntRange(0), 2, "Normal covariates, each with a small effect.")
@setting("--case-fraction", RATE, 0.5, "Share of people who are cases.")
@setting("--risk-genes", click.IntRange(0), 2, "Genes whose causal variants raise the traits.")
@setting("--protective-genes", click.IntRange(0), 1, "Genes whose causal variants lower them.")
@setting("--causal-fraction", RATE, 0.5, "Share of those genes' rare variants that are causal.")
@setting("--effect", Number(0, 50), 1.5, "The size of their log odds ratio per allele.")
@run_options
def exome(**options: Any) -> None:
    """Simulate a sequenced cohort, with rare variants in genes.

    Writes the same files as the verb cohort, and the genes' ranges in PREFIX.genes.txt.
    """
    with start_run("simulate", options) as run:
        from genoscan.simulate.exome import ExomeDesign, SimulatedExome

        _write_with_genes(run, SimulatedExome(ExomeDesign(**_design(options))))


@simulate.command(epilog="\b\nExample:\n  genoscan simulate mixed --samples 2000 --genes 30 --out results/mixed")
@setting("--samples", click.IntRange(4), 1000, "People.")
@setting("--variants", click.IntRange(1), 1000, "Common variants.")
@setting("--x-variants", click.IntRange(0), 0, "How many of them lie on X.")
@setting("--genes", click.IntRange(1), 10, "Genes, with 40 rare variants each on average.")
@setting("--main-effect", Number(-50, 50), 1.0, "One common variant's log odds ratio per allele.")
@setting("--pair-effect", Number(-50, 50), 1.5, "One pair's log odds ratio per product of allele counts.")
@setting("--gene-effect", Number(0, 50), 2.0, "One gene's log odds ratio per rare allele.")
@run_options
def mixed(**options: Any) -> None:
    """Simulate a cohort with both common variants and rare ones in genes.

    Writes the same files as the verb exome. The traits depend on one common variant, one pair and one gene.
    """
    with start_run("simulate", options) as run:
        from genoscan.simulate.mixed import MixedDesign, SimulatedMixed

        _write_with_genes(run, SimulatedMixed(MixedDesign(**_design(options))))


for verb in (arrays, expression, mlpa, simulate_cnv, simulate_comorbid):
    simulate.add_command(verb)


def _design(options: Options) -> Options:
    return {name: value for name, value in options.items() if name not in ("out", "threads", "memory")}


def _write_with_genes(run: Run, simulated: "SimulatedExome | SimulatedMixed") -> None:
    simulated.genes.write_csv(run.outputs.open(".genes.txt"), separator="\t", include_header=False)
    _write_cohort(run, simulated)


def _write_cohort(run: Run, simulated: "SimulatedCohort | SimulatedExome | SimulatedMixed") -> None:
    from genoscan.io.bed import write_fileset
    from genoscan.io.results import TableWriter

    write_fileset(run.outputs, simulated.samples, simulated.phenotypes["CC"], simulated.blocks(run.runtime))
    tables = {"pheno": simulated.phenotypes, "covar": simulated.covariates, "truth": simulated.truth}
    for name, table in tables.items():
        TableWriter(run.outputs.open(f".{name}.tsv")).write(table)
