"""Files as spreadsheets, R, pandas and Windows leave them, where a careless reader would go wrong unseen."""

import gzip

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io import tables, text
from genoscan.io.columns import Coding, TextColumn, parse_covariate, parse_trait
from genoscan.io.sample_tables import SampleTable, read_sample_list
from genoscan.io.tables import read_words

# Numbered samples are the hard case: row numbers and ages look like their IDs.
IDS = [str(number) for number in range(1, 61)]
NUMBERED = Samples.from_ids(IDS)
ORDER = np.random.default_rng(1).permutation(60)
AGES = 20 + np.arange(60) % 7


def table(header, row, order=ORDER):
    return header + "".join(row.format(n=n, n1=n + 1, id=IDS[i], age=AGES[i]) + "\n" for n, i in enumerate(order))


def covariates(path, samples=NUMBERED):
    return [parse_covariate(column, Coding()) for column in SampleTable(path, samples, "COVAR").columns()]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("eid,age\n", "{id},{age}"),
        ("", "{id} {age}"),
        ("", "{id} {id} {age}"),
        ("", "0 {id} {age}"),
        ("", "\t{id}\t{age}"),
        (",age\n", "{id},{age}"),
        ('"age"\n', '"{id}" {age}'),
        (",IID,age\n", "{n},{id},{age}"),
        ("Unnamed: 0,IID,age\n", "{n},{id},{age}"),
        ('"","X","IID","age"\n', '"{n1}",{n1},{id},{age}'),
        ('"IID","age"\n', '"{n1}",{id},{age}'),
        ('"","V1","V2","V3"\n', '"r{n1}",0,{id},{age}'),
        ("sample,FID,age\n", "{id},f{id},{age}"),
        ("sep=;\nIID;age\n", "{id};{age}"),
        ('## a 5" disk\nIID\tage\n', "{id}\t{age}"),
        ("IID\tage\n", "\ufeff{id}\t{age}\nIID\tage"),
    ],
)
def test_the_id_column_is_found_among_other_numbers(save, header, row):
    (age,) = covariates(save(table(header, row)))
    np.testing.assert_array_equal(age.values, AGES)


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        (",sample,age\n", "{n},{id},{age}", "columns 1 and 2 both hold sample IDs"),
        ('"","sample","age"\n', '"{n1}","P{id}",{age}', "row numbers"),
        ("", '"{n1}" "f" "{id}" {age}', "columns 1 and 3 both hold sample IDs"),
        ("IID,age\n", "{id},{age},5", "line 1.*decimal or thousands commas"),
        ("IID\tage\n", "{id}.0\t{age}", r"line 2.*\.0'.*as text"),
        ("", "{id}.0\t{id}.0\t{age}", r"line 1.*\.0'.*as text"),
        ("age\tcode\tsample\n", "a\tb\t{id}", "calls the sample ID column IID"),
        ("IID\tage\tbmi\nIID\tbmi\tage\n", "{id}\t1\t{age}", "line 2: a second header"),
        ("IID\tnote\tage\n", '{id}\t"\t{age}', "line 2.*quote"),
        ("Ages,,\nsample,age,bmi\n", "{id},{age},1", "title"),
        ("60 1\n", "{id} {age} 2", "line 1: found 2 cells"),
        ("IID\tage\n", "{id}\tNA", "age has no values"),
    ],
)
def test_doubtful_layouts_stop(save, header, row, message):
    with pytest.raises(InputError, match=message):
        covariates(save(table(header, row)))


@pytest.mark.parametrize(
    ("sample", "written"),
    [
        ("f 007", "f 7"),
        ("f 7", "f 7.0"),
        ("f 100000", "f 1e+05"),
        ("f 100000", "f 1E+05"),
        ("f 1234", 'f "1,234"'),
        ("f 1.10", "f 1.1"),
        ("f 203456789012", "f 2.03457E+11"),
        ("01 x", "1 x"),
    ],
)
@pytest.mark.parametrize("must_match", [True, False])
def test_ids_rewritten_as_numbers_stop_even_if_the_others_match(save, sample, written, must_match):
    family, name = sample.split()
    samples = Samples(Samples.from_ids(["a", "b", name]).table.with_columns(FID=pl.Series(["f", "f", family])))
    with pytest.raises(InputError, match=r"line 3.*as text"):
        read_sample_list(save(f"f a\nf b\n{written}\n"), samples, must_match=must_match)


