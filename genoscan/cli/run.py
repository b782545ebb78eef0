"""The frame around every command: its resources, its log, and its output files."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import click

from genoscan import __version__
from genoscan.cli.options import Options, as_several
from genoscan.cli.terminal import LineFormatter, StderrHandler, show_progress
from genoscan.errors import InputError
from genoscan.runtime.budget import MIB, allocated_memory, allocated_threads, resident_memory
from genoscan.runtime.log import duration, log

if TYPE_CHECKING:
    from genoscan.io.outputs import Outputs
    from genoscan.io.shards import Shards
    from genoscan.runtime.executor import Runtime


@dataclass(frozen=True)
class Run:
    options: Options
    runtime: "Runtime"
    outputs: "Outputs"


@dataclass(frozen=True)
class Merge:
    """Marks a run as the repetition of its shards' command, with `options` of its own."""

    shards: "Shards"
    options: Options


def size_thread_pools(threads: int | None) -> int:
    """Call this before importing numpy or polars, which size their thread pools as they load."""
    threads = threads or allocated_threads()
    os.environ.update(POLARS_MAX_THREADS=str(threads), OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    return threads


@contextmanager
def start_run(command: str, options: Options) -> Iterator[Run]:
    """Enter this before importing numpy or polars."""
    started = time.monotonic()
    if merge := click.get_current_context().find_object(Merge):
        options.update(merge.options, parallel=None, scheduler=None, cluster=None)
    threads = size_thread_pools(options["threads"])
    from genoscan.cli.job import Schedule
    from genoscan.io.outputs import Outputs
    from genoscan.runtime.executor import Runtime
    from genoscan.runtime.jobs import Unfinished

    memory = options["memory"] * MIB if options["memory"] else allocated_memory()
    outputs = Outputs(options["out"], _input_files(options))
    schedule = Schedule(command, options, outputs, merge.shards if merge else None)
    keeps_log = not (outputs.streaming or options.get("dry_run"))
    record = _start_log()
    log.info("genoscan %s", __version__)
    log.debug("Command: %s", shlex.join(["genoscan", *sys.argv[1:]]))
    if merge:
        log.debug("Shards' command: %s", shlex.join(["genoscan", *merge.shards.header["arguments"]]))
    log.debug("Folder: %s", Path.cwd())
    log.debug("Started: %s", time.strftime("%Y-%m-%d %H:%M:%S %z"))
    log.info("Threads: %d. Memory: %s MiB. Seed: %d.", threads, f"{memory // MIB:,}", options["seed"])
    try:
        log_file = outputs.open(f"{schedule.stem}.log") if keeps_log else None
        with ExitStack() as stack:
            job = schedule.start(stack)
            runtime = Runtime(threads=threads, memory=memory, progress=show_progress, held=resident_memory, job=job)
            with suppress(Unfinished):
                yield Run(options, runtime, outputs)
            if not schedule.gives_results:
                outputs.discard(keep=log_file)
            schedule.finish(runtime)
            log.info("Finished in %s.", duration(time.monotonic() - started))
            written = outputs.paths
            if log_file:
                log.debug("Files: %s", ", ".join(map(str, written)))
                log_file.write(record.getvalue().encode())
            outputs.publish()
            schedule.clean_up()
        if keeps_log:
            outputs.remove(f"{schedule.stem}.failed.log")
            log.info("Wrote %s.", ", ".join(map(str, written)))
    except BrokenPipeError:
        # The reader has what it wanted. This keeps Python from trying to flush the rest.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except BaseException as error:
        outputs.discard()
        log.error("%s", str(error) or type(error).__name__)
        # It has its own name, so that an earlier run's results keep their log.
        with suppress(OSError, InputError):
            if keeps_log:
                outputs.open(f"{schedule.stem}.failed.log").write(record.getvalue().encode())
                outputs.publish()
        raise
    finally:
        outputs.discard()
        log.handlers.clear()


def _input_files(options: Options) -> list[Path]:
    """In order of the options' names. Click has them as they were typed, which must not tell two runs apart."""
    given = [(name, one) for name in sorted(options) for one in as_several(options[name])]
    files = [one for _, one in given if isinstance(one, Path)]
    if prefixes := [one for name, one in given if name.endswith("bfile")]:
        from genoscan.io.bed import fileset_paths

        files += [path for prefix in prefixes for path in fileset_paths(prefix)]
    return files


def _start_log() -> StringIO:
    record = StringIO()
    log.setLevel(logging.DEBUG)
    for handler in (logging.StreamHandler(record), StderrHandler()):
        handler.setFormatter(LineFormatter())
        log.addHandler(handler)
    return record
