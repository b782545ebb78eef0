import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import optimize, special, stats

from genoscan.analyses.assoc import Clumper, ClumpRule, Method, associate, genotype_covariates
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate, Trait
from genoscan.errors import InputError
from genoscan.runtime.executor import Runtime
from genoscan.stats.basis import orthonormal_basis
from genoscan.stats.permutation import NullTraits, Replicates
from tests import oracles
from tests.analyses.test_assoc import both_kinds, study
from tests.support import random_genotypes, variant_table

CODINGS = {
    "additive": [[0, 1, 2]],
    "dominant": [[0, 1, 1]],
    "recessive": [[0, 0, 1]],
    "genotypic": [[0, 1, 2], [0, 1, 0]],
}
both_sources = pytest.mark.parametrize("dosages", [False, True])


def run(counts, values, columns=(), *, binary=False, threads=1, source=None, **method):
    cohort = Cohort(ArrayGenotypes(counts, **source or {}))
    covariates = [c if isinstance(c, Covariate) else Covariate(f"c{n}", c) for n, c in enumerate(columns)]
    traits, runtime = [Trait("y", values, binary)], Runtime(threads=threads)
    blocks = associate(cohort, traits, covariates=covariates, method=Method(**method), runtime=runtime)
    return pl.concat(block["y"] for block in blocks)


def blurred(counts):
    noise = np.random.default_rng(0).normal(0, 0.2, counts.shape)
    return np.clip(counts + noise, 0, 2).astype(np.float32).astype(float)


def coded(row, model):
    return [np.interp(row, [0, 1, 2], values) for values in CODINGS[model]]


def nested_fits(values, kept, tested, binary):
    """The tested terms' estimates and errors, and the Wald or F p-value, and the likelihood ratio's."""
    design = np.column_stack([np.ones(len(values)), *kept, *tested])
    called, k = ~np.isnan(design).any(axis=1), len(tested)
    fit, null = (
        sm.Logit(values[called], x).fit(tol=1e-12, disp=False) if binary else sm.OLS(values[called], x).fit()
        for x in (design[called], design[called, :-k])
    )
    nominal = float(fit.wald_test(np.eye(design.shape[1])[-k:], scalar=True).pvalue)
    return fit.params[-k:], fit.bse[-k:], nominal, stats.chi2.sf(2 * (fit.llf - null.llf), k)


@both_sources
@pytest.mark.parametrize("model", CODINGS)
@pytest.mark.parametrize("modifier", [None, "number", "levels"])
@pytest.mark.parametrize("test", ["linear", "wald", "lrt"])
def test_models_and_interactions_match_statsmodels(dosages, model, modifier, test):
    binary = test != "linear"
    counts, values, columns = study(3, binary, samples=1500, variants=10, covariates=2, effect=0.8)
    counts = counts[np.abs(np.nanmean(counts, axis=1) - 1) < 0.45][:3]
    counts = blurred(counts) if dosages else counts
    level, age = np.arange(1500) % 3, 50 + 10 * columns[0]
    values = values + 0.8 * np.nan_to_num(counts[0]) * columns[0] * (not binary) * (modifier == "number") / 4
    covariates = [Covariate("number", age), Covariate("levels", level, ("a", "b", "c"))]
    found = run(
        counts,
        values,
        covariates,
        binary=binary,
        source={"dosages": dosages},
        model=model,
        interaction=modifier,
        test=test if binary else "wald",
    )
    fixed = [age, level == 1, level == 2]
    for row, result in zip(counts, found.iter_rows(named=True), strict=True):
        main = coded(row, model)
        products = [term * factor for factor in (fixed[:1] if modifier == "number" else fixed[1:]) for term in main]
        kept, tested = (fixed + main, products) if modifier else (fixed, main)
        beta, error, nominal, ratio = nested_fits(values, kept, tested, binary)
        p = ratio if test == "lrt" or (binary and nominal < 0.05) else nominal
        for prefix, expected in (("BETA", beta), ("SE", error)):
            others = [value for name, value in result.items() if name.startswith(f"{prefix}_")]
            ours = [result[prefix], *others[len(main) if modifier else 0 :]]
            assert ours == pytest.approx(expected, rel=1e-5, abs=1e-7)
        assert np.log([result["P_NOMINAL"], result["P"]]) == pytest.approx(np.log([nominal, p]), rel=1e-5, abs=1e-5)
        assert result["A1_FREQ"] == pytest.approx(np.nanmean(row) / 2)
        assert result.get("DF", 1) == len(tested)


