import logging

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genoscan.data.cohort import Cohort
from genoscan.data.genes import Genes
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.variant_sets import Listing, Masks
from genoscan.errors import InputError
from genoscan.methods.set_members import SetBuilder, gene_sets
from genoscan.methods.set_windows import window_sets
from genoscan.methods.variant_lookup import VariantLookup

SITES = [
    ("1", 100, "rs1", "A", "G"),
    ("1", 200, ".", "C", "T"),
    ("1", 300, "rs3", "G", "A"),
    ("1", 300, "rs3", "G", "T"),
    ("1", 400, "1:400:A:C;1:400:A:AT", "A", "C"),
    ("1", 400, "1:400:A:C;1:400:A:AT", "A", "AT"),
    ("2", 100, "1:200:C:G", "C", "G"),
    ("PAR1", 70_000, "rs7;rs8", "T", "C"),
    ("Un_gl000220", 5, ".", "T", "<DEL>"),
]


def cohort_of(sites, dropped=()):
    variants = pl.DataFrame(sites, schema=["CHROM", "POS", "ID", "REF", "ALT"], orient="row")
    source = ArrayGenotypes(np.zeros((len(sites), 4)), variants=variants)
    return Cohort(source, variant_mask=~np.isin(np.arange(len(sites)), dropped))


def listing(columns, *rows):
    return Listing(pl.DataFrame(list(rows), schema=columns.split(), orient="row"), "list")


def summary(sets):
    return [(one.name, one.mask, one.variants.tolist()) for one in sets]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "rs1": [0],
        "chr1:100:A:G": [0],
        "1:100:G:A": [0],
        "chr1_200_c_t": [1],
        "1-200-C-T": [1],
        "1:200_C/T": [1],
        ".": [],
        "1:200:C:A": [],
        "1:99999999999999999999:C:A": [],
        "rs3": [2, 3],
        "rs3@1:300:G:T": [3],
        "1:400:A:AT": [5],
        "1:400:AT:A": [],
        "1:200:C:G": [6],
        "rs8": [7],
        "rs7;rs8": [7],
        "23:70000:T:C": [7],
        "Un_gl000220_5_T_<DEL>": [8],
    }.items(),
)
def test_names_find_their_variants(name, expected):
    found = VariantLookup(cohort_of(SITES))(pl.Series(["absent", name]))
    assert sorted(found.rows()) == [(1, index) for index in expected]


def test_absent_and_filtered_variants_are_counted_apart(caplog):
    rows = [("B", "rs3"), ("A", "gone"), ("B", "rs1"), ("C", "rs7"), ("B", "1:100:A:G"), ("B", "lost")]
    with caplog.at_level(logging.INFO, "genoscan"):
        sets = SetBuilder(cohort_of(SITES, dropped=[3, 7])).listed(listing("SET ID", *rows))
    assert summary(sets) == [("B", "all", [0, 2]), ("A", "all", []), ("C", "all", [])]
    assert "6 listed variants, of which 2 absent from the genotypes and 1 removed by filters" in caplog.text


def test_a_list_that_matches_nothing_or_nearly_nothing_shows_both_sides():
    with pytest.raises(InputError, match=r"no variant matches.*'snp9'.*'rs1 \(1:100:A:G\)'"):
        SetBuilder(cohort_of(SITES)).listed(listing("SET ID", ("A", "snp9")))
    with pytest.raises(InputError, match="filters removed every"):
        SetBuilder(cohort_of(SITES, dropped=[0])).listed(listing("SET ID", ("A", "rs1")))
    builder = SetBuilder(cohort_of([("1", n, f"rs{n}", "A", "G") for n in range(200)]))
    with pytest.raises(InputError, match="only 1 variant"):
        builder.listed(listing("SET ID", *(("A", f"rs{n}") for n in range(199, 400))))
    assert len(builder.listed(listing("SET ID", *((f"G{n}", f"rs{n}") for n in range(199, 400))))) == 201


def test_genes_keep_their_order_and_find_the_ends_of_x():
    ranges = {
        "GENE": ["SHOX", "FAR", "A"],
        "CHROM": ["chrX", "5", "chr1"],
        "START": [1, 1, 150],
        "END": [10**5, 9, 300],
    }
    sets = gene_sets(cohort_of(SITES, dropped=[2]), Genes(pl.DataFrame(ranges)))
    assert summary(sets) == [("SHOX", "all", [7]), ("FAR", "all", []), ("A", "all", [1, 3])]


def test_masks_follow_each_sets_own_annotations():
    builder = SetBuilder(cohort_of(SITES))
    sets = builder.listed(listing("SET ID", ("A", "rs1"), ("A", "rs3"), ("B", "rs1")))
    rows = [("1:100:A:G", "A", "head", "lof"), ("1:300:G:T", "A", "tail", "mis"), ("rs1", "B", "head", "mis")]
    annotations = listing("ID SET DOMAIN CATEGORY", *rows, ("rs7", "A", "head", "lof"), ("rs1", "Z", "head", "lof"))
    assert summary(builder.masked(sets, Masks(annotations, {"M1": ["lof"], "M2": ["mis", "NULL", "other"]}))) == [
        ("A", "M1", [0]),
        ("A", "M1.head", [0]),
        ("A", "M2", [2, 3]),
        ("A", "M2.tail", [3]),
        ("B", "M1", []),
        ("B", "M2", [0]),
        ("B", "M2.head", [0]),
    ]
    with pytest.raises(InputError, match=r"'LoF'.*'lof'"):
        builder.masked(sets, Masks(annotations, {"M1": ["LoF"]}))
    with pytest.raises(InputError, match=r"'ENSG1'; the sets are 'A', 'B'"):
        builder.masked(sets, Masks(listing("ID SET CATEGORY", ("rs1", "ENSG1", "lof")), {"M1": ["lof"]}))


def test_every_variant_in_a_set_needs_one_weight():
    builder = SetBuilder(cohort_of(SITES))
    sets = builder.listed(listing("SET ID", ("A", "rs1"), ("A", "rs3")))
    weights = listing("ID WEIGHT", ("rs3", 2.0), ("rs7", 1.0))
    with pytest.raises(InputError, match="no weight for 1 variant in the sets, such as rs1"):
        builder.weighted(sets, weights)
    assert builder.weighted(sets, weights, 0.5)[0].weights.tolist() == [0.5, 2, 2]
    assert builder.weighted(sets, weights, 0)[0].variants.tolist() == [2, 3]
    with pytest.raises(InputError, match="rs1 has different weights"):
        builder.weighted(sets, listing("ID WEIGHT", ("rs1", 2.0), ("1:100:A:G", 1.0)), 1)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=20), st.integers(1, 9), st.integers(0, 12))
def test_windows_are_those_of_a_plain_walk(positions, step, overlap):
    cohort, size = cohort_of([("1", position, ".", "A", "G") for position in positions]), step + overlap
    expected = [
        (f"1:{start}-{start + size - 1}", "all", inside)
        for start in range(1, 61, step)
        if (inside := [index for index, position in enumerate(positions) if start <= position < start + size])
    ]
    assert summary(window_sets(cohort, size=size, step=step, in_bases=True)) == expected
    counted = window_sets(cohort, size=size, step=step, in_bases=False)
    order = np.argsort(positions, kind="stable").tolist()
    assert [one.variants.tolist() for one in counted] == [
        sorted(order[at : at + size]) for at in range(0, len(order), step) if not at or at - step + size < len(order)
    ]
    assert len({one.name for one in counted}) == len(counted)
