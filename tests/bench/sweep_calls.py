"""Times one verb's Python call on arrays in memory, after a warm-up: `sweep_calls.py VERB THREADS OUT PREFIX...`."""

import json
import re
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from genoscan import api
from genoscan.data.genotypes import unpack

INT8_COUNTS = np.array([2, -1, 1, 0], np.int8)


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA")


def genotype_call(verb, prefix):
    """The genotypes are int8 with a row per sample, so the time includes checking and packing them."""
    cohort = api.read_bfile(prefix)
    counts = np.empty((len(cohort.samples), cohort.variant_count), np.int8)
    for block in cohort.blocks():
        columns = slice(block.indices[0], block.indices[-1] + 1)
        counts[:, columns] = unpack(cohort.read(block.indices), INT8_COUNTS)[:, : len(counts)].T
    sites, traits = cohort.variants(np.arange(cohort.variant_count)), table(f"{prefix}.pheno.tsv")
    covariates = table(f"{prefix}.covar.tsv").select("^COV.*$")
    match verb:
        case "assoc":
            analyse = partial(api.assoc, trait=traits["CC"], covariates=covariates)
        case "epistasis scan" | "epistasis select":
            analyse = partial(getattr(api, verb.replace(" ", "_")), trait=traits["CC"])
        case "epistasis forward":
            analyse = partial(api.epistasis_forward, trait=traits["QT"])
        case "rarevar test" | "rarevar tree":
            inputs = {"trait": traits["CC"], "sets": api.read_genes(f"{prefix}.genes.txt"), "covariates": covariates}
            analyse = partial(getattr(api, verb.replace(" ", "_")), **inputs)
        case "comorbid":
            settings = api.ComorbidSettings(permutations=100)
            analyse = partial(api.comorbid, traits=traits.select("D1", "D2").to_dict(), settings=settings)
        case "qc":
            checks = api.Checks(indep_pairwise=api.Pruning(50, 5, 0.2), pca=4)
            analyse = partial(api.qc, filters=api.Filters(geno=0.1, hwe=1e-6), checks=checks, status=traits["CC"])
    return lambda runtime: analyse(api.from_numpy(counts, variants=sites), runtime=runtime)


def prepared_call(verb, prefix):
    match verb:
        case "call genotypes" | "call train":
            files = api.read_summary(f"{prefix}.summary.txt", markers=f"{prefix}.markers.tsv")
            signals = files.read(np.arange(files.markers.height))
            source = api.ArrayIntensities(signals, markers=files.markers, sample_ids=files.sample_ids)
            if verb == "call genotypes":
                return partial(api.call_genotypes, source)
            return partial(api.train_model, source, table(f"{prefix}.truth.tsv").drop("ID").cast(pl.Int8).to_numpy())
        case "cnv detect":
            files = api.read_signals(*sorted(Path().glob(f"{prefix}.*.signal.tsv")))
            lrr, baf = np.empty((2, len(files.ids), files.markers.height), np.float32)
            for sample in range(len(lrr)):
                signal = files.read(sample)
                lrr[sample], baf[sample] = signal.lrr, signal.baf
            return partial(api.cnv_detect, api.ArraySignals(files.markers, files.ids, lrr, baf))
        case "cnv assoc":
            people, method = table(f"{prefix}.tsv"), api.CnvMethod(zero_thresholds=(0.1,))
            signals = people.select("^CNV.*$").to_numpy()
            return partial(api.cnv_assoc, signals, people["CC"], covariates=people.select("AGE"), method=method)
        case "deg":
            values, groups = table(f"{prefix}.tsv")[:, 1:].to_numpy(), table(f"{prefix}.samples.tsv")["group"]
            return partial(api.deg, values, groups, contrast=("B", "A"))
    return genotype_call(verb, prefix)


def peak_mib():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(call, runtime):
    """Seconds, and the memory that the call adds to its inputs'."""
    # This starts the peak afresh.
    Path("/proc/self/clear_refs").write_text("5")
    held, start = peak_mib(), time.perf_counter()
    call(runtime=runtime)
    return time.perf_counter() - start, max(peak_mib() - held, 0)


if __name__ == "__main__":
    verb, threads, out, *prefixes = sys.argv[1:]
    runtime = api.Runtime(threads=int(threads))
    timings = [timed(prepared_call(verb, prefix), runtime) for prefix in (prefixes[0], *prefixes)]
    Path(out).write_text(json.dumps(timings[1:]))
