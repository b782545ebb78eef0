import base64
import os
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

from tests.support import error_of, genoscan, random_genotypes, read_result, save_fileset, variant_table

HOSTILE = '<script>$\\x$"&'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("report"), np.random.default_rng(5)
    counts = random_genotypes(random, 12, 600, frequency=(0.3, 0.7), missing=0.03)
    status = (random.random(600) < np.where((counts[0] > 0) & (counts[7] > 0), 0.8, 0.2)).astype(float)
    status[0] = np.nan
    variants = variant_table(["1"] * 6 + ["2"] * 6).with_columns(pl.col("ID").replace("v1", HOSTILE))
    save_fileset(
        folder / "data", counts, [str(int(value + 1)) for value in np.nan_to_num(status, nan=-1)], variants=variants
    )
    genoscan("epistasis", "--bfile", "data", "--epi1", 1, "--out", "run", cwd=folder)
    return folder, dict(zip(variants["ID"], counts, strict=True)), status


def test_the_best_pairs_cells_match_a_direct_count(study):
    folder, counts, status = study
    pairs, cells = (read_result(folder / f"run.PHENO1.{name}.tsv") for name in ("epi", "epi-cells"))
    best = pairs.sort("NEG_LOG10_P", descending=True).head(10).select("ID1", "ID2", "OBS_CT")
    assert cells.group_by("ID1", "ID2", maintain_order=True).agg(pl.sum("OBS_CT")).equals(best)
    for row in cells.iter_rows(named=True):
        inside = (counts[row["ID1"]] == row["A1_CT1"]) & (counts[row["ID2"]] == row["A1_CT2"]) & ~np.isnan(status)
        assert (row["OBS_CT"], row["CASE_FRACTION"]) == (inside.sum(), pytest.approx(status[inside].mean()))


def test_the_page_stands_alone_and_keeps_names_as_text(study):
    folder = study[0]
    genoscan("assoc", "--bfile", "data", "--seed", 77, "--out", "run.2", cwd=folder)
    homeless = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    homeless |= {"HOME": str(folder / "data.bed"), "MPLBACKEND": "absent"}
    assert "atplotlib" not in genoscan("report", "run", "run.2", cwd=folder, env=homeless).stderr
    page = Page(folder / "run.report.html")
    assert not page.tags & {"script", "link", "iframe"}
    images = [link.removeprefix("data:image/png;base64,") for link in page.links if not link.startswith("#")]
    assert len(images) == 4
    assert set(map(base64.b64decode, images)) == {path.read_bytes() for path in folder.glob("run.report.*.png")}
    assert {HOSTILE, "77", "1 sample: no value for PHENO1."} <= set(page.texts)
    assert "s1" in (folder / "run.epistasis.log").read_text()
    assert "s1" not in "".join(page.texts)


def test_no_results_is_an_error_that_leaves_nothing(tmp_path):
    assert "no results under typo/run" in error_of("report", "typo/run", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
