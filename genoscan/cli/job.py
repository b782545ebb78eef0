"""From the options that say how a command is run, to the job that runs it so."""

import importlib.util
import shutil
import sys
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from genoscan import __version__
from genoscan.cli.options import HOW_TO_RUN, Options, as_several
from genoscan.errors import InputError
from genoscan.io.journal import Checkpoint
from genoscan.io.outputs import Outputs
from genoscan.io.shards import Shards, difference, file_stamps, shard_stem
from genoscan.io.spool import Spool
from genoscan.runtime.estimate import DryRun
from genoscan.runtime.executor import Job, Runtime
from genoscan.runtime.jobs import Compute, Shard, StoredJob, in_threads
from genoscan.runtime.log import counted, log

_SUBMITTERS = {"slurm": "sbatch", "pbs": "qsub", "sge": "qsub", "lsf": "bsub"}


class Schedule:
    """One run's job, and the files that it keeps beside the results. `stem` starts the names of those and the log."""

    def __init__(self, command: str, options: Options, outputs: Outputs, merged: Shards | None) -> None:
        self._options, self._outputs, self._merged = options, outputs, merged
        self._shard = Shard(*options["parallel"]) if options.get("parallel") else None
        self._checkpoint: Checkpoint | None = None
        self._input_times = self._modified()
        self.stem = shard_stem(command, self._shard) if self._shard else f".{command}"
        self._job: Job | None = None

    @property
    def gives_results(self) -> bool:
        return not (self._shard or isinstance(self._job, DryRun))

    def start(self, stack: ExitStack) -> Job | None:
        options, shard, outputs = self._options, self._shard, self._outputs
        if "parallel" not in options:
            return None
        _check(options, shard, outputs)
        if options["dry_run"]:
            self._job = DryRun()
        elif self._merged:
            if cause := difference(self._merged.header["identity"], self._header()["identity"]):
                raise InputError(f"The inputs have changed since the shards ran, in {cause}. Run the shards again.")
            log.info("Merging %s.", counted(self._merged.count, "shard"))
            self._job = StoredJob(self._merged)
        else:
            compute = _remote(options, outputs, stack) if options["scheduler"] or options["cluster"] else in_threads
            if not (outputs.streaming or outputs.reads_a_stream):
                path = outputs.check(f"{self.stem}.checkpoint")
                self._checkpoint = Checkpoint(path, self._header, outputs.token, required=bool(shard))
                stack.callback(self._checkpoint.close)
            self._job = StoredJob(self._checkpoint, compute, shard)
        return self._job

    def finish(self, runtime: Runtime) -> None:
        """Called when the work is done, before the log is written."""
        if isinstance(self._job, DryRun):
            self._job.report(runtime)
        elif self._shard and self._checkpoint:
            self._checkpoint.finish_as(path := self._outputs.check(f"{self.stem}.shard"))
            log.info("Wrote %s. When all %d are done, run genoscan merge.", path, self._shard.count)

    def clean_up(self) -> None:
        if self._checkpoint:
            self._checkpoint.remove()

    def _modified(self) -> list[int]:
        return [path.stat().st_mtime_ns for path in self._outputs.inputs if path.is_file()]

    def _header(self) -> dict[str, Any]:
        context = click.get_current_context()
        names = {option.name: option.opts[0] for option in context.command.params}
        options = {
            names[name]: _setting(name, value) for name, value in context.params.items() if name not in HOW_TO_RUN
        }
        identity: dict[str, Any] = {
            "version": __version__,
            "command": context.command_path,
            "options": options,
            "files": file_stamps(self._outputs.inputs),
        }
        # The files are stamped after they were read. If one changed in between, nothing may match this run.
        if self._modified() != self._input_times:
            identity["files"] = [["a file that changed during a run", self._outputs.token]]
        shard = self._shard and [self._shard.number, self._shard.count]
        return {"identity": identity, "shard": shard, "arguments": sys.argv[1:], "folder": str(Path.cwd())}


def _setting(name: str, value: Any) -> str:
    """Files are known by their names and contents, wherever a job found them."""
    is_file = name.endswith("bfile") or isinstance(next(iter(as_several(value)), None), Path)
    return repr([Path(one).name for one in as_several(value)] if is_file else value)


def _check(options: Options, shard: Shard | None, outputs: Outputs) -> None:
    if options["dry_run"] and outputs.streaming:
        raise InputError("--dry-run writes no table, so leave out --out -.")
    if options["scheduler"] and options["cluster"]:
        raise InputError("Give either --scheduler, for a running cluster, or --cluster, to start one.")
    if shard and shard.number > shard.count:
        raise InputError(f"--parallel {shard.number} {shard.count}: the shard's number runs from 1 to their count.")
    if shard and (outputs.streaming or outputs.reads_a_stream):
        raise InputError("--parallel needs files that genoscan merge can read again, not a pipe or '-'.")
    if options["cluster"] and not shutil.which(program := _SUBMITTERS[options["cluster"]]):
        raise InputError(f"--cluster {options['cluster']} needs {program}. Run this where jobs are submitted.")


def _remote(options: Options, outputs: Outputs, stack: ExitStack) -> Compute:
    if not importlib.util.find_spec("dask_jobqueue" if options["cluster"] else "distributed"):
        raise InputError("Dask is not installed. Install genoscan with its extra: pip install 'genoscan[cluster]'.")
    from genoscan.cli.cluster import connect
    from genoscan.runtime.dask_workers import DaskWorkers

    stack.enter_context(Spool.shared(outputs.scratch_path))
    client = cache(partial(connect, options, stack))
    # A wrong address shows at once. Jobs are submitted only when there is work for them.
    if options["scheduler"]:
        client()
    return DaskWorkers(client)
