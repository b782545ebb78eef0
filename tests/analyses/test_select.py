from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy import stats

from genoscan.analyses.epistasis.select import TraitModel, Validator, select_terms
from genoscan.analyses.epistasis.select.alignment import align
from genoscan.analyses.epistasis.select.candidates import CutOffs
from genoscan.analyses.epistasis.select.model import ALONE
from genoscan.data.cohort import Cohort
from genoscan.data.genes import Genes
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from tests.support import random_genotypes, variant_table

VARIANTS = variant_table(["1"] * 100).with_columns(pl.col("POS") * 20_000)
# Five variants each, and none for the last twenty.
GENES = Genes(
    pl.DataFrame(
        [(f"G{n}", "chr1", 100_000 * n + 20_000, 100_000 * n + 100_000) for n in range(16)],
        schema=["GENE", "CHROM", "START", "END"],
        orient="row",
    )
)


def planted(seed, binary=True, adjusted=False, samples=2000):
    """v3 has a marginal effect. v22 has none, being masked by its neighbour v21. v41 interacts with v91."""
    random = np.random.default_rng(seed)
    haplotypes = random.random((2, 100, samples)) < 0.3
    haplotypes[:, 21] = np.where(random.random((2, samples)) < 0.7, haplotypes[:, 20], haplotypes[:, 21])
    counts = haplotypes.sum(axis=0).astype(float)
    x = counts - 0.6
    age = random.normal(size=samples)
    signal = 0.8 * x[2] + 1.2 * (x[20] - 0.7 * x[21]) + x[40] * x[90] + 0.5 * age * adjusted
    values = signal + random.logistic(size=samples)
    counts[random.random(counts.shape) < 0.01] = np.nan
    values = 1.0 * (values > 0) if binary else values
    covariates = [age] * adjusted
    return SimpleNamespace(counts=counts, values=values, binary=binary, covariates=covariates, name=f"c{seed}")


def model_of(data, variants=VARIANTS):
    samples = Samples.from_ids([f"{data.name}_{n}" for n in range(len(data.values))])
    cohort = Cohort(ArrayGenotypes(data.counts, variants=variants, samples=samples))
    return TraitModel(cohort, Trait("y", data.values, data.binary), [Covariate("age", c) for c in data.covariates])


def changed(data, **fields):
    return SimpleNamespace(**(vars(data) | fields))


def test_the_cut_offs_at_the_papers_size_are_the_papers():
    cuts = CutOffs.for_size(500_884)
    found = stats.chi2.isf([cuts.single, cuts.full, cuts.interaction], [1, 3, 1])
    np.testing.assert_allclose(found, [27.04, 59.37, 40], atol=0.02)
    assert cuts.left_out == 200


@pytest.mark.parametrize(("binary", "adjusted"), [(True, False), (True, True), (False, False), (False, True)])
def test_each_kind_of_effect_is_selected_and_validated(binary, adjusted):
    screening, data = model_of(planted(1, binary, adjusted)), planted(2, binary, adjusted)
    selection = select_terms(screening, genes=GENES)
    found = {row[:2]: row[2:] for row in selection.selected.select("ID1", "ID2", "SOURCE", "GENE1", "GENE2").rows()}
    assert found["v3", None] == ("marginal", "G0", None)
    assert found["v22", None] == ("conditional", "G4", None)
    assert found["v41", "v91"] == ("interaction", "G8", None)
    assert selection.selected.columns[:4] == ["ID1", "ID2", "SOURCE", "BETA"]
    assert "P" not in selection.candidates.columns
    assert selection.path.filter(SELECTED=1)["BIC"].item() == selection.path["BIC"].min()

    validation = Validator(screening, model_of(data), genes=GENES)(selection, permutations=200)
    assert {"v3", "v21"} <= set(validation.variants["ID"]) <= {"v3", "v21", "v22"}
    pairs = validation.pairs
    assert set(pairs.filter(GENE1="G8", GENE2="1:1820000")["ID1"]) == {f"v{n}" for n in range(41, 46)}
    best = pairs.row(0, named=True)
    assert (best["ID1"], best["ID2"]) == ("v41", "v91")
    assert best["P_ADJ"] == pytest.approx(best["P"] * pairs.height)
    assert best["SCREEN_BETA"] == pytest.approx(1, abs=0.35)
    a, b = data.counts[[40, 90]]
    design = sm.add_constant(np.column_stack([*data.covariates, a, b, a * b]))
    fit = sm.GLM(data.values, design, sm.families.Binomial() if binary else None, missing="drop").fit()
    assert best["OBS_CT"] == fit.nobs
    assert (best["BETA"], best["SE"]) == pytest.approx((fit.params[-1], fit.bse[-1]), rel=1e-4)


