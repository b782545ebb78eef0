"""`genoscan epistasis forward`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from genoscan.cli.exposures import check_exposure_usage, exposure_options, read_exposures
from genoscan.cli.options import (
    FILE,
    Options,
    cluster_options,
    covariate_options,
    filter_options,
    genotype_options,
    run_options,
    trait_options,
)
from genoscan.cli.run import Run, start_run
from genoscan.errors import InputError
from genoscan.runtime.log import log

if TYPE_CHECKING:
    from genoscan.cli.study import Study
    from genoscan.data.forward_model import ForwardModel
    from genoscan.data.traits import Covariate

_EXAMPLE = (
    "\b\nExample:\n  genoscan epistasis forward --bfile testdata/cohort \\\n"
    "    --pheno testdata/cohort.pheno.tsv --pheno-name QT --perm 100 --out results/demo"
)
_SEARCH_ONLY = ("paper", "max_steps", "folds", "bins")


@click.command(epilog=_EXAMPLE)
@genotype_options
@click.option("--perm", type=click.IntRange(0), metavar="N", default=1000, show_default=True, help="Permutations.")
@click.option("--max-steps", type=click.IntRange(1, 6), metavar="N", help="Most splits. [default: 3; 2 with --paper]")
@click.option("--folds", type=click.IntRange(2, 100), metavar="N", default=10, show_default=True, help="Folds.")
@click.option("--paper", is_flag=True, help="Permute the chosen model's U, as the paper does.")
@exposure_options
@click.option("--replicate", type=FILE, help="Do not search: test this .forward-model.json on a new cohort.")
@click.option("--ids-reused", is_flag=True, help="IIDs shared with the model's cohort are other people's.")
@trait_options
@covariate_options
@filter_options
@run_options
@cluster_options
def forward(**options: Any) -> None:
    """Find a few variants that act jointly, by the forward U-test.

    Writes PREFIX.<trait>.forward.tsv, .forward-test.tsv, .forward-groups.tsv and .forward-model.json.
    P tests any association. Only --replicate, on a new cohort, tests interaction.
    """
    _check_usage(options)
    with start_run("epistasis", options) as run:
        from genoscan.cli.study import load_study
        from genoscan.io.forward_model import read_model

        model = read_model(options["replicate"]) if options["replicate"] else None
        study = load_study(run)
        _analyse(run, study, _read_exposures(options, study, model), model)


def _check_usage(options: Options) -> None:
    source = click.get_current_context().get_parameter_source
    given = {name: "--" + name.replace("_", "-") for name in options if source(name) is ParameterSource.COMMANDLINE}
    for name in _SEARCH_ONLY:
        if options["replicate"] and name in given:
            raise click.UsageError(f"{given[name]} shapes a search, and --replicate tests a finished model.")
    check_exposure_usage(options)
    if options["ids_reused"] and not options["replicate"]:
        raise click.UsageError("--ids-reused needs --replicate.")


def _read_exposures(options: Options, study: "Study", model: "ForwardModel | None") -> list["Covariate"]:
    from genoscan.data.forward_model import ExposureSplit

    if not options["exposure"]:
        return []
    names, labelled = options["exposure_name"], options["unbinned"]
    if model:
        if names or labelled:
            log.warning("With --replicate the model sets the exposures, so --exposure-name and --unbinned are unused.")
        splits = [split for split in model.splits if isinstance(split, ExposureSplit)]
        if not splits:
            return []
        names, labelled = [split.name for split in splits], tuple(split.name for split in splits if not split.cuts)
    return read_exposures(options, study, names, labelled)


def _analyse(run: Run, study: "Study", exposures: list["Covariate"], saved: "ForwardModel | None") -> None:
    from genoscan.analyses.epistasis.forward import Settings, forward_u_test, replicate_model
    from genoscan.data.traits import Trait
    from genoscan.io.forward_model import write_model
    from genoscan.io.outputs import TraitTables

    options, outputs = run.options, run.outputs
    shared: Options = {"covariates": study.covariates, "exposures": exposures, "runtime": run.runtime}
    draws: Options = {"permutations": options["perm"], "seed": options["seed"]}
    settings = Settings(**draws, **{name: options[name] for name in _SEARCH_ONLY})
    files = [outputs.trait_tables(trait.name, "forward") for trait in study.traits]
    if saved and any(Path(f"{outputs.prefix}{own.stem}-model.json").exists() for own in files):
        raise InputError(f"The replication would replace a search's results at {outputs.prefix}. Choose another --out.")

    def analyse(trait: Trait, own: TraitTables) -> None:
        if saved:
            tables = replicate_model(saved, study.cohort, trait, ids_reused=options["ids_reused"], **draws, **shared)
        else:
            tables, model = forward_u_test(study.cohort, trait, settings=settings, **shared)
            if not outputs.streaming:
                write_model(outputs.open(f"{own.stem}-model.json"), model)
        own.main.write(tables.steps)
        own.write_sides(test=tables.test, groups=tables.groups)

    run.runtime.each(lambda parts: analyse(*parts), zip(study.traits, files, strict=True))
