import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial import KDTree

from genoscan.errors import InputError
from genoscan.io import result_files
from genoscan.io.result_files import Prefix, Result
from genoscan.io.results import TableWriter
from genoscan.io.run_logs import RunLog
from genoscan.report.genome import Genome
from genoscan.report.kinds import find_results
from genoscan.report.p_plots import inflation, manhattan, qq
from genoscan.report.style import png, styled
from genoscan.report.thinning import visible


def save(path, table):
    with path.open("wb") as file:
        TableWriter(file).write(table)


def leave_run(folder, prefix, traits):
    names = [f"{prefix}.assoc.log", *(f"{prefix}.{trait}.assoc.tsv" for trait in traits)]
    for name in names:
        (folder / name).write_text(f"genoscan 1\nFiles: {', '.join(f'moved/{name}' for name in names)}\n")


def test_a_prefix_takes_only_its_own_files(tmp_path):
    leave_run(tmp_path, "run", ["earlier.trait"])
    leave_run(tmp_path, "run", ["BMI", "2", "2.own", "LDL.adj"])
    for other in ("run.2", "run2", "run.b.c", "ru[n]"):
        leave_run(tmp_path, other, ["HDL"])

    def traits(prefix):
        return {one.trait: bool(one.log) for one in Prefix(str(tmp_path / prefix)).find(".assoc.tsv", per_trait=True)}

    assert traits("run") == {"BMI": True, "2": True, "2.own": True, "LDL.adj": True, "earlier.trait": False}
    assert traits("run.2") == {"HDL": True}
    assert traits("ru[n]") == {"HDL": True}
    assert traits("run.b") == {}


def test_an_earlier_runs_side_file_is_not_used(tmp_path):
    leave_run(tmp_path, "run", ["BMI"])
    (tmp_path / "run.BMI.clumps.tsv").touch()
    (result,) = Prefix(str(tmp_path / "run")).find(".assoc.tsv", per_trait=True)
    assert result.has(".assoc.tsv")
    assert not result.has(".clumps.tsv")


def test_tables_are_read_back_as_written(tmp_path, monkeypatch):
    monkeypatch.setattr(result_files, "_PIECE_BYTES", 7)
    table = pl.DataFrame({"ID": ["007", "=1+1", 'a"b', None, "é"], "P": [1.0, None, 1e-300, 0.5, 0.25]})
    save(tmp_path / "r.x.tsv", table)
    assert Result(str(tmp_path / "r"), "", ".x.tsv").read(texts=["ID"], numbers=["P"]).equals(table)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "cut short"), ("P\n0.1", "cut short"), ("Q\n1\n", "no column P"), ("P\nx\n", "parse")]
)
def test_a_damaged_table_is_named(tmp_path, text, cause):
    (tmp_path / "r.x.tsv").write_text(text)
    with pytest.raises(InputError, match=rf"r\.x\.tsv.*{cause}"):
        Result(str(tmp_path / "r"), "", ".x.tsv").read(numbers=["P"])


def test_warnings_lose_the_names_of_samples(tmp_path):
    lines = (
        "Warning: Failed, and not called (dim): SECRET, SECRET2.",
        "Warning: a.tsv: 2 rows would match but for the FID, such as 'SECRET' and the sample 'secret'.",
        "Warning: The array SECRET has failed, and gets no calls: flat.",
        "Warning: b.tsv: 3 negative values counted as 0.",
        "  SECRET",
    )
    warnings = RunLog(tmp_path, lines).warnings
    assert len(warnings) == 4
    assert "secret" not in "".join(warnings).lower()
    assert warnings[-1] == "b.tsv: 3 negative values counted as 0."


def test_thinning_drops_only_points_under_others():
    random = np.random.default_rng(1)
    x, y = random.random(200_000), random.exponential(size=200_000) ** 2
    pixels = np.column_stack([x * 1500, y / y.max() * 600])
    kept = visible(x, y)
    assert len(kept) < len(x) / 3
    assert KDTree(pixels[kept]).query(pixels, p=np.inf)[0].max() < 1.01


def test_qq_draws_true_quantiles_and_lambda():
    chi_square = 1.3 * np.random.default_rng(2).chisquare(1, 50_001)
    values = -stats.chi2.logsf(chi_square, 1) / np.log(10)
    assert inflation(values) == pytest.approx(np.median(chi_square) / stats.chi2.median(1))
    with styled():
        expected, observed = qq({"": np.append(values, np.nan)}).axes[0].lines[0].get_data()
    ranks = np.rint(10**-expected * len(values) + 0.5).astype(int)
    assert np.array_equal(observed, np.sort(values)[::-1][ranks - 1])
    assert np.array_equal(ranks[:100], np.arange(1, 101))


def test_chromosomes_are_in_order_whatever_the_rows():
    places = pl.DataFrame({"CHROM": ["X", "scaffold", "10", "2", "2"], "POS": [1.0, 1.0, 5.0, 9.0, 3.0]})
    assert list(np.argsort(Genome(places).place(places["CHROM"], places["POS"]))) == [4, 3, 2, 0, 1]


def test_dollar_signs_are_not_formulas():
    tests = pl.DataFrame({"CHROM": ["$\\a$", "1"], "POS": [1.0, 2.0], "NEG_LOG10_P": [400.0, 9.0], "ID": ["$^$", "漢"]})
    with styled():
        assert png(manhattan(tests, named=tests)).startswith(b"\x89PNG")


HEADERS = {
    "y.assoc": "CHROM POS ID A1 P NEG_LOG10_P",
    "y.epi": "CHROM1 POS1 ID1 CHROM2 POS2 ID2 BETA P NEG_LOG10_P P_ADJ P_FAMILY NOTE",
    "y.epi-perm": "RANK NEG_LOG10_P PERM_MEDIAN PERM_L95 PERM_U95",
    "y.epi-cells": "RANK ID1 ID2 A1_1 A1_2 NEG_LOG10_P A1_CT1 A1_CT2 OBS_CT MEAN",
    "y.lasso": "ID1 ID2 SOURCE BETA NOTE",
    "y.lasso-path": "LAMBDA TERM_CT BIC SELECTED",
    "y.forward": "STEP ID SPLIT U SELECTED",
    "y.forward-test": "P TEST NOTE",
    "y.forward-groups": "DEFINITION OBS_CT MEAN SE",
    "variants": "MAF F_MISS HWE_P",
    "samples": "F_MISS F",
    "pca": "PC1 PC2",
    "eigenvalues": "EIGENVALUE",
}


@pytest.mark.parametrize(("cells", "plots"), [([], 0), (["NA", "NA"], 0), (["1"], 10)])
def test_empty_missing_and_single_rows(tmp_path, cells, plots):
    for name, header in HEADERS.items():
        save(tmp_path / f"r.{name}.tsv", pl.DataFrame(dict.fromkeys(header.split(), pl.Series(cells, dtype=pl.String))))
    with styled():
        sections = [kind.section(result) for kind, result in find_results([str(tmp_path / "r")])]
        images = [png(plot.figure) for section in sections for plot in section.plots]
    assert (len(sections), len(images)) == (5, plots)