def test_poor_overlap_and_near_misses_warn(save, caplog):
    samples = Samples(Samples.from_ids(list("abcde")).table.with_columns(FID=pl.lit("f")))
    assert read_sample_list(save("f a\nb b\nf C\nf x\n"), samples).tolist() == [True, False, False, False, False]
    assert "only 1 of its 4 rows" in caplog.text
    assert "2 more rows would match" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        '"FID" "IID"\n"1" "0" "17"\n"2" "0" "42"\n',
        '"x"\n"a" "17"\n"b" "42"\n',
        "age,sex,site,IID\n1,2,3,17\n4,5,6,42\n",
        "0 17 low call rate\n0 42\n",
        "0 17 withdrew\n0 42 sex mismatch\n",
        "\ufeff17\r\n\ufeff42\r\n",
    ],
)
def test_lists(save, content):
    assert np.flatnonzero(read_sample_list(save(content), NUMBERED)).tolist() == [16, 41]


@pytest.mark.parametrize("content", ["", "\r\n", "\ufeff", "FID IID\n", gzip.compress(b"")])
def test_an_empty_list_removes_nobody_and_cannot_be_kept(save, content):
    assert not read_sample_list(save(content), NUMBERED, must_match=False).any()
    with pytest.raises(InputError, match=r"empty|no rows"):
        read_sample_list(save(content), NUMBERED)


def test_a_list_on_one_line_is_not_read_as_fid_and_iid(save):
    with pytest.raises(InputError, match="both hold sample IDs"):
        read_sample_list(save("17,42,5\n"), NUMBERED, must_match=False)


@pytest.mark.parametrize(
    ("content", "listed"),
    [
        ("rs1, rs2,rs3\r\n", {"rs1", "rs2", "rs3"}),
        ('"";"x"\n"1";"rs1"\n"2";"rs2"\n', {"rs1", "rs2"}),
        ("rs1;0,5\nrs2;0,1\n", {"rs1", "rs2"}),
        ("rs1,\nrs2\n\ufeffrs5\nrs6\n", {"rs1", "rs2", "rs5", "rs6"}),
        ("rs1\nrs2\nrs3;rs4\n1:9:A:G,T\n", {"rs1", "rs2", "rs3;rs4", "1:9:A:G,T"}),
    ],
)
def test_variant_lists(save, content, listed):
    variants = {"rs1", "rs2", "rs3", "rs4", "rs5", "rs6", "rs3;rs4", "1:9:A:G", "1:9:A:G,T"}
    assert read_words(save(content)) & variants == listed


def column(cells):
    values = pl.Series("y", cells.split("|"))
    return TextColumn("file", values, pl.Series(range(1, len(values) + 1)))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("950|1.250|12.000|3.104|2.967|25.835|1.828", "thousands points"),
        ("1|2|" * 6 + "9", "'9'.*between 1 and 2"),
        ("20.5|31|" * 6 + "-999", "'-999'"),
        ("-5|0|5|-9", "--minus-nine"),
        ("|".join(f"{kg} kg" for kg in [*range(60, 72)] * 3), "without units"),
        ("north|south|#REF!", "spreadsheet"),
        ("New York|New\xa0York|south", "one way"),
        ("south|south.|north", "one way"),
    ],
)
def test_doubtful_values_stop(cells, message):
    with pytest.raises(InputError, match=message):
        parse_covariate(column(cells), Coding())


