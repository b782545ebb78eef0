"""`genoscan epistasis forward`, and its model file."""

import io
import json

import numpy as np
import polars as pl
import pytest

from genoscan.data.forward_model import ExposureSplit, ForwardModel, VariantSplit
from genoscan.errors import InputError
from genoscan.io.forward_model import read_model, write_model
from tests.support import error_of, genoscan, random_genotypes, read_result, save_fileset


def save_cohort(prefix, seed):
    random = np.random.default_rng(seed)
    counts, site = random_genotypes(random, 6, 500, frequency=(0.3, 0.3), missing=0.01), random.integers(1, 5, 500)
    values = (1 + (counts[2] > 0)) * (1 + (site == 2)) + random.normal(size=500)
    table = {"IID": [f"s{n + 1}" for n in range(500)], "y": values, "site": site, "age": random.normal(50, 9, 500)}
    pl.DataFrame(table).write_csv(path := prefix.with_suffix(".csv"))
    save_fileset(prefix, counts, ["-9"] * 500)
    traits = ["--pheno", path, "--pheno-name", "y", "--covar-name", "age"]
    return ["epistasis", "forward", "--bfile", prefix, *traits, "--exposure", path, "--perm", 99, "--out", prefix]


def test_a_model_is_found_saved_and_replicated(tmp_path):
    done = genoscan(*save_cohort(tmp_path / "a", 1), "--exposure-name", "site", "--unbinned", "site")
    assert "no evidence of interaction" in done.stderr
    steps, test = (read_result(tmp_path / f"a.y.forward{part}.tsv") for part in ("", "-test"))
    assert steps.columns[:5] == ["STEP", "ID", "SPLIT", "U", "SELECTED"]
    assert set(steps.filter(SELECTED=1).select("ID", "SPLIT").rows()) == {("v3", "A/A"), ("site", "2")}
    assert test.row(0)[0] == test["P"].item() == 0.01 and not {"P_NOMINAL", "P_INTERACTION"} & set(test.columns)

    second = [*save_cohort(tmp_path / "b", 2), "--replicate", tmp_path / "a.y.forward-model.json"]
    assert "search used" in error_of(*second)
    assert not list(tmp_path.glob("b.y.*"))
    assert "would replace" in error_of(*second, "--ids-reused", "--out", tmp_path / "a")
    assert "are unused" in genoscan(*second, "--ids-reused", "--exposure-name", "age").stderr
    test, groups = (read_result(tmp_path / f"b.y.forward-{part}.tsv") for part in ("test", "groups"))
    assert test["P"].item() == 0.01 and test["P_NOMINAL"].item() < 1e-20 and test["P_INTERACTION"].item() < 1e-3
    np.testing.assert_allclose(groups["MEAN_ADJ"], groups["MEAN_MODEL"], atol=0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--paper", "--replicate", __file__], "--paper shapes a search"),
        (["--ids-reused"], "--ids-reused needs --replicate"),
        ([], "y is both a trait and an exposure"),
    ],
)
def test_wrong_usage(tmp_path, arguments, message):
    assert message in error_of(*save_cohort(tmp_path / "a", 1), *arguments)


SPLITS = (VariantSplit("rs1", 0, "1", 5, "A", "G", 0.25), ExposureSplit("größe", 1, ("low", "high"), (0.1,)))
MODEL = ForwardModel("y", ("age",), SPLITS, (0.1, None, 1 / 3, 2.0), ("00ff",))


def saved(tmp_path, edit):
    write_model(file := io.BytesIO(), MODEL)
    (path := tmp_path / "model.json").write_text(edit(file.getvalue().decode()))
    return path


def test_a_model_survives_its_file(tmp_path):
    assert read_model(saved(tmp_path, str)) == MODEL


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:90], r"line \d+: this is not JSON"),
        (lambda text: json.dumps([text]), "not a forward model"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "format version 2"),
        (lambda text: text.replace('"level": 0', '"level": 3'), "do not fit together"),
        (lambda text: text.replace("null,", ""), "do not fit together"),
        (lambda text: text.replace("0.25", "NaN"), "alt_frequency has the wrong form"),
        (lambda text: text.replace('"ref"', '"a1"'), "splits has the wrong form"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        read_model(saved(tmp_path, edit))
