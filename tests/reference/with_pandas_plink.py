"""Run by name, in an environment with the pandas-plink extra: an independent .bed reader agrees with ours."""

import numpy as np
import pytest
from pandas_plink import read_plink1_bin

from genoscan import api
from genoscan.data.genotypes import ArrayGenotypes, unpack
from genoscan.io.bed import BedFile
from tests.api.examples import run_examples
from tests.support import COHORT, TESTDATA


def test_pandas_plink_reads_the_same_genotypes(genotypes):
    for prefix in (COHORT, genotypes / "plink-small/chr11", genotypes / "t1d-screen-null-chrx/screen"):
        theirs = read_plink1_bin(f"{prefix}.bed", verbose=False, ref="a0")
        source = BedFile(prefix)
        ours = unpack(source.read(np.arange(theirs.shape[1])))[:, : len(source.samples)]
        np.testing.assert_array_equal(ours, theirs.values.T)
        adopted, every = ArrayGenotypes.from_pandas_plink(theirs), np.arange(theirs.shape[1])
        np.testing.assert_array_equal(adopted.read(every), source.read(every))
        assert adopted.samples.table.equals(source.samples.table)
        assert adopted.variants(every).equals(source.variants(every))


def test_the_api_gives_alts_effect_whichever_allele_was_counted(monkeypatch):
    monkeypatch.chdir(TESTDATA.parent)
    status = np.loadtxt(f"{COHORT}.fam", usecols=5)
    expected = api.assoc(api.read_bfile(COHORT), status)
    assert run_examples("py")["table"].equals(expected)
    array = read_plink1_bin(f"{COHORT}.bed", verbose=False, ref="a0")
    assert api.assoc(api.from_pandas_plink(array, ref="a0"), status).equals(expected)
    with pytest.raises(api.InputError, match="which allele"):
        api.assoc(array, status)
