"""Option groups that several commands share. They keep PLINK's names and meanings."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

Command = TypeVar("Command", bound=Callable[..., Any])
# What a handler gets for the shared options, by name.
Options = dict[str, Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_TAKE_SEVERAL = ("--bfile", "--vcf", "--validate-bfile", "--validate-vcf", "--cel", "--summary", "--signal")


class Number(click.FloatRange):
    """A range that also refuses NaN, which no comparison catches."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


class _Prefix(click.types.StringParamType):
    """The start of some files' names. A shell completes it as it would a path."""

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type="file")]


PREFIX = _Prefix()
RATE = Number(0, 1)
P_VALUE = Number(0, 1, min_open=True)
MINOR_FREQUENCY = Number(0, 0.5)


class DefaultVerbGroup(click.Group):
    """A command with verbs, of which the first runs when none is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("-") and args[0] not in ctx.help_option_names:
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if not incomplete.startswith("-"):
            return super().shell_complete(ctx, incomplete)
        default = next(iter(self.commands.values()))
        return default.shell_complete(click.Context(default, ctx), incomplete)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        name, default = next(iter(self.commands.items()))
        with formatter.section(f"Options of {name}, the default"):
            formatter.write_dl([record for param in default.get_params(ctx) if (record := param.get_help_record(ctx))])


class FileListGroup(click.Group):
    """Lets some options take several values, as a shell's wildcard gives them. Click wants the name repeated."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for argument in args:
            if len(spread) > 1 and spread[-2] in _TAKE_SEVERAL and not argument.startswith("-"):
                spread.append(spread[-2])
            spread.append(argument)
        return super().parse_args(ctx, spread)


def as_several(value: Any) -> tuple[Any, ...]:
    """The values of an option, whether or not it may be repeated."""
    return value if isinstance(value, tuple) else () if value is None else (value,)


def names_option(*declarations: str, help: str) -> Callable[[Command], Command]:
    """An option that takes comma-separated names, and may be repeated."""

    def split(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name.strip() for value in values for name in value.split(",") if name.strip())

    return click.option(*declarations, metavar="A,B", multiple=True, callback=split, help=help)


