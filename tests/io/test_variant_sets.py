import gzip

import pytest

from genoscan.errors import InputError
from genoscan.io.variant_sets import read_masks, read_set_list, read_weights


@pytest.mark.parametrize(
    "content",
    [
        "007 rs1\n007 rs2\nB 1:5:A:G\n",
        "\ufeff007\trs1\r\n\r\n007\trs2 \r\nB\t1:5:A:G",
        "Gene,SNP_ID\n007,rs1\n007,rs2\nB,1:5:A:G\n",
        "#set member\n007 rs1\n007 rs2\nB 1:5:A:G\n",
        '"a" "b"\n"1" "007" "rs1"\n"2" "007" "rs2"\n"3" "B" "1:5:A:G"\n',
        "007;rs1;\n007;rs2;\nB;1:5:A:G;\n",
        "007 1 100 rs1,rs2\nB  chr1 5 1:5:A:G,\n",
        'SET,CHR,POS,VARIANTS\n007,1,100,"rs1, rs2"\nB,1,5,1:5:A:G\n',
        gzip.compress(b"007\t1\t100\trs1,rs2\nB\t1\t5\t1:5:A:G\n"),
    ],
)
def test_set_lists_as_people_save_them(save, content):
    assert read_set_list(save(content)).table.rows() == [("007", "rs1"), ("007", "rs2"), ("B", "1:5:A:G")]


@pytest.mark.parametrize("content", ["rs1 0.5\nrs2 NA\nrs3 1e1\n", "SNP\tscore\nrs1\t.5\nrs3\t10\n"])
def test_weights(save, content):
    assert read_weights(save(content)).table.rows() == [("rs1", 0.5), ("rs3", 10)]


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        (read_set_list, "", "empty"),
        (read_set_list, "SET ID\n", "only a header"),
        (read_set_list, "rs1 A lof\n", "line 1: found 3 columns"),
        (read_set_list, "rs1 A head lof\n", "line 1: the third cell is not a position"),
        (read_set_list, "A rs1\nA rs2\nA\n", "line 3"),
        (read_weights, "rs1 1\nrs2 -1\n", "line 2: a weight"),
        (read_weights, "rs1\t1\nrs2\t0,5\n", "line 2: a weight"),
        (read_weights, "rs1 1\nrs2 inf\n", "line 2: a weight"),
    ],
)
def test_bad_files_name_the_cause(save, reader, content, message):
    with pytest.raises(InputError, match=message):
        reader(save(content))


@pytest.mark.parametrize(
    ("row", "domain"), [("rs1 A lof", {}), ("rs1 A lof 0.9", {}), ("rs1 A head lof", {"DOMAIN": "head"})]
)
def test_annotations_and_masks(save, tmp_path, row, domain):
    (path := tmp_path / "masks").write_text("M1 lof\nM2 lof,missense(5/5)\n")
    masks = read_masks(save(row + "\n"), path)
    assert masks.categories == {"M1": ["lof"], "M2": ["lof", "missense(5/5)"]}
    assert masks.annotations.table.to_dicts() == [{"ID": "rs1", "SET": "A", "CATEGORY": "lof"} | domain]
    path.write_text("M1 lof\nM1 missense\n")
    with pytest.raises(InputError, match="line 2: this mask is defined twice"):
        read_masks(save(row + "\n"), path)
