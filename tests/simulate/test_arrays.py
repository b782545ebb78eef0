import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from genoscan.data.genotypes import unpack
from genoscan.errors import InputError
from genoscan.io.bed import BedFile
from genoscan.io.cdf import read_cdf
from genoscan.io.cel import read_cel
from genoscan.io.probe_tab import read_probe_tab
from genoscan.io.probe_table import read_probe_table
from genoscan.runtime.executor import Runtime
from genoscan.simulate.arrays import ArrayDesign, SimulatedArrays
from tests.support import COHORT, error_of, genoscan, read_result


def render(*, probe_level=False, threads=1, **settings):
    simulated = SimulatedArrays(ArrayDesign(**{"samples": 200, "variants": 600, "seed": 1} | settings))
    blocks = list(simulated.blocks(Runtime(threads=threads), probe_level=probe_level))
    return simulated, np.vstack([block.calls for block in blocks]), np.vstack([block.signals for block in blocks])


def test_signals_follow_genotypes_sex_and_copy_number():
    simulated, calls, signals = render(x_variants=100, y_variants=20, mt_variants=10)
    contrast, total = np.log2(signals[::2] / signals[1::2]), np.log2(signals[::2] + signals[1::2])
    assert contrast[calls == 0].mean() > 1 > abs(contrast[calls == 1].mean())
    assert contrast[calls == 2].mean() < -1
    male, chromosome = simulated.samples["SEX"].to_numpy() == 1, simulated.markers["CHROM"].to_numpy()
    assert (calls[chromosome == "X"][:, male] != 1).all()
    assert (calls[chromosome == "Y"][:, ~male] == -1).all()
    assert set(calls[chromosome == "Y"][:, male].flat) == set(calls[chromosome == "MT"].flat) == {0, 2}
    total -= np.median(total[:470], axis=0)
    total -= np.median(total, axis=1, keepdims=True)
    ids, people = simulated.markers["ID"].to_list(), simulated.samples["IID"].to_list()
    limits = {0: (-4, -1), 1: (-0.8, -0.25), 3: (0.1, 0.5)}
    assert set(simulated.cnvs["CN"]) == set(limits)
    for cnv in simulated.cnvs.iter_rows(named=True):
        where = slice(ids.index(cnv["FIRST_ID"]), ids.index(cnv["LAST_ID"]) + 1), people.index(cnv["IID"])
        low, high = limits[cnv["CN"]]
        assert low < total[where].mean() < high
        assert (calls[where] == -1).all() == (cnv["CN"] == 0)


def test_the_first_common_deletion_has_its_odds_ratio():
    simulated = SimulatedArrays(ArrayDesign(samples=20_000, variants=200, seed=2, common_cnvs=2))
    lost = simulated.cnvs.join(simulated.samples, on="IID").group_by("KIND", "CC").agg((2 - pl.col("CN")).sum())
    log_odds = {
        (kind, status): np.log(count / (20_000 - count)) for kind, status, count in lost.iter_rows() if kind != "rare"
    }
    assert log_odds["associated", "2"] - log_odds["associated", "1"] == pytest.approx(0.7, abs=0.08)
    assert log_odds["common", "2"] - log_odds["common", "1"] == pytest.approx(0, abs=0.08)


def test_batches_follow_case_status_only_when_confounded():
    def table(confounding):
        samples = SimulatedArrays(
            ArrayDesign(samples=400, variants=200, seed=3, batches=2, confounding=confounding)
        ).samples
        return np.histogram2d(samples["CC"] == "2", samples["BATCH"] == "plate2", 2)[0]

    assert chi2_contingency(table(0)).pvalue > 0.01
    assert table(1).tolist() == [[200, 0], [0, 200]]


def test_threads_and_the_format_leave_the_study_unchanged():
    _, calls, signals = render(samples=10, probe_level=True)
    assert np.array_equal(signals, render(samples=10, probe_level=True, threads=3)[2])
    assert np.array_equal(calls, render(samples=10)[1])


@pytest.mark.parametrize(
    "settings", [{"x_variants": 601}, {"confounding": 1}, {"variants": 40}, {"failed_arrays": 201}]
)
def test_impossible_designs_are_refused(settings):
    with pytest.raises(InputError, match="--"):
        render(**settings)


def test_cel_files_hold_the_probe_table(tmp_path):
    for layout in ("cel", "probes"):
        genoscan(
            "simulate",
            "arrays",
            "--format",
            layout,
            "--samples",
            3,
            "--variants",
            250,
            "--quartets",
            5,
            "--out",
            tmp_path / "a",
        )
    table, layout = read_probe_table(tmp_path / "a.probes.tsv"), read_cdf(tmp_path / "a.CDF")
    scan = read_cel(tmp_path / "a.cel" / "S2.CEL", chip=layout.chip)
    probes = layout.probes.with_columns(value=scan.means[layout.chip.cells(layout.probes, "")])
    probes = probes.join(
        read_probe_tab(tmp_path / "a.probe_tab").select("X", "Y", "SEQUENCE"), on=["X", "Y"], how="left"
    )
    expected = table.probes.with_columns(value=table.values[1], SEQUENCE=pl.when("IS_PM").then("SEQUENCE"))
    columns = ["SET", "IS_PM", "STRAND", "value", "SEQUENCE"]
    assert probes.select(columns).sort(columns).equals(expected.select(columns).sort(columns))
    # Affymetrix's rule for where the SNP lies in a probe.
    for row in read_probe_tab(tmp_path / "a.probe_tab").iter_rows(named=True):
        is_forward = row["STRAND"] == "f"
        base = row["SEQUENCE"][12 + row["POSITION"] * (1 if is_forward else -1)]
        assert base == ("TGCA"["ACGT".index(row["ALLELE"])] if is_forward else row["ALLELE"])
    assert "other arrays" in error_of("simulate", "arrays", "--format", "cel", "--samples", 2, "--out", tmp_path / "a")


def test_a_cohort_keeps_its_names_and_genotypes(tmp_path):
    genoscan("simulate", "arrays", "--bfile", COHORT, "--rare-cnvs", 0, "--common-cnvs", 0, "--out", tmp_path / "a")
    cohort, truth = BedFile(COHORT), read_result(tmp_path / "a.truth.tsv")
    everything = np.arange(cohort.contigs.variant_count)
    counts = unpack(cohort.read(everything))[:, : len(cohort.samples)]
    assert truth.columns[1:] == cohort.samples.table["IID"].to_list()
    assert truth["ID"].equals(cohort.variants(everything)["ID"])
    assert (truth.drop("ID").to_numpy() == counts)[~np.isnan(counts)].all()
    assert "--samples" in error_of("simulate", "arrays", "--bfile", COHORT, "--samples", 5, "--out", tmp_path / "b")
