"""`genoscan cnv assoc`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genoscan.cli.options import (
    FILE,
    P_VALUE,
    PREFIX,
    RATE,
    Number,
    Options,
    cluster_options,
    covariate_options,
    names_option,
    numbers_option,
    run_options,
    trait_options,
)
from genoscan.cli.run import Run, start_run
from genoscan.errors import InputError
from genoscan.runtime.log import log

if TYPE_CHECKING:
    from genoscan.analyses.cnv.association import RegionResults

_EXAMPLE = (
    "\b\nExample:\n  genoscan cnv assoc --table testdata/mlpa.tsv --pheno-name CC --covar-name AGE \\\n"
    "    --region-name CNV1,CNV2,CNV3 --zero-threshold 0.1 --batch PLATE --out results/demo"
)
_STORED = ".cnv-posteriors.zip"
_OWN_OPTIONS = {
    "calls": ("min_carriers", "merge_distance", "ks_p", "ks_markers", "drop_noisy"),
    "table": ("zero_thresholds", "thresholds", "classes", "max_classes", "batch", "write_classes"),
}
# Past this many regions times samples, their table is written only on request.
_MAX_CLASS_ROWS = 1_000_000


def _stored_calls(_context: click.Context, _option: click.Parameter, prefix: str | None) -> Path | None:
    if prefix is None:
        return None
    path = Path(prefix.removesuffix(_STORED).removesuffix(".cnv.tsv") + _STORED)
    if not path.is_file():
        raise click.BadParameter(f"{path} does not exist. Give the --out prefix of genoscan cnv detect.")
    return path


@click.command("assoc", epilog=_EXAMPLE)
@click.option("--calls", type=PREFIX, metavar="PREFIX", callback=_stored_calls, help="The --out prefix of cnv detect.")
@click.option("--table", type=FILE, help="MLPA or qPCR signals: a row per sample. It may hold the traits too.")
@click.option("--posteriors", type=FILE, help="Another caller's probabilities of each class.")
@names_option("--region-name", help="Regions of --table or --posteriors to test. [default: all]")
@names_option("--test", "tests", help="Any of latent, most-probable, threshold and ks. [default: all that apply]")
@names_option("--model", "models", help="class, for an effect each, or trend. [default: both]")
@click.option(
    "--reference",
    type=click.Choice(["lowest", "commonest"]),
    help="The class that others are compared with. [default: lowest; commonest for --calls]",
)
@numbers_option(
    "--zero-threshold",
    "zero_thresholds",
    kind=Number(),
    help="Signals up to this mean no copies. One for all regions, or one each.",
)
@numbers_option("--thresholds", kind=Number(), help="Signals that part the classes of the threshold comparator.")
@click.option(
    "--classes", type=click.IntRange(1, 19), metavar="N", help="Classes, with the zero one. [default: by BIC]"
)
@click.option("--max-classes", type=click.IntRange(2, 19), metavar="N", help="The most that BIC tries. [default: 6]")
@click.option("--batch", metavar="COLUMN", help="Plates or runs, each with its own means and variances.")
@click.option("--write-classes", is_flag=True, help="Write each sample's probabilities, even past a million rows.")
@click.option("--min-carriers", type=click.IntRange(1), metavar="N", help="The fewest in a region. [default: 2]")
@click.option(
    "--merge-distance", type=RATE, metavar="X", help="Share of carriers whose calls may differ in one. [default: 0.2]"
)
@click.option("--ks-p", type=P_VALUE, metavar="P", help="Markers below this form the scan's regions. [default: 1e-7]")
@click.option("--ks-markers", type=click.IntRange(1), metavar="N", help="The fewest in a row that do. [default: 3]")
@click.option("--drop-noisy", is_flag=True, help="Leave out the samples that cnv detect flagged.")
@trait_options
@covariate_options
@click.option("--keep", type=FILE, help="Use only these samples (IID, or FID and IID).")
@click.option("--remove", type=FILE, help="Leave out these samples.")
@run_options
@cluster_options
def associate(**options: Any) -> None:
    """Test copy number for association, allowing for uncertain calls.

    Writes PREFIX.<trait>.cnv-assoc.tsv, and effects with their intervals in PREFIX.<trait>.cnv-effects.tsv.
    """
    with start_run("cnv-assoc", options) as run:
        from genoscan.io.outputs import name_part
        from genoscan.io.results import TableWriter

        results, outputs = _analyse(run), run.outputs
        sides = {".cnv-mixtures.tsv": results.mixtures, ".cnv-classes.tsv": results.classes}
        for trait, tests in results.tests.items():
            stem = f".{name_part(trait)}.cnv"
            outputs.main_table(f"{stem}-assoc.tsv").write(tests)
            sides |= {f"{stem}-effects.tsv": results.effects[trait], f"{stem}-markers.tsv": results.markers.get(trait)}
            for (test,), rows in tests.fill_nan(None).drop_nulls("P").group_by("TEST", maintain_order=True):
                best = rows.sort("NEG_LOG10_P", descending=True, maintain_order=True).row(0, named=True)
                log.info(
                    "%s, %s: %d of %d regions have P_ADJ < 0.05. The best is %s, with P = %.4g.",
                    *(trait, test, (rows["P_ADJ"] < 0.05).sum(), rows.height, best["REGION"], best["P"]),
                )
        for suffix, table in sides.items():
            if table is not None and not outputs.streaming:
                TableWriter(outputs.open(suffix)).write(table)


def _check_options(options: Options) -> None:
    if sum(bool(options[name]) for name in ("calls", "table", "posteriors")) != 1:
        raise InputError("Give exactly one of --calls, --table and --posteriors.")
    spelling = {option.name: option.opts[0] for option in associate.params}
    for source, names in _OWN_OPTIONS.items():
        for name in names:
            if not options[source] and options[name] is not False and options[name] not in (None, ()):
                raise InputError(f"{spelling[name]} applies only to --{source}.")
    if options["calls"] and options["region_name"]:
        raise InputError("--region-name applies only to --table and --posteriors.")
    if "ks" in options["tests"] and not options["calls"]:
        raise InputError("--test ks scans markers, and applies only to --calls.")


def _analyse(run: Run) -> "RegionResults":
    from genoscan.analyses.cnv import association
    from genoscan.cli.cnv_assoc_inputs import load_calls, load_posteriors, load_signals

    options: Options = run.options | {name: tuple(map(str.lower, run.options[name])) for name in ("tests", "models")}
    _check_options(options)
    chosen = {field.name: options[field.name] for field in fields(association.CnvMethod)}
    method = association.CnvMethod(**{name: value for name, value in chosen.items() if value not in (None, ())})
    shared: Options = {"method": method, "runtime": run.runtime}
    if options["calls"]:
        calls, given = load_calls(options)
        return association.associate_calls(calls, given.traits, covariates=given.covariates, kept=given.kept, **shared)
    if options["posteriors"]:
        posteriors, given = load_posteriors(options)
        return association.associate_posteriors(posteriors, given.traits, covariates=given.covariates, **shared)
    signals, given = load_signals(options)
    if not (with_classes := options["write_classes"] or signals.values.size <= _MAX_CLASS_ROWS):
        log.info(
            "Each sample's probabilities would fill %s rows. --write-classes writes them.", f"{signals.values.size:,}"
        )
    return association.associate_signals(
        signals, given.traits, covariates=given.covariates, with_classes=with_classes, **shared
    )
