"""`genoscan simulate cnv`."""

from dataclasses import fields
from typing import Any

import click

from genoscan.cli.options import Number, run_options, setting
from genoscan.cli.run import start_run

_ROWS_AT_ONCE = 10_000


@click.command("cnv", epilog="\b\nExample:\n  genoscan simulate cnv --samples 100 --markers 20000 --out results/cnv")
@setting("--samples", click.IntRange(1), 40, "People.")
@setting("--markers", click.IntRange(1), 10_000, "Markers in all, about 5 kb apart.")
@setting("--chromosomes", click.IntRange(1, 22), 4, "Autosomes.")
@setting("--x-markers", click.IntRange(0), 0, "How many markers lie on X.")
@setting("--variants", click.IntRange(0), 3, "Rare variants in each person, of 10 to 50 markers.")
@setting("--noise", Number(0, 2), 0.15, "Usual standard deviation of the log R ratio.")
@setting("--waves", Number(0, 2), 0.0, "Usual standard deviation of its GC waves.")
@setting("--effect", Number(-50, 50), 1.5, "Log odds ratio per copy lost to the common deletion.")
@click.option("--split", is_flag=True, help="Write a file per person, PREFIX.<sample>.signal.tsv.")
@run_options
def simulate_cnv(**options: Any) -> None:
    """Simulate array signals with rare copy-number variants and a common deletion.

    Writes PREFIX.signal.tsv.gz; PREFIX.markers.tsv, with PFB and GC; PREFIX.pheno.tsv, with SEX and the trait CC; and
    the variants in PREFIX.truth.tsv.
    """
    with start_run("simulate", options) as run:
        import polars as pl

        from genoscan.io.bgzf import write_bgzf
        from genoscan.io.results import TableWriter
        from genoscan.simulate.signals import SignalDesign, SimulatedSignals

        simulated = SimulatedSignals(SignalDesign(**{one.name: options[one.name] for one in fields(SignalDesign)}))
        markers = simulated.markers.rename({"ID": "Name", "CHROM": "Chr", "POS": "Position"})
        for name, table in (("markers", markers), ("pheno", simulated.phenotypes), ("truth", simulated.truth)):
            TableWriter(run.outputs.open(f".{name}.tsv")).write(table)
        wide = markers.select("Name", "Chr", "Position")
        layout: dict[str, Any] = {"separator": "\t", "float_precision": 4}
        for number, name in enumerate(simulated.ids):
            signal = simulated.read(number)
            columns = [pl.Series(f"{name}.Log R Ratio", signal.lrr), pl.Series(f"{name}.B Allele Freq", signal.baf)]
            if options["split"]:
                wide.hstack(columns).write_csv(run.outputs.open(f".{name}.signal.tsv"), **layout)
            else:
                wide.hstack(columns, in_place=True)
        if not options["split"]:
            parts = enumerate(wide.iter_slices(_ROWS_AT_ONCE))
            texts = (part.write_csv(include_header=not number, **layout).encode() for number, part in parts)
            write_bgzf(run.outputs.open(".signal.tsv.gz"), texts)
