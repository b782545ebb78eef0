"""Table 3.2 of Li (2012): 100 subjects x 10,000 SNPs, with the model trained on two."""

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.cnv.detect import detect_cnvs
from genoscan.data.cnv_model import CnvModel
from genoscan.data.copy_numbers import CopyNumbers
from genoscan.data.signals import ArraySignals
from genoscan.simulate.signals import draw_baf
from tests.cnv_support import dense_calls

SUBJECTS, MARKERS = 100, 10_000
LENGTHS = np.array([5e3, 5e3, 5e4, 5e3, 5e3])


@pytest.fixture(scope="module", params=[1, 2, 3])
def study(request):
    random = np.random.default_rng(request.param)
    positions = np.sort(random.choice(10**6, MARKERS, replace=False)) + 1
    jumps = np.full((5, 5), 0.01)
    jumps[:, 2], jumps[2] = 0.97, 0.25
    np.fill_diagonal(jumps, 0)
    copies = np.full((MARKERS, SUBJECTS), 2)
    for marker, distance in enumerate(np.diff(positions), 1):
        old = copies[marker - 1]
        new = (random.random((SUBJECTS, 1)) > jumps.cumsum(axis=1)[old, :-1]).sum(axis=1)
        copies[marker] = np.where(random.random(SUBJECTS) < np.exp(-distance / LENGTHS[old]), old, new)
    copies, pfb = copies.T, random.uniform(0.1, 0.9, MARKERS)
    lrr = random.normal(np.log2([0.1, 0.5, 1, 1.5, 2])[copies], np.array([1, 0.15, 0.15, 0.15, 0.2])[copies])
    baf = np.array([draw_baf(random, row, pfb, 0.05, 0.05) for row in copies])
    markers = pl.DataFrame({"CHROM": "1", "POS": positions, "ID": positions.astype(str)})
    return ArraySignals(markers, [f"S{n}" for n in range(SUBJECTS)], lrr, baf), pfb, copies


@pytest.mark.parametrize(("factor", "limit"), [(1, 2e-4), (10, 5e-4)])
def test_the_error_rate(study, factor, limit):
    source, pfb, copies = study
    two = ArraySignals(source.markers, source.ids[:2], source.lrr[:2], source.baf[:2])
    first = CnvModel(variant_length=factor * LENGTHS[0], normal_length=factor * LENGTHS[2])
    found = detect_cnvs(source, pfb=pfb, model=detect_cnvs(two, pfb=pfb, model=first).model, train=False)
    records = np.sort(np.concatenate(found.departures), order=["marker", "sample"])
    errors = np.mean(copies != dense_calls(CopyNumbers(found.markers, found.samples, records)).T)
    print(f"\nLengths x {factor}: error rate {errors:.2e}; means {np.round(found.model.lrr_mean, 2)}")
    assert errors <= limit
