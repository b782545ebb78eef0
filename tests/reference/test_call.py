"""Calls on real arrays, against another platform's and the vendors' own."""

import numpy as np
import polars as pl
import pytest

from genoscan.analyses.call import train_model
from genoscan.data.intensities import ArrayIntensities, Intensities
from genoscan.io.allele_signals import SummaryFiles
from genoscan.io.markers import read_markers
from genoscan.io.true_calls import read_truth
from tests.array_support import agreement, call_all
from tests.support import genoscan, read_result


def report(what, calls, truth):
    accuracy, rate = agreement(calls, truth)
    print(f"{what}: {accuracy:.3%} agree, {rate:.3%} called")
    return accuracy, rate


def family_faults(calls, people):
    """Mendelian errors and disagreements between repeats, each as a share of what could be checked."""
    column = dict(zip(people["sample"], calls.T, strict=True))
    trios = [row for row in people.select("individual", "father", "mother").unique().rows() if set(row) <= set(column)]
    child, father, mother = np.array([[column[name] for name in trio] for trio in trios]).swapaxes(0, 1)
    wrong = (child < father // 2 + mother // 2) | (child > (father + 1) // 2 + (mother + 1) // 2)
    first, second = np.array([(column[name[:-2]], own) for name, own in column.items() if "_" in name]).swapaxes(0, 1)
    mendel, repeats = wrong[np.minimum.reduce([child, father, mother]) >= 0].mean(), 1 - agreement(first, second)[0]
    print(f"Mendelian errors: {mendel:.3%} of {len(trios)} trios' genotypes; repeats differ in {repeats:.3%}")
    return mendel, repeats


@pytest.fixture(scope="module")
def affymetrix(reference_data):
    folder = reference_data / "arrays" / "hapmap-affy6"
    source = SummaryFiles([folder / "summary.txt.gz"])
    people = pl.read_csv(folder / "samples.tsv", separator="\t", infer_schema=False)
    assert people["sample"].to_list() == source.sample_ids
    return folder, source, read_markers(folder / "snps.tsv"), people


def test_untrained_calls_agree_with_another_platform(affymetrix):
    folder, source, markers, people = affymetrix
    calling, calls, _, _ = call_all(source, markers=markers)
    truth, birdseed = (
        read_truth(folder / f"{name}.calls.txt.gz", calling.markers["ID"], source.sample_ids)
        for name in ("illumina_truth", "birdseed")
    )
    assert calling.samples.sex.tolist() == [{"M": 1, "F": 2}[sex] for sex in people["sex"]]
    contigs = calling.markers["CHROM"].to_numpy()
    assert min(report("X", calls[contigs == "X"], truth[contigs == "X"])) > 0.99
    for contig in ("XY", "Y", "MT"):
        own = contigs == contig
        assert report(f"{contig}, against Birdseed", calls[own], birdseed[own])[0] > 0.9
    calls, truth = (matrix[np.isin(contigs, ["21", "22"])] for matrix in (calls, truth))
    accuracy, rate = report("Chromosomes 21 and 22", calls, truth)
    assert accuracy > 0.9975
    assert rate > 0.995
    assert min(report("Heterozygotes", calls[truth == 1], truth[truth == 1])) > 0.99
    frequency = np.where(truth < 0, 0, truth).sum(axis=1) / np.maximum(2 * (truth >= 0).sum(axis=1), 1)
    bins = np.digitize(np.minimum(frequency, 1 - frequency), [1e-9, 0.05, 0.2])
    for number, name in enumerate(["Monomorphic", "MAF below 0.05", "MAF 0.05 to 0.2", "MAF from 0.2"]):
        assert min(report(name, calls[bins == number], truth[bins == number])) > 0.99
    assert max(family_faults(calls, people)) < 0.003


def test_single_arrays_are_called_by_a_model_of_other_people(affymetrix):
    folder, source, markers, people = affymetrix
    rows = np.flatnonzero(
        source.markers["ID"].is_in(markers.filter(pl.col("CHROM").is_in(["21", "22"]))["ID"].to_list())
    )
    signals, ids = source.read(rows), source.markers[rows].with_columns(CHROM=pl.lit("21"), POS=rows)
    truth = read_truth(folder / "illumina_truth.calls.txt.gz", ids["ID"], source.sample_ids)

    def part(arrays):
        own = Intensities(signals.a[:, arrays], signals.b[:, arrays])
        return ArrayIntensities(own, markers=ids, sample_ids=people["sample"].gather(arrays).to_list())

    calls, folds = np.empty_like(truth), people["family"].rank("dense").to_numpy() % 4
    for fold in range(4):
        model = train_model(part(np.flatnonzero(folds != fold)), truth[:, folds != fold])
        for array in np.flatnonzero(folds == fold):
            calls[:, [array]] = call_all(part([array]), model=model)[1]
    accuracy, rate = report("One at a time, trained on other families", calls, truth)
    assert accuracy > 0.995
    assert rate > 0.99


def test_illumina_calls_agree_with_the_report(reference_data):
    folder = reference_data / "arrays" / "hapmap-illumina1m"
    source = SummaryFiles([folder / "FinalReport.txt.gz"])
    calling, calls, _, _ = call_all(source)
    rows = pl.read_csv(folder / "FinalReport.txt.gz", separator="\t", skip_rows=5, infer_schema=False)
    code = (pl.col("Allele1 - AB") + pl.col("Allele2 - AB")).replace_strict({"AA": 0, "AB": 1, "BB": 2, "--": -1})
    theirs = rows.select(ID="SNP Name", sample="Sample ID", call=code).pivot("sample", index="ID", values="call")
    truth = calling.markers.join(theirs, on="ID", maintain_order="left")[source.sample_ids].to_numpy()
    assert min(report("Illumina", calls, truth)) > 0.995
    people = pl.read_csv(folder / "samples.tsv", separator="\t", infer_schema=False)
    assert people["sample"].to_list() == source.sample_ids
    assert calling.samples.sex.tolist() == [{"M": 1, "F": 2}[sex] for sex in people["sex"]]
    assert max(family_faults(calls[calling.markers["CHROM"].is_in(["21", "22"]).to_numpy()], people)) < 0.003


def test_log2_summaries_agree_with_rlmm(reference_data):
    folder = reference_data / "arrays" / "affy100k-rlmm"
    source = SummaryFiles([folder / "summary_log2.txt"])
    truth = read_truth(folder / "rlmm.calls.txt", source.markers["ID"], source.sample_ids)
    assert min(report("Mapping 50K Xba", call_all(source)[1], truth)) > 0.99


def test_real_probes_give_three_clusters(reference_data, tmp_path):
    probes = reference_data / "arrays" / "affy-probe-level-acne" / "pm_intensities.tsv"
    genoscan("call", "--probes", probes, "--write", "calls,snps", "--out", tmp_path / "run")
    snp = read_result(tmp_path / "run.call-snps.tsv").filter(ID="V3")
    assert min(snp.select("AA_CT", "AB_CT", "BB_CT").row(0)) >= 10
    assert snp["SEPARATION"][0] > 4
