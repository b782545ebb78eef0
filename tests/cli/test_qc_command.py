import numpy as np
import polars as pl
import pytest

from tests.support import (
    COHORT,
    TESTDATA,
    error_of,
    genoscan,
    random_genotypes,
    read_result,
    save_fileset,
    variant_table,
)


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
    path.write_text(text.replace("\tv\t", "\tv 1\t"))
    assert "'v 1'" in error_of("qc", "--vcf", path, "--make-bed", "--out", out)


def test_pruning_lists_single_out_variants_with_missing_or_shared_ids(tmp_path):
    counts = np.repeat(random_genotypes(np.random.default_rng(1), 3, 200, frequency=(0.3, 0.7)), 2, axis=0)
    counts[5] = 0
    variants = variant_table(["1"] * 6).with_columns(ID=pl.Series([".", ".", "a", "a", "b", "b"]))
    prefix, out = save_fileset(tmp_path / "in", counts, ["-9"] * 200, variants=variants), tmp_path / "out"
    genoscan("qc", "--bfile", prefix, "--maf", "--indep-pairwise", 10, 0.5, "--out", out)
    names = (tmp_path / "out.prune.in").read_text().split()
    assert [name[0] for name in names] == [".", "a", "b"]
    genoscan("qc", "--bfile", prefix, "--extract", f"{out}.prune.in", "--out", out)
    kept = read_result(f"{out}.variants.tsv")
    assert [f"{name}@1:{position}:A:G" for name, position in kept.select("ID", "POS").iter_rows()] == names


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("0 1 2 NA", [], "0 1 2 NA"),
        ("0 1 0 NA", ["--1"], "1 2 1 -9"),
        ("1.50 -2.1234567890123456789 0 -9", [], "1.50 -2.1234567890123456789 0 -9"),
        ("1 1 2 2", ["--pheno", "pheno.tsv"], "-8.12345678901234 -10.5 0.0 NA"),
    ],
)
def test_make_bed_loses_nothing_of_a_trait(cells, options, expected, tmp_path):
    save_fileset(tmp_path / "in", np.array([[0.0, 1, 2, 1]]), cells.split())
    (tmp_path / "pheno.tsv").write_text("IID\ty\ns1\t-8.12345678901234\ns2\t-10.5\ns3\t0\n")
    genoscan("qc", "--bfile", "in", *options, "--make-bed", "--out", "out", cwd=tmp_path)
    assert (tmp_path / "out.fam").read_text().split()[5::6] == expected.split()


def test_make_bed_warns_of_autosomes_that_would_read_back_as_x(tmp_path):
    prefix = save_fileset(tmp_path / "in", np.eye(2), ["-9"] * 2, variants=variant_table(["23", "29"]))
    done = genoscan("qc", "--bfile", prefix, "--chr", 23, "--make-bed", "--out", tmp_path / "out")
    assert "Give --chr-set when you read the new fileset" in done.stderr


def test_the_log_names_dropped_variants_that_have_no_id(tmp_path):
    variants = variant_table(["1"] * 2).with_columns(ID=pl.lit("."))
    prefix = save_fileset(tmp_path / "in", np.array([[0.0, 0], [0, 1]]), ["-9"] * 2, variants=variants)
    assert "after dropping 1 variant (" in error_of(
        "qc", "--bfile", prefix, "--maf", "--max-maf", 0.1, "--out", tmp_path / "out"
    )
    assert ".@1:1:A:G" in (tmp_path / "out.qc.failed.log").read_text()