@pytest.mark.parametrize(
    ("cells", "coding", "expected"),
    [
        ("1.754|1.800|1.623|1.701|1.999", {}, [1.754, 1.8, 1.623, 1.701, 1.999]),
        ("20|80|" * 6 + "99", {}, [20, 80] * 6 + [99]),
        ("1|2|" * 6 + "9", {"minus_nine": "value"}, [1, 2] * 6 + [9]),
        ("-1|0|1|-9|NULL", {}, [-1, 0, 1, np.nan, np.nan]),
        ("\xe9|e\u0301|a", {}, [1, 1, 0]),
        ("AA|Aa|aa", {"categorical": ("y",)}, [0, 1, 2]),
        ("1|1.0|2.0|-9.0", {"categorical": ("y",)}, [0, 0, 1, np.nan]),
    ],
)
def test_values_that_only_look_doubtful(cells, coding, expected):
    np.testing.assert_array_equal(parse_covariate(column(cells), Coding(**coding)).values, expected)


def test_logical_traits_need_no_case_label():
    np.testing.assert_array_equal(parse_trait(column("TRUE|FALSE|NA"), Coding()).values, [1, 0, np.nan])
    np.testing.assert_array_equal(parse_trait(column("True|False"), Coding(case_label="false")).values, [0, 1])


def test_points_that_could_mark_thousands_warn(caplog):
    parse_covariate(column("2.967|25.835|1.828|23.701|11.301"), Coding())
    assert "read as decimal points" in caplog.text


def test_a_mostly_missing_covariate_warns(caplog):
    parse_covariate(column("1.5|NA|NA|NA|2"), Coding())
    assert "missing for 3 of 5 samples" in caplog.text


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ((tables, "MAX_LINE"), "IID y\n1 " + "2" * 200, "line 2: lines are limited"),
        ((tables, "MAX_COLUMNS"), "IID" + ",y" * 200 + "\n", "201 columns"),
        ((text, "MAX_TEXT_BYTES"), "1 2\n" * 200, "limited to"),
        ((text, "MAX_TEXT_BYTES"), gzip.compress(b"1 2\n" * 200), "limited to"),
    ],
)
def test_limits(save, monkeypatch, limit, content, message):
    monkeypatch.setattr(*limit, 100)
    with pytest.raises(InputError, match=message):
        covariates(save(content))


def test_batches_do_not_change_the_values(save, monkeypatch):
    monkeypatch.setattr(tables, "_BATCH_CELLS", 16)
    np.testing.assert_array_equal(covariates(save(table("IID age\n", "{id} {age}")))[0].values, AGES)


LAYOUTS = [("FID\tIID\tage\n", "0\t{id}\t{age}"), ("", "{id} {age}"), ('"","IID","age"\n', '"{n1}","{id}","{age}"')]


@settings(max_examples=150)
@given(st.sampled_from(LAYOUTS), st.floats(0.5, 1), st.booleans())
def test_a_file_cut_short_is_refused_or_gives_only_true_values(save, layout, share, compressed):
    data = table(*layout).encode()
    data = gzip.compress(data) if compressed else data
    try:
        (age,) = covariates(save(data[: int(share * len(data))]))
    except InputError as error:
        assert "cut short" in str(error)
    else:
        known = ~np.isnan(age.values)
        assert known.all() or not compressed
        np.testing.assert_array_equal(age.values[known], AGES[known])


@settings(max_examples=300)
@given(
    st.sampled_from(LAYOUTS), st.integers(0, 59), st.integers(0, 20), st.sampled_from(['"', "\t", ",", ";", " ", ""])
)
def test_damage_to_one_row_is_refused_or_leaves_the_other_samples_right(save, layout, row, place, inserted):
    lines = table("", layout[1]).splitlines()
    place %= len(lines[row])
    lines[row] = lines[row][:place] + inserted + lines[row][place + 1 :]
    try:
        (age,) = covariates(save(layout[0] + "\n".join(lines) + "\n"))
    except InputError as error:
        assert "line" in str(error)
    else:
        np.testing.assert_array_equal(np.delete(age.values, ORDER[row]), np.delete(AGES, ORDER[row]))
