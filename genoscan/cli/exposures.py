"""The options of commands that search exposures beside the variants."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from genoscan.cli.options import FILE, Options, group, names_option
from genoscan.errors import InputError

if TYPE_CHECKING:
    from genoscan.cli.study import Study
    from genoscan.data.traits import Covariate

exposure_options = group(
    click.option("--exposure", type=FILE, help="Table of exposures, to search beside the variants."),
    names_option("--exposure-name", help="Columns of --exposure to use. [default: all]"),
    click.option(
        "--bins",
        type=click.IntRange(2, 100),
        metavar="N",
        default=3,
        show_default=True,
        help="Quantile bins of a numeric exposure.",
    ),
    names_option("--unbinned", help="Exposures whose numbers are labels."),
)


def check_exposure_usage(options: Options) -> None:
    source = click.get_current_context().get_parameter_source
    for name in ("exposure_name", "bins", "unbinned"):
        if source(name) is ParameterSource.COMMANDLINE and not options["exposure"]:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --exposure.")


def read_exposures(
    options: Options, study: "Study", names: Sequence[str], labelled: tuple[str, ...]
) -> list["Covariate"]:
    """The columns `names` of --exposure, or else all. The numbers of those in `labelled` are labels."""
    from genoscan.io.columns import Coding, parse_covariate
    from genoscan.io.sample_tables import SampleTable

    columns = SampleTable(options["exposure"], study.cohort.samples, "EXPOSURE").columns(names)
    found = {column.cells.name.casefold() for column in columns}
    if unknown := [name for name in labelled if name.casefold() not in found]:
        raise InputError(f"--unbinned names {', '.join(unknown)}, which is not among the exposures.")
    if both := [trait.name for trait in study.traits if trait.name.casefold() in found]:
        raise InputError(f"{both[0]} is both a trait and an exposure. Give --pheno-name and --exposure-name.")
    coding = Coding(minus_nine=options["minus_nine"], categorical=labelled)
    return [parse_covariate(column, coding) for column in columns]
