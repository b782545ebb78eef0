import numpy as np
import pytest

from genoscan.data.genotypes import unpack
from genoscan.io.bed import BedFile
from tests import oracles
from tests.support import genoscan, peer, read_result


@pytest.mark.parametrize(
    "filters",
    [
        "--geno 0.05",
        "--maf 0.05 --max-maf 0.4",
        "--mac 20",
        "--hwe 0.01",
        "--chr X --hwe 0.3",
        "--chr 1-3,X --mind 0.13 --geno --hwe 1e-4 --maf",
    ],
)
def test_filters_keep_what_plink2_keeps(genotypes, tmp_path, filters):
    shared = ["--bfile", genotypes / "t1d-screen-null-chrx/screen", *filters.split(), "--out", tmp_path / "f"]
    genoscan("assoc", *shared)
    peer("plink2", *shared, "--glm", "allow-no-covars")
    theirs = read_result(tmp_path / "f.PHENO1.glm.logistic.hybrid").filter(TEST="ADD")
    assert (
        read_result(tmp_path / "f.PHENO1.assoc.tsv").select("ID", "OBS_CT").rows()
        == theirs.select("ID", "OBS_CT").rows()
    )


def test_every_fileset_loads(genotypes):
    paths = sorted(genotypes.glob("*/*.bed"))
    assert len(paths) > 15
    for path in paths:
        source = BedFile(path)
        counts = unpack(source.read(np.arange(source.contigs.variant_count)))[:, : len(source.samples)]
        # The sample-major file has the other's bytes, so it holds the transposed matrix.
        flipped = path.stem == "smallmode0"
        expected = oracles.read_bed(path.with_name("small")).T if flipped else oracles.read_bed(path.with_suffix(""))
        np.testing.assert_array_equal(counts, expected, err_msg=path.name)
