"""`genoscan deg`."""

from typing import TYPE_CHECKING, Any

import click

from genoscan.cli.deg_arrays import array_options, check_array_options, summarise_arrays
from genoscan.cli.options import FILE, RATE, Options, group, names_option, run_options
from genoscan.cli.run import Run, start_run
from genoscan.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from genoscan.analyses.deg.design import Design
    from genoscan.data.expression import ExpressionMatrix

_QUESTIONS = ("contrast", "weights", "f_test", "slope")

_matrix_options = group(
    click.option("--expr", type=FILE, help="Matrix with a row per gene and a column per sample, or GEO series matrix."),
    click.option("--variances", type=FILE, help="Measurement variances of --expr, as a run on CEL files writes them."),
    click.option("--log2", is_flag=True, help="Take log2(x + 1) of --expr. [default: if it is clearly not logged]"),
)

_design_options = group(
    click.option("--samples", type=FILE, help="Table with a row per array: its name, group and covariates."),
    click.option("--contrast", nargs=3, metavar="COLUMN LEVEL REFERENCE", help="Test LEVEL minus REFERENCE."),
    click.option("--weights", nargs=2, metavar="COLUMN A=X,B=Y", help="Test any contrast, as in A=1,B=-1/2,C=-1/2."),
    click.option("--f-test", metavar="COLUMN", help="Test whether the column's groups differ at all."),
    click.option("--slope", metavar="COLUMN", help="Test the change per unit of a numeric column."),
    click.option("--all-levels", is_flag=True, help="Also fit the samples of levels that the contrast does not name."),
    click.option("--covar", type=FILE, help="Table of covariates, if they are not in --samples."),
    names_option("--covar-name", help="Columns of --covar [default: all], or else of --samples, to adjust for."),
    names_option("--block", "--pair", "block", help="Columns of --samples that name each sample's pair or block."),
    names_option("--categorical", help="Covariates whose numbers are labels."),
    click.option("--minus-nine", type=click.Choice(["missing", "value"]), help="Settles a -9 that could be real."),
    click.option("--where", nargs=2, multiple=True, metavar="COLUMN A,B", help="Use only samples with these values."),
    click.option("--keep", type=FILE, help="Use only these samples."),
    click.option("--remove", type=FILE, help="Leave out these samples."),
)

_test_options = group(
    click.option("--trend", is_flag=True, help="Let the prior variance follow mean expression."),
    click.option("--robust", is_flag=True, help="Allow for genes with outlying variances."),
    click.option("--rho", type=RATE, metavar="X", help="Add this share of the measurement variance, as Wen (0.1) did."),
    click.option("--ignore-variances", is_flag=True, help="Use limma's test although variances are known."),
    click.option("--annotation", type=FILE, help="Table with a row per gene, to join to the results."),
    names_option("--annotation-name", help="Its columns to join. [default: all]"),
)


@click.command(
    epilog="\b\nExample:\n"
    "  genoscan deg --expr testdata/chips.expression.tsv --samples testdata/chips.samples.tsv \\\n"
    "    --contrast group B A --out results/demo\n"
    "  genoscan deg --cel testdata/chips.cel --probe-seqs testdata/chips.probe_tab \\\n"
    "    --samples testdata/chips.samples.tsv --contrast group B A --out results/chips"
)
@array_options
@_matrix_options
@_design_options
@_test_options
@run_options
def deg(**options: Any) -> None:
    """Find differentially expressed genes, from CEL files or a matrix.

    Writes PREFIX.deg.tsv, and from probes also the matrices of expression and variances.
    A COLUMN written as genotype:treatment has levels such as mutant:drug.
    """
    with start_run("deg", options) as run:
        _check(options)
        _test(run, *(_read_matrix(run) if options["expr"] else summarise_arrays(run)))


def _check(options: Options) -> None:
    if sum(options[name] is not None for name in _QUESTIONS) != 1:
        raise InputError(
            "Say what to test with one of --contrast COLUMN LEVEL REFERENCE, --weights, --f-test, --slope."
        )
    if not options["samples"]:
        raise InputError("Give --samples, a table of each array's name and group.")
    check_array_options(options)
    if options["rho"] is not None and (options["ignore_variances"] or options["summarise"] == "rma"):
        raise InputError("--rho needs measurement variances, which --ignore-variances and RMA do not give.")
    if options["annotation_name"] and not options["annotation"]:
        raise InputError("--annotation-name has no effect alone. Add --annotation FILE.")


def _read_matrix(run: Run) -> "tuple[ExpressionMatrix, Design, pl.DataFrame]":
    from genoscan.cli.deg_design import load_design
    from genoscan.io.expression import read_matrix
    from genoscan.io.expression_scale import as_expression

    options = run.options
    matrix = read_matrix(options["expr"], run.runtime)
    design, _ = load_design(options, matrix.samples)
    variances = read_matrix(options["variances"], run.runtime) if options["variances"] else None
    return as_expression(matrix, is_linear=options["log2"], variances=variances), design, matrix.texts


def _test(run: Run, matrix: "ExpressionMatrix", design: "Design", texts: "pl.DataFrame | None" = None) -> None:
    from dataclasses import replace

    from genoscan.analyses.deg.moderation import Moderation, moderated_tests
    from genoscan.io.annotation import append_texts, read_annotation

    options = run.options
    if options["ignore_variances"]:
        matrix = replace(matrix, variances=None)
    moderation = Moderation(trend=options["trend"], robust=options["robust"], rho=options["rho"])
    table = append_texts(moderated_tests(matrix, design, moderation, run.runtime), texts)
    if options["annotation"]:
        annotation = read_annotation(options["annotation"], matrix.ids, options["annotation_name"], table.columns)
        table = table.hstack(annotation)
    run.outputs.main_table(".deg.tsv").write(table)
