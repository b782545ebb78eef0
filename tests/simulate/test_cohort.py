import numpy as np
import pytest
import statsmodels.api as sm

from tests import oracles
from tests.support import genoscan, read_result


def test_the_seed_alone_decides_the_files(tmp_path):
    for name, options in {"a": ["--threads", 1], "b": ["--threads", 3], "c": ["--seed", 2]}.items():
        genoscan("simulate", "--samples", 3001, "--variants", 4321, *options, "--out", tmp_path / name)
    a, b, c = ([(tmp_path / f"{name}.{end}").read_bytes() for end in ("bed", "fam", "covar.tsv")] for name in "abc")
    assert a == b
    assert all(ours != other for ours, other in zip(a, c, strict=True))


def test_has_the_properties_asked_for(tmp_path):
    options = "--samples 20000 --variants 400 --x-variants 50 --missing-rate 0.03 --case-fraction 0.25"
    genoscan("simulate", *options.split(), "--out", tmp_path / "s")
    counts = oracles.read_bed(tmp_path / "s")
    fam = np.loadtxt(tmp_path / "s.fam", usecols=(4, 5))
    assert np.isnan(counts).mean() == pytest.approx(0.03, abs=0.001)
    assert (fam[:, 1] == 2).mean() == 0.25
    assert not (counts[350:, fam[:, 0] == 1] == 1).any()
    correlation = np.corrcoef(np.nan_to_num(counts[:100]))
    assert np.diag(correlation, 1).mean() > 0.4 > 0.05 > np.abs(correlation[:50, 50:]).max()
    truth = read_result(tmp_path / "s.truth.tsv")
    named = {f"snp{n + 1}": row - np.nanmean(row) for n, row in enumerate(counts)} | {None: 1}
    terms = np.column_stack([named[first] * named[second] for first, second, _ in truth.rows()])
    fit = sm.Logit(fam[:, 1] - 1, sm.add_constant(terms), missing="drop").fit(disp=0)
    np.testing.assert_allclose(fit.params[1:], truth["BETA"], atol=0.12)
