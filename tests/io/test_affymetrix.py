import gzip
import struct
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genoscan.data.probes import Chip, Scan
from genoscan.errors import InputError
from genoscan.io.cdf import read_cdf
from genoscan.io.cel import cel_paths, read_cel
from genoscan.io.probe_tab import read_probe_tab
from genoscan.io.probe_table import read_probe_table
from tests.affymetrix_files import binary_cdf, binary_cel, console_cel, text_cdf, text_cel

CHIP = Chip("Tiny_2", 5, 3)
SCAN = Scan(CHIP, np.arange(15, dtype=np.float32) * 100.25)
CEL_WRITERS = [text_cel, partial(text_cel, ending="\n"), partial(text_cel, ending="\r"), binary_cel, console_cel]
UNITS = [
    ("g_at", False, [("g_at", 2, [(4, 0, 0, "T", "A"), (4, 1, 0, "A", "A")])]),
    ("SNP_1", True, [("SNP_1C", 1, [(0, 2, 0, "G", "C"), (1, 2, 0, "C", "C")]), ("T", 2, [(2, 2, 1, "A", "T")])]),
]
BASES = "ACGTA" * 5
PROBE_TAB = f"Probe Set Name\tProbe X\tProbe Y\tProbe Sequence\ng_at\t4\t0\t{BASES}\nh_at\t1\t2\t{BASES.lower()}\n"
EXTRACT = "#%guid=1\nprobe_id\tx\ty\tprobe_type\tprobeset_id\tprobeset_type\tblock\ta.CEL\t007\n"
EXTRACT += "5\t4\t0\tpm\tg_at\tExpression\t0\t-4\t2.5\n10\t4\t1\tmm\tg_at\tExpression\t0\tNA\t7\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(data):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    path = tmp_path_factory.mktemp("affymetrix") / "file"
    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])])
@pytest.mark.parametrize("write", CEL_WRITERS)
def test_every_form_of_a_cel_gives_the_same_scan(saved, write, pack):
    scan = read_cel(saved(pack(write(SCAN))), chip=CHIP)
    assert scan.chip == CHIP
    np.testing.assert_array_equal(scan.means, SCAN.means)


@pytest.mark.parametrize("write", CEL_WRITERS)
def test_a_cel_cut_within_its_cells_is_refused(saved, write):
    data = write(SCAN)
    for length in range(0, data.rfind(b" 25") if data.startswith(b"[") else len(data), 3):
        with pytest.raises(InputError):
            read_cel(saved(data[:length]))


@pytest.mark.parametrize("other", [Chip("Other", 5, 3), Chip("Tiny_2", 3, 5)])
def test_another_chip_is_refused(saved, other):
    with pytest.raises(InputError, match="Analyse each chip apart"):
        read_cel(saved(binary_cel(SCAN)), chip=other)


@pytest.mark.parametrize("change", [(b"  2\t  0\t", b"  1\t  0\t"), (b"200.50", b"200,50"), (b"  2\t  0", b"  5\t  0")])
def test_a_bad_row_is_named(saved, change):
    with pytest.raises(InputError, match="line 14"):
        read_cel(saved(text_cel(SCAN).replace(*change)))


def test_spaces_may_part_a_text_cel_and_its_rows_may_come_in_any_order(saved):
    lines = text_cel(SCAN, "\n").replace(b"\t", b" ").split(b"\n")
    lines[11:26] = lines[25:10:-1]
    np.testing.assert_array_equal(read_cel(saved(b"\n".join(lines))).means, SCAN.means)


def test_declared_sizes_are_checked_before_allocating(saved):
    for write in (text_cel, console_cel):
        with pytest.raises(InputError, match="cut short"):
            read_cel(saved(write(Scan(Chip("Huge", 10**8, 10**8), SCAN.means))))
    with pytest.raises(InputError, match="cut short"):
        read_cdf(saved(struct.pack("<iiHHiii", 67, 1, 5, 3, 2**31 - 1, 0, 0)))


def test_arrays_are_named_by_their_files(tmp_path):
    for name in ("b.CEL.gz", "a.1.cel", "._a.1.cel", "notes.txt"):
        (tmp_path / name).touch()
    assert list(cel_paths([tmp_path])) == ["a.1", "b"]
    with pytest.raises(InputError, match="both be the array b"):
        cel_paths([tmp_path, tmp_path / "b.CEL"])


