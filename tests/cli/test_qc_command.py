import pytest

from tests.support import COHORT, TESTDATA, error_of, genoscan, read_result


def test_one_command_cleans_a_cohort_for_assoc(tmp_path):
    out = tmp_path / "clean"
    filters = ["--mind", 0.012, "--geno", "--hwe", 0.001, "--maf", 0.1, "--king-cutoff", 0.177]
    structure = ["--indep-pairwise", 200, "kb", 0.2, "--pca", 3, "--pca-outlier-sd", "--make-bed"]
    genoscan("qc", "--bfile", COHORT, "--pheno", TESTDATA / "cohort.pheno.tsv", *filters, *structure, "--out", out)
    variants, samples, scores = (read_result(f"{out}.{name}.tsv") for name in ("variants", "samples", "pca"))
    assert scores.columns == ["FID", "IID", "PC1", "PC2", "PC3"]
    assert scores["IID"].equals(samples["IID"])
    assert 0 < samples.height < 1000
    assert read_result(f"{out}.kinship.tsv").is_empty()
    pruned = [(tmp_path / f"clean.prune.{side}").read_text().split() for side in ("in", "out")]
    assert all(pruned)
    assert sorted(pruned[0] + pruned[1]) == sorted(variants["ID"])

    genoscan("assoc", "--bfile", out, "--covar", f"{out}.pca.tsv", "--keep", f"{out}.samples.tsv", "--out", out)
    tested = read_result(f"{out}.PHENO1.assoc.tsv")
    assert tested.select("ID", "OBS_CT").equals(variants.select("ID", "OBS_CT"))
    assert "would replace it" in error_of("qc", "--bfile", out, "--make-bed", "--out", out)


def test_the_variant_table_streams(tmp_path):
    lines = genoscan("qc", "--bfile", COHORT, "--out", "-", cwd=tmp_path).stdout.splitlines()
    assert lines[0].startswith("CHROM\tPOS\tID\tREF\tALT\tALT_FREQ")
    assert len(lines) == 3001
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--indep-pairwise 50 5", "r2 below 1"),
        ("--indep-pairwise 50kb 5 0.2", "r2 below 1"),
        ("--indep-pairwise 5 50 0.2", "a step within it"),
        ("--pca-outlier-sd 6", "needs --pca."),
        ("--king-cutoff 0 --out -", "give a prefix"),
    ],
)
def test_wrong_usage(words, message, tmp_path):
    assert message in error_of("qc", "--bfile", COHORT, *words.split(), cwd=tmp_path)


def test_a_vcf_becomes_a_fileset_unless_its_ids_cannot(tmp_path):
    text = (
        '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t007\tb_c\td\n1\t5\tv\tA\tG\t.\t.\t.\tGT\t0/1\t./.\t1/1\n"
    )
    path, out = tmp_path / "in.vcf", tmp_path / "out"
    path.write_text(text.replace("_", " "))
    assert "'b c'" in error_of("qc", "--vcf", path, "--make-bed", "--out", out)
    path.write_text(text)
    genoscan("qc", "--vcf", path, "--make-bed", "--out", out)
    assert out.with_suffix(".bed").read_bytes() == b"\x6c\x1b\x01\x06"
    assert out.with_suffix(".fam").read_text().split()[:6] == ["0", "007", "0", "0", "0", "-9"]
