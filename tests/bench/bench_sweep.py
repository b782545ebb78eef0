"""Every command and verb on a small input, a usual one and one ten times larger, which no other benchmark uses."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.bench.harness import FOLDER, GENOSCAN, THREADS, benchmark, run_once

SEED = 8191


@dataclass(frozen=True)
class Data:
    """Arguments of `genoscan simulate` for n samples and m `unit`, and three pairs of those."""

    name: str
    simulate: str
    unit: str
    shapes: tuple[tuple[int, int], ...]

    def arguments(self, n, m):
        return f"simulate {self.simulate.format(n=n, m=m, variants=30 * m)} --seed {SEED}"

    def prefix(self, n, m):
        prefix = f"sweep/{self.name}_n{n}_m{m}"
        if not (FOLDER / f"{prefix}.simulate.log").exists():
            run_once(f"{GENOSCAN} {self.arguments(n, m)} --out {prefix}")
        return prefix

    def __str__(self):
        return " / ".join(f"{n:,} x {m:,}" for n, m in self.shapes) + f" {self.unit}"


SIZE = "--samples {n} --variants {m}"
COHORT = f"cohort {SIZE} --covariates 4 --missing-rate 0.005"
EXOME = "exome --samples {n} --genes {m} --variants {variants} --covariates 4"
GENOME = Data("cohort", COHORT, "variants", ((700, 1500), (3000, 9000), (3000, 90_000)))
PAIRS = Data("cohort", COHORT, "variants", ((700, 1500), (1300, 6000), (13_000, 6000)))
PANEL = Data("cohort", COHORT, "variants", ((700, 210), (1700, 450), (1700, 4500)))
GENES = Data("exome", EXOME, "genes", ((900, 30), (6000, 300), (6000, 3000)))
PATHWAY = Data("exome", EXOME, "genes", ((500, 24), (1800, 32), (1800, 320)))
DISEASES = Data("diseases", f"comorbid {SIZE}", "variants", ((600, 150), (1600, 160), (1600, 1600)))
ARRAYS = Data("arrays", f"arrays {SIZE}", "SNPs", ((70, 800), (110, 2400), (110, 24_000)))
SIGNALS = Data("cnv", "cnv --samples {n} --markers {m} --split", "markers", ((12, 9000), (14, 60_000), (140, 60_000)))
REGIONS = Data("mlpa", "mlpa --samples {n} --regions {m}", "regions", ((500, 4), (1400, 50), (1400, 500)))
EXPRESSION = Data(
    "expression",
    "expression --format matrix --samples {n} --genes {m}",
    "genes",
    ((8, 3000), (44, 22_000), (440, 22_000)),
)

SETS = "--bfile {p} --genes {p}.genes.txt --covar {p}.covar.tsv"
SUMMARIES = "--summary {p}.summary.txt --markers {p}.markers.tsv"
# Each verb's data, and its options for the prefix p. `report` reads what `assoc` has written.
VERBS = {
    "assoc": (GENOME, "--bfile {p} --covar {p}.covar.tsv"),
    "epistasis scan": (PAIRS, "--bfile {p}"),
    "epistasis select": (PAIRS, "--bfile {p}"),
    "epistasis forward": (PANEL, "--bfile {p} --pheno {p}.pheno.tsv --pheno-name QT"),
    "rarevar test": (GENES, SETS),
    "rarevar tree": (PATHWAY, SETS),
    "comorbid": (DISEASES, "--bfile {p} --pheno {p}.pheno.tsv --pheno-name D1,D2 --perm 100"),
    "call genotypes": (ARRAYS, SUMMARIES),
    "call train": (ARRAYS, SUMMARIES + " --truth {p}.truth.tsv"),
    "cnv detect": (SIGNALS, "--signal {signals}"),
    "cnv assoc": (REGIONS, "--table {p}.tsv --pheno-name CC --covar-name AGE --zero-threshold 0.1"),
    "deg": (EXPRESSION, "--expr {p}.tsv --samples {p}.samples.tsv --contrast group B A"),
    "qc": (GENOME, "--bfile {p} --geno 0.1 --hwe 1e-6 --indep-pairwise 50 5 0.2 --pca 4 --make-bed"),
    "simulate": (GENOME, ""),
    "merge": (GENOME, "--bfile {p} --pheno {p}.pheno.tsv --pheno-name QT"),
    "report": (GENOME, ""),
}
WITHOUT_CALL = ("simulate", "merge", "report")


def command_line(verb, n, m):
    """The command to time, once what it reads is in place."""
    data, options = VERBS[verb]
    prefix = data.prefix(n, m)
    signals = shlex.join(map(str, sorted(FOLDER.glob(f"{prefix}.*.signal.tsv"))))
    options, out = options.format(p=prefix, signals=signals), f"sweep/{verb.replace(' ', '-')}_{n}_{m}"
    match verb:
        case "simulate":
            return f"{GENOSCAN} {data.arguments(n, m)} --threads {THREADS} --out {out}"
        case "merge":
            for shard in (1, 2):
                run_once(f"{GENOSCAN} assoc {options} --parallel {shard} 2 --threads {THREADS} --out {out}")
            return f"{GENOSCAN} merge {out} --threads {THREADS}"
        case "report":
            return f"{GENOSCAN} report sweep/assoc_{n}_{m} --threads {THREADS}"
    return f"{GENOSCAN} {verb} {options} --threads {THREADS} --out {out}"


def time_calls(verb):
    """Seconds and added MiB for each size, from one process."""
    data, script = VERBS[verb][0], Path(__file__).with_name("sweep_calls.py")
    prefixes = [data.prefix(*shape) for shape in data.shapes]
    run_once(shlex.join([sys.executable, str(script), verb, str(THREADS), "sweep/calls.json", *prefixes]))
    return json.loads((FOLDER / "sweep/calls.json").read_text())


def cells(timings):
    seconds, memory = zip(*timings, strict=True)
    return [" / ".join(f"{one:.2f}" for one in seconds), " / ".join(f"{one:.0f}" for one in memory)]


@benchmark
def sweep():
    print("\nOne run each: small / usual / large. A call's memory is what it adds to the arrays that it is given.\n")
    print("| Command | Samples x size | Command line, s | Peak MiB | Python call, s | Added MiB |\n" + "|---" * 6 + "|")
    for verb, (data, _) in VERBS.items():
        # This compiles any kernel that is not cached yet.
        run_once(command_line(verb, *data.shapes[0]))
        runs = [run_once(command_line(verb, *shape)) for shape in data.shapes]
        calls = ["", ""] if verb in WITHOUT_CALL else cells(time_calls(verb))
        row = [f"`{verb}`", str(data), *cells((run.seconds, run.peak_mib) for run in runs), *calls]
        print("| " + " | ".join(row) + " |", flush=True)
