"""The tree's size, and its power in the TARV paper's disease models, on 1000 Genomes genotypes."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from genoscan.analyses.rarevar import SetMethod, associate_sets
from genoscan.analyses.rarevar.tree import TreeSettings, grow_tree
from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import ArrayGenotypes
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.io.bed import BedFile
from genoscan.runtime.executor import Runtime
from tests.support import genoscan

RUNTIME = Runtime(threads=1)
# The chance of disease with neither factor, the second, the first, and both.
PENETRANCE = {
    1: (0.007, 0.018, 0.018, 0.999),
    2: (0.007, 0.007, 0.269, 0.731),
    3: (0.1, 0.002, 0.8, 0.3),
    4: (0.1, 0.002, 0.8, 0.3),
    5: (0.01, 0.25, 0.75, 0.8),
    7: (0.007, 0.018, 0.018, 0.999),
}


@pytest.fixture(scope="module")
def real(genotypes, tmp_path_factory):
    """The minor allele counts of two regions' autosomal variants, their chromosomes, and each person's continent."""
    people = pl.read_csv(genotypes / "1kg-samples/phase3_2504.tsv", separator="\t")
    parts, chromosomes = [], []
    for path in (genotypes / "1kg-pharmacogenes/pgx25.GRCh37.vcf.gz", *genotypes.glob("1kg-lct-region/*.vcf.gz")):
        prefix = tmp_path_factory.mktemp("real") / "region"
        genoscan("qc", "--vcf", path, "--chr", "1-22", "--split-par", "none", "--make-bed", "--out", prefix)
        cohort = Cohort(BedFile(prefix))
        assert cohort.samples.table["IID"].to_list() == people["IID"].to_list()
        counts = np.nan_to_num(cohort.read_dosages(np.arange(cohort.variant_count))).astype(np.int8)
        parts.append(np.where(counts.mean(axis=1, keepdims=True) > 1, 2 - counts, counts))
        chromosomes.append(cohort.variants(np.arange(cohort.variant_count))["CHROM"].to_numpy())
    return parts, chromosomes, np.unique(people["super_population"].to_numpy(), return_inverse=True)[1]


def as_sets(sizes):
    ends = np.cumsum(sizes)
    return [
        VariantSet(f"G{n}", np.arange(end - size, end)) for n, (size, end) in enumerate(zip(sizes, ends, strict=True))
    ]


@pytest.fixture(scope="module")
def uneven(real):
    """Genes of 1 to 400 variants, common ones included, with singletons and without."""
    (pharmacogenes, lct), _, continent = real
    sizes = [1, 2, 5, 10, 20, 50, 100, 400]
    counts = np.vstack([pharmacogenes[: sum(sizes)], lct[: sum(sizes)]])
    return counts, Cohort(ArrayGenotypes(counts)), as_sets(2 * sizes), continent


def check_size(name, splits, trials):
    print(f"\n{name}: {splits} of {trials} ({splits / trials:.3f})")
    assert splits <= stats.binom.ppf(0.995, trials, 0.05)


@pytest.mark.parametrize("design", ["balanced", "1:50", "ancestry", "ancestry, 1:50", "log-normal", "null covariates"])
def test_size_at_the_root(uneven, design):
    _, cohort, sets, continent = uneven
    random, trials, splits = np.random.default_rng(list(design.encode())), 300, 0
    for seed in range(trials):
        covariates, adjust_only, log_odds = [], [], np.full(len(continent), -4.2 if "1:50" in design else 0.0)
        if design not in ("balanced", "1:50"):
            covariates = [Covariate("continent", continent, tuple("abcde")), Covariate("age", random.normal(size=2504))]
        if covariates and design != "null covariates":
            adjust_only = ["continent", "age"]
            log_odds += np.array([1, 0, -0.5, -1, 0])[continent] + 0.5 * covariates[1].values
        trait = Trait("y", random.random(2504) < special.expit(log_odds), True)
        if design == "log-normal":
            trait = Trait("y", log_odds + random.lognormal(size=2504))
        settings = TreeSettings(depth=2, permutations=59, adjust_only=adjust_only, seed=seed)
        splits += grow_tree(
            cohort, trait, sets, covariates=covariates, settings=settings, runtime=RUNTIME
        ).splits.height
    check_size(f"Null data sets with a split, {design}", splits, trials)


@pytest.mark.parametrize("root", ["covariate", "common variant", "gene"])
def test_size_below_the_root(uneven, root):
    """Only the root's predictor acts, so a split on any other below it is false."""
    counts, _, sets, _ = uneven
    random, frequency, nodes, splits = np.random.default_rng(len(root)), counts.mean(axis=1) / 2, 0, 0
    gene = sets[6].variants[frequency[sets[6].variants] <= 0.01]
    variant = np.flatnonzero(frequency > 0.2)[0]
    # A neighbour in LD would truly tag whatever part of the effect the root's rule had missed.
    unlinked = {"gene": sets[6].variants, "common variant": [variant]}.get(root, [])
    counts = counts.copy()
    counts[unlinked] = counts[unlinked][:, random.permutation(2504)]
    cohort = Cohort(ArrayGenotypes(counts))
    for seed in range(100):
        exposed, covariates, true = random.random(2504) < 0.1, [], "exposed"
        if root == "covariate":
            covariates = [
                Covariate("exposed", exposed),
                *(Covariate(n, random.normal(size=2504)) for n in "abcdefghij"),
            ]
        elif root == "gene":
            exposed, true = counts[gene[::2]].any(axis=0), "G6"
        else:
            exposed, true = counts[variant] > 0, f"v{variant + 1}"
        trait = Trait("y", random.random(2504) < np.where(exposed, 0.7, 0.2), True)
        settings = TreeSettings(depth=3, permutations=59, seed=seed)
        names = grow_tree(cohort, trait, sets, covariates=covariates, settings=settings, runtime=RUNTIME).splits
        if names["PREDICTOR"][:1].to_list() == [true]:
            own = [true, *(f"v{row + 1}" for row in unlinked)]
            nodes, splits = nodes + 2, splits + (~names["PREDICTOR"].is_in(own)).sum()
    assert nodes >= 100
    check_size(f"False splits in the nodes under a {root}", splits, nodes)