@pytest.mark.parametrize("model", ["additive", "dominant", "recessive"])
@pytest.mark.parametrize("test", ["wald", "lrt"])
def test_fits_from_counts_match_statsmodels(model, test):
    counts, values, _ = study(4, True, samples=2000, variants=5)
    found = run(counts, values, binary=True, model=model, test=test)
    for row, result in zip(counts, found.iter_rows(named=True), strict=True):
        beta, error, nominal, ratio = nested_fits(values, [], coded(row, model), True)
        expected = beta[0], error[0], ratio if test == "lrt" or nominal < 0.05 else nominal
        assert (result["BETA"], result["SE"], result["P"]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("interaction", [None, "c0"])
@pytest.mark.parametrize("covariates", [1, 3])
def test_firth_matches_a_general_optimiser(interaction, covariates):
    counts, values, columns = study(5, True, samples=300, variants=3, covariates=covariates, effect=1.0)
    values[(counts[0] == 2) & (columns[0] > 0.5)] = 0
    found = run(counts, values, columns, binary=True, test="firth", interaction=interaction)
    assert (found["NOTE"] == "FIRTH").all()
    assert found["P_NOMINAL"][0] < 0.05 or not interaction
    for row, result in zip(counts, found.iter_rows(named=True), strict=True):
        term, others = (row * columns[0], [*columns, row]) if interaction else (row, columns)
        beta, error, ratio = oracles.firth(term, values, others)
        p = stats.chi2.sf(ratio if result["P_NOMINAL"] < 0.05 else (beta / error) ** 2, 1)
        assert (result["BETA"], result["SE"], result["P"]) == pytest.approx((beta, error, p), rel=1e-4)


def plain_saddlepoint(weights, risk, score):
    def tilted(t):
        return special.expit(special.logit(risk) + t * weights)

    def tail(value):
        if abs(value) > np.maximum(np.sign(value) * weights, 0).sum() - np.sign(value) * weights @ risk:
            return 0.0
        t = optimize.brentq(lambda t: weights @ (tilted(t) - risk) - value, -1e6, 1e6)
        cumulant = np.logaddexp(np.log1p(-risk), np.log(risk) + t * weights).sum() - t * weights @ risk
        w, v = np.sqrt(2 * (t * value - cumulant)), abs(t) * np.sqrt(weights**2 @ (tilted(t) * (1 - tilted(t))))
        return stats.norm.sf(w + np.log(v / w) / w)

    return tail(score) + tail(-score)


@both_sources
@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize("model", ["additive", "dominant"])
def test_score_test_matches_its_definition(dosages, missing, model):
    random = np.random.default_rng(6)
    counts = random_genotypes(random, 30, 1501, frequency=(0.005, 0.1), missing=missing)
    counts = blurred(counts) if dosages else counts
    design = np.column_stack([np.ones(1501), random.normal(size=(1501, 2))])
    values = (random.random(1501) < special.expit(design @ [-4, 0.5, 0] + 1.5 * np.nansum(counts[:3], axis=0))) * 1.0
    found = run(counts, values, design.T[1:], binary=True, source={"dosages": dosages}, test="score", model=model)
    null = sm.GLM(values, design, sm.families.Binomial()).fit(tol=1e-13)
    assert (found["P"] != found["P_NOMINAL"]).sum() >= 3
    for row, result in zip(counts, found.iter_rows(named=True), strict=True):
        called, (term,) = ~np.isnan(row), coded(row, model)
        risk = null.mu[called]
        adjusted = sm.WLS(term[called], design[called], risk * (1 - risk)).fit().resid
        score, variance = adjusted @ (values[called] - risk), adjusted**2 @ (risk * (1 - risk))
        nominal = stats.chi2.sf(score**2 / variance, 1)
        p = plain_saddlepoint(adjusted, risk, score) if nominal < 0.05 else nominal
        ours = [result[name] for name in ("BETA", "SE", "P_NOMINAL", "P")]
        assert ours == pytest.approx([score / variance, variance**-0.5, nominal, p], rel=1e-5)
        if not missing:
            assert result["P_NOMINAL"] == pytest.approx(float(np.ravel(null.score_test(term[:, None])[1])[0]), rel=1e-5)


@pytest.mark.parametrize("test", ["wald", "lrt", "firth", "score"])
def test_flips_order_and_units_change_no_p_value(test):
    counts, values, columns = study(7, True)
    order, interaction = np.random.default_rng(0).permutation(len(values)), None if test == "score" else "c1"
    first = run(counts, values, columns, binary=True, test=test, interaction=interaction)
    moved = 2 - counts[:, order], values[order], 1e6 + 1e4 * columns[:, order]
    second = run(*moved, binary=True, test=test, interaction=interaction)
    np.testing.assert_allclose(first["P"], second["P"], rtol=1e-4)
    np.testing.assert_allclose(first["BETA"], second["BETA"] * (-1e4 if interaction else -1), rtol=1e-4)


@pytest.mark.parametrize("test", ["linear", "wald", "lrt", "firth", "score"])
@pytest.mark.parametrize("model", ["additive", "recessive"])
def test_whole_dosages_give_the_hard_calls_results_on_every_contig(test, model):
    binary = test != "linear"
    counts, values, columns = study(8, binary, variants=12)
    counts[1], counts[2], counts[3] = np.nan, 1, 2 * (values > 0.5) * (np.arange(700) < 20)
    values[:5] = np.nan
    source = {
        "variants": variant_table(["1"] * 6 + ["X", "X", "Y", "Y", "MT", "MT"]),
        "samples": Samples.from_ids([f"s{n}" for n in range(700)], np.arange(700) % 3),
    }
    method = {"binary": binary, "test": test if binary else "wald", "model": model, "permutations": 20}
    hard, soft = (run(counts, values, columns, source=source | {"dosages": d}, **method) for d in (False, True))
    assert hard["NOTE"][1:3].to_list() == ["NO_CALLS", "MONOMORPHIC"]
    assert hard["P"].null_count() == hard["P_MAXT"].null_count() == 2
    assert_frame_equal(hard, soft)


@pytest.mark.parametrize("test", ["lrt", "score"])
def test_a_site_without_controls_leaves_the_limit_of_the_plain_test(test):
    counts, values, columns = study(9, True, variants=4)
    site = np.arange(700) < 30
    values[site] = 1
    found = run(counts, values, [*columns, site * 1.0], binary=True, test=test)
    assert_frame_equal(found, run(counts[:, 30:], values[30:], columns[:, 30:], binary=True, test=test))
    assert run(counts, values, [values + columns[0] / 100], binary=True, test=test)["P"].is_null().all()


@pytest.mark.parametrize("options", [{"model": "genotypic"}, {"interaction": "c0"}, {"model": "dominant"}])
def test_skewed_traits_keep_their_guard(options):
    counts, values, columns = study(10, False, covariates=1)
    # Skewed, with a variance that the covariate does not change.
    values = np.random.default_rng(1).permutation(np.exp(values))
    raw = run(counts, values, columns, **options)
    ranked = run(counts, stats.norm.ppf((stats.rankdata(values) - 0.5) / 700), columns, **options)
    np.testing.assert_allclose(raw["P"], np.maximum(raw["P_NOMINAL"], ranked["P_NOMINAL"]), rtol=1e-8)


def test_an_interaction_must_also_pass_a_weighted_fit_where_variances_differ():
    counts, values, _ = study(15, False, covariates=0, effect=0)
    exposed = np.arange(700) < 150
    values[exposed] *= 1.5
    found = run(counts, values, [exposed * 1.0], interaction="c0")
    weights = np.where(exposed, 1 / values[exposed].var(), 1 / values[~exposed].var())
    designs = [np.column_stack([np.ones(700), exposed, row, row * exposed]) for row in counts]
    weighted = [sm.WLS(values, design, weights, missing="drop").fit().pvalues[-1] for design in designs]
    np.testing.assert_allclose(found["P"], np.maximum(found["P_NOMINAL"].to_numpy(), weighted), rtol=0.01)
    assert (found["P"] > 1.2 * found["P_NOMINAL"]).any()


@both_kinds
@pytest.mark.parametrize("covariates", [0, 2])
@pytest.mark.parametrize("model", ["additive", "genotypic"])
def test_max_t_matches_a_loop_over_replicates(binary, covariates, model, monkeypatch):
    monkeypatch.setattr("genoscan.analyses.assoc.max_t._MAX_PER_PASS", 40)
    counts, values, columns = study(11, binary, samples=200, variants=70, covariates=covariates, effect=0.7)
    options = {"binary": binary, "model": model, "permutations": 99, "seed": 5}
    found = run(counts, values, columns, **options)
    assert_frame_equal(found, run(counts, values, columns, threads=3, **options), check_exact=True)
    basis = orthonormal_basis({str(n): column for n, column in enumerate(columns)}, 200)
    traits = np.vstack([values, NullTraits(values, binary=binary, seed=5, basis=basis).draw(Replicates(0, 99))])
    design, deviation = np.column_stack([np.ones(200), *columns]), np.ones(200)
    if binary:
        risk = sm.Logit(values, design).fit(disp=False).predict()
        deviation = np.sqrt(risk * (1 - risk))
        residuals = (traits - risk) / deviation
    else:
        residuals = np.array([fit.resid / fit.scale**0.5 for fit in (sm.OLS(y, design).fit() for y in traits)])
    fitted, statistics = found["P"].is_not_null().to_numpy(), []
    for row in counts[fitted]:
        full = (np.column_stack([design, *coded(row, model)]) * deviation[:, None])[~np.isnan(row)]
        terms = np.linalg.qr(full)[0][:, design.shape[1] :]
        statistics.append(((residuals[:, ~np.isnan(row)] @ terms) ** 2).sum(axis=1))
    statistics = np.array(statistics)
    observed = statistics[:, :1] * (1 - 1e-4) - 1e-5
    np.testing.assert_allclose(found["P_PERM"].filter(fitted), (statistics >= observed).mean(axis=1))
    maxima = statistics[:, 1:].max(axis=0)
    np.testing.assert_allclose(found["P_MAXT"].filter(fitted), (1 + (maxima >= observed).sum(axis=1)) / 100)


@pytest.mark.parametrize("cases", [0.5, 0.99])
def test_counting_permuted_cases_equals_the_matrix_product(cases):
    random = np.random.default_rng(16)
    counts, values = random_genotypes(random, 70, 1500, missing=0.1), (random.random(1500) < cases) * 1.0
    hard, soft = (run(counts, values, binary=True, source={"dosages": d}, permutations=300) for d in (False, True))
    assert_frame_equal(hard["P_PERM", "P_MAXT"], soft["P_PERM", "P_MAXT"])


@pytest.mark.parametrize("rule", [ClumpRule(), ClumpRule(lead_p=0.2, member_p=0.05, r2=0.2, kilobases=0.01)])
def test_clumps_match_a_greedy_loop(rule):
    random = np.random.default_rng(12)
    counts = random_genotypes(random, 200, 300, missing=0.02)
    for row in range(1, 200):
        counts[row] = np.where(random.random(300) < 0.93, counts[row - 1], counts[row])
    table = variant_table(["1"] * 90 + ["2"] * 110).with_columns(POS=random.permutation(200) // 3 + np.arange(200))
    cohort, p = Cohort(ArrayGenotypes(counts, variants=table)), 10 ** -random.exponential(2, 200)
    clumper = Clumper(cohort, rule)
    clumper.add(np.arange(200), table.with_columns(P=p, NEG_LOG10_P=-np.log10(p)))
    free, expected = set(range(200)), {}
    for lead in np.argsort(p).tolist():
        if lead in free and p[lead] <= rule.lead_p:
            free.remove(lead)
            near = [n for n in free if (n < 90) == (lead < 90) and p[n] <= rule.member_p]
            near = [n for n in near if abs(table["POS"][n] - table["POS"][lead]) <= 1000 * rule.kilobases]
            pairs = {n: counts[[lead, n]][:, ~np.isnan(counts[lead] + counts[n])] for n in near}
            members = {n for n, pair in pairs.items() if np.corrcoef(pair)[0, 1] ** 2 >= rule.r2}
            expected[f"v{lead + 1}"] = {f"v{n + 1}" for n in members}
            free -= members
    found = clumper.clumps()
    assert found["ID"].to_list() == list(expected)
    assert [set(text.split(",")) if text else set() for text in found["MEMBERS"]] == list(expected.values())
    assert found["N_MEMBERS"].to_list() == list(map(len, expected.values()))
    assert found["N_MEMBERS"].sum() > 10


@pytest.mark.parametrize("test", ["linear", "wald", "lrt", "firth", "score"])
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(8, 40), st.sampled_from(list(CODINGS)), st.booleans(), st.booleans())
def test_tiny_cohorts_give_a_p_value_or_a_reason(test, seed, samples, model, dosages, interacting):
    random = np.random.default_rng(seed)
    counts = random_genotypes(random, 12, samples, frequency=(0, 1), missing=random.choice([0, 0.5]))
    values = np.append([0, 1, 0, 1], random.random(samples - 4) < random.random())
    columns = [np.append([0, 0, 1, 1], random.integers(0, 2, samples - 4)), random.normal(size=samples)]
    options = {"test": test, "model": "dominant"} if test == "score" else {"model": model}
    options |= {"test": test, "binary": True} if test != "linear" else {}
    options |= {"interaction": "c0"} if interacting and test != "score" else {"permutations": 9}
    found = run(counts, values, columns[: 1 + seed % 2], source={"dosages": dosages}, **options)
    fitted = found["NOTE"].fill_null("FIRTH") == "FIRTH"
    for name in {"BETA", "SE", "STAT", "P", "P_NOMINAL", "P_MAXT"} & set(found.columns):
        assert found[name].is_finite().fill_null(False).equals(fitted), name


def test_conditioning_finds_filtered_variants_and_refuses_unclear_ids():
    counts = random_genotypes(np.random.default_rng(13), 3, 50, missing=0.1)
    variants = variant_table(["1"] * 3).with_columns(ID=pl.Series(["a", "b", "b"]))
    cohort = Cohort(ArrayGenotypes(counts, variants=variants), variant_mask=np.array([False, True, True]))
    np.testing.assert_array_equal(genotype_covariates(cohort, ["a", "a"])[0].values, counts[0])
    for name, problem in (("b", "2 variants share"), ("c", "no variant has")):
        with pytest.raises(InputError, match=problem):
            genotype_covariates(cohort, [name])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"interaction": "age"}, "not a covariate"),
        ({"interaction": "c1"}, "constant"),
        ({"interaction": "c0", "permutations": 9}, "cannot test --interaction"),
        ({"test": "score", "model": "genotypic"}, "Use --test lrt"),
        ({"model": "codominant"}, "must be one of"),
    ],
)
def test_impossible_requests_are_refused(options, problem):
    counts, values, columns = study(14, True)
    with pytest.raises(InputError, match=problem):
        run(counts, values, [columns[0], np.ones(700)], binary=True, **options)
