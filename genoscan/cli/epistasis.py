"""`genoscan epistasis`."""

from typing import Any

import click

from genoscan.cli.epistasis_forward import forward
from genoscan.cli.epistasis_select import select
from genoscan.cli.options import (
    P_VALUE,
    DefaultVerbGroup,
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
@trait_options
@filter_options
@run_options
def scan(epi1: float | None, **options: Any) -> None:
    """Test every pair of variants for interaction, exactly.

    Writes PREFIX.<trait>.epi.tsv for each case/control trait.
    """
    with start_run("epistasis", options) as run:
        from genoscan.analyses.epistasis import scan_pairs
        from genoscan.cli.study import load_study
        from genoscan.io.outputs import name_part

        study = load_study(run)
        writers = [run.outputs.main_table(f".{name_part(trait.name)}.epi.tsv") for trait in study.traits]
        # Every trait is checked before the first long scan starts.
        scans = [scan_pairs(study.cohort, trait, p_threshold=epi1, runtime=run.runtime) for trait in study.traits]
        for writer, tables in zip(writers, scans, strict=True):
            for table in tables:
                writer.write(table.drop("INDEX1", "INDEX2"))


epistasis.add_command(select)
epistasis.add_command(forward)
