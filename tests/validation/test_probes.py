"""Calls from simulated probe-level arrays, whose hybridisation model is not the one that is fitted."""

import numpy as np
import pytest

from tests.support import genoscan, read_result

CHIP = "--variants 4000 --x-variants 200 --y-variants 20 --mt-variants 10 --format cel"
QUARTETS = "--cdf new.CDF --probe-seqs new.probe_tab"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    for command in (
        f"simulate arrays {CHIP} --samples 90 --out old",
        f"simulate arrays {CHIP} --samples 90 --seed 2 --out new",
        f"simulate arrays {CHIP} --samples 90 --seed 3 --noise 1.5 --out noisy",
        f"call train --cel old.cel {QUARTETS} --markers old.markers.tsv --truth old.truth.tsv --out chip",
    ):
        genoscan(*command.split(), cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("study", "options", "least_called"),
    [
        ("new", "--model chip.model.npz", 0.99),
        ("new", QUARTETS, 0.99),
        ("new", "--cdf new.CDF", 0.99),
        ("new", "--probe-seqs new.probe_tab", 0.99),
        ("noisy", "--model chip.model.npz", 0.97),
    ],
)
def test_accuracy(folder, study, options, least_called):
    command = f"call --cel {study}.cel {options} --markers new.markers.tsv --write calls --out calls"
    genoscan(*command.split(), cwd=folder)
    truth, calls = (
        read_result(folder / name).sort("ID").drop("ID").to_numpy()
        for name in (f"{study}.truth.tsv", "calls.calls.tsv")
    )
    rate, right = np.mean(calls[truth >= 0] >= 0), calls == truth
    accuracy, of_heterozygotes = right[calls >= 0].mean(), right[(calls >= 0) & (truth == 1)].mean()
    one_allele = (truth != 1).all(axis=1) & ((truth != 0).all(axis=1) | (truth != 2).all(axis=1))
    of_monomorphic = right[one_allele][calls[one_allele] >= 0].mean()
    print(
        f"\n{study}, {options}: {accuracy:.3%} right at a call rate of {rate:.3%}; "
        f"heterozygotes {of_heterozygotes:.3%}; "
        f"{one_allele.sum()} monomorphic SNPs {of_monomorphic:.3%}"
    )
    assert rate >= least_called
    assert min(accuracy, of_monomorphic) >= 0.996
