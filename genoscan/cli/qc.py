"""`genoscan qc`."""

import re
from typing import Any

import click

from genoscan.cli.options import P_VALUE, RATE, Number, filter_options, genotype_options, run_options, trait_options
from genoscan.cli.run import start_run

_PRUNING = "--indep-pairwise"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"
_DEVIATIONS = Number(0, min_open=True)
_MAX_WINDOW = 2**31
_NEEDS = {"king_table_filter": "make_king_table", "pca_outlier_sd": "pca", "pca_outlier_rounds": "pca_outlier_sd"}


class _QcCommand(click.Command):
    """PLINK's --indep-pairwise takes two to four words, which click needs as one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            if joined[-2:-1] == [_PRUNING] and not word.startswith("--"):
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def _window(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int, float, bool] | None:
    if text is None:
        return None
    if match := re.fullmatch(rf"(?:(\d{{1,9}})(?: (\d{{1,9}}))?|({_NUMBER}) ?kb(?: 1)?) ({_NUMBER})", text.lower()):
        size = int(match[1] or round(min(1000 * float(match[3]), _MAX_WINDOW)))
        step, r2 = int(match[2] or 1), float(match[4])
        if size > 1 and 1 <= step <= size and r2 < 1:
            return size, step, r2, bool(match[3])
    raise click.BadParameter("Give a window, perhaps a step within it, and an r2 below 1: 50 5 0.2, or 200kb 0.2.")


@click.command(
    cls=_QcCommand,
    epilog="\b\nExample:\n  genoscan qc --bfile testdata/cohort --mind 0.1 --geno 0.1 --hwe 0.001 --maf 0.01 \\\n"
    "    --indep-pairwise 50 5 0.2 --pca 10 --pca-outlier-sd 6 --make-bed --out results/clean",
)
@genotype_options
@trait_options
@filter_options
@click.option(
    "--hwe-controls", type=P_VALUE, metavar="P", help="Drop variants with a lower Hardy-Weinberg p in controls."
)
@click.option(
    "--missing-diff", type=P_VALUE, metavar="P", help="Drop variants with a lower p for missingness by status."
)
@click.option(
    "--me", type=RATE, nargs=2, metavar="T V", help="Drop trios, and variants, with higher Mendel error rates."
)
@click.option("--drop-sex-mismatch", is_flag=True, help="Drop samples whose X contradicts their recorded sex.")
@click.option("--max-female-xf", type=Number(max=1), metavar="F", help="A lower F on X is female. [default: 0.2]")
@click.option("--min-male-xf", type=Number(max=1), metavar="F", help="A higher F on X is male. [default: 0.8]")
@click.option("--het-sd", type=_DEVIATIONS, metavar="X", help="Drop samples whose F is further from the mean, in SDs.")
@click.option(
    "--king-cutoff",
    type=Number(0, 0.5, max_open=True),
    metavar="X",
    help="Drop one of each pair with a higher kinship.",
)
@click.option("--make-king-table", is_flag=True, help="Write the kinship of every pair.")
@click.option(
    "--king-table-filter", type=Number(max=0.5), metavar="X", help="Write only pairs with at least this kinship."
)
@click.option(_PRUNING, callback=_window, metavar="WINDOW[kb] [STEP] R2", help="Prune by LD. --pca uses what is left.")
@click.option(
    "--pca",
    type=click.IntRange(1, 1000),
    metavar="K",
    is_flag=False,
    flag_value=10,
    help="Principal components. [alone: 10]",
)
@click.option(
    "--pca-outlier-sd",
    type=_DEVIATIONS,
    metavar="X",
    is_flag=False,
    flag_value=6.0,
    help="Drop samples further out on a component, in SDs. [alone: 6]",
)
@click.option("--pca-outlier-rounds", type=click.IntRange(1), metavar="N", help="Repeat that this often. [default: 5]")
@click.option("--make-bed", is_flag=True, help="Write what passes as PREFIX.bed, .bim and .fam.")
@run_options
def qc(**options: Any) -> None:
    """Check variants and samples, and drop those that fail.

    Writes PREFIX.variants.tsv and PREFIX.samples.tsv, which describe what passed. Nothing is dropped unless an option
    asks for it.
    """
    for option, needed in _NEEDS.items():
        if options[option] is not None and not options[needed]:
            raise click.UsageError(f"--{option} needs --{needed}.".replace("_", "-"))
    with start_run("qc", options) as run:
        from genoscan.cli.qc_files import run_qc

        run_qc(run)