def hidden_by_the_gene(random, mutated):
    """A second factor whose negative correlation with the gene cancels its marginal effect."""
    share, (neither, second, first, both) = mutated.mean(), PENETRANCE[5]
    rate = np.linspace(0.1, 0.99, 500)
    present = (0.1 * share * both + rate * (1 - share) * second) / (0.1 * share + rate * (1 - share))
    absent = (0.9 * share * first + (1 - rate) * (1 - share) * neither) / (0.9 * share + (1 - rate) * (1 - share))
    return random.random(len(mutated)) < np.where(mutated, 0.1, rate[np.abs(present - absent).argmin()])


def simulate(random, genes, blocks, model):
    """500 cases and 500 controls, who take each block of genes from a real person; and the true findings."""
    first, second = random.choice(len(genes), 2, replace=False)
    donors = {blocks[gene]: random.integers(2504, size=100_000) for gene in (first, second)}
    draws = {gene: random.random(len(genes[gene])) for gene in (first, second)}
    a, b = (genes[gene][draws[gene] < 0.4].any(axis=0)[donors[blocks[gene]]] for gene in (first, second))
    truth = {(f"G{first}", "+"), (f"G{second}", "-" if model == 3 else "+")}
    if model == 4:
        b = genes[first][draws[first] > 0.6].any(axis=0)[donors[blocks[first]]]
        truth = {(f"G{first}", sign) for sign in "+-"}
    if model == 5:
        b = hidden_by_the_gene(random, a)
    ill = random.random(len(a)) < np.array(PENETRANCE[model])[2 * a + b]
    people = np.concatenate([np.flatnonzero(ill)[:500], np.flatnonzero(~ill)[:500]])
    taken = {
        block: donors[block][people] if block in donors else random.integers(2504, size=1000)
        for block in dict.fromkeys(blocks)
    }
    parts = [gene[:, taken[block]] for gene, block in zip(genes, blocks, strict=True)]
    if model == 5:
        parts.append(b[people][None].astype(np.int8))
        truth = {(f"G{first}", "+"), (f"G{len(genes)}", "+")}
    counts = np.vstack(parts)
    if model == 7:
        counts[random.random(counts.shape, np.float32) < 0.1] = -1
    return Cohort(ArrayGenotypes(counts)), Trait("y", ill[people], True), as_sets(list(map(len, parts))), truth


