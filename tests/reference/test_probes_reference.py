import numpy as np
import polars as pl

from tests.support import genoscan, read_result


def test_real_probes_give_three_clusters(reference_data, tmp_path):
    path = reference_data / "arrays" / "affy-probe-level-acne" / "pm_intensities.tsv"
    genoscan("call", "--probes", path, "--out", tmp_path / "acne")
    calls = read_result(tmp_path / "acne.calls.tsv").filter(ID="V3").drop("ID").to_numpy()[0]
    probes = pl.read_csv(path, separator="\t").filter(snp="V3")
    a, b = (np.log2(probes.filter(allele=allele).drop("snp", "allele", "probe").to_numpy()) for allele in "AB")
    aa, ab, bb = ((a - b).mean(axis=0)[calls == genotype] for genotype in range(3))
    assert (calls >= 0).sum() >= 61
    assert min(len(aa), len(ab), len(bb)) >= 5
    assert aa.min() > ab.max() and ab.min() > bb.max()
