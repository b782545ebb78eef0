import os
import shlex
from pathlib import Path

import polars as pl

from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, measure, run_once

# A built copy of PennCNV's source tree.
PENNCNV = os.environ.get("GENOSCAN_PENNCNV")
PEER_SAMPLES = 2 * THREADS


def penncnv_seconds(folder, samples):
    """A process per thread, each on two samples. It calls one at a time, so its time grows with their number."""

    def seconds(count):
        home, processes = Path(PENNCNV).absolute(), []
        for process in range(THREADS):
            files = [f"{folder}/signals/s.S{number + 1}.signal.tsv" for number in range(process, count, THREADS)]
            model = ["-hmm", f"{home}/lib/hhall.hmm", "-pfb", f"{folder}/s.pfb"]
            processes.append(shlex.join(["perl", f"{home}/detect_cnv.pl", "-test", *model, *files]))
        return run_once(shlex.join(["sh", "-c", " & ".join(processes) + " && wait"])).seconds

    markers = pl.read_csv(FOLDER / folder / "s.markers.tsv", separator="\t", infer_schema=False)
    markers.drop("GC").write_csv(FOLDER / folder / "s.pfb", separator="\t")
    one, two = seconds(THREADS), seconds(PEER_SAMPLES)
    return one + (two - one) * (samples / THREADS - 1)


def run_detect(samples, markers, target=""):
    folder = f"cnv_n{samples}_m{markers}"
    if not (signals := FOLDER / folder / "signals").exists():
        size = f"--samples {samples} --markers {markers} --chromosomes 22 --variants 25"
        run_once(f"{GENOSCAN} simulate cnv {size} --split --out {folder}/s")
        signals.mkdir()
        for path in list(signals.parent.glob("*.signal.tsv")):
            path.rename(signals / path.name)
    own = measure(f"{GENOSCAN} cnv detect --signal {folder}/signals --threads {THREADS} --out out")
    peer = ratio = ""
    if PENNCNV:
        seconds = penncnv_seconds(folder, samples)
        peer, ratio = f"PennCNV {seconds:.0f} s, from {PEER_SAMPLES} samples", f"{seconds / own.seconds:.1f}x"
    work = f"CNV calls, {samples:,} x {markers:,} from text"
    print(f"| {work} | {own.seconds:.2f} s | {own.peak_mib:.0f} MiB | {peer} | | {ratio} | {target} |", flush=True)


@benchmark
def cnv_detect():
    run_detect(200, 500_000, target="1 min, 2 GB")
