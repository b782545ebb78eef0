"""The pair scan on real data, against brute force and PLINK 1.9."""

import numpy as np
import polars as pl
import pytest

from tests import oracles, pair_oracles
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


def test_published_arabidopsis_interaction(genotypes, tmp_path):
    folder = genotypes / "arabidopsis-ril"
    trait = ["--pheno", folder / "pheno.tsv", "--pheno-name", "X3.Hydroxypropyl"]
    genoscan("epistasis", "--bfile", folder / "ril", *trait, "--out", tmp_path / "s")
    found = read_result(tmp_path / "s.X3.Hydroxypropyl.epi.tsv")
    row = found.filter(ID1="GA1", ID2="GH.117C").row(0, named=True)
    assert (round(abs(row["STAT"]), 3), row["P_NOMINAL"]) == (7.379, pytest.approx(9.47e-12, rel=1e-3))
    assert found.sort("P_NOMINAL").select("ID1", "ID2").row(0) == ("GH.250C", "GH.117C")


@pytest.mark.parametrize("binary", [False, True])
def test_adjusted_asthma_scan_equals_brute_force(genotypes, binary):
    """Two of the countries have no controls, so every logistic fit is a limit."""
    counts, status, _ = read_study(genotypes / "asthma/asthma")
    table = pl.read_csv(genotypes / "asthma/pheno_covar.tsv", separator="\t", null_values="NA")
    columns = [table["age"].to_numpy(), *table["country"].to_dummies(drop_first=True).to_numpy().T * 1.0]
    values = status if binary else table["bmi"].to_numpy()
    found = pair_oracles.scan(counts[:20], values, columns, 0.1, binary=binary)
    got, wanted = pair_oracles.compare(
        found, pair_oracles.brute_force(counts[:20], values, columns, binary=binary), 0.1
    )
    assert got == wanted
