"""`genoscan rarevar tree`."""

from dataclasses import fields
from typing import Any

import click
from click.core import ParameterSource

from genoscan.cli.options import (
    FILE,
    P_VALUE,
    Number,
    cluster_options,
    covariate_options,
    filter_options_without_max_maf,
    genotype_options,
    names_option,
    run_options,
    trait_options,
)
from genoscan.cli.rarevar_sets import check_set_options, load_sets, set_options
from genoscan.cli.run import Run, start_run
from genoscan.runtime.log import log

_EXAMPLE = (
    "\b\nExample:\n  genoscan rarevar tree --bfile testdata/exome --genes testdata/exome.genes.txt \\\n"
    "    --out results/demo"
)


@click.command(epilog=_EXAMPLE)
@genotype_options
@set_options
@click.option(
    "--max-maf",
    "rare_maf",
    type=Number(0, 0.5, min_open=True),
    metavar="X",
    default=0.01,
    show_default=True,
    help="A variant is rare up to this minor allele frequency.",
)
@click.option(
    "--perm",
    "permutations",
    type=click.IntRange(0, 1_000_000),
    metavar="N",
    default=1000,
    show_default=True,
    help="Permutations in each node.",
)
@click.option("--alpha", type=P_VALUE, metavar="P", default=0.05, show_default=True, help="Largest P of a split.")
@click.option(
    "--depth", type=click.IntRange(2, 10), metavar="N", default=4, show_default=True, help="Layers, the root included."
)
@click.option(
    "--direction",
    type=click.Choice(["both", "risk", "protective"]),
    default="both",
    show_default=True,
    help="Which effects of rare variants to seek.",
)
@click.option("--order", type=FILE, help="Variant IDs, the most promising first, in place of ranks from the trait.")
@click.option(
    "--common",
    type=click.Choice(["sets", "all", "none"]),
    default="sets",
    show_default=True,
    help="Which common variants are predictors.",
)
@names_option("--adjust-only", help="Covariates to adjust for but never split on.")
@click.option("--paper", is_flag=True, help="Grow and prune by chi-square, as the paper does. Makes false splits.")
@click.option("--prune-p", type=P_VALUE, metavar="P", default=1e-6, show_default=True, help="Threshold of --paper.")
@trait_options
@covariate_options
@filter_options_without_max_maf
@run_options
@cluster_options
def tree(**options: Any) -> None:
    """Grow a TARV tree over all sets, common variants and covariates.

    Writes PREFIX.<trait>.tree.tsv, .tree-variants.tsv and .tree-candidates.tsv.
    """
    unused, needs = ("alpha", "does not apply to") if options["paper"] else ("prune_p", "needs")
    if click.get_current_context().get_parameter_source(unused) is ParameterSource.COMMANDLINE:
        raise click.UsageError(f"--{unused.replace('_', '-')} {needs} --paper.")
    with start_run("rarevar", options) as run:
        _analyse(run)


def _analyse(run: Run) -> None:
    from genoscan.analyses.rarevar.tree import TreeSettings, TreeTrait
    from genoscan.cli.study import load_study
    from genoscan.io.variant_order import read_variant_order

    check_set_options(run.options)
    order = run.options["order"] and read_variant_order(run.options["order"])
    given: dict[str, Any] = run.options | {"max_maf": run.options["rare_maf"], "order": order}
    settings = TreeSettings(**{field.name: given[field.name] for field in fields(TreeSettings)})
    if settings.paper:
        log.warning("The paper's pruning keeps many false splits, and ignores confounding. Judge each split by its P.")
    study, outputs = load_study(run), run.outputs
    sets = load_sets(run, study.cohort)
    files = [outputs.trait_tables(trait.name, "tree") for trait in study.traits]
    # Every trait is checked before the first tree is grown.
    checked = [TreeTrait(study.cohort, trait, study.covariates) for trait in study.traits]

    def grow(trait: int) -> None:
        grown = checked[trait].grow(sets, settings, run.runtime)
        log.info("Tree of %s:", study.traits[trait].name)
        for line in grown.lines:
            log.info("  %s", line)
        files[trait].main.write(grown.splits)
        files[trait].write_sides(variants=grown.variants, candidates=grown.candidates)

    run.runtime.each(grow, range(len(files)))
