"""`genoscan simulate mlpa`."""

from dataclasses import fields
from typing import Any

import click

from genoscan.cli.options import Number, run_options
from genoscan.cli.run import start_run


@click.command(
    epilog="\b\nExample:\n  genoscan simulate mlpa --samples 1000 --regions 10 --out results/mlpa",
    context_settings={"show_default": True},
)
@click.option("--samples", type=click.IntRange(4), metavar="N", default=600, help="People.")
@click.option("--regions", type=click.IntRange(1), metavar="N", default=3, help="Deletions, each with a probe.")
@click.option("--noise", type=Number(0, 10), metavar="X", default=0.12, help="SD of a signal, which is 0.5 a copy.")
@click.option("--effect", type=Number(-50, 50), metavar="X", default=0.6, help="Log odds ratio per copy of the first.")
@click.option("--plates", type=click.IntRange(1, 1000), metavar="N", default=4, help="Batches.")
@click.option("--plate-effect", type=Number(0, 1), metavar="X", default=0.1, help="SD of their log gains.")
@run_options
def mlpa(**options: Any) -> None:
    """Simulate copy-number probes' signals, for cnv assoc --table.

    Writes the traits CC and QT, AGE, PLATE and the signals in PREFIX.tsv, and the copies in PREFIX.truth.tsv.
    """
    with start_run("simulate", options) as run:
        from genoscan.io.results import TableWriter
        from genoscan.simulate.mlpa import MlpaDesign, simulate_mlpa

        tables = simulate_mlpa(MlpaDesign(**{field.name: options[field.name] for field in fields(MlpaDesign)}))
        for suffix, table in zip((".tsv", ".truth.tsv"), tables, strict=True):
            TableWriter(run.outputs.open(suffix)).write(table)
