"""The options that group variants into sets, which the verbs of `genoscan rarevar` share."""

from typing import TYPE_CHECKING

import click

from genoscan.cli.options import FILE, Number, Options, group
from genoscan.cli.run import Run
from genoscan.errors import InputError

if TYPE_CHECKING:
    from genoscan.data.cohort import Cohort
    from genoscan.data.variant_sets import VariantSet

set_options = group(
    click.option("--genes", type=FILE, help="Gene ranges: a PLINK range list, BED, refFlat or GTF."),
    click.option(
        "--flank", type=click.IntRange(0, 10**10), metavar="BP", help="Bases added to each side. [default: 0]"
    ),
    click.option("--sets", "--set-list", "sets", type=FILE, help="Or a SKAT SetID file, or a REGENIE set list."),
    click.option("--anno-file", type=FILE, help="REGENIE annotations of the sets' or genes' variants."),
    click.option("--mask-def", type=FILE, help="Masks: each a name, and the categories that it holds."),
    click.option("--window-kb", type=Number(0.001, 1e7), metavar="X", help="Or sliding windows of this length."),
    click.option("--window-variants", type=click.IntRange(1, 10**9), metavar="N", help="Or of this many variants."),
    click.option(
        "--window-step",
        type=Number(0, 1e9, min_open=True),
        metavar="X",
        help="Distance between their starts, in the same unit. [default: half a window]",
    ),
)

weight_options = group(
    click.option("--weights", type=FILE, help="A variant and its weight per row, in place of the Beta weights."),
    click.option("--default-weight", type=Number(0), metavar="X", help="For variants it lacks; 0 leaves them out."),
)

_SOURCES = ("genes", "sets", "window_kb", "window_variants")
# An option, and those of which it needs one.
_NEEDS = [
    ("flank", ["genes"]),
    ("anno_file", ["mask_def"]),
    ("mask_def", ["anno_file"]),
    ("anno_file", ["sets", "genes"]),
    ("window_step", ["window_kb", "window_variants"]),
    ("default_weight", ["weights"]),
]


def check_set_options(options: Options) -> None:
    """Call this before the genotypes are read, so that a mistake shows at once."""
    given = {name for name, value in options.items() if value is not None}
    if len(given.intersection(_SOURCES)) != 1:
        raise InputError(f"Define the sets with exactly one of {', '.join(map(_flag, _SOURCES))}.")
    for name, others in _NEEDS:
        if name in given and given.isdisjoint(others):
            raise InputError(f"{_flag(name)} needs {' or '.join(map(_flag, others))}.")
    if options["window_variants"] and (options["window_step"] or 0) % 1:
        raise InputError("With --window-variants, --window-step is a whole number of variants.")


def load_sets(run: Run, cohort: "Cohort") -> "list[VariantSet]":
    from genoscan.io.genes import read_genes
    from genoscan.io.variant_sets import memory_to_read, read_masks, read_set_list, read_weights
    from genoscan.methods.set_members import SetBuilder, gene_sets
    from genoscan.methods.set_windows import window_sets

    options, builder = run.options, SetBuilder(cohort)
    files = filter(None, map(options.get, ("genes", "sets", "anno_file", "weights")))
    run.runtime.workers(max(map(memory_to_read, files), default=0))
    if options["genes"]:
        sets = gene_sets(cohort, read_genes(options["genes"]), flank=options["flank"] or 0)
    elif options["sets"]:
        sets = builder.listed(read_set_list(options["sets"]))
    else:
        unit = 1000 if options["window_kb"] else 1
        size = round(unit * (options["window_kb"] or options["window_variants"]))
        step = round(unit * options["window_step"]) if options["window_step"] else -(-size // 2)
        sets = window_sets(cohort, size=size, step=step, in_bases=bool(options["window_kb"]))
    if options["anno_file"]:
        sets = builder.masked(sets, read_masks(options["anno_file"], options["mask_def"]))
    if options.get("weights"):
        sets = builder.weighted(sets, read_weights(options["weights"]), options["default_weight"])
    return sets


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
