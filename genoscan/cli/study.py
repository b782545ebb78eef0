"""Loads what the shared options name: genotypes, filters, traits and covariates."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from genoscan.cli.genotypes import open_genotypes
from genoscan.cli.options import Options
from genoscan.cli.run import Run
from genoscan.data.cohort import Cohort
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.io.columns import Coding, TextColumn, parse_covariate, parse_trait
from genoscan.io.sample_tables import SampleTable, read_sample_list
from genoscan.io.tables import read_words
from genoscan.methods.filters import Filters, apply_filters
from genoscan.runtime.log import log


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    traits: list[Trait]
    covariates: list[Covariate]


def load_cohort(run: Run) -> tuple[Cohort, TextColumn]:
    """The filtered cohort, for a command that needs no trait, and its samples' cells in the .fam's trait column."""
    cohort, fam_trait = open_genotypes(run.options, run.runtime)
    cohort = apply_filters(cohort, _read_filters(run.options, cohort.samples), run.runtime)
    return cohort, fam_trait.take(np.flatnonzero(cohort.sample_mask))


def load_second_study(run: Run, **own: Any) -> Study:
    """Another cohort, named by `own` options such as `bfile`, `pheno` and `covar`.

    It shares the run's column names and coding, and its tables unless it has its own, but not its filters.
    """
    unset: Options = dict.fromkeys(field.name for field in fields(Filters))
    unset |= {"nonfounders": False, "bfile": (), "vcf": (), "region": (), "fam": None, "update_sex": None}
    if not own.get("vcf"):
        unset |= {"dosage": None, "var_filter": False}
    given = {name: value for name, value in own.items() if value}
    return load_study(replace(run, options=run.options | unset | given))


def load_study(run: Run) -> Study:
    """Tables are read before the filters run, so that a mistake in one shows at once."""
    cohort, fam_trait = open_genotypes(run.options, run.runtime)
    traits, covariates = _read_variables(run.options, cohort.samples, fam_trait)
    cohort = apply_filters(cohort, _read_filters(run.options, cohort.samples), run.runtime)
    kept = cohort.sample_mask
    return Study(cohort, [trait.select(kept) for trait in traits], [column.select(kept) for column in covariates])


def _fields_of(kind: Any, options: Options) -> Options:
    return {field.name: options[field.name] for field in fields(kind) if field.name in options}


def _read_filters(options: Options, samples: Samples) -> Filters:
    values: Options = _fields_of(Filters, options) | {"chromosomes": options["chromosomes"] or None}
    for name in ("keep", "remove"):
        values[name] = options[name] and read_sample_list(options[name], samples, must_match=name == "keep")
    for name in ("extract", "exclude"):
        values[name] = options[name] and read_words(options[name])
    return Filters(**values)


def _read_variables(options: Options, samples: Samples, fam_trait: TextColumn) -> tuple[list[Trait], list[Covariate]]:
    if options["pheno"]:
        return read_table_variables(options, samples, SampleTable(options["pheno"], samples, "PHENO"))
    covariates = _parse_covariates(_covariate_columns(options, samples, None), read_coding(options))
    if any(name.upper() != "PHENO1" for name in options["pheno_name"]):
        raise InputError("--pheno-name chooses columns of --pheno, which was not given.")
    trait = parse_trait(fam_trait, read_coding(options), in_fam=True)
    if np.isnan(trait.values).all():
        raise InputError(f"{fam_trait.path}: every trait value is missing. Give the traits with --pheno.")
    return [trait], covariates


def read_coding(options: Options) -> Coding:
    return Coding(**_fields_of(Coding, options))


def _parse_covariates(columns: list[TextColumn], coding: Coding) -> list[Covariate]:
    covariates = [parse_covariate(column, coding) for column in columns]
    if unknown := {name.casefold() for name in coding.categorical} - {column.name.casefold() for column in covariates}:
        raise InputError(f"--categorical names {', '.join(sorted(unknown))}, which is not among the covariates.")
    if covariates:
        log.info("Covariates: %s.", ", ".join(column.name for column in covariates))
    return covariates


def read_table_variables(
    options: Options, samples: Samples, phenotypes: SampleTable, covariate_columns: list[TextColumn] | None = None
) -> tuple[list[Trait], list[Covariate]]:
    """The traits in `phenotypes`, and the covariates that the options name, unless their columns are given."""
    coding = read_coding(options)
    covariates = _parse_covariates(covariate_columns or _covariate_columns(options, samples, phenotypes), coding)
    columns = phenotypes.columns(options["pheno_name"])
    if not options["pheno_name"] and options.get("covar") in (None, options["pheno"]):
        columns = [column for column in columns if all(column.cells.name != other.name for other in covariates)]
        if not columns:
            raise InputError(f"{phenotypes.path}: every column is a covariate. Give --pheno-name and --covar-name.")
    return [parse_trait(column, coding) for column in columns], covariates


def _covariate_columns(options: Options, samples: Samples, phenotypes: SampleTable | None) -> list[TextColumn]:
    path, names = options.get("covar"), options.get("covar_name", ())
    if path and path != options["pheno"]:
        return SampleTable(path, samples, "COVAR").columns(names)
    if not path and not names:
        return []
    if phenotypes is None:
        raise InputError("--covar-name chooses columns of --covar or --pheno, and neither was given.")
    traits = set() if names else {name.casefold() for name in options["pheno_name"]}
    return [column for column in phenotypes.columns(names) if column.cells.name.casefold() not in traits]
