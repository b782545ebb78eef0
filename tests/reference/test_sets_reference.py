"""Sets, masks and weights from the files that REGENIE, SKAT and UCSC publish."""

import gzip

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.io.bed import BedFile
from genoscan.io.variant_sets import read_masks, read_set_list, read_weights
from genoscan.methods.set_members import SetBuilder
from tests.support import genoscan, read_result


def words(path):
    return [line.split() for line in path.read_text().splitlines() if line.strip()]


def test_regenie_masks_hold_what_a_plain_reading_gives(genotypes):
    stem = genotypes / "regenie-example" / "example_3chr"
    builder, ids = SetBuilder(Cohort(BedFile(str(stem)))), [row[1] for row in words(stem.with_suffix(".bim"))]
    sets = builder.listed(read_set_list(stem.with_suffix(".setlist")))
    for suffix in (".annotations", ".annotationsV2"):
        expected = {}
        for name, _, _, listed in words(stem.with_suffix(".setlist")):
            for mask, categories in words(stem.with_suffix(".masks")):
                expected[name, mask] = set()
                for variant, owner, *domains, category in words(stem.with_suffix(suffix)):
                    if owner == name and variant in set(listed.split(",")) & set(ids):
                        for label in [mask, *(f"{mask}.{one}" for one in domains)] * (
                            category in categories.split(",")
                        ):
                            expected.setdefault((name, label), set()).add(variant)
        found = builder.masked(sets, read_masks(stem.with_suffix(suffix), stem.with_suffix(".masks")))
        assert {(one.name, one.mask): {ids[index] for index in one.variants} for one in found} == expected
        assert expected["SET1", "M1"]
        assert not expected["SET4", "M2"]


def test_skat_weights_reach_their_variants(genotypes):
    folder = genotypes / "skat-examples"
    builder, ids = SetBuilder(Cohort(BedFile(str(folder / "Example1")))), np.array(words(folder / "Example1.bim"))[:, 1]
    sets = builder.listed(read_set_list(folder / "Example1.SetID"))
    sets = builder.weighted(sets, read_weights(folder / "Example1_Weight.txt"))
    weights = dict(words(folder / "Example1_Weight.txt"))
    found = {(one.name, *pair) for one in sets for pair in zip(ids[one.variants], one.weights, strict=True)}
    assert found == {(name, variant, float(weights[variant])) for name, variant in words(folder / "Example1.SetID")}


def test_refflat_genes_with_chr_names_find_a_vcfs_variants(genotypes, tmp_path):
    folder = genotypes / "1kg-pharmacogenes"
    vcf, genes = folder / "pgx25.GRCh37.vcf.gz", folder / "pgx25.hg19.refFlat.txt"
    with gzip.open(vcf, "rt") as file:
        samples = next(line for line in file if line.startswith("#CHROM")).split()[9:]
    trait = np.random.default_rng(1).normal(size=len(samples))
    pl.DataFrame({"IID": samples, "Y": trait}).write_csv(tmp_path / "pheno")
    options = ("--pheno", tmp_path / "pheno", "--test", "burden", "--chr", "1-22", "--out", tmp_path / "run")
    genoscan("rarevar", "--vcf", vcf, "--genes", genes, *options)
    table, variants = (read_result(tmp_path / f"run.Y.{kind}.tsv") for kind in ("rarevar", "rarevar-variants"))
    transcripts = [(row[0], row[2], int(row[4]), int(row[5])) for row in words(genes)]
    assert table["SET"].to_list() == list(dict.fromkeys(row[0] for row in transcripts))
    assert table["P"].count() >= 20
    for gene, contig, position in variants.select("SET", "CHROM", "POS").rows():
        assert any(row[:2] == (gene, f"chr{contig}") and row[2] < position <= row[3] for row in transcripts)
