"""Batch correction on simulated arrays, when every case is in one batch and every control in the other."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.array_support import agreement
from tests.support import genoscan, read_result

DESIGN = ("--variants", 3000, "--rare-cnvs", 0, "--common-cnvs", 0, "--monomorphic", 0.1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batches")
    confounded = ("--batches", 2, "--confounding", 1, "--batch-effect", 0.15)
    genoscan("simulate", "arrays", *DESIGN, "--samples", 400, *confounded, "--out", folder / "study")
    genoscan("simulate", "arrays", *DESIGN, "--samples", 60, "--seed", 2, "--out", folder / "known")
    known = ("--summary", folder / "known.summary.txt", "--truth", folder / "known.truth.tsv")
    genoscan("call", "train", *known, "--out", folder / "chip")
    return folder


def outcome(folder, *options):
    study = [part for name in ("markers", "samples") for part in (f"--{name}", folder / f"study.{name}.tsv")]
    out = ("--out", folder / "run")
    genoscan("call", "--summary", folder / "study.summary.txt", *study, *options, "--write", "calls,bed", *out)
    genoscan("assoc", "--bfile", folder / "run", "--pheno", folder / "study.samples.tsv", "--pheno-name", "CC", *out)
    calls, truth = (read_result(folder / name)[:, 1:].to_numpy() for name in ("run.calls.tsv", "study.truth.tsv"))
    rare = np.abs(truth.mean(axis=1) - 1) > 0.9
    p = read_result(folder / "run.CC.assoc.tsv").filter(pl.col("P").is_not_null())["P"].to_numpy()
    accuracy, rate = agreement(calls, truth)
    found = {
        "accuracy": accuracy,
        "rate": rate,
        "rare errors": ((calls != truth) & (calls >= 0))[rare].sum(),
        "hits": (p < 0.05 / len(p)).sum(),
        "lambda": stats.chi2.isf(np.median(p), 1) / stats.chi2.median(1),
    }
    print(*options[::2], {name: round(float(value), 5) for name, value in found.items()})
    return found


@pytest.mark.parametrize("trained", [False, True])
def test_a_confounded_batch_gives_no_false_associations(folder, trained):
    model = ("--model", folder / "chip.model.npz") if trained else ()
    plain, corrected = outcome(folder, *model, "--no-batch-correction"), outcome(folder, *model)
    assert corrected["accuracy"] > 0.999
    assert corrected["rate"] > plain["rate"]
    assert corrected["rare errors"] <= plain["rare errors"]
    assert corrected["hits"] == 0
    assert 0.85 < corrected["lambda"] < 1.15
