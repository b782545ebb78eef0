"""`genoscan report`."""

import logging
import os

import click

from genoscan.cli.run import size_thread_pools, start_run


@click.command(
    epilog="\b\nExample:\n  genoscan assoc --bfile testdata/cohort --out results/demo\n  genoscan report results/demo"
)
@click.argument("prefixes", metavar="PREFIX...", nargs=-1, required=True)
@click.option("--out", metavar="PREFIX", help="Output prefix. [default: the first PREFIX]")
@click.option("--threads", type=click.IntRange(1, 4096), metavar="N", help="Threads that read the tables.")
def report(prefixes: tuple[str, ...], out: str | None, threads: int | None) -> None:
    """Plot the results under each PREFIX, on one HTML page.

    Writes PREFIX.report.html, which needs no other file and no network, and each plot as PREFIX.report.*.png.
    """
    size_thread_pools(threads)
    # No window is opened, and a notebook's backend that is not installed here would stop the import.
    os.environ.pop("MPLBACKEND", None)
    # Without a writable home, matplotlib keeps its font list in a temporary folder, and says so at length.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from genoscan.report.kinds import find_results
    from genoscan.report.page import write_report

    # A mistyped prefix should leave no folder or log behind.
    found = find_results(list(dict.fromkeys(prefixes)))
    with start_run("report", {"out": out or prefixes[0], "threads": threads, "memory": None, "seed": 1}) as run:
        write_report(found, run.outputs)
