import numpy as np
import polars as pl
import pytest

from tests.support import COHORT, TESTDATA, error_of, genoscan, read_result

SELECT = ("epistasis", "select", "--bfile", COHORT, "--chr", "1-3,16")
PHENO = ("--pheno", TESTDATA / "cohort.pheno.tsv", "--pheno-name", "CC")


@pytest.fixture
def split(tmp_path):
    """Screens on 700 samples and validates on the other 300."""
    lines = COHORT.with_suffix(".fam").read_text().splitlines()[:700]
    (path := tmp_path / "screened").write_text("".join(" ".join(line.split()[:2]) + "\n" for line in lines))
    return "--keep", path, "--validate-bfile", COHORT, "--validate-remove", path


def test_selection_and_validation_find_the_planted_pair(tmp_path, split):
    (genes := tmp_path / "genes.bed").write_text("chr1\t200000\t220000\tFIRST\nchr16\t430000\t460000\tSECOND\n")
    genoscan(*SELECT, *PHENO, *split, "--genes", genes, "--perm", 100, "--out", tmp_path / "out")
    selected = read_result(tmp_path / "out.CC.lasso.tsv")
    assert selected.columns[:4] == ["ID1", "ID2", "SOURCE", "BETA"]
    assert ("snp42", "snp2339", "FIRST", "SECOND") in selected.select("ID1", "ID2", "GENE1", "GENE2").rows()
    best = read_result(tmp_path / "out.CC.validation-pairs.tsv").row(0, named=True)
    assert (best["GENE1"], best["GENE2"]) == ("FIRST", "SECOND")
    assert best["P"] < 0.01
    assert best["OBS_CT"] <= 300
    assert "100 permutations select" in (tmp_path / "out.epistasis.log").read_text()
    assert genoscan(*SELECT, *split[:2], "--genes", genes, "--out", "-").stdout == (
        (tmp_path / "out.CC.lasso.tsv").read_text()
    )


def test_bad_validation_input_stops_before_any_result(tmp_path):
    out = ("--out", tmp_path / "out")
    assert "needs --validate-bfile" in error_of(*SELECT, "--validate-pheno", PHENO[1], *out)
    assert "--validate-remove" in error_of(*SELECT, "--validate-bfile", COHORT, *out)
    assert "cannot serve both" in error_of(*SELECT, *PHENO, "--validate-bfile", COHORT, *out)
    assert [path.name for path in tmp_path.iterdir()] == ["out.epistasis.failed.log"]


def test_dosages_are_screened_and_fitted(tmp_path):
    """The hard calls are noise here, so only the dosages show the effect."""
    random = np.random.default_rng(1)
    for name in ("first", "second"):
        dosages, ids = random.uniform(0, 2, (5, 300)).round(3), [f"{name}{n}" for n in range(300)]
        status = 1 + (2 * (dosages[2] - 1) + random.logistic(size=300) > 0)
        lines = [
            "##fileformat=VCFv4.2",
            "##contig=<ID=1>",
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
            '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *ids]),
        ]
        for n, row in enumerate(dosages, 1):
            calls = [f"{random.choice(['0/0', '0/1', '1/1'])}:{value}" for value in row]
            lines.append("\t".join([f"1\t{n}\tv{n}\tA\tG\t.\t.\t.\tGT:DS", *calls]))
        (tmp_path / f"{name}.vcf").write_text("\n".join(lines) + "\n")
        pl.DataFrame({"IID": ids, name: status}).write_csv(tmp_path / f"{name}.csv")
    first, second = "--vcf first.vcf --pheno first.csv", "--validate-vcf second.vcf --validate-pheno second.csv"
    genoscan(*f"epistasis select {first} {second} --dosage DS --perm 100 --out out".split(), cwd=tmp_path)
    assert read_result(tmp_path / "out.first.lasso.tsv").filter(ID1="v3", SOURCE="marginal")["BETA"].item() > 1.4
    assert read_result(tmp_path / "out.first.validation.tsv")["ID"].to_list() == ["v3"]
