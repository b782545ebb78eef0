"""Running the real command and its peers, and making small cohorts."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.assoc import associate
from genoscan.analyses.epistasis import scan_pairs
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Covariate, Trait
from genoscan.io.bed import write_fileset
from genoscan.io.outputs import Outputs

TESTDATA = Path(__file__).parent.parent / "testdata"
COHORT = TESTDATA / "cohort"
COMMAND = [sys.executable, "-m", "genoscan"]
TEXT_COLUMNS = ("CHROM", "#CHROM", "CHROM1", "CHROM2", "ID", "ID1", "ID2", "FID", "IID", "NOTE")


def genoscan(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def error_of(*arguments, **options):
    """The one error line of a run that must stop on bad input."""
    done = genoscan(*arguments, status=2, **options)
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error:")]
    assert len(errors) == 1
    assert not done.stdout
    return errors[0]


def peer(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def read_result(path):
    text = dict.fromkeys(TEXT_COLUMNS, pl.String)
    return pl.read_csv(path, separator="\t", null_values=["NA", "nan"], schema_overrides=text, infer_schema_length=None)


def random_genotypes(random, variants, samples, *, frequency=(0.05, 0.95), missing=0.0):
    counts = random.binomial(2, random.uniform(*frequency, (variants, 1)), (variants, samples)).astype(float)
    counts[random.random(counts.shape) < missing] = np.nan
    return counts


def variant_table(chromosomes):
    numbers = np.arange(1, len(chromosomes) + 1)
    table = pl.DataFrame({"CHROM": chromosomes, "POS": numbers, "ID": [f"v{n}" for n in numbers]})
    return table.with_columns(REF=pl.lit("A"), ALT=pl.lit("G"))


def save_fileset(prefix, counts, trait, **description):
    source = ArrayGenotypes(counts, **description)
    everything = np.arange(len(counts))
    outputs = Outputs(str(prefix))
    write_fileset(outputs, source.samples, pl.Series(trait), [(source.variants(everything), source.read(everything))])
    outputs.publish()
    return prefix


def run_assoc(counts, values, covariates=(), *, binary=False, runtime=None, **description):
    cohort = Cohort(ArrayGenotypes(counts, **description))
    columns = [Covariate(f"c{n}", column) for n, column in enumerate(covariates)]
    blocks = associate(cohort, [Trait("y", values, binary)], covariates=columns, runtime=runtime)
    return pl.concat(block["y"] for block in blocks)


def run_scan(counts, status, threshold, *, runtime=None, **description):
    cohort = Cohort(ArrayGenotypes(counts, **description))
    return pl.concat(scan_pairs(cohort, Trait("y", status, True), p_threshold=threshold, runtime=runtime))
