"""`genoscan rarevar`, and its default verb."""

from dataclasses import fields
from typing import Any

import click

from genoscan.cli.options import (
    DefaultVerbGroup,
    Number,
    cluster_options,
    covariate_options,
    filter_options_without_max_maf,
    genotype_options,
    names_option,
    numbers_option,
    run_options,
    trait_options,
)
from genoscan.cli.rarevar_sets import check_set_options, load_sets, set_options, weight_options
from genoscan.cli.rarevar_tree import tree
from genoscan.cli.run import start_run
from genoscan.errors import InputError

_EXAMPLE = (
    "\b\nExample:\n  genoscan rarevar --bfile testdata/exome --genes testdata/exome.genes.txt \\\n"
    "    --covar testdata/exome.covar.tsv --out results/demo"
)


@click.group(cls=DefaultVerbGroup, epilog=_EXAMPLE)
def rarevar() -> None:
    """Test genes and other sets of rare variants."""


@rarevar.command("test", epilog=_EXAMPLE)
@genotype_options
@set_options
@names_option(
    "--test",
    "tests",
    help="Any of burden, cast, cmc, madsen-browning, skat, skato, acatv, acato and aggu. [default: burden,skat,skato]",
)
@numbers_option(
    "--max-maf",
    "max_mafs",
    kind=Number(0, 0.5, min_open=True),
    help="A variant is rare up to this minor allele frequency. Each value gets its own rows. [default: 0.01]",
)
@numbers_option("--beta-weights", "beta", kind=Number(0), help="Shape of the weights' Beta density. [default: 1,25]")
@weight_options
@click.option(
    "--pool-mac",
    type=Number(0),
    metavar="N",
    help="SKAT and SKAT-O pool variants of at most N alleles. [default: 10 for an unbalanced binary trait, else 0]",
)
@click.option(
    "--perm",
    "permutations",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="The most permutations that aggu makes for a set. [default: 100000]",
)
@trait_options
@covariate_options
@filter_options_without_max_maf
@run_options
@cluster_options
def associate(**options: Any) -> None:
    """Test each set by burden, SKAT, SKAT-O and other tests.

    Writes PREFIX.<trait>.rarevar.tsv, and the variants that entered each test in PREFIX.<trait>.rarevar-variants.tsv.
    """
    with start_run("rarevar", options) as run:
        from genoscan.analyses.rarevar import SetMethod, associate_sets
        from genoscan.cli.study import load_study
        from genoscan.io.results import TableWriter

        options["tests"] = tuple(name.lower() for name in options["tests"])
        chosen = {field.name: options[field.name] for field in fields(SetMethod)}
        method = SetMethod(**{name: value for name, value in chosen.items() if value not in (None, ())})
        if options["weights"] and options["beta"]:
            raise InputError("--weights replaces --beta-weights. Give one of them.")
        check_set_options(options)
        study, outputs = load_study(run), run.outputs
        files = [outputs.trait_tables(trait.name, "rarevar") for trait in study.traits]
        variants = [
            None if outputs.streaming else TableWriter(outputs.open(f"{own.stem}-variants.tsv")) for own in files
        ]
        sets = load_sets(run, study.cohort)
        # Every trait's model is checked before the first long pass starts.
        scans = [
            associate_sets(study.cohort, trait, sets, covariates=study.covariates, method=method, runtime=run.runtime)
            for trait in study.traits
        ]

        def write(trait: int) -> None:
            for part in scans.pop(0):
                files[trait].main.write(part.tests)
                if variant_writer := variants[trait]:
                    variant_writer.write(part.variants)

        run.runtime.each(write, range(len(files)))


rarevar.add_command(tree)