def test_conditional_candidates_equal_brute_force():
    data = planted(3, samples=1200)
    kept = [0, 1, 2, 20, 21, 50, 51, 52]
    data = changed(data, counts=np.nan_to_num(data.counts[kept]))
    cuts = CutOffs.for_size(len(kept))

    def deviance(*columns):
        design = np.column_stack([np.ones(1200), *columns])
        return sm.GLM(data.values, design, sm.families.Binomial()).fit().deviance

    x, null = data.counts, deviance()
    alone = np.array([deviance(row) for row in x])
    marginal = set(np.flatnonzero(null - alone >= stats.chi2.isf(cuts.single, 1)))
    rest = [n for n in range(len(kept)) if n != alone.argmin()]
    conditional = set()
    for j in rest:
        joint = [k for k in rest if k != j and null - deviance(x[j], x[k], x[j] * x[k]) >= stats.chi2.isf(cuts.full, 3)]
        ratio, partner = max(((alone[k] - deviance(x[j], x[k]), k) for k in joint), default=(0, None))
        conditional |= {j, partner} if ratio >= stats.chi2.isf(cuts.single, 1) else set()
    found = select_terms(model_of(data, VARIANTS.head(len(kept))), left_out=1).candidates
    assert 4 in conditional - marginal
    for source, expected in (("marginal", marginal), ("conditional", conditional - marginal)):
        assert set(found.filter(SOURCE=source)["ID1"]) == {f"v{n + 1}" for n in expected}


def test_selection_is_invariant_to_alleles_sample_order_and_threads():
    data = planted(1)
    expected = select_terms(model_of(data), runtime=Runtime(threads=1)).selected
    order = np.random.default_rng(1).permutation(len(data.values))
    counts = data.counts[:, order]
    counts[[2, 40]] = 2 - counts[[2, 40]]
    flipped = model_of(changed(data, counts=counts, values=data.values[order]))
    found = select_terms(flipped, runtime=Runtime(threads=3)).selected
    swapped = pl.col("ID1").is_in(["v3", "v41"]) ^ pl.col("ID2").is_in(["v3", "v41"]).fill_null(False)
    found = found.with_columns(pl.col("BETA") * pl.when(swapped).then(-1).otherwise(1))
    assert_frame_equal(found.drop("MINOR1", "MINOR2"), expected.drop("MINOR1", "MINOR2"))
    assert found.filter(ID1="v3", SOURCE="marginal")["MINOR1"].item() == "A"


def test_validation_is_invariant_to_alleles_and_strand():
    screening, data = model_of(planted(1)), planted(2)
    selection = select_terms(screening, genes=GENES)
    expected = Validator(screening, model_of(data), genes=GENES)(selection, permutations=100)
    readings = np.array([("T", "C"), ("A", "G"), ("C", "T"), ("G", "A")])[(np.arange(100) + 1) % 4]
    counts = np.where(np.isin(readings[:, :1], ["C", "G"]), 2 - data.counts, data.counts)
    other = model_of(changed(data, counts=counts), VARIANTS.with_columns(REF=readings[:, 0], ALT=readings[:, 1]))
    found = Validator(screening, other, genes=GENES)(selection, permutations=100)
    assert found.variants.filter(ID="v3")["ALIGNMENT"].item() == "SWAPPED"
    for one, two in ((found.variants, expected.variants), (found.pairs, expected.pairs)):
        assert_frame_equal(one.select(pl.exclude("^ALIGNMENT.*$")), two.select(pl.exclude("^ALIGNMENT.*$")))


