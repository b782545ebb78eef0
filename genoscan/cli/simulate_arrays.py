"""`genoscan simulate arrays`."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from genoscan.cli.options import RATE, Number, run_options, setting
from genoscan.cli.run import Run, start_run
from genoscan.errors import InputError

if TYPE_CHECKING:
    from genoscan.simulate.arrays import RenderedBlock, SimulatedArrays

_EXAMPLE = "\b\nExample:\n  genoscan simulate arrays --bfile testdata/cohort --batches 4 --out results/arrays"
_SET_BY_BFILE = (
    "samples",
    "variants",
    "chromosomes",
    "x_variants",
    "y_variants",
    "mt_variants",
    "monomorphic",
    "case_fraction",
)


@click.command(epilog=_EXAMPLE)
@click.option(
    "--format",
    "layout",
    type=click.Choice(["summary", "probes", "cel"]),
    default="summary",
    show_default=True,
    help="An APT table of A and B signals, a probe-level table, or CEL files.",
)
@click.option("--bfile", metavar="PREFIX", help="Put these people and genotypes on the arrays.")
@setting("--samples", click.IntRange(1), 100, "People, with one array each.")
@setting("--variants", click.IntRange(1), 2000, "SNPs in all.")
@setting("--chromosomes", click.IntRange(1, 22), 22, "The most autosomes to spread them over.")
@setting("--x-variants", click.IntRange(0), 0, "How many of them lie on X.")
@setting("--y-variants", click.IntRange(0), 0, "How many lie on Y.")
@setting("--mt-variants", click.IntRange(0), 0, "How many are mitochondrial.")
@setting("--monomorphic", RATE, 0.02, "Share of SNPs with one allele.")
@setting("--case-fraction", RATE, 0.5, "Share of people who are cases.")
@setting("--chip-seed", click.IntRange(0), 1, "Seed of the chip's probes and the allele frequencies.")
@setting("--quartets", click.IntRange(2, 10), 6, "Sets of four probes, PM and MM for each allele, per SNP.")
@setting("--noise", Number(0, 5), 1.0, "Multiplies the noise.")
@setting("--failed-arrays", click.IntRange(0), 0, "Arrays that got no DNA.")
@setting("--batches", click.IntRange(1, 10_000), 1, "Batches of equal size.")
@setting("--batch-effect", RATE, 0.1, "Standard deviation of a batch's effect on each allele's log yield.")
@setting("--confounding", RATE, 0.0, "Share of people whose batch follows their case status.")
@setting("--rare-cnvs", click.IntRange(0, 1_000_000), 10, "CNVs that one person carries.")
@setting("--common-cnvs", click.IntRange(0), 1, "Common deletions.")
@setting("--cnv-effect", Number(-50, 50), 0.7, "The first one's log odds ratio per deleted copy.")
@run_options
def arrays(**options: Any) -> None:
    """Simulate Affymetrix Mapping arrays, with batch effects and CNVs.

    Writes the signals; PREFIX.markers.tsv and PREFIX.samples.tsv, which `call` takes; the true genotypes in
    PREFIX.truth.tsv; and the true CNVs in PREFIX.truth-cnv.tsv.
    """
    source_of = click.get_current_context().get_parameter_source
    for name in _SET_BY_BFILE if options["bfile"] else ():
        if source_of(name) is not ParameterSource.DEFAULT:
            raise InputError(f"--{name.replace('_', '-')} cannot change the genotypes of --bfile. Leave one out.")
    with start_run("simulate", options) as run:
        from genoscan.io.results import TableWriter

        simulated = _simulate(run)
        tables = {"markers": simulated.markers, "samples": simulated.samples, "truth-cnv": simulated.cnvs}
        for name, table in tables.items():
            TableWriter(run.outputs.open(f".{name}.tsv")).write(table)
        write = {"summary": _write_summary, "probes": _write_probe_table, "cel": _write_scans}[options["layout"]]
        write(run, simulated, _blocks_with_truth(run, simulated))


def _simulate(run: Run) -> "SimulatedArrays":
    from genoscan.data.cohort import Cohort
    from genoscan.io.bed import BedFile
    from genoscan.simulate.arrays import ArrayDesign, SimulatedArrays

    design = ArrayDesign(**{field.name: run.options[field.name] for field in fields(ArrayDesign)})
    if not run.options["bfile"]:
        return SimulatedArrays(design)
    genotypes = BedFile(run.options["bfile"])
    return SimulatedArrays(design, cohort=Cohort(genotypes), trait=genotypes.fam_trait.cells)


def _blocks_with_truth(run: Run, simulated: "SimulatedArrays") -> Iterator["RenderedBlock"]:
    from genoscan.io.matrices import write_header, write_rows

    truth = run.outputs.open(".truth.tsv")
    write_header(truth, ["ID", *simulated.samples["IID"]])
    for block in simulated.blocks(run.runtime, probe_level=run.options["layout"] != "summary"):
        write_rows(truth, block.ids.to_frame(), block.calls)
        yield block


def _write_summary(run: Run, simulated: "SimulatedArrays", blocks: Iterator["RenderedBlock"]) -> None:
    import polars as pl

    from genoscan.io.matrices import write_header, write_rows

    file = run.outputs.open(".summary.txt")
    file.write(b"#%program-name=genoscan simulate arrays\n")
    write_header(file, ["probeset_id", *simulated.samples["IID"]])
    for block in blocks:
        write_rows(file, block.rows.select(pl.format("{}-{}", "ID", "ALLELE")), block.signals)


def _write_probe_table(run: Run, simulated: "SimulatedArrays", blocks: Iterator["RenderedBlock"]) -> None:
    import polars as pl

    from genoscan.io.matrices import write_header, write_rows

    file = run.outputs.open(".probes.tsv")
    names = ["snp", "allele", "probe", "probe_type", "offset", "strand", "sequence"]
    write_header(file, [*names, *simulated.samples["IID"]])
    number = pl.int_range(1, pl.len() + 1).over("ID", "ALLELE", "IS_PM").alias("probe")
    kind = pl.when("IS_PM").then(pl.lit("pm")).otherwise(pl.lit("mm"))
    for block in blocks:
        write_rows(file, block.rows.select("ID", "ALLELE", number, kind, "OFFSET", "STRAND", "SEQUENCE"), block.signals)


def _write_scans(run: Run, simulated: "SimulatedArrays", blocks: Iterator["RenderedBlock"]) -> None:
    import numpy as np

    from genoscan.data.probes import Scan
    from genoscan.io.cel import write_cel
    from genoscan.io.mapping_chip import write_cdf_header, write_cdf_units, write_probe_tab
    from genoscan.io.spool import Spool, SpooledRows

    names = cel_suffixes(run, simulated.samples["IID"].to_list())
    chip, cells = simulated.lay_out_chip()
    cdf, probe_tab = run.outputs.open(".CDF"), run.outputs.open(".probe_tab")
    write_cdf_header(cdf, chip, simulated.markers["ID"], size := 4 * simulated.design.quartets)
    # Signals come by SNP and leave by array.
    spool, parts, done = Spool(), [], 0
    for block in blocks:
        y, x = np.divmod(cells[done : done + block.rows.height], chip.columns)
        probes = block.rows.with_columns(X=x, Y=y)
        write_probe_tab(probe_tab, probes)
        write_cdf_units(cdf, probes, done // size + 1)
        parts.append(SpooledRows(spool, probes.height, np.float32))
        parts[-1].append(np.ascontiguousarray(block.signals.T))
        done += probes.height
    for number, name in enumerate(names):
        means = np.full(chip.columns * chip.rows, 100, np.float32)
        means[cells] = np.concatenate([part.read(np.array([number]))[0] for part in parts])
        with run.outputs.open(name) as file:
            write_cel(file, Scan(chip, means))


def cel_suffixes(run: Run, ids: list[str]) -> list[str]:
    """A folder stands for all its CEL files, so it may not keep any of another study."""
    from genoscan.io.outputs import name_part

    if unfit := [name for name in ids if name_part(name) != name or name.startswith(".")]:
        raise InputError(f"The IID {unfit[0]!r} cannot name a CEL file. Rename it, or choose another --format.")
    folder = Path(run.outputs.prefix + ".cel")
    if others := {path.stem for path in folder.glob("*.CEL")} - set(ids):
        raise InputError(f"{folder} holds other arrays, such as {min(others)}. Remove them, or choose another --out.")
    return [f".cel/{name}.CEL" for name in ids]
