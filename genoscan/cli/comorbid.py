"""`genoscan comorbid`."""

from typing import Any

import click

from genoscan.cli.exposures import check_exposure_usage, exposure_options, read_exposures
from genoscan.cli.options import (
    Number,
    cluster_options,
    covariate_options,
    filter_options,
    genotype_options,
    run_options,
    trait_options,
)
from genoscan.cli.run import start_run

_EXAMPLE = (
    "\b\nExample:\n  genoscan comorbid --bfile testdata/comorbid \\\n"
    "    --pheno testdata/comorbid.pheno.tsv --pheno-name D1,D2 --perm 100 --out results/demo"
)


@click.command(epilog=_EXAMPLE)
@genotype_options
@click.option("--perm", type=click.IntRange(0), metavar="N", default=1000, show_default=True, help="Permutations.")
@click.option(
    "--max-steps", type=click.IntRange(1, 6), metavar="N", default=5, show_default=True, help="Most splits per disease."
)
@click.option("--folds", type=click.IntRange(2, 100), metavar="N", default=10, show_default=True, help="Folds.")
@click.option(
    "--hold-out",
    type=Number(0, 1, max_open=True),
    metavar="X",
    default=0.0,
    help="Keep this share of the samples from the search, and test its loci in them.",
)
@exposure_options
@trait_options
@covariate_options
@filter_options
@run_options
@cluster_options
def comorbid(**options: Any) -> None:
    """Find the loci that diseases share, and those that belong to one.

    Name two or more binary traits with --pheno-name. Writes PREFIX.comorbid.tsv, .comorbid-test.tsv,
    .comorbid-steps.tsv, .comorbid-scores.tsv and .comorbid-logistic.tsv. P tests any association. Only P_SHARED,
    which needs --hold-out, tests sharing. On a whole genome, start with --perm 0.
    """
    check_exposure_usage(options)
    with start_run("comorbid", options) as run:
        from genoscan.analyses.comorbid import Settings, find_shared_loci
        from genoscan.cli.study import load_study

        study, outputs = load_study(run), run.outputs
        exposures = []
        if options["exposure"]:
            exposures = read_exposures(options, study, options["exposure_name"], options["unbinned"])
        shape = {name: options[name] for name in ("max_steps", "folds", "bins", "hold_out", "seed")}
        writer = outputs.main_table(".comorbid.tsv")
        tables = find_shared_loci(
            study.cohort,
            study.traits,
            covariates=study.covariates,
            exposures=exposures,
            settings=Settings(permutations=options["perm"], **shape),
            runtime=run.runtime,
        )
        writer.write(tables.loci)
        others = {"test": tables.test, "steps": tables.steps, "scores": tables.scores, "logistic": tables.follow_up}
        for name, table in others.items():
            outputs.side_table(f".comorbid-{name}.tsv", table)
