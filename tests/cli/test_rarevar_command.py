import gzip

import polars as pl
import pytest

from tests.support import TESTDATA, error_of, genoscan, read_result

EXOME = ("rarevar", "--bfile", TESTDATA / "exome")
GENES = TESTDATA / "exome.genes.txt"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("rarevar") / "run"
    genoscan(*EXOME, "--genes", GENES, "--pheno", TESTDATA / "exome.pheno.tsv", "--out", prefix)
    return lambda name: read_result(f"{prefix}.{name}.tsv")


@pytest.mark.parametrize("trait", ["CC", "QT"])
def test_the_default_tests_find_the_planted_genes(results, trait):
    table, variants = results(f"{trait}.rarevar"), results(f"{trait}.rarevar-variants")
    assert table.columns[:8] == ["SET", "MASK", "TEST", "N_VARIANTS", "OBS_CT", "STAT", "P", "NEG_LOG10_P"]
    assert table["TEST"].to_list() == ["burden", "skat", "skato"] * 36
    burden = table.filter(TEST="burden")
    truth = read_result(TESTDATA / "exome.truth.tsv").select("GENE", pl.col("BETA").sign())
    assert set(burden.sort("P").head(3).select("SET", pl.col("BETA").sign()).rows()) == set(truth.rows())
    assert variants["MAF"].max() <= 0.01
    assert variants.group_by("SET", maintain_order=True).len().rows() == burden.select("SET", "N_VARIANTS").rows()


def test_a_list_of_sites_gives_the_genes_results_and_notes_the_rest(results, tmp_path):
    members = results("CC.rarevar-variants").select(pl.format("{} chr{}:{}:{}:{}", "SET", "CHROM", "POS", "REF", "ALT"))
    lines = [*members.to_series(), "EMPTY rs1", "SINGLE rs2", "SINGLE var210"]
    (path := tmp_path / "sets").write_text("\n".join(lines) + "\n")
    done = genoscan(*EXOME, "--sets", path, "--test", "SKAT", "--out", "-")
    table = read_result(done.stdout.encode())
    assert table["P"][:36].to_list() == pytest.approx(results("CC.rarevar").filter(TEST="skat")["P"].to_list())
    assert table[36:].select("SET", "N_VARIANTS", "NOTE").rows() == [
        ("EMPTY", 0, "NO_VARIANTS"),
        ("SINGLE", 1, "ONE_VARIANT"),
    ]
    assert "2 absent from the genotypes" in done.stderr


def test_max_maf_says_what_is_rare_and_drops_nothing():
    windows = ("--window-variants", 100, "--window-step", 100, "--chr", 1)
    done = genoscan(*EXOME, *windows, "--max-maf", "0.001,0.01", "--test", "cast,cmc", "--out", "-")
    sizes = read_result(done.stdout.encode())["N_VARIANTS"]
    assert sizes[0] < sizes[2] < sizes[3] == sizes[1] <= 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "exactly one of --genes, --sets"),
        (("--genes", GENES, "--anno-file", GENES), "--anno-file needs --mask-def"),
        (("--genes", GENES, "--test", "sket"), "choose from burden"),
        (("--genes", GENES, "--max-maf", "0.01,5"), "--max-maf"),
        (("--window-kb", 1, "--window-step", 2), "--window-step must be"),
    ],
)
def test_wrong_options_leave_no_result(tmp_path, options, message):
    assert message in error_of(*EXOME, *options, "--out", tmp_path / "run")
    assert not list(tmp_path.glob("*.tsv"))


def test_a_list_that_would_not_fit_in_memory_is_refused_before_it_is_read(tmp_path):
    # Reading it would give another error, since none of these variants exists.
    (tmp_path / "sets.gz").write_bytes(gzip.compress(b"GENE absent\n" * 3_000_000, 1))
    error = error_of(*EXOME, "--sets", tmp_path / "sets.gz", "--memory", 500, "--out", tmp_path / "run")
    assert "Raise --memory" in error
