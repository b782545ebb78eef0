import gzip

import pytest

from genoscan.errors import InputError
from genoscan.io.variant_order import read_variant_order
from tests.support import TESTDATA, error_of, genoscan, read_result

EXOME = TESTDATA / "exome"
TREE = ("rarevar", "tree", "--bfile", EXOME, "--genes", f"{EXOME}.genes.txt", "--perm", 199)
FIRST_COLUMNS = ["NODE", "PARENT", "PREDICTOR", "DIRECTION", "CUTOFF", "P"]


def test_the_tree_finds_planted_genes_and_is_printed(tmp_path):
    tables = ("--pheno", f"{EXOME}.pheno.tsv", "--covar", f"{EXOME}.covar.tsv", "--adjust-only", "COV1,COV2")
    done = genoscan(*TREE, *tables, "--max-maf", 0.01, "--out", tmp_path / "a")
    truth = read_result(f"{EXOME}.truth.tsv")
    assert not done.stdout
    for trait in ("CC", "QT"):
        splits, variants, candidates = (
            read_result(tmp_path / f"a.{trait}.tree{part}.tsv") for part in ("", "-variants", "-candidates")
        )
        root = splits.row(0, named=True)
        assert splits.columns[:6] == FIRST_COLUMNS
        assert root["PREDICTOR"] in truth["GENE"]
        assert root["PREDICTOR"] == candidates["PREDICTOR"][0]
        assert root["CUTOFF"] == variants.filter(NODE=1).height
        assert f"{root['PREDICTOR']}: {root['RULE']}?" in done.stderr
    # Here --max-maf is not a filter.
    assert " and 0 common variants" not in done.stderr


def test_a_trait_with_too_few_samples_stops_the_run_before_any_tree(tmp_path):
    traits = read_result(f"{EXOME}.pheno.tsv")
    traits.with_columns(FEW=traits["QT"].shift(traits.height - 8)).write_csv(tmp_path / "traits.csv")
    assert "FEW has too few samples" in error_of(*TREE, "--pheno", tmp_path / "traits.csv", "--out", tmp_path / "a")
    assert "Tree of" not in (tmp_path / "a.rarevar.failed.log").read_text()


def test_no_split_streams_a_header(tmp_path):
    truth = read_result(f"{EXOME}.truth.tsv")
    (tmp_path / "causal").write_text("\n".join(truth["ID"]))
    done = genoscan(*TREE, "--exclude", tmp_path / "causal", "--alpha", 0.005, "--out", "-")
    (header,) = done.stdout.splitlines()
    assert header.split("\t")[:6] == FIRST_COLUMNS
    assert "No split: the best candidate" in done.stderr


def test_the_papers_pruning_with_an_outside_order(tmp_path):
    order = read_result(f"{EXOME}.truth.tsv")
    genoscan(*TREE, "--paper", "--order", f"{EXOME}.truth.tsv", "--depth", 2, "--out", tmp_path / "a")
    (split,) = read_result(tmp_path / "a.PHENO1.tree.tsv").to_dicts()
    assert split["P_NOMINAL"] < 1e-6
    assert split["P"] == 1 / 200
    expected = order.filter(GENE=split["PREDICTOR"])["ID"][: int(split["CUTOFF"])]
    assert read_result(tmp_path / "a.PHENO1.tree-variants.tsv")["ID"].to_list() == expected.to_list()


def test_options_that_would_do_nothing_are_refused():
    assert "--prune-p needs --paper" in error_of(*TREE, "--prune-p", 0.01)
    assert "--alpha does not apply" in error_of(*TREE, "--paper", "--alpha", 0.01)


@pytest.mark.parametrize(
    "content",
    [
        b"b\na\n",
        b'\xef\xbb\xbf"b"\r\n\r\n"a"\r\n',
        b"gene,id\nG,b\nG,a\n",
        b"b 0.9\na 0.1\n",
        gzip.compress(b"#ID\nb\na\n"),
    ],
    ids=["plain", "spreadsheet", "named column", "scores", "gzip"],
)
def test_orders_as_people_save_them(tmp_path, content):
    (tmp_path / "order").write_bytes(content)
    assert read_variant_order(tmp_path / "order") == ["b", "a"]


def test_an_empty_order_is_refused(tmp_path):
    (tmp_path / "order").write_text("\n")
    with pytest.raises(InputError, match="empty"):
        read_variant_order(tmp_path / "order")
