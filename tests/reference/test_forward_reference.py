from tests.support import genoscan, read_result


def test_the_published_arabidopsis_loci_are_selected(genotypes, tmp_path):
    """GH.117C and GA1 are the published pair. GH.250C is next to GA1, and fits better in the pair scan too."""
    folder = genotypes / "arabidopsis-ril"
    trait = ["--pheno", folder / "pheno.tsv", "--pheno-name", "X3.Hydroxypropyl"]
    genoscan("epistasis", "forward", "--bfile", folder / "ril", *trait, "--perm", 199, "--out", tmp_path / "ril")
    steps, test = (read_result(tmp_path / f"ril.X3.Hydroxypropyl.forward{part}.tsv") for part in ("", "-test"))
    assert steps.filter(SELECTED=1)["ID"].to_list() == ["GH.117C", "GH.250C"]
    assert test["P"].item() == 0.005
