"""`genoscan assoc`."""

from typing import Any

import click

from genoscan.cli.options import (
    covariate_options,
    filter_options,
    genotype_options,
    run_options,
    trait_options,
)
from genoscan.cli.run import start_run


@click.command(
    epilog="\b\nExample:\n  genoscan assoc --bfile testdata/cohort --pheno testdata/cohort.pheno.tsv \\\n"
    "    --covar testdata/cohort.covar.tsv --out results/demo"
)
@genotype_options
@trait_options
@covariate_options
@filter_options
@run_options
def assoc(**options: Any) -> None:
    """Test each variant by linear or logistic regression.

    Writes PREFIX.<trait>.assoc.tsv for each trait. The effect allele is always ALT (column 5 of the .bim).
    """
    with start_run("assoc", options) as run:
        from genoscan.analyses.assoc import associate
        from genoscan.cli.study import load_study
        from genoscan.io.outputs import name_part

        study = load_study(run)
        writers = {trait.name: run.outputs.main_table(f".{name_part(trait.name)}.assoc.tsv") for trait in study.traits}
        for tables in associate(study.cohort, study.traits, covariates=study.covariates, runtime=run.runtime):
            for name, table in tables.items():
                writers[name].write(table)
