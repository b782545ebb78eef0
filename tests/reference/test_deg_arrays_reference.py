import numpy as np
import polars as pl
import pytest

from genoscan.analyses.deg import summarise_rma
from genoscan.errors import InputError
from genoscan.io.expression_arrays import read_arrays
from genoscan.io.pdnn_parameters import read_pdnn_parameters
from genoscan.methods.binding import affinity, base_codes, energies, pair_codes
from genoscan.runtime.executor import Runtime
from tests.support import genoscan, read_result

PROBE_TAB = "hg-u95av2-probes/HG-U95Av2_probe_tab.gz"
PARAMETERS = "pdnn-parameters/pdnn-energy-parameter_hg-u95av2.txt"


@pytest.fixture(scope="module")
def data(reference_data):
    return reference_data / "expression"


def latin_square(data, prefix, *options):
    folder = data / "latin-square-u95a"
    design = ["--samples", folder / "samples.tsv", "--contrast", "group", "B", "A"]
    genoscan("deg", "--cel", folder, "--probe-seqs", data / PROBE_TAB, *design, *options, "--out", prefix)
    return read_result(f"{prefix}.deg.tsv")


def spike_counts(data, ids, p, adjusted):
    """Spikes among the top 16, and true and false hits."""
    spikes = (data / "latin-square-u95a" / "sampleinfo.txt").read_text().splitlines()[0].split()[1:]
    is_spike = ids.is_in(spikes)
    return (
        is_spike[p.arg_sort()[:16]].sum(),
        (is_spike & (adjusted < 0.05)).sum(),
        (~is_spike & (adjusted < 0.05)).sum(),
    )


def test_energies_equal_affypdnn(data):
    expected = read_result(data / "hg-u95av2-probes" / "expected-pdnn-energies.tsv")
    parameters, pairs = read_pdnn_parameters(data / PARAMETERS), pair_codes(base_codes(expected["sequence"]))
    for energy, column in ((parameters.specific, "one_plus_exp_E"), (parameters.nonspecific, "one_plus_exp_Estar")):
        np.testing.assert_allclose(1 / affinity(energies(energy, pairs)), expected[column], rtol=1e-8)


@pytest.mark.parametrize("cdf", ["Test3.text.CDF", "Test3.xda.CDF"])
def test_rma_equals_affy_across_formats(data, cdf):
    folder = data / "affymetrix-formats"
    expected = read_result(folder / "expected-Test3-rma.tsv").sort("probeset")
    matrix = summarise_rma(
        read_arrays({name: folder / name for name in expected.columns[1:]}, folder / cdf, None, Runtime())
    )
    assert matrix.ids.to_list() == expected["probeset"].to_list()
    np.testing.assert_allclose(matrix.values, expected[:, 1:].to_numpy(), atol=1e-5)


def test_rma_equals_affy_on_whole_arrays(data, tmp_path):
    latin_square(data, tmp_path / "rma", "--summarise", "rma")
    expected = read_result(data / "latin-square-u95a" / "expected-rma.tsv.gz").sort("probeset")
    found = read_result(tmp_path / "rma.expression.tsv")
    np.testing.assert_allclose(found[expected.columns[1:]].to_numpy(), expected[:, 1:].to_numpy(), atol=1e-5)


@pytest.mark.parametrize("is_given", [True, False])
def test_pdnn_finds_the_spikes_as_well_as_rma(data, tmp_path, is_given):
    result = latin_square(data, tmp_path / "run", *(["--pdnn-params", data / PARAMETERS] if is_given else []))
    limma = read_result(data / "latin-square-u95a" / "expected-limma.tsv.gz")
    top, true, false = spike_counts(data, *result["ID", "P", "P_ADJ"])
    rma_top, rma_true, rma_false = spike_counts(data, *limma["probeset", "P.Value", "adj.P.Val"])
    print(f"PDNN: {top} spikes in the top 16, {true} true and {false} false hits. RMA: {rma_top, rma_true, rma_false}")
    assert top >= rma_top
    assert true >= rma_true
    assert false <= rma_false


def test_probes_of_another_chip_are_refused(data, tmp_path):
    probes = read_result(data / PROBE_TAB)
    probes.with_columns((pl.col("Probe X") + 7) % 640).write_csv(tmp_path / "other", separator="\t")
    paths = {"one": data / "affymetrix-formats" / "CL2001032020AA.cel"}
    with pytest.raises(InputError, match="belongs to this chip"):
        read_arrays(paths, None, tmp_path / "other", Runtime())
