"""The commands that users are shown must run as printed."""

import re
import shutil

import polars as pl
import pytest

from genoscan.cli.main import genoscan
from tests.documents import ROOT, help_examples, page_commands, run_in_shell
from tests.study import TUTORIAL, find_planted
from tests.support import TESTDATA, read_result

EXAMPLES = help_examples(genoscan)
# A group shows the example of its default verb, which need not run twice.
DISTINCT_EXAMPLES = {tuple(lines): name for name, lines in EXAMPLES.items() if lines}


def run_beside_testdata(lines, folder):
    (folder / "testdata").symlink_to(TESTDATA)
    for line in lines:
        run_in_shell(line, folder)


def test_no_example_is_overlooked():
    assert [name for name, lines in EXAMPLES.items() if not lines] == []


@pytest.mark.parametrize("lines", DISTINCT_EXAMPLES, ids=DISTINCT_EXAMPLES.values())
def test_help_example_runs(lines, tmp_path):
    run_beside_testdata(lines, tmp_path)
    assert list(tmp_path.glob("results/*"))


def test_readme_runs(tmp_path):
    run_beside_testdata(page_commands("README.md"), tmp_path)
    assert list(tmp_path.glob("results/*"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for line in page_commands(TUTORIAL):
        run_in_shell(line, folder)
    return folder


def test_tutorial_finds_every_planted_signal(study):
    findings = list(find_planted(study))
    assert [str(finding) for finding in findings if not finding.is_found] == []
    # A main effect, a pair, a gene, three loci, a deletion and six changed genes.
    assert len(findings) == 13


def test_tutorial_names_the_planted_variants_and_gene(study):
    effects = read_result(study / "data/people.truth.tsv")
    common = effects.filter(pl.col("GENE").is_null())
    planted = {*common["ID1"], *common["ID2"], *effects["GENE"], *read_result(study / "data/diseases.truth.tsv")["ID"]}
    assert set(re.findall(r"`((?:snp|GENE)\d+)`", (ROOT / TUTORIAL).read_text(encoding="utf-8"))) == planted - {None}


def test_tutorial_drops_just_the_failed_arrays(study):
    arrays = read_result(study / "data/arrays.samples.tsv")
    assert read_result(study / "results/clean.samples.tsv")["IID"].equals(arrays.filter(FAILED=0)["IID"])


def test_the_check_fails_on_results_without_the_signals(study, tmp_path):
    shutil.copytree(study, tmp_path, dirs_exist_ok=True)
    for name in ("PHENO1.assoc", "PHENO1.epi", "PHENO1.rarevar", "CC.cnv-assoc", "deg"):
        path = tmp_path / f"results/study.{name}.tsv"
        read_result(path).with_columns(P_ADJ=0.5).write_csv(path, separator="\t")
    path = tmp_path / "results/study.comorbid.tsv"
    read_result(path).with_columns(pl.col("ID") + "b").write_csv(path, separator="\t")
    assert not any(finding.is_found for finding in find_planted(tmp_path))
