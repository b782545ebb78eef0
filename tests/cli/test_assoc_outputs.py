import hashlib
import json

import numpy as np
import polars as pl
import pytest

from tests.support import COHORT, error_of, genoscan, random_genotypes, read_result, save_fileset, variant_table


def test_gwas_ssf_holds_the_rows_that_its_specification_allows(tmp_path):
    random = np.random.default_rng(1)
    counts = random_genotypes(random, 8, 200)
    counts[1] = 0
    variants = variant_table(["1", "1", "1", "2", "X", "PAR1", "MT", "scaffold"]).with_columns(
        ID=pl.Series(["rs1", "rs2", "rs3", "=1+1", "rs5", "rs6x", "rs7", "rs8"]),
        ALT=pl.Series(["g", "G", "<DEL>", "GT", "G", "G", "G", "G"]),
    )
    prefix = save_fileset(tmp_path / "in", counts, ["1", "2", "1", "1"] * 50, variants=variants)
    metadata = ["--gwas-ssf", "GRCh38", "--ssf-ancestry", "European", "--ssf-technology", "Exome: all"]
    done = genoscan("assoc", "--bfile", prefix, *metadata, "--clump", "--clump-p1", 1e-9, "--out", tmp_path / "a")
    path = tmp_path / "a.PHENO1.ssf.tsv"
    table, full = pl.read_csv(path, separator="\t"), read_result(tmp_path / "a.PHENO1.assoc.tsv")[[0, 3, 5, 6]]
    assert table.columns[:4] == ["chromosome", "base_pair_location", "effect_allele", "other_allele"]
    assert table.columns[4:8] == ["beta", "standard_error", "effect_allele_frequency", "neg_log_10_p_value"]
    assert table[:, :4].rows() == [(1, 1, "G", "A"), (2, 4, "GT", "A"), (23, 6, "G", "A"), (25, 7, "G", "A")]
    assert table[:, 4:8].rows() == full.select("BETA", "SE", "A1_FREQ", "NEG_LOG10_P").rows()
    assert table["rsid"].to_list() == ["rs1", "#NA", "#NA", "rs7"]
    assert "Dropped 2 rows: no estimate" in done.stderr
    lines = (line.split(": ", 1) for line in (tmp_path / "a.PHENO1.ssf.tsv-meta.yaml").read_text().splitlines())
    fields = {name: json.loads(value) for name, value in lines}
    assert fields["data_file_md5sum"] == hashlib.md5(path.read_bytes()).hexdigest()
    assert (fields["data_file_name"], fields["genome_assembly"], fields["is_sorted"]) == (path.name, "GRCh38", True)
    assert (fields["samples"][0]["case_count"], fields["samples"][0]["control_count"]) == (50, 150)
    assert (tmp_path / "a.PHENO1.clumps.tsv").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("--clump-r2 0.2", "Add --clump"),
        ("--gwas-ssf GRCh38 --model genotypic", "one effect"),
        ("--condition rs0", "no variant has that ID"),
    ],
)
def test_refusals_leave_no_result(tmp_path, options, problem):
    assert problem in error_of("assoc", "--bfile", COHORT, *options.split(), "--out", tmp_path / "a")
    assert not list(tmp_path.glob("*.tsv"))
