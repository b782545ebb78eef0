import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import pack, unpack
from genoscan.errors import InputError
from genoscan.io import plink_text
from genoscan.io.bed import BedFile
from tests import oracles
from tests.support import random_genotypes, save_fileset, variant_table


@given(st.integers(0, 2**32), st.integers(1, 200), st.integers(1, 40), st.floats(0.05, 1))
def test_any_subset_reads_back(tmp_path_factory, seed, samples, variants, share):
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, variants, samples, missing=0.2)
    prefix = save_fileset(tmp_path_factory.mktemp("bed") / "x", counts, np.ones(samples))
    np.testing.assert_array_equal(oracles.read_bed(prefix), counts)
    people, chosen = random.random(samples) < share, np.flatnonzero(random.random(variants) < share)
    cohort = pickle.loads(pickle.dumps(Cohort(BedFile(prefix), sample_mask=people)))
    np.testing.assert_array_equal(cohort.read(chosen), pack(counts[chosen][:, people]))
    assert cohort.variants(chosen)["POS"].to_list() == list(chosen + 1)


@pytest.fixture
def fileset(tmp_path):
    counts = random_genotypes(np.random.default_rng(0), 60, 10, missing=0.1)
    return save_fileset(tmp_path / "x", counts, np.ones(10), variants=variant_table(["1"] * 30 + ["X"] * 30))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n  " + text.replace("\t", " \t ").replace("\n", " \n\n "),
        lambda text: text.replace("X\t", "23\t").replace("\n1\t", "\nchr1\t").rstrip(),
    ],
)
def test_untidy_bim_and_fam_in_many_chunks(fileset, monkeypatch, change):
    everything = np.arange(60)
    clean = BedFile(fileset)
    expected = clean.variants(everything)
    monkeypatch.setattr(plink_text, "_CHUNK_BYTES", 100)
    for path in (fileset.with_suffix(".bim"), fileset.with_suffix(".fam")):
        path.write_bytes(change(path.read_text()).encode())
    source = BedFile(fileset)
    assert source.variants(everything).equals(expected)
    assert source.samples.table.equals(clean.samples.table)


def test_numbers_past_the_human_codes_are_autosomes(fileset):
    bim = fileset.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("X\t", "30\t").replace("1\tv", "23\tv"))
    assert BedFile(fileset).contigs.names.to_list() == ["23", "30"]
    assert BedFile(fileset, autosomes=29).contigs.names.to_list() == ["23", "X"]


def test_a_fam_with_one_sample_too_many_is_refused(fileset):
    with fileset.with_suffix(".fam").open("a") as fam:
        fam.write("0 extra 0 0 0 1\n")
    with pytest.raises(InputError, match="only padding"):
        BedFile(fileset)


def test_sample_major_files_load(fileset):
    counts = oracles.read_bed(fileset)
    fileset.with_suffix(".bed").write_bytes(b"\x6c\x1b\x00" + pack(counts.T).view(np.uint8)[:, :15].tobytes())
    np.testing.assert_array_equal(unpack(BedFile(fileset).read(np.arange(3, 50)))[:, :10], counts[3:50])


@pytest.mark.parametrize("suffix", [".bed", ".bim", ".fam"])
def test_random_damage_is_refused_or_keeps_the_shape(fileset, suffix):
    path, random = fileset.with_suffix(suffix), np.random.default_rng(1)
    data, refused = path.read_bytes(), 0
    for trial in range(150):
        at = random.integers(len(data))
        path.write_bytes(data[:at] + (random.bytes(random.integers(3)) + data[at + 1 :]) * (trial % 2))
        try:
            source = BedFile(fileset)
        except InputError:
            refused += 1
        else:
            assert (source.contigs.variant_count, len(source.samples)) == (60, 10)
            assert len(source.read(np.arange(60))) == source.variants(np.arange(60)).height == 60
    assert refused > 75
