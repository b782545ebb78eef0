"""`genoscan simulate expression`."""

from dataclasses import fields
from typing import Any

import click

from genoscan.cli.options import RATE, Number, run_options, setting
from genoscan.cli.run import start_run
from genoscan.cli.simulate_arrays import cel_suffixes


@click.command(epilog="\b\nExample:\n  genoscan simulate expression --genes 5000 --samples 8 --out results/chips")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["cel", "matrix"]),
    default="cel",
    show_default=True,
    help="CEL files with a probe_tab file, or a matrix of log2 values.",
)
@setting("--genes", click.IntRange(1), 1000, "Genes.")
@setting("--samples", click.IntRange(2, 100_000), 6, "Arrays: the first half in group A, the rest in B.")
@setting("--probes-per-gene", click.IntRange(1), 11, "Perfect-match probes in each set.")
@setting("--changed-fraction", RATE, 0.05, "Share of genes that differ between the groups.")
@setting("--effect", Number(0, 10), 1.0, "The size of their log2 fold change.")
@setting("--biological-sd", Number(0, 2), 0.1, "A gene's usual standard deviation within a group, in log2.")
@setting("--noise", RATE, 0.12, "Standard deviation of a probe's log intensity.")
@run_options
def expression(**options: Any) -> None:
    """Simulate expression arrays of two groups.

    Writes the folder PREFIX.cel and PREFIX.probe_tab, or else the matrix PREFIX.tsv; the groups in
    PREFIX.samples.tsv; and the true fold changes in PREFIX.truth.tsv.
    """
    with start_run("simulate", options) as run:
        import numpy as np

        from genoscan.io.cel import write_cel
        from genoscan.io.matrices import write_header, write_rows
        from genoscan.io.results import TableWriter
        from genoscan.simulate.expression import ExpressionDesign, SimulatedExpression

        design = ExpressionDesign(**{field.name: options[field.name] for field in fields(ExpressionDesign)})
        study = SimulatedExpression(design)
        names = study.samples["sample"].to_list()
        TableWriter(run.outputs.open(".samples.tsv")).write(study.samples)
        TableWriter(run.outputs.open(".truth.tsv")).write(study.truth)
        if options["layout"] == "cel":
            TableWriter(run.outputs.open(".probe_tab")).write(study.probes)
            for number, suffix in enumerate(cel_suffixes(run, names)):
                with run.outputs.open(suffix) as file:
                    write_cel(file, study.scan(number))
        else:
            run.runtime.workers(40 * design.genes * design.samples)
            values = np.column_stack([study.column(number) for number in range(design.samples)])
            write_header(file := run.outputs.open(".tsv"), ["ID", *names])
            write_rows(file, study.truth.select("ID"), values.round(4))
