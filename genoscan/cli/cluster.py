"""Connects to a Dask scheduler, or starts one whose workers are batch jobs."""

import logging
import shlex
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Status

from genoscan.cli.options import Options
from genoscan.errors import InputError
from genoscan.runtime.log import counted, log

_CONNECT_SECONDS = 15
# Dask always listens for HTTP. This leaves it on loopback, with nothing to serve.
_NO_PAGES = "127.0.0.1:0"


def connect(options: Options, stack: ExitStack) -> Client:
    """`stack` ends the connection, and any cluster that was started."""
    stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
    # Failures reach the user as one line, not as the tracebacks that Dask's event loop logs.
    for name in ("tornado.application", "distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if options["cluster"]:
        return _client(_start_cluster(options, stack), stack)
    try:
        return _client(options["scheduler"], stack)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {options['scheduler']}: {error}.") from None


def _client(scheduler: Any, stack: ExitStack) -> Client:
    client: Client = stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
    return client


def _start_cluster(options: Options, stack: ExitStack) -> Any:
    import dask_jobqueue

    # Only this user can enter it. Job scripts hold its name unquoted, so that is relative, and of plain characters.
    private = Path(
        stack.enter_context(tempfile.TemporaryDirectory(prefix=".genoscan-", dir=".", ignore_cleanup_errors=True))
    ).name
    stack.enter_context(dask.config.set({"distributed.scheduler.http.routes": []}))
    threads, kind = options["job_threads"], options["cluster"]
    settings = dask.config.get(f"jobqueue.{kind}")
    logs = settings.get("log-directory") or private
    prologue = [
        f"cd {shlex.quote(str(Path.cwd()))}",
        f"export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]' OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS={threads}",
    ]
    cluster = getattr(dask_jobqueue, f"{kind.upper()}Cluster")(
        cores=threads,
        processes=1,
        memory=f"{options['job_memory']} MiB",
        queue=options["queue"],
        walltime=options["walltime"],
        python=shlex.quote(sys.executable),
        security=True,
        silence_logs=False,
        shared_temp_directory=private,
        log_directory=logs,
        job_script_prologue=[*(settings.get("job-script-prologue") or []), *prologue],
        worker_extra_args=[
            *(settings.get("worker-extra-args") or []),
            "--no-dashboard",
            "--dashboard-address",
            _NO_PAGES,
        ],
        scheduler_options=(settings.get("scheduler-options") or {})
        | {"dashboard": False, "dashboard_address": _NO_PAGES},
    )
    stack.enter_context(cluster)
    _submit(cluster, options["jobs"])
    # Jobs that reach their time limit are replaced.
    cluster.adapt(minimum_jobs=options["jobs"], maximum_jobs=options["jobs"])
    log.info(
        "Submitted %s to %s. The scheduler is at %s.", counted(options["jobs"], "job"), kind, cluster.scheduler_address
    )
    log.info("Workers write their logs in %s.", logs)
    return cluster


def _submit(cluster: Any, jobs: int) -> None:
    """Dask only logs a refusal, and would wait for ever."""
    cluster.scale(jobs=jobs)
    with suppress(RuntimeError):
        cluster.sync(cluster._correct_state)
    refused = [job for job in cluster.workers.values() if not job.job_id]
    for job in refused:
        job.status = Status.failed
    try:
        for job in refused:
            cluster.sync(job.start)
    except RuntimeError as error:
        cause = " ".join(str(error).rpartition("stderr:")[2].split())
        raise InputError(f"Cannot submit a job: {cause}. Check --queue, --job-threads and --job-memory.") from None
