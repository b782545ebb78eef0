from tests.bench.harness import FOLDER, THREADS, benchmark, cohort, compare

# glmnet at its quickest: genotypes scaled once, five values of lambda around the answer, and a
# process per thread. It reads the .bed itself. With covariates the null traits are draws from the fitted model.
GLMNET = """
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
prefix <- arguments[1]
y <- read.delim(paste0(prefix, ".pheno.tsv"))$CC - 1
n <- length(y)
bytes <- as.integer(readBin(paste0(prefix, ".bed"), "raw", file.size(paste0(prefix, ".bed")))[-(1:3)])
codes <- rbind(bytes %% 4L, bytes %/% 4L %% 4L, bytes %/% 16L %% 4L, bytes %/% 64L)
x <- scale(matrix(c(2, NA, 1, 0)[codes + 1L], 4 * ceiling(n / 4))[1:n, ])
x[is.na(x)] <- 0
factors <- rep(1, ncol(x))
draw <- function() sample(y)
spread <- sd(y)
if (arguments[3] == "adjusted") {
  covariates <- as.matrix(read.delim(paste0(prefix, ".covar.tsv"))[, -(1:2)])
  risk <- fitted(glm(y ~ covariates, family = binomial))
  draw <- function() rbinom(n, 1, risk)
  spread <- sd(y - risk)
  x <- cbind(x, covariates)
  factors <- c(factors, rep(0, ncol(covariates)))
}
grid <- spread / sqrt(n) * seq(4.3, 3.9, length.out = 5) * mean(factors)
fit <- function(y, lambda) glmnet(x, y, "binomial", lambda = lambda, penalty.factor = factors, standardize = FALSE)
sizes <- parallel::mclapply(1:1000, function(i) fit(draw(), grid)$df - sum(factors == 0),
                            mc.cores = as.integer(arguments[2]))
chosen <- approx(rowMeans(simplify2array(sizes)), grid, 0.05, rule = 2)$y
cat(chosen / mean(factors), fit(y, chosen)$df - sum(factors == 0), "\\n")
"""


@benchmark
def lasso_permutations():
    """genoscan's time includes screening a first cohort, whose one gene then holds all 1,400 variants."""
    design = "--chromosomes 1 --pairs 0"
    first, second = (cohort(2002, 1400, options=f"{design} --seed {seed}") for seed in (1, 2))
    (FOLDER / "one-gene.txt").write_text("1 1 100000000 ALL\n")
    (FOLDER / "glmnet.R").write_text(GLMNET)
    # A chance interaction within the one gene would add a retest of a million pairs.
    ours = (
        f"epistasis select --bfile {first} --validate-bfile {second} --genes one-gene.txt --epi1 1e-15 "
        f"--threads {THREADS} --out out"
    )
    for kind, options in (
        ("unadjusted", ""),
        ("adjusted", f"--covar {first}.covar.tsv --validate-covar {second}.covar.tsv"),
    ):
        work = f"LASSO, 2,002 x 1,400, 1,000 permutations, {kind}"
        compare(work, f"{ours} {options}", f"Rscript glmnet.R {second} {THREADS} {kind}", "5x")
