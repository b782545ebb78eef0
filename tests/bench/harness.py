"""Times whole processes, and prints them side by side."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

FOLDER = Path(os.environ.get("GENOSCAN_BENCH_DIR", "build/bench")).absolute()
THREADS = int(os.environ.get("GENOSCAN_BENCH_THREADS", "2"))
GENOSCAN = shlex.quote(str(Path(sys.executable).with_name("genoscan")))
# Without this, OpenBLAS's threads compete with PLINK's own and make it several times slower.
ENVIRONMENT = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
BENCHMARKS = {}


@dataclass
class Timing:
    seconds: float
    peak_mib: float


def benchmark(function):
    BENCHMARKS[function.__name__] = function
    return function


def run_once(command):
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile() as messages:
        start = time.perf_counter()
        process = subprocess.Popen(shlex.split(command), cwd=FOLDER, env=ENVIRONMENT, stdout=messages, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            messages.seek(0)
            sys.exit(f"{command}\n{messages.read().decode(errors='replace')[-2000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024)


@cache
def measure(command):
    """The median of three runs, or a single run if that takes over 5 s."""
    runs = [run_once(command)]
    if runs[0].seconds <= 5:
        runs += [run_once(command), run_once(command)]
    return Timing(statistics.median(run.seconds for run in runs), max(run.peak_mib for run in runs))


def cohort(samples, variants, missing=0.01, options=""):
    """The prefix of a simulated cohort with ten covariates, which is made once."""
    prefix = f"n{samples}_m{variants}_miss{missing}{options.replace(' ', '')}"
    if not (FOLDER / f"{prefix}.bed").exists():
        size = f"--samples {samples} --variants {variants} --missing-rate {missing}"
        run_once(f"{GENOSCAN} simulate {size} --covariates 10 {options} --out {prefix}")
    return prefix


def compare(work, ours, peer=None, target=""):
    """Print a row for genoscan's arguments `ours`, beside the peer's whole command if there is one."""
    own = measure(f"{GENOSCAN} {ours}")
    cells = [work, f"{own.seconds:.2f} s", f"{own.peak_mib:.0f} MiB", "", "", "", target]
    if peer:
        other = measure(peer)
        name = Path(peer.split()[0]).name
        cells[3:6] = (
            f"{name} {other.seconds:.2f} s",
            f"{other.peak_mib:.0f} MiB",
            f"{other.seconds / own.seconds:.1f}x",
        )
    print("| " + " | ".join(cells) + " |", flush=True)