def numbers_option(*declarations: str, kind: Number, help: str) -> Callable[[Command], Command]:
    """An option that takes comma-separated numbers, and may be repeated."""

    def split(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> tuple[float, ...]:
        return tuple(kind.convert(number, option, context) for value in values for number in value.split(","))

    return click.option(*declarations, metavar="X,Y", multiple=True, callback=split, help=help)


def setting(name: str, kind: click.IntRange | Number, default: float, help: str) -> Callable[[Command], Command]:
    metavar = "N" if isinstance(default, int) else "X"
    return click.option(name, type=kind, default=default, show_default=True, metavar=metavar, help=help)


def _threshold(name: str, kind: Number, usual: float, help: str) -> Callable[[Command], Command]:
    """As in PLINK, the option given alone means its usual value."""
    return click.option(name, type=kind, metavar="X", is_flag=False, flag_value=usual, help=f"{help} [alone: {usual}]")


def group(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


genotype_options = group(
    click.option(
        "--bfile",
        type=PREFIX,
        metavar="PREFIX...",
        multiple=True,
        help="PLINK fileset (.bed, .bim, .fam), or one per chromosome.",
    ),
    click.option(
        "--vcf",
        type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
        metavar="FILE...",
        multiple=True,
        help="VCF or BCF, or one per chromosome; - for standard input.",
    ),
    # These two only say how to convert the file.
    click.option("--pfile", hidden=True),
    click.option("--bgen", hidden=True),
    click.option("--dosage", type=click.Choice(["DS"]), help="Use this field of --vcf as dosages."),
    click.option("--var-filter", is_flag=True, help="Drop records of --vcf that failed FILTER."),
    click.option("--region", metavar="CHROM:START-END", multiple=True, help="Use only these stretches."),
    click.option("--fam", type=FILE, help="Families, sexes and a trait for the samples of --vcf."),
    click.option("--update-sex", type=FILE, help="Table of sample IDs and SEX, which X needs."),
    click.option(
        "--split-par",
        type=click.Choice(["b36", "b37", "b38", "none"]),
        help="Build whose pseudo-autosomal ends of X are diploid. [default: as a VCF's header shows]",
    ),
    click.option(
        "--chr-set",
        type=click.IntRange(1, 995),
        metavar="N",
        help="Number of autosomes, where X is coded N+1. [default: 22]",
    ),
)

trait_options = group(
    click.option("--pheno", type=FILE, help="Table of traits. [default: the .fam's, called PHENO1]"),
    names_option("--pheno-name", help="Columns of --pheno to analyse. [default: all]"),
    click.option("--1", "zero_one", is_flag=True, help="Controls are 0 and cases 1, also in a .fam."),
    click.option("--case", "case_label", metavar="LABEL", help="The label of cases, where a trait is text."),
    click.option("--trait-type", type=click.Choice(["binary", "quantitative"]), help="Settles a column of 0, 1 and 2."),
    click.option("--minus-nine", type=click.Choice(["missing", "value"]), help="Settles a -9 that could be real."),
)

covariate_options = group(
    click.option("--covar", type=FILE, help="Table of covariates. Text columns are categorical."),
    names_option("--covar-name", help="Columns of --covar, or else of --pheno, to adjust for. [default: all]"),
    names_option("--categorical", help="Covariates whose numbers are labels."),
)

_first_filters = group(
    click.option("--keep", type=FILE, help="Use only these samples (IID, or FID and IID)."),
    click.option("--remove", type=FILE, help="Leave out these samples."),
    click.option("--extract", type=FILE, help="Use only these variant IDs."),
    click.option("--exclude", type=FILE, help="Leave out these variant IDs."),
    names_option("--chr", "chromosomes", help="Use only these chromosomes, as in 1-4,22,X."),
    _threshold("--mind", RATE, 0.1, "Drop samples with a higher missing rate."),
    _threshold("--geno", RATE, 0.1, "Drop variants with a higher missing rate."),
    click.option("--hwe", type=P_VALUE, metavar="P", help="Drop variants with a lower exact Hardy-Weinberg p."),
    _threshold("--maf", MINOR_FREQUENCY, 0.01, "Drop variants with a lower minor allele frequency."),
)
_last_filters = group(
    click.option("--mac", type=Number(0), metavar="N", help="Drop variants with fewer minor alleles."),
    click.option("--nonfounders", is_flag=True, help="Count everyone, not only founders, for HWE and frequency."),
)
filter_options = group(
    _first_filters,
    click.option("--max-maf", type=MINOR_FREQUENCY, metavar="X", help="Drop variants with a higher one."),
    _last_filters,
)
# For commands whose own --max-maf says what is rare.
filter_options_without_max_maf = group(_first_filters, _last_filters)

budget_options = group(
    click.option(
        "--threads", type=click.IntRange(1, 4096), metavar="N", help="Threads to use. [default: the job's allocation]"
    ),
    click.option(
        "--memory", type=click.IntRange(1), metavar="MIB", help="Memory to stay within. [default: the job's allocation]"
    ),
)

run_options = group(
    click.option(
        "--out",
        type=PREFIX,
        metavar="PREFIX",
        default="genoscan",
        show_default=True,
        help="Output prefix; - for standard output.",
    ),
    budget_options,
    click.option("--seed", type=click.IntRange(0), metavar="N", default=1, show_default=True, help="Random seed."),
)


def _plain_word(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    """It goes into a job script."""
    if value is not None and not re.fullmatch(r"\w[\w.,:@-]*", value, re.ASCII):
        raise click.BadParameter("use only letters, digits and . , : @ _ -")
    return value


def _per_job(name: str, default: int, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, type=click.IntRange(1), default=default, show_default=True, metavar=metavar, help=help)


# For commands with a durable pass.
cluster_options = group(
    click.option(
        "--parallel",
        type=(click.IntRange(1), click.IntRange(1, 10_000)),
        metavar="K N",
        help="Run the Kth of N shards. Then run genoscan merge.",
    ),
    click.option("--dry-run", is_flag=True, help="Only show the work, its time and memory, and how to shard it."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--cluster", type=click.Choice(["slurm", "pbs", "sge", "lsf"]), help="Start Dask workers as jobs."),
    _per_job("--jobs", 4, "N", "Jobs of --cluster."),
    _per_job("--job-threads", 4, "N", "Threads of each."),
    _per_job("--job-memory", 4096, "MIB", "Memory of each."),
    click.option("--queue", metavar="NAME", callback=_plain_word, help="Their queue or partition."),
    click.option(
        "--walltime", metavar="TIME", callback=_plain_word, help="Their time limit. [default: Dask's, 30 min]"
    ),
)
# The options on which no result depends.
HOW_TO_RUN = frozenset(
    (
        "out",
        "threads",
        "memory",
        "parallel",
        "dry_run",
        "scheduler",
        "cluster",
        "jobs",
        "job_threads",
        "job_memory",
        "queue",
        "walltime",
    )
)
