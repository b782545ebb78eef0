"""Loads the regions that `cnv assoc` tests, with their samples' traits and covariates."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from genoscan.cli.options import Options
from genoscan.cli.study import read_coding, read_table_variables
from genoscan.data.copy_classes import RegionPosteriors, RegionSignals
from genoscan.data.copy_numbers import CopyNumbers
from genoscan.data.samples import Samples, label_ids
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.io.class_probabilities import read_class_probabilities
from genoscan.io.columns import parse_covariate
from genoscan.io.copy_numbers import read_copy_numbers
from genoscan.io.row_tables import RowTable
from genoscan.io.sample_tables import SampleTable, read_sample_list
from genoscan.runtime.arrays import Mask
from genoscan.runtime.log import counted, log, log_dropped


@dataclass(frozen=True)
class Variables:
    """Of the `kept` samples."""

    kept: Mask
    traits: list[Trait]
    covariates: list[Covariate]


def load_signals(options: Options) -> tuple[RegionSignals, Variables]:
    table, coding = RowTable(options["table"]), read_coding(options)
    phenotypes = _phenotypes(options, table.samples, table)
    variables = _variables(options, table.samples, phenotypes, table)
    batches = None
    if name := options["batch"]:
        column = (table if table.has(name) else phenotypes).columns([name])[0]
        batches = parse_covariate(column, replace(coding, categorical=(name,)))
    others = [
        *(trait.name for trait in variables.traits),
        *(column.name for column in variables.covariates),
        name or "",
    ]
    columns = table.numbers(coding, options["region_name"], but=others)
    if not columns:
        raise InputError(f"{table.path}: no column holds signals. It needs a row per sample and a column per region.")
    shown = ", ".join(list(columns)[:10]) + (", ..." if len(columns) > 10 else "")
    log.info("%s: %s (--region-name): %s.", table.path, counted(len(columns), "region"), shown)
    signals = RegionSignals(table.samples, list(columns), np.array(list(columns.values())), batches)
    return signals if variables.kept.all() else signals.select(variables.kept), variables


def load_posteriors(options: Options) -> tuple[RegionPosteriors, Variables]:
    path = options["posteriors"]
    posteriors, table = read_class_probabilities(path, options["region_name"])
    samples = posteriors.samples
    log.info("%s: %s, %s.", path, counted(len(posteriors.names), "region"), counted(len(samples), "sample"))
    if "ROW" in samples.table.columns and not _names_everyone(samples) and not _has_own_traits(options, table):
        phenotypes: SampleTable = RowTable(options["pheno"]).by_row(samples, path)
    else:
        phenotypes = _phenotypes(options, samples, table)
    variables = _variables(options, samples, phenotypes, table)
    return posteriors if variables.kept.all() else posteriors.select(variables.kept), variables


def load_calls(options: Options) -> tuple[CopyNumbers, Variables]:
    calls = read_copy_numbers(options["calls"])
    samples = Samples.from_ids(calls.samples["IID"].to_list(), calls.samples["SEX"].to_numpy())
    noisy = ~calls.samples["QC_PASS"].to_numpy()
    if options["drop_noisy"]:
        log_dropped(int(noisy.sum()), "sample", "flagged as noisy by cnv detect", samples.labels(noisy))
    elif noisy.any():
        log.warning(
            "cnv detect flagged %s as noisy. --drop-noisy leaves them out.", counted(int(noisy.sum()), "sample")
        )
    phenotypes = _phenotypes(options, samples, None)
    return calls, _variables(options, samples, phenotypes, None, noisy & options["drop_noisy"])


def _names_everyone(samples: Samples) -> bool:
    people = samples.table
    return (
        not label_ids(people).is_duplicated().any()
        and not (people["IID"] == "row " + people["ROW"].cast(pl.String)).all()
    )


def _is_table(path: Path | None, table: RowTable | None) -> bool:
    return bool(path and table and path.samefile(table.path))


def _has_own_traits(options: Options, table: RowTable | None) -> bool:
    if not options["pheno"] and not table:
        raise InputError("Give the traits with --pheno.")
    return not options["pheno"] or _is_table(options["pheno"], table)


def _phenotypes(options: Options, samples: Samples, table: RowTable | None) -> SampleTable:
    repeated = (labels := label_ids(samples.table)).filter(~labels.is_first_distinct())
    if _has_own_traits(options, table) and table:
        if not options["pheno_name"]:
            raise InputError(
                f"Name the trait's column of {table.path} with --pheno-name, or give a table with --pheno."
            )
        if len(repeated):
            log.warning(
                "%s: %s repeat an earlier ID, such as %r. Each row counts as a different person.",
                *(table.path, counted(len(repeated), "row"), repeated[0]),
            )
        return table
    if table and not table.has_ids:
        raise InputError(f"{table.path}: no column names the samples, so --pheno cannot be matched. Call it IID.")
    if len(repeated):
        raise InputError(
            f"{table.path if table else 'The calls'}: sample {repeated[0]!r} appears twice, so --pheno cannot be "
            "matched. Keep one row per sample, or put the trait in the same table."
        )
    return SampleTable(options["pheno"], samples, "PHENO")


def _variables(
    options: Options, samples: Samples, phenotypes: SampleTable, table: RowTable | None, dropped: Mask | None = None
) -> Variables:
    # Covariates may sit beside the signals while the traits have their own file.
    names, own = options["covar_name"], None
    if table and (
        _is_table(options["covar"], table) or (not options["covar"] and names and all(map(table.has, names)))
    ):
        if not names:
            raise InputError(f"Name the covariates' columns of {table.path} with --covar-name.")
        own = table.columns(names)
    traits, covariates = read_table_variables(options, samples, phenotypes, own)
    kept = np.ones(len(samples), bool) if dropped is None else ~dropped
    for name, reason in (("keep", "not in --keep"), ("remove", "in --remove")):
        if options[name]:
            leaving = kept & (_listed(options[name], samples, name == "keep") != (name == "keep"))
            log_dropped(int(leaving.sum()), "sample", reason, samples.labels(leaving))
            kept &= ~leaving
    if not kept.any():
        raise InputError("No sample is left. See --keep, --remove and --drop-noisy.")
    return Variables(kept, [trait.select(kept) for trait in traits], [column.select(kept) for column in covariates])


def _listed(path: Path, samples: Samples, must_match: bool) -> Mask:
    """An ID stands for every row that has it."""
    labels = label_ids(samples.table)
    distinct = samples.select(labels.is_first_distinct().to_numpy())
    listed = label_ids(distinct.table).filter(read_sample_list(path, distinct, must_match=must_match))
    return labels.is_in(listed.implode()).to_numpy()
