"""The options that group variants into sets, which the verbs of `genoscan rarevar` share."""

from typing import TYPE_CHECKING

import click

from genoscan.cli.options import FILE, group
from genoscan.cli.run import Run

if TYPE_CHECKING:
    from genoscan.data.cohort import Cohort
    from genoscan.data.variant_sets import VariantSet

set_options = group(
    click.option("--genes", type=FILE, required=True, help="Gene ranges: a PLINK range list, BED, refFlat or GTF."),
    click.option(
        "--flank", type=click.IntRange(0, 10**10), metavar="BP", help="Bases added to each side. [default: 0]"
    ),
)


def load_sets(run: Run, cohort: "Cohort") -> "list[VariantSet]":
    from genoscan.io.genes import read_genes
    from genoscan.methods.set_members import gene_sets

    return gene_sets(cohort, read_genes(run.options["genes"]), flank=run.options["flank"] or 0)
