"""Probe-level input to `genoscan call`: CEL files or a table, turned into allelic copy numbers."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from genoscan.cli.options import FILE, Options, group
from genoscan.cli.run import Run
from genoscan.errors import InputError
from genoscan.runtime.log import counted, log

if TYPE_CHECKING:
    import polars as pl

    from genoscan.data.intensities import IntensitySource
    from genoscan.data.probes import Chip
    from genoscan.data.snp_probes import AffinityModel, ProbeSource
    from genoscan.runtime.arrays import Array

probe_options = group(
    click.option("--probes", type=FILE, help="Table with a row per probe and a column per array."),
    click.option(
        "--cel",
        type=click.Path(exists=True, path_type=Path),
        metavar="FILE...",
        multiple=True,
        help="CEL files, or a folder of them.",
    ),
    click.option("--cdf", type=FILE, help="The chip's CDF, for --cel. A model trained on CEL files needs none."),
    click.option("--probe-seqs", type=FILE, help="The chip's probe_tab file, with the probes' sequences."),
)


def open_probes(run: Run, affinity: "dict[str, Array] | None" = None) -> "tuple[IntensitySource, dict[str, Array]]":
    """The copy numbers of --probes or --cel, and the affinities that made them, as a model file keeps them.

    `affinity` is that of --model, if there is one. Without it the affinities are learnt from these arrays.
    """
    from genoscan.analyses.call.picr import estimate_copy_numbers
    from genoscan.data.snp_probes import AffinityModel
    from genoscan.io.probe_sources import SpooledCopyNumbers

    origin = str(run.options.get("model"))
    if affinity is not None and not affinity:
        raise InputError(f"{origin} was trained on A and B summaries, not on probes. Train one with --cel or --probes.")
    stored = AffinityModel.from_arrays(affinity, origin) if affinity else None
    source, model = _open_scans(run, stored) if run.options["cel"] else _open_table(run, stored)
    log.info(
        "Probe-level input: %s, %s and %s.",
        counted(len(source.sample_ids), "array"),
        counted(len(model.probes.ids), "SNP"),
        counted(len(model.affinities), "probe"),
    )
    copies = estimate_copy_numbers(source, model, runtime=run.runtime)
    return SpooledCopyNumbers(copies, model, source.sample_ids), affinity or model.to_arrays()


def _open_table(run: Run, model: "AffinityModel | None") -> "tuple[ProbeSource, AffinityModel]":
    from genoscan.analyses.call.picr import arrange_probes, match_model, train_affinities
    from genoscan.io.probe_sources import SpooledColumns, SpooledProbeTable, TableArrays

    path = run.options["probes"]
    if run.options["cdf"]:
        raise InputError("--cdf goes with --cel. A table for --probes describes its own probes.")
    table = SpooledProbeTable(path)
    if model:
        model, rows = match_model(model, arrange_probes(table.probes, origin=str(path)), origin=str(path))
        return TableArrays(table, rows), model
    arranged = arrange_probes(_with_sequences(table.probes, path, run.options), origin=str(path))
    source = TableArrays(table, arranged.rows)
    return source, train_affinities(
        source, arranged.probes, store=SpooledColumns(), sequences=arranged.sequences, runtime=run.runtime
    )


def _open_scans(run: Run, model: "AffinityModel | None") -> "tuple[ProbeSource, AffinityModel]":
    from genoscan.analyses.call.picr import arrange_probes, match_model, train_affinities
    from genoscan.io.cel import cel_paths, read_cel
    from genoscan.io.probe_sources import CelArrays, SpooledColumns

    paths = cel_paths(run.options["cel"])
    if model and model.chip and model.cells is not None:
        return CelArrays(paths, model.chip, model.cells, run.options["model"]), model
    first = next(iter(paths.values()))
    chip = read_cel(first).chip
    table, path = _read_layout(run.options, chip, first)
    arranged = arrange_probes(table, origin=str(path))
    if model:
        model, rows = match_model(model, arranged, origin=str(path))
        return CelArrays(paths, chip, chip.cells(table, path)[rows], first), model
    source = CelArrays(paths, chip, chip.cells(table, path)[arranged.rows], first)
    model = train_affinities(
        source, arranged.probes, store=SpooledColumns(), sequences=arranged.sequences, runtime=run.runtime
    )
    return source, replace(model, chip=chip, cells=source.cells)


def _read_layout(options: Options, chip: "Chip", scan: Path) -> "tuple[pl.DataFrame, Path]":
    """The chip's probes, and the file that lists them."""
    from genoscan.io.cdf import read_cdf
    from genoscan.io.probe_tab import read_probe_tab

    if not (path := options["cdf"]):
        if not options["probe_seqs"]:
            raise InputError(
                "A CEL file does not say which probe is where. Give the chip's --cdf, --probe-seqs or both."
            )
        return read_probe_tab(options["probe_seqs"]), options["probe_seqs"]
    layout = read_cdf(path)
    if (layout.chip.columns, layout.chip.rows) != (chip.columns, chip.rows):
        raise InputError(f"{path} describes {layout.chip}, but {scan} is a scan of {chip}. Give that chip's CDF.")
    return _with_sequences(layout.probes, path, options), path


def _with_sequences(probes: "pl.DataFrame", origin: Path, options: Options) -> "pl.DataFrame":
    from genoscan.io.probe_sources import add_sequences

    return add_sequences(probes, origin, options["probe_seqs"]) if options["probe_seqs"] else probes
