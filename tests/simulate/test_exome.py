import numpy as np
import polars as pl
import pytest

from genoscan.data.genotypes import ALT_COUNTS, unpack
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from genoscan.simulate.exome import ExomeDesign, SimulatedExome
from tests.support import TESTDATA, genoscan


def test_the_spectrum_and_the_planted_effects_are_as_designed():
    exome = SimulatedExome(ExomeDesign(samples=6001, variants=1500, genes=20, seed=3, missing_rate=0.002))
    sites, words = zip(*exome.blocks(Runtime()), strict=True)
    sites, counts = pl.concat(sites), unpack(np.vstack(words), ALT_COUNTS)[:, :6001]
    copies = np.nansum(counts, axis=1)
    assert np.isnan(counts).mean() == pytest.approx(0.002, rel=0.05)
    assert (copies == 1).mean() == pytest.approx(0.48, abs=0.05)
    assert (copies > 121).mean() == pytest.approx(0.04, abs=0.015)
    inside = sites.join(exome.genes, on=["GENE", "CHROM"]).filter(pl.col("POS").is_between("START", "END"))
    assert inside.height == sites.select("CHROM", "POS").n_unique() == 1500
    planted = exome.truth.group_by("GENE", "BETA").agg("ID")
    assert sorted(planted["BETA"]) == [-1.5, 1.5, 1.5]
    for _, effect, ids in planted.iter_rows():
        burden = np.nansum(counts[sites["ID"].is_in(ids).to_numpy()], axis=0)
        slope = np.polyfit(burden, exome.phenotypes["QT"], 1)[0]
        assert abs(slope - effect / 2) < 4 / np.sqrt(burden.sum())


def test_the_example_files_are_what_the_command_makes(tmp_path):
    settings = "--samples 1500 --variants 1800 --genes 36 --chromosomes 3 --effect 2 --threads 3"
    genoscan("simulate", "exome", *settings.split(), "--out", tmp_path / "exome")
    for suffix in ("bed", "bim", "fam", "genes.txt", "pheno.tsv", "truth.tsv"):
        assert (tmp_path / f"exome.{suffix}").read_bytes() == (TESTDATA / f"exome.{suffix}").read_bytes()


@pytest.mark.parametrize(("genes", "message"), [(11, "needs a variant"), (2, "lower --risk-genes")])
def test_impossible_designs_are_refused(genes, message):
    with pytest.raises(InputError, match=message):
        SimulatedExome(ExomeDesign(samples=10, variants=10, genes=genes, seed=1))
