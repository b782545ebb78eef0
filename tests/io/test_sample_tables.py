import gzip

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genoscan.data.samples import Samples
from genoscan.errors import InputError
from genoscan.io.columns import Coding, parse_covariate, parse_trait
from genoscan.io.sample_tables import SampleTable, read_sample_list

SAMPLES = Samples(Samples.from_ids(["007", "7", "b", "c"]).table.with_columns(FID=pl.Series(["f", "f", "g", "g"])))
CLEAN = "FID\tIID\theight\tsite\ng\tc\t4.5\tnorth\nf\t7\tNA\tsouth\nf\t007\t1.5\tnorth\nh\tz\t9\teast\n"
HEIGHTS = [1.5, np.nan, np.nan, 4.5]


def each_line(change, text=CLEAN):
    return "".join(change(number, line.split("\t")) + "\n" for number, line in enumerate(text.splitlines()))


SAVED_AS = {
    "clean": CLEAN,
    "spaces": CLEAN.replace("\t", "   "),
    "mixed white space": each_line(lambda _, cells: f" {cells[0]} {cells[1]}\t{cells[2]}\t{cells[3]} "),
    "commas": CLEAN.replace("\t", ", "),
    "semicolons": CLEAN.replace("\t", ";"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\t\t\t\n\n"),
    "trailing separators": CLEAN.replace("\t", ",").replace("\n", ",,\n"),
    "trailing separators after the header": each_line(lambda n, cells: "\t".join(cells) + "\t" * (n > 0)),
    "quoted": each_line(lambda _, cells: ",".join(f'"{cell}"' for cell in cells)).replace("north", "no,\nrth"),
    "header spelling": CLEAN.replace("FID\tIID\theight", "#fid\tIid\tHEIGHT"),
    "no FID": each_line(lambda _, cells: "\t".join(cells[1:])),
    "another ID name": each_line(lambda _, cells: "\t".join(cells[1:])).replace("IID", "sample"),
    "IDs last": each_line(lambda _, cells: "\t".join(cells[::-1])),
    "write.csv": each_line(lambda n, cells: ",".join([f'"{n or ""}"', *cells])),
    "write.table": each_line(lambda n, cells: " ".join([f'"{n}"'] * (n > 0) + cells)),
    "empty cell": CLEAN.replace("NA", ""),
    "minus nine": CLEAN.replace("NA", "-9"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_give_the_clean_result(save, form):
    (column,) = SampleTable(save(SAVED_AS[form]), SAMPLES, "PHENO").columns(["height"])
    np.testing.assert_array_equal(parse_trait(column, Coding()).values, HEIGHTS)


def test_a_table_without_a_header_numbers_its_columns(save):
    (column,) = SampleTable(save(CLEAN.split("\n", 1)[1]), SAMPLES, "PHENO").columns(["PHENO1"])
    np.testing.assert_array_equal(parse_trait(column, Coding()).values, HEIGHTS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("My study\n" + CLEAN, "title"),
        ("My study\t\t\t\n" + CLEAN, "title"),
        (CLEAN.replace("\t", ";").replace(".", ","), "line 4: height is '1,5'.*decimal point"),
        (CLEAN.replace("\t", ",").replace("1.5", "1,5"), "line 4: found 5 cells"),
        (CLEAN.replace("\tNA", ""), "line 3: found 3 cells"),
        (CLEAN.replace("NA", "tall"), "line 3: height is 'tall'"),
        (CLEAN.replace("NA", "inf"), "not finite"),
        (CLEAN.replace("\tsouth", '\t"south'), "line 3.*quote"),
        (CLEAN + "g\tc\t1\tnorth\n", "lines 2 and 6.*twice"),
        (CLEAN.replace("site", "height"), "2 columns are called"),
        ("FID IID height\nx y 1\n", "'x y'.*'f 007'"),
    ],
)
def test_doubtful_files_name_the_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        parse_trait(SampleTable(save(content), SAMPLES, "PHENO").columns(["height"])[0], Coding())


def column_of(save, cells):
    rows = "".join(f"{name}\t{cell}\n" for name, cell in zip(SAMPLES.table["IID"], cells.split(), strict=True))
    return SampleTable(save("IID\ty\n" + rows), SAMPLES, "PHENO").columns()[0]


@pytest.mark.parametrize(
    ("cells", "coding", "in_fam", "binary", "expected"),
    [
        ("1 2 -9 2.0", {}, False, True, [0, 1, np.nan, 1]),
        ("0 1 . nan", {}, False, True, [0, 1, np.nan, np.nan]),
        ("0 1 2 2", {}, True, True, [np.nan, 0, 1, 1]),
        ("0 1 1 0", {"zero_one": True}, True, True, [0, 1, 1, 0]),
        ("0 1 2 2", {"trait_type": "binary"}, False, True, [np.nan, 0, 1, 1]),
        ("0 1 2 2", {"trait_type": "quantitative"}, False, False, [0, 1, 2, 2]),
        ("0 1.5 2 -9", {}, True, False, [0, 1.5, 2, np.nan]),
        ("ill well NA ill", {"case_label": "ill"}, False, True, [1, 0, np.nan, 1]),
        ("1 2 2 1", {"case_label": "1"}, False, True, [1, 0, 0, 1]),
        ("-2 1 3 -9", {}, False, False, [-2, 1, 3, np.nan]),
        ("-12 1 3 -9", {"minus_nine": "value"}, False, False, [-12, 1, 3, -9]),
    ],
)
def test_trait_codings(save, cells, coding, in_fam, binary, expected):
    trait = parse_trait(column_of(save, cells), Coding(**coding), in_fam=in_fam)
    assert trait.binary == binary
    np.testing.assert_array_equal(trait.values, expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("0 1 2 2", "--trait-type"),
        ("ill well ill ill", "--case"),
        ("a b c a", "two labels"),
        ("-8 1 3 -9", "--minus-nine"),
    ],
)
def test_ambiguous_traits_stop(save, cells, message):
    with pytest.raises(InputError, match=message):
        parse_trait(column_of(save, cells), Coding())


def test_text_covariates_are_categorical_unless_they_look_like_numbers(save):
    covariate = parse_covariate(column_of(save, "b a -9 b"), Coding())
    assert covariate.levels == ("a", "b")
    np.testing.assert_array_equal(covariate.values, [1, 0, np.nan, 1])
    assert parse_covariate(column_of(save, "1 2 3a 1"), Coding(categorical=("Y",))).levels == ("1", "2", "3a")
    for cells, message in {
        "1,5 2,5 1,5 3,1": "decimal",
        "1 2 3a 1": "--categorical",
        "m M f f": "one way",
    }.items():
        with pytest.raises(InputError, match=message):
            parse_covariate(column_of(save, cells), Coding())


@pytest.mark.parametrize(
    "content",
    [
        "007\nc\n",
        "f 007\ng c",
        "#IID\nc\n007\n",
        "f 007 0 0 1 2\ng c 0 0 1 1\n",
        "FID,IID\nf,007\ng,c\ng,c\n",
    ],
)
def test_sample_lists(save, content):
    assert read_sample_list(save(content), SAMPLES).tolist() == [True, False, False, True]


@settings(max_examples=400)
@given(
    st.sampled_from(list(SAVED_AS)),
    st.integers(0, 100),
    st.integers(0, 30),
    st.lists(st.sampled_from(b'\t\n ,;"#\0a1\xff'), max_size=3),
)
def test_damaged_files_never_crash(save, form, start, length, inserted):
    content = SAVED_AS[form]
    data = content if isinstance(content, bytes) else content.encode()
    path = save(data[:start] + bytes(inserted) + data[start + length**2 // 8 :])
    try:
        assert len(read_sample_list(path, SAMPLES)) == len(SAMPLES)
        for column in SampleTable(path, SAMPLES, "COVAR").columns():
            assert len(parse_covariate(column, Coding()).values) == len(SAMPLES)
    except InputError as error:
        assert str(path) in str(error)
