"""The frame around every command: its resources, its log, and its output files."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from genoscan import __version__
from genoscan.cli.options import Options, as_several
from genoscan.cli.terminal import LineFormatter, StderrHandler, show_progress
from genoscan.errors import InputError
from genoscan.runtime.budget import MIB, allocated_memory, allocated_threads
from genoscan.runtime.log import duration, log

if TYPE_CHECKING:
    from genoscan.io.outputs import Outputs
    from genoscan.runtime.executor import Runtime


@dataclass(frozen=True)
class Run:
    options: Options
    runtime: "Runtime"
    outputs: "Outputs"


@contextmanager
def start_run(command: str, options: Options) -> Iterator[Run]:
    """Enter this before importing numpy or polars, which size their thread pools as they load."""
    started = time.monotonic()
    threads = options["threads"] or allocated_threads()
    os.environ.update(POLARS_MAX_THREADS=str(threads), OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    from genoscan.io.bed import fileset_paths
    from genoscan.io.outputs import Outputs
    from genoscan.runtime.executor import Runtime

    memory = options["memory"] * MIB if options["memory"] else allocated_memory()
    inputs = [one for value in options.values() for one in as_several(value) if isinstance(one, Path)]
    prefixes = [one for name, value in options.items() if name.endswith("bfile") for one in as_several(value)]
    outputs = Outputs(options["out"], inputs + [path for prefix in prefixes for path in fileset_paths(prefix)])
    record = _start_log()
    log.info("genoscan %s", __version__)
    log.debug("Command: %s", shlex.join(["genoscan", *sys.argv[1:]]))
    log.debug("Folder: %s", Path.cwd())
    log.debug("Started: %s", time.strftime("%Y-%m-%d %H:%M:%S %z"))
    log.info("Threads: %d. Memory: %s MiB. Seed: %d.", threads, f"{memory // MIB:,}", options["seed"])
    try:
        log_file = None if outputs.streaming else outputs.open(f".{command}.log")
        yield Run(options, Runtime(threads=threads, memory=memory, progress=show_progress), outputs)
        log.info("Finished in %s.", duration(time.monotonic() - started))
        written = outputs.paths
        if log_file:
            log.debug("Files: %s", ", ".join(map(str, written)))
            log_file.write(record.getvalue().encode())
        outputs.publish()
        outputs.remove(f".{command}.failed.log")
        if written:
            log.info("Wrote %s.", ", ".join(map(str, written)))
    except BrokenPipeError:
        # The reader has what it wanted. This keeps Python from trying to flush the rest.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except BaseException as error:
        outputs.discard()
        log.error("%s", str(error) or type(error).__name__)
        # It has its own name, so that an earlier run's results keep their log.
        with suppress(OSError, InputError):
            outputs.open(f".{command}.failed.log").write(record.getvalue().encode())
            outputs.publish()
        raise
    finally:
        outputs.discard()
        log.handlers.clear()


def _start_log() -> StringIO:
    record = StringIO()
    log.setLevel(logging.DEBUG)
    for handler in (logging.StreamHandler(record), StderrHandler()):
        handler.setFormatter(LineFormatter())
        log.addHandler(handler)
    return record
