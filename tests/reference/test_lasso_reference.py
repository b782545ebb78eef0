import numpy as np
import pytest

from genoscan.analyses.epistasis.select import TraitModel
from genoscan.analyses.epistasis.select.model import ALONE
from genoscan.data.cohort import Cohort
from genoscan.data.traits import Covariate, Trait
from genoscan.io.bed import BedFile
from genoscan.runtime.executor import Runtime
from genoscan.stats.lasso import lasso_path
from tests.support import peer

# glmnet rescales the penalty factors to sum to the number of columns, and so its lambda.
GLMNET = """
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
arguments <- commandArgs(TRUE)
setwd(arguments[1])
data <- as.matrix(read.table("data.txt"))
fixed <- as.integer(arguments[3])
factors <- rep(0:1, c(fixed, ncol(data) - 1 - fixed))
fit <- glmnet(data[, -1], data[, 1], family = arguments[2], penalty.factor = factors,
              lambda = scan("lambda.txt") * mean(factors), thresh = 1e-13, maxit = 1e8)
write.table(t(as.matrix(fit$beta))[, factors == 1], "beta.txt", row.names = FALSE, col.names = FALSE)
"""


@pytest.mark.parametrize(("binary", "fixed"), [(True, 0), (True, 2), (False, 0), (False, 2)])
def test_the_path_agrees_with_glmnet(genotypes, tmp_path, binary, fixed):
    """Real genotypes with missing calls and linkage, coded here on their own, and ten products of them."""
    cohort = Cohort(BedFile(str(next((genotypes / "asthma").glob("*.bed")).with_suffix(""))))
    counts = cohort.read_dosages(np.arange(51)).astype(float)
    mean = np.nanmean(counts, axis=1, keepdims=True)
    counts = np.where(np.isnan(counts), mean, counts)
    counts = np.where(mean > 1, 2 - counts, counts)
    first, second = np.r_[:51, :10], np.r_[[ALONE] * 51, 20:30]
    columns = np.vstack([counts, counts[:10] * counts[20:30]])
    random = np.random.default_rng(1)
    covariates = random.normal(50, 10, (fixed, counts.shape[1])) + 3 * counts[:fixed]
    signal = 0.5 * columns[4] - 0.4 * columns[30] + 0.5 * columns[55] + 0.03 * (covariates - 50).sum(axis=0)
    outcome = signal + random.logistic(size=len(signal))
    outcome = 1.0 * (outcome > 1) if binary else outcome

    model = TraitModel(cohort, Trait("y", outcome, binary), [Covariate(f"c{n}", c) for n, c in enumerate(covariates)])
    terms = model.terms(first, second, Runtime())
    points = list(lasso_path(terms.design, outcome))
    np.savetxt(tmp_path / "data.txt", np.vstack([outcome, covariates, columns]).T)
    np.savetxt(tmp_path / "lambda.txt", [point.penalty for point in points])
    (tmp_path / "path.R").write_text(GLMNET)
    peer("Rscript", tmp_path / "path.R", tmp_path, "binomial" if binary else "gaussian", fixed)
    difference = np.abs(np.array([point.beta / terms.spread for point in points]) - np.loadtxt(tmp_path / "beta.txt"))
    print(f"Largest difference over {len(points)} penalties: {difference.max():.2g}")
    assert len(points) == 100
    assert difference.max() < 1e-4