@pytest.mark.parametrize("write", [text_cdf, *(partial(binary_cdf, version=version) for version in range(1, 5))])
def test_every_form_of_a_cdf_gives_the_same_probes(saved, write):
    layout = read_cdf(saved(gzip.compress(write(CHIP, UNITS))))
    assert (layout.chip.columns, layout.chip.rows) == (5, 3)
    assert layout.probes.rows() == [
        ("g_at", "expression", 0, None, "r", 0, 4, 0, 7, True),
        ("g_at", "expression", 0, None, "r", 0, 4, 1, 7, False),
        ("SNP_1", "genotyping", 0, "C", "f", 0, 0, 2, 7, True),
        ("SNP_1", "genotyping", 0, "C", "f", 0, 1, 2, 7, False),
        ("SNP_1", "genotyping", 1, "T", "r", 1, 2, 2, 7, True),
    ]


@pytest.mark.parametrize("write", [text_cdf, binary_cdf])
def test_a_cdf_cut_short_is_refused(saved, write):
    data = write(CHIP, UNITS)
    for length in range(len(data) - 3, 0, -17):
        with pytest.raises(InputError):
            read_cdf(saved(data[:length]))


def test_probe_tab_layouts(saved):
    expected = [("g_at", 4, 0, BASES, True), ("h_at", 1, 2, BASES, True)]
    assert read_probe_tab(saved(PROBE_TAB)).rows() == expected
    assert read_probe_tab(saved("\ufeff" + PROBE_TAB.replace("\t", ";").replace("\n", "\r\n\r\n"))).rows() == expected
    mapping = read_probe_tab(saved(f"SNP_1\t1\t2\t-4\t{BASES}\tr\tPM\tC\nSNP_1\t1\t3\t0\t{BASES}\tf\tMM\tG\n"))
    assert mapping.rows() == [("SNP_1", 1, 2, -4, BASES, "r", True, "C"), ("SNP_1", 1, 3, 0, BASES, "f", False, "G")]
    with pytest.raises(InputError, match=r"row 1.*whole number"):
        read_probe_tab(saved(PROBE_TAB.replace("\t4\t", "\t4.5\t")))
    with pytest.raises(InputError, match=r"row 2.*25 of A, C, G and T"):
        read_probe_tab(saved(PROBE_TAB[:-3]))


def test_probe_table(saved):
    table = read_probe_table(saved(EXTRACT))
    assert table.arrays == ["a.CEL", "007"]
    assert table.probes.select("SET", "Y", "IS_PM").rows() == [("g_at", 0, True), ("g_at", 1, False)]
    np.testing.assert_array_equal(table.values, [[-4, np.nan], [2.5, 7]])
    with pytest.raises(InputError, match=r"line 3.*not a number"):
        read_probe_table(saved(EXTRACT.replace("2.5", "2,5")))


WHOLE_FILES = [(read_cel, write(SCAN)) for write in (text_cel, binary_cel, console_cel)]
WHOLE_FILES += [(read_cdf, text_cdf(CHIP, UNITS)), (read_cdf, binary_cdf(CHIP, UNITS, 4))]
WHOLE_FILES += [(read_probe_tab, PROBE_TAB.encode()), (read_probe_table, EXTRACT.encode())]
PATCHES = st.binary(max_size=4) | st.sampled_from([b"\xff\xff\xff\x7f", bytes(4), b"\n", b"\t", b"-1", b"9" * 12])


@pytest.mark.parametrize(("read", "whole"), WHOLE_FILES, ids=range(len(WHOLE_FILES)))
@settings(max_examples=100)
@given(edits=st.lists(st.tuples(st.integers(0, 999), PATCHES, st.booleans()), min_size=1, max_size=3))
def test_damage_gives_a_result_or_an_input_error(saved, read, whole, edits):
    data = bytearray(whole)
    for thousandth, patch, overwrite in edits:
        place = thousandth * len(data) // 1000
        data[place : place + (len(patch) if overwrite else 1)] = patch
    with suppress(InputError):
        result = read(saved(data))
        if isinstance(result, Scan):
            assert np.isfinite(result.means).sum() == result.chip.columns * result.chip.rows
