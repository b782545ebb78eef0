"""`genoscan simulate`."""

from collections.abc import Callable
from typing import Any

import click

from genoscan.cli.options import MINOR_FREQUENCY, RATE, Command, DefaultVerbGroup, Number, run_options
from genoscan.cli.run import start_run

_EXAMPLE = "\b\nExample:\n  genoscan simulate --samples 2000 --variants 10000 --out results/cohort"


def _setting(name: str, kind: click.IntRange | Number, default: float, help: str) -> Callable[[Command], Command]:
    metavar = "N" if isinstance(default, int) else "X"
    return click.option(name, type=kind, default=default, show_default=True, metavar=metavar, help=help)


@click.group(cls=DefaultVerbGroup, epilog=_EXAMPLE)
def simulate() -> None:
    """Make example data with known answers."""


@simulate.command(epilog=_EXAMPLE)
@_setting("--samples", click.IntRange(4), 1000, "People.")
@_setting("--variants", click.IntRange(1), 5000, "Variants in all.")
@_setting("--chromosomes", click.IntRange(1, 22), 22, "The most autosomes to spread them over.")
@_setting("--x-variants", click.IntRange(0), 0, "How many of them lie on X.")
@_setting("--min-maf", MINOR_FREQUENCY, 0.05, "ALT frequencies are uniform from this to 0.5.")
@_setting("--ld", RATE, 0.8, "Linkage between neighbours, in blocks of 50; 0 for none.")
@_setting("--missing-rate", RATE, 0.01, "Share of calls that are missing.")
@_setting("--covariates", click.IntRange(0), 2, "Normal covariates, each with a small effect.")
@_setting("--case-fraction", RATE, 0.5, "Share of people who are cases.")
@_setting("--main-effects", click.IntRange(0), 2, "Variants with an effect of their own.")
@_setting("--main-effect", Number(-50, 50), 0.4, "Their log odds ratio per allele.")
@_setting("--pairs", click.IntRange(0), 1, "Interacting pairs.")
@_setting("--pair-effect", Number(-50, 50), 1.0, "Their log odds ratio per product of allele counts.")
@run_options
def cohort(**options: Any) -> None:
    """Simulate a cohort with LD, missing calls, covariates and planted effects.

    Writes a PLINK fileset, whose .fam has the case/control trait; PREFIX.pheno.tsv, with that trait (CC) and a
    quantitative one (QT); PREFIX.covar.tsv; and the planted effects in PREFIX.truth.tsv.
    """
    with start_run("simulate", options) as run:
        from genoscan.io.bed import write_fileset
        from genoscan.io.results import TableWriter
        from genoscan.simulate.cohort import CohortDesign, SimulatedCohort

        settings = {name: value for name, value in options.items() if name not in ("out", "threads", "memory")}
        simulated = SimulatedCohort(CohortDesign(**settings))
        write_fileset(run.outputs, simulated.samples, simulated.phenotypes["CC"], simulated.blocks(run.runtime))
        for name, table in {
            "pheno": simulated.phenotypes,
            "covar": simulated.covariates,
            "truth": simulated.truth,
        }.items():
            TableWriter(run.outputs.open(f".{name}.tsv")).write(table)
