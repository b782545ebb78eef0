"""The pair scan on real data, against brute force and PLINK 1.9."""

import numpy as np
import polars as pl
import pytest

from tests import oracles
from tests.support import genoscan, peer, read_result


def read_study(prefix):
    ids = np.loadtxt(f"{prefix}.bim", dtype=str)[:, 1]
    return oracles.read_bed(prefix), np.loadtxt(f"{prefix}.fam", dtype=str)[:, 5].astype(float) - 1, ids


@pytest.mark.parametrize(
    ("fileset", "variants", "threshold"),
    [
        ("asthma/asthma", 51, 0.05),
        ("rheumatoid-arthritis/ra", 312, 1e-3),
        ("t1d-screen-null-chrx/screen", 600, 1e-3),
    ],
)
def test_equals_brute_force(genotypes, tmp_path, fileset, variants, threshold):
    counts, status, ids = read_study(genotypes / fileset)
    (tmp_path / "ids").write_text("\n".join(ids[:variants]))
    genoscan(
        "epistasis",
        "--bfile",
        genotypes / fileset,
        "--extract",
        tmp_path / "ids",
        "--epi1",
        threshold,
        "--out",
        tmp_path / "s",
    )
    oracles.assert_scan_is_exact(read_result(tmp_path / "s.PHENO1.epi.tsv"), counts[:variants], status, threshold, ids)


def test_finishes_a_whole_chromosome(genotypes, tmp_path):
    prefix = genotypes / "hapgen-chr10-casecontrol/chr10"
    log = genoscan("epistasis", "--bfile", prefix, "--out", tmp_path / "s").stderr
    assert "Scanning 406," in log
    counts, status, ids = read_study(prefix)
    # A thin spread, and the neighbourhood of the strongest planted locus.
    peak = list(ids).index("rs870041")
    chosen = np.union1d(np.arange(0, len(ids), 40), np.arange(peak - 50, peak + 50))
    among = ids[chosen].tolist()
    found = read_result(tmp_path / "s.PHENO1.epi.tsv").filter(pl.col("ID1").is_in(among), pl.col("ID2").is_in(among))
    oracles.assert_scan_is_exact(found, counts[chosen], status, 1e-4, ids[chosen])


def test_odds_ratios_and_ld_agree_with_plink(genotypes, tmp_path):
    shared = ["--bfile", genotypes / "asthma/asthma", "--out", tmp_path / "s"]
    genoscan("epistasis", *shared, "--epi1", 1)
    ours = {
        row[:2]: row[2:]
        for row in read_result(tmp_path / "s.PHENO1.epi.tsv")
        .select("ID1", "ID2", "BETA", "SE", "R2_PHASED", "DPRIME")
        .rows()
    }
    peer("plink1.9", *shared, "--keep-allele-order", "--epistasis", "--epi1", 0.05)
    interactions = np.loadtxt(tmp_path / "s.epi.cc", dtype=str, skiprows=1)
    assert len(interactions) > 30
    for _, first, _, second, odds_ratio, wald, _ in interactions:
        beta, error = ours[first, second][:2]
        assert (np.exp(beta), (beta / error) ** 2) == pytest.approx((float(odds_ratio), float(wald)), rel=5e-3)
    peer("plink1.9", *shared, "--r2", "dprime", "inter-chr", "--ld-window-r2", 0)
    for row in np.loadtxt(tmp_path / "s.ld", dtype=str, skiprows=1):
        if (row[2], row[5]) in ours:
            assert ours[row[2], row[5]][2:] == pytest.approx(row[6:].astype(float), abs=1e-5)
