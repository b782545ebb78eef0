"""`genoscan epistasis`."""

from itertools import product
from typing import Any

import click

from genoscan.cli.epistasis_forward import forward
from genoscan.cli.epistasis_select import select
from genoscan.cli.options import (
    FILE,
    P_VALUE,
    RATE,
    DefaultVerbGroup,
    cluster_options,
    covariate_options,
    filter_options,
    genotype_options,
    run_options,
    trait_options,
)
from genoscan.cli.run import start_run

_SCAN_EXAMPLE = "\b\nExample:\n  genoscan epistasis scan --bfile testdata/cohort --out results/demo"


@click.group(cls=DefaultVerbGroup, epilog=_SCAN_EXAMPLE)
def epistasis() -> None:
    """Look for interactions between variants."""


@epistasis.command(epilog=_SCAN_EXAMPLE)
@genotype_options
@click.option(
    "--epi1",
    type=P_VALUE,
    metavar="P",
    help="Report pairs at or below this p. [default: 1e-4, or lower if chance would give over 100,000 rows]",
)
@click.option(
    "--rank-by",
    type=click.Choice(["interaction", "full", "additive"]),
    default="interaction",
    show_default=True,
    help="The test behind P: the interaction, or both variants jointly, with or without it.",
)
@click.option("--set1", type=FILE, help="Variant IDs. Pairs have one of these, and any variant or one of --set2.")
@click.option("--set2", type=FILE, help="Variant IDs for the other side of each pair. [default: all]")
@click.option("--min-distance", type=click.IntRange(0), default=0, metavar="BP", help="Leave out closer pairs.")
@click.option("--max-r2", type=RATE, default=1.0, metavar="X", help="Leave out pairs in stronger LD.")
@click.option("--perm", type=click.IntRange(1), metavar="N", help="Repeat the scan on N null traits, for P_FAMILY.")
@trait_options
@covariate_options
@filter_options
@run_options
@cluster_options
def scan(**options: Any) -> None:
    """Test every pair of variants for interaction.

    Writes PREFIX.<trait>.epi.tsv and .epi-cells.tsv for each trait, and with --perm, .epi-perm.tsv.
    """
    if options["set2"] and not options["set1"]:
        raise click.UsageError("--set2 needs --set1.", click.get_current_context())
    with start_run("epistasis", options) as run:
        import polars as pl

        from genoscan.analyses.epistasis import PairChoice, PairScan
        from genoscan.analyses.epistasis.cells import best_pairs
        from genoscan.cli.study import load_study
        from genoscan.io.tables import read_words
        from genoscan.methods.filters import named_variants

        study = load_study(run)
        first, second = (
            named_variants(study.cohort, read_words(options[name]), f"--{name}") if options[name] else None
            for name in ("set1", "set2")
        )
        choice = PairChoice(first=first, second=second, min_distance=options["min_distance"], max_r2=options["max_r2"])
        settings = {"covariates": study.covariates, "rank_by": options["rank_by"], "choice": choice}
        files = [run.outputs.trait_tables(trait.name, "epi") for trait in study.traits]
        # Every trait is checked before the first long scan starts.
        scans = [PairScan(study.cohort, trait, runtime=run.runtime, **settings) for trait in study.traits]
        permuted = {}

        def permute(trait: int) -> None:
            permuted[trait] = scans[trait].permute(options["perm"], options["seed"])
            files[trait].write_sides(perm=permuted[trait].curve())

        def write_pairs(trait: int) -> None:
            best = []
            for table in scans[trait].tables(options["epi1"], permuted.get(trait)):
                files[trait].main.write(table.drop("INDEX1", "INDEX2"))
                best.append(best_pairs(table))
            if not run.outputs.streaming:
                files[trait].write_sides(cells=scans[trait].cells(pl.concat(best)))

        steps = [permute, write_pairs] if options["perm"] else [write_pairs]
        run.runtime.each(lambda todo: todo[1](todo[0]), product(range(len(scans)), steps))


epistasis.add_command(select)
epistasis.add_command(forward)
