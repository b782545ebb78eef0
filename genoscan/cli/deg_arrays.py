"""The first stage of `genoscan deg`: from CEL files or a probe-level table to expression."""

from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from genoscan.cli.options import FILE, Options, group
from genoscan.cli.run import Run
from genoscan.errors import InputError
from genoscan.runtime.log import counted, log

if TYPE_CHECKING:
    from genoscan.analyses.deg.design import Design
    from genoscan.data.expression import ExpressionMatrix
    from genoscan.data.probes import ProbeTable

# The options that each kind of input has no use for.
_UNUSED = {
    "cel": ("variances", "log2"),
    "probes": ("variances", "log2", "cdf"),
    "expr": ("probe_seqs", "cdf", "pdnn_params", "summarise"),
}
_TRAINED = ".pdnn-params.txt"

array_options = group(
    click.option(
        "--cel",
        type=click.Path(exists=True, path_type=Path),
        metavar="FILE...",
        multiple=True,
        help="Affymetrix CEL files, or a folder of them.",
    ),
    click.option("--probes", type=FILE, help="Table with a row per probe and a column per array."),
    click.option("--probe-seqs", type=FILE, help="The chip's probe_tab file, with each probe's cell and sequence."),
    click.option("--cdf", type=FILE, help="The chip's layout. [default: that of --probe-seqs]"),
    click.option(
        "--summarise",
        "--summarize",
        type=click.Choice(["pdnn", "rma"], case_sensitive=False),
        help="How probes become expression. [default: pdnn where sequences are given]",
    ),
    click.option("--pdnn-params", type=FILE, help="PDNN's energies. [default: trained on these arrays]"),
)


def check_array_options(options: Options) -> None:
    sources = [name for name in _UNUSED if options[name]]
    if len(sources) != 1:
        raise InputError("Give one of --cel FILE..., --probes FILE and --expr FILE.")
    for name in _UNUSED[sources[0]]:
        if options[name]:
            raise InputError(f"--{name.replace('_', '-')} has no effect with --{sources[0]}. Leave it out.")
    if options["cel"] and not (options["probe_seqs"] or options["cdf"]):
        raise InputError("CEL files do not say what each cell measures. Add the chip's --probe-seqs or --cdf.")
    if options["pdnn_params"] and options["summarise"] == "rma":
        raise InputError("--pdnn-params has no effect with --summarise rma. Leave one out.")
    if options["cel"] and not options["probe_seqs"]:
        _refuse_pdnn(options)


def summarise_arrays(run: Run) -> "tuple[ExpressionMatrix, Design]":
    """Log2 expression, with variances from PDNN, and its design. Also writes them, and any trained energies."""
    from genoscan.analyses.deg import summarise_pdnn, summarise_rma
    from genoscan.io.expression import write_matrices
    from genoscan.io.pdnn_parameters import pdnn_parameter_table, read_pdnn_parameters
    from genoscan.io.results import TableWriter

    options = run.options
    given = read_pdnn_parameters(options["pdnn_params"]) if options["pdnn_params"] else None
    table, design = _read_cels(run) if options["cel"] else _read_probes(options)
    if options["summarise"] != "rma" and "SEQUENCE" in table.probes.columns:
        summary = summarise_pdnn(table, parameters=given, runtime=run.runtime)
        matrix, method = summary.expression, f"PDNN with {'the given' if given else 'self-trained'} energies"
        if not given and not run.outputs.streaming:
            TableWriter(run.outputs.open(_TRAINED)).write(pdnn_parameter_table(summary.parameters))
    else:
        _refuse_pdnn(options)
        matrix, method = summarise_rma(table, runtime=run.runtime), "RMA"
    log.info("Summarised %s by %s.", counted(len(matrix.ids), "probe set"), method)
    if not run.outputs.streaming:
        write_matrices(run.outputs, matrix)
    return matrix, design


def _refuse_pdnn(options: Options) -> None:
    if options["summarise"] == "pdnn" or options["pdnn_params"]:
        raise InputError("PDNN needs the probes' sequences. Add --probe-seqs, or use --summarise rma.")


def _read_cels(run: Run) -> "tuple[ProbeTable, Design]":
    from genoscan.cli.deg_design import load_design
    from genoscan.io.cel import cel_paths
    from genoscan.io.expression_arrays import read_arrays

    options = run.options
    paths = cel_paths(options["cel"])
    design, kept = load_design(options, list(paths))
    # An array that was left out must not shape the others' values.
    paths = dict(compress(paths.items(), kept))
    # RMA keeps the probes of a CDF that have no sequence.
    sequences = None if options["cdf"] and options["summarise"] == "rma" else options["probe_seqs"]
    return read_arrays(paths, options["cdf"], sequences, run.runtime), design.among(kept)


def _read_probes(options: Options) -> "tuple[ProbeTable, Design]":
    from genoscan.cli.deg_design import load_design
    from genoscan.io.cel import array_name
    from genoscan.io.expression_arrays import refuse_genotyping, with_sequences
    from genoscan.io.probe_table import read_probe_table

    table = read_probe_table(options["probes"])
    refuse_genotyping(table.probes, options["probes"])
    if len(set(names := [array_name(name) for name in table.arrays])) == len(names):
        table = replace(table, arrays=names)
    design, kept = load_design(options, table.arrays)
    if not kept.all():
        table = replace(table, arrays=list(compress(table.arrays, kept)), values=table.values[kept])
    needs_sequences = options["probe_seqs"] and options["summarise"] != "rma"
    return with_sequences(table, options["probe_seqs"]) if needs_sequences else table, design.among(kept)
