"""The sections for call, rarevar, comorbid, cnv and deg, on the files that those commands write."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import integrate

from genoscan.io.results import TableWriter
from genoscan.report.kinds import find_results
from genoscan.report.style import styled
from tests.support import TESTDATA, read_result

# One process runs them all, since starting takes longer than any of them.
SCRIPT = """
import sys
from genoscan.cli.main import genoscan
for line in sys.argv[2:]:
    name, *words = line.split()
    genoscan.main([*words, "--threads", "1", "--out", f"{sys.argv[1]}/{name}"], standalone_mode=False)
"""
EXOME = "--bfile exome --genes exome.genes.txt --pheno exome.pheno.tsv --pheno-name CC"
RUNS = [
    "call call --summary arrays.summary.txt --markers arrays.markers.tsv --write snps",
    f"rarevar rarevar {EXOME}",
    f"tree rarevar tree {EXOME} --perm 50",
    "comorbid comorbid --bfile comorbid --pheno comorbid.pheno.tsv --pheno-name D1,D2 --perm 0",
    "cnv cnv detect --signal cnv.signal.tsv.gz",
    "mlpa cnv assoc --table mlpa.tsv --pheno-name CC --region-name CNV1,CNV2 --zero-threshold 0.1",
    "deg deg --expr chips.expression.tsv --samples chips.samples.tsv --contrast group B A",
]
NAMES = [line.split()[0] for line in RUNS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    subprocess.run([sys.executable, "-c", SCRIPT, folder, *RUNS], cwd=TESTDATA, check=True, capture_output=True)
    # The other SNPs' panels would only take time.
    points = read_result(folder / "call.call-points.tsv")
    save(folder / "call.call-points.tsv", points.filter(ID=points["ID"][0]))
    return folder


@pytest.fixture(autouse=True)
def style():
    with styled():
        yield


def save(path, table):
    with path.open("wb") as file:
        TableWriter(file).write(table)


def section(folder, name):
    ((kind, result),) = find_results([str(folder / name)])
    return kind.section(result)


def figures(folder, name):
    return {plot.name: plot.figure for plot in section(folder, name).plots}


def rewrite(folder, name, target, change):
    for path in folder.glob(f"{name}.*.tsv"):
        save(target / path.name, change(pl.read_csv(path, separator="\t", null_values="NA", infer_schema=False)))


def test_the_volcano_has_the_changed_genes_on_their_own_sides(folder):
    genes = read_result(folder / "deg.deg.tsv").filter(pl.col("P_ADJ") < 0.05)
    _, up, down = figures(folder, "deg")["volcano"].axes[0].lines
    assert len(genes)
    assert sorted(up.get_xdata()) == sorted(genes.filter(pl.col("LOGFC") > 0)["LOGFC"])
    assert sorted(down.get_ydata()) == sorted(genes.filter(pl.col("LOGFC") < 0)["NEG_LOG10_P"])


def test_an_annotation_called_f_is_no_f_test(folder, tmp_path):
    rewrite(folder, "deg", tmp_path, lambda table: table.with_columns(F=pl.lit("forward")))
    assert "F-test" not in section(tmp_path, "deg").text


def test_tests_withheld_for_few_cases_are_named(folder, tmp_path):
    tests, withheld = read_result(folder / "rarevar.CC.rarevar.tsv"), pl.col("TEST") != "burden"
    tests = tests.with_columns(
        pl.when(~withheld).then(pl.col("P", "NEG_LOG10_P", "P_ADJ")),
        NOTE=pl.when(withheld).then(pl.lit("TOO_FEW_CASES")),
    )
    save(tmp_path / "rarevar.CC.rarevar.tsv", tests)
    assert "leave skat and skato without a P" in section(tmp_path, "rarevar").text


def test_the_best_gene_leads_every_plot(folder):
    best = read_result(folder / "rarevar.CC.rarevar.tsv").sort("P")["SET"][0]
    plots = figures(folder, "rarevar")
    assert plots["manhattan"].axes[0].texts[0].get_text() == best
    assert plots["tests"].axes[0].get_yticklabels()[0].get_text() == best
    assert plots["variants"].axes[0].get_title() == best


def test_the_tree_has_both_sides_of_every_split(folder):
    splits = read_result(folder / "tree.CC.tree.tsv")
    texts = "|".join(text.get_text() for text in figures(folder, "tree")["tree"].axes[0].texts)
    assert splits.height > 1
    for split in splits.iter_rows(named=True):
        assert f"Node {2 * split['NODE']}\n{split['IN_CASE_CT']:,} of {split['IN_CT']:,} " in texts
        assert f"Node {2 * split['NODE'] + 1}\n{split['OUT_CASE_CT']:,} of {split['OUT_CT']:,} " in texts


def test_a_locus_is_marked_under_its_diseases(folder):
    marks = [",".join(f"D{at + 1}" for at in line.get_xdata()) for line in roles(figures(folder, "comorbid"))]
    assert marks == read_result(folder / "comorbid.comorbid.tsv")["TRAITS"].to_list()
    assert "D1,D2" in marks


def roles(plots):
    return [line for line in plots["roles"].axes[0].lines if line.get_label() in ("Shared", "Unique")]


def test_each_genotype_lies_in_its_own_ellipse(folder):
    axes = figures(folder, "call")["clusters"].axes[0]
    called = [(line, ellipse) for line, ellipse in zip(axes.lines, axes.patches, strict=False) if len(line.get_xdata())]
    assert called
    for line, ellipse in called:
        assert abs(np.median(line.get_xdata()) - ellipse.center[0]) < ellipse.width / 2


def test_tracks_and_carriers_follow_the_calls(folder):
    calls = read_result(folder / "cnv.cnv.tsv").sort("CONFIDENCE", descending=True)
    plots = figures(folder, "cnv")
    _, _, inside, _ = plots["tracks"].axes[0].lines
    assert len(inside.get_xdata()) == calls["N_MARKERS"][0]
    assert inside.get_ydata().mean() == pytest.approx(calls["MEAN_LRR"][0], abs=1e-3)
    losses = calls.filter(pl.col("CN") < 2).select("CHROM", "START", "END").rows()
    deepest = max(sum(c == chrom and s <= start <= e for c, s, e in losses) for chrom, start, _ in losses)
    assert plots["genome"].axes[0].patches[1].get_data().values.min() == -deepest


def test_a_mixtures_curves_have_the_area_of_its_bars(folder):
    axes = figures(folder, "mlpa")["mixtures"].axes[0]
    assert len(axes.lines) == 2
    for curve, bars in zip(axes.lines, axes.patches[1:], strict=True):
        tops, edges, bottoms = bars.get_data()
        area = integrate.trapezoid(np.nan_to_num(curve.get_ydata()), curve.get_xdata())
        assert area == pytest.approx((tops - bottoms) @ np.diff(edges), rel=0.05)


@pytest.mark.parametrize("name", NAMES)
def test_empty_tables_give_a_section(folder, tmp_path, name):
    rewrite(folder, name, tmp_path, lambda table: table.clear())
    empty = section(tmp_path, name)
    assert empty.text
    assert all(table.rows.is_empty() for table in empty.tables)


@pytest.mark.parametrize("name", NAMES)
def test_side_tables_may_be_absent(folder, tmp_path, name):
    ((kind, result),) = find_results([str(folder / name)])
    shutil.copy(result.path(), tmp_path)
    assert kind.section(replace(result, prefix=str(tmp_path / name))).tables[0].rows.height


@pytest.mark.parametrize("name", NAMES)
def test_statistics_may_be_missing_and_names_odd(folder, tmp_path, name):
    absent = "^(P|P_ADJ|(BETA|SE|FREQUENCY|OR)(_.*)?|.*_CONTRAST|SEPARATION|.*_RATE|BAF.*|GOF_P|AUC.*)$"
    names = pl.col("^(ID|IID|SET|REGION|PREDICTOR)$") + "$^$"
    rewrite(folder, name, tmp_path, lambda table: table.with_columns(pl.col(absent).shift(10**6), names))
    *_, plot = section(tmp_path, name).plots
    # As a formula, the name would not parse.
    plot.figure.draw_without_rendering()
    assert plot.caption


@pytest.mark.parametrize("name", ["rarevar", "mlpa", "deg"])
def test_a_table_without_p_values_says_so(folder, tmp_path, name):
    rewrite(folder, name, tmp_path, lambda table: table.with_columns(pl.col("^(NEG_LOG10_)?P(_ADJ)?$").shift(10**6)))
    text = section(tmp_path, name).text
    assert "no p-value" in text or " 0 have a p-value" in text
