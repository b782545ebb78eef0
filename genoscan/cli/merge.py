"""`genoscan merge`."""

import os
from contextlib import chdir
from pathlib import Path

import click

from genoscan.cli.options import PREFIX, budget_options
from genoscan.cli.run import Merge, size_thread_pools


@click.command(
    epilog="\b\nExample:\n"
    "  for k in 1 2; do genoscan assoc --bfile testdata/cohort --parallel $k 2 --out results/demo; done\n"
    "  genoscan merge results/demo"
)
@click.argument("prefix", type=PREFIX)
@budget_options
@click.pass_context
def merge(context: click.Context, prefix: str, threads: int | None, memory: int | None) -> None:
    """Join the shards that --parallel wrote under PREFIX.

    Writes the files that one process would have written. It reads the shards' inputs again.
    """
    size_thread_pools(threads)
    from genoscan.io.shards import find_shards

    for shards in find_shards(prefix):
        folder, arguments = shards.header["folder"], shards.header["arguments"]
        elsewhere = Path(folder).is_dir() and not Path(folder).samefile(os.curdir)
        own = {"out": str(Path(prefix).absolute()) if elsewhere else prefix, "threads": threads, "memory": memory}
        with chdir(folder if elsewhere else os.curdir):
            context.find_root().command.main(arguments, "genoscan", standalone_mode=False, obj=Merge(shards, own))