def runs_that_find_both(real, model, runs, *, linked=True):
    """Among 60 genes of 20 to 100 rare variants, in three splits. SKAT need not tell the direction."""
    random, counts, chromosomes = np.random.default_rng(model), real[0][0], real[1][0]
    rare = np.flatnonzero(counts.any(axis=1) & (counts.mean(axis=1) <= 0.02))
    windows = [rare[one.variants] for one in as_sets(random.permutation(np.linspace(20, 100, 60).astype(int)))]
    genes = [counts[window] for window in windows]
    blocks = [chromosomes[window[0]] for window in windows] if linked else range(len(genes))
    found = {"tree": [], "paper's tree": [], "SKAT": []}
    for seed in range(runs):
        cohort, trait, sets, truth = simulate(random, genes, blocks, model)
        # Cases can make a causal variant common, and a split on it then finds its gene.
        gene_of = {f"v{variant + 1}": one.name for one in sets for variant in one.variants}
        for name, own in (("tree", {"permutations": 99}), ("paper's tree", {"paper": True, "permutations": 0})):
            settings = TreeSettings(max_maf=0.05, depth=3, seed=seed, **own)
            splits = grow_tree(cohort, trait, sets, settings=settings, runtime=RUNTIME).splits
            hits = {(gene_of.get(one, one), sign) for one, sign in splits["PREDICTOR", "DIRECTION"].rows()}
            if model == 5:
                # The second factor's minor allele may be its absence.
                hits |= {(gene, "+") for gene, _ in hits if gene == sets[-1].name}
            found[name].append(len(truth & hits))
        method = SetMethod(tests=("skat",), max_mafs=(0.5,))
        tests = pl.concat(part.tests for part in associate_sets(cohort, trait, sets, method=method, runtime=RUNTIME))
        top = tests.sort("NEG_LOG10_P", descending=True, nulls_last=True)["SET"][:3].to_list()
        found["SKAT"].append(sum(gene in top for gene, _ in truth))
    both, one = ({name: int((np.array(hits) >= n).sum()) for name, hits in found.items()} for n in (2, 1))
    print(f"\nModel {model}, {'real' if linked else 'no'} LD between genes, {runs} runs. Both: {both}. Either: {one}")
    assert one["tree"] >= 0.85 * runs
    return both


@pytest.mark.parametrize(("model", "runs"), [(1, 100), (5, 25), (7, 25)])
def test_models_where_the_tree_should_match_skat(real, model, runs):
    both = runs_that_find_both(real, model, runs)
    assert both["tree"] >= max(both["SKAT"], 0.8 * runs)


@pytest.mark.parametrize(("model", "least"), [(2, 0), (3, 12), (4, 12)])
def test_other_models(real, model, least):
    assert runs_that_find_both(real, model, 25)["tree"] >= least


def test_model_1_without_ld_between_genes(real):
    """No neighbour then competes for SKAT's top three, and the tree has no advantage."""
    assert runs_that_find_both(real, 1, 25, linked=False)["tree"] >= 22