def test_a_palindrome_is_aligned_only_while_the_strands_agree():
    def cohort(*alleles):
        table = VARIANTS.head(len(alleles)).with_columns(REF=pl.Series([a[0] for a in alleles]))
        table = table.with_columns(ALT=pl.Series([a[1] for a in alleles]))
        return Cohort(ArrayGenotypes(np.ones((len(alleles), 4)), variants=table))

    screening = cohort("AT", "AG", "AG")
    assert align(screening, cohort("TA", "ga", "AC", "AG")).select("ALIGNMENT", "A1", "sign").rows() == [
        ("SWAPPED", "T", -1),
        ("SWAPPED", "G", -1),
        ("OTHER_ALLELES", "C", 1),
        ("NOT_SCREENED", "G", 1),
    ]
    assert align(screening, cohort("TA", "TC"))["ALIGNMENT"].to_list() == ["AMBIGUOUS", "STRAND"]


def test_identical_variants_enter_once():
    data = planted(1)
    data.counts[7], data.counts[60] = data.counts[2], 2 - data.counts[2]
    selected = select_terms(model_of(data)).selected.filter(pl.col("ID1").is_in(["v3", "v8", "v61"]), SOURCE="marginal")
    assert selected.height == 1
    assert {selected["ID1"].item(), *selected["PROXIES"].item().split(",")} == {"v3", "v8", "v61"}


def test_x_terms_are_adjusted_for_sex_and_ignore_unknown_sex():
    random = np.random.default_rng(1)
    sex, counts = np.repeat([1, 2, 0], [45, 45, 10]), random_genotypes(random, 2, 100)
    samples = Samples.from_ids(list(map(str, range(100))), sex)
    cohort = Cohort(ArrayGenotypes(counts, variants=variant_table(["1", "X"]), samples=samples))
    model = TraitModel(cohort, Trait("y", random.normal(size=100)))
    autosomal, on_x = (model.terms(np.array([n]), np.array([ALONE]), Runtime()).design for n in (0, 1))
    assert not autosomal.basis.spans(1.0 * (sex == 1))
    assert on_x.basis.spans(1.0 * (sex == 1))
    np.testing.assert_allclose(on_x.columns[0, sex == 0], 0, atol=1e-12)


def test_no_candidate_gives_empty_tables():
    data = planted(1)
    null = model_of(changed(data, values=np.random.default_rng(1).permutation(data.values)))
    selection = select_terms(null, genes=GENES, level=1e-9)
    validation = Validator(null, model_of(planted(2)), genes=GENES)(selection)
    assert selection.candidates.height == validation.variants.height == validation.pairs.height == 0


def test_cohorts_that_cannot_be_compared_are_refused():
    data = planted(1)
    screening, other = model_of(data), planted(2)
    with pytest.raises(InputError, match="same ID and genotypes"):
        Validator(screening, screening)
    with pytest.raises(InputError, match="one genome build"):
        Validator(screening, model_of(other, VARIANTS.with_columns(pl.col("POS") + 7)))
    with pytest.raises(InputError, match="quantitative"):
        Validator(screening, model_of(planted(2, binary=False)))
    with pytest.raises(InputError, match="separate"):
        model_of(changed(data, covariates=[data.values + np.linspace(0, 0.5, len(data.values))]))
    # The same IDs for other people are no obstacle.
    Validator(screening, model_of(changed(other, name=data.name)))
