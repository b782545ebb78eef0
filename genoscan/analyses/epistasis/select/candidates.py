"""The first stage: variants with a marginal or a conditional effect, and the pairs that interact most."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from genoscan.analyses.epistasis.ranking import RankBy
from genoscan.analyses.epistasis.scan import scan_pairs
from genoscan.analyses.epistasis.select.model import ALONE, TraitModel
from genoscan.data.cohort import Cohort
from genoscan.errors import InputError
from genoscan.methods.filters import drop_variants
from genoscan.runtime.arrays import Integers, Mask
from genoscan.runtime.executor import Runtime
from genoscan.runtime.log import counted, log
from genoscan.stats.tails import chi_square_1_log_p, chi_square_1_quantile

LEVEL = 0.1
MAX_PRODUCTS = 2_000
# The paper's study, from which its other choices are scaled.
_PAPER_VARIANTS, _PAPER_LEFT_OUT, _PAPER_INTERACTION = 500_884, 200, 40.0
# `given` is the other variant of a conditional pair. A partner has no significant effect of its own.
_SCHEMA = pl.Schema({"first": pl.Int64, "second": pl.Int64, "SOURCE": pl.String, "given": pl.Int64, "NOTE": pl.String})
_PRODUCTS = pl.Schema(
    {"first": pl.Int64, "second": pl.Int64, "NEG_LOG10_P": pl.Float64, "scan_beta": pl.Float64, "NOTE": pl.String}
)


@dataclass(frozen=True)
class CutOffs:
    """The largest p-values that pass, and how many of the top marginal variants stay out of conditional pairs."""

    single: float
    full: float
    interaction: float
    left_out: int

    @classmethod
    def for_size(cls, variants: int, level: float = LEVEL) -> "CutOffs":
        """The interaction statistic's cut-off is the same share of Bonferroni's as the paper's 40 was."""
        full = level / math.comb(variants, 2)
        share = _PAPER_INTERACTION / chi_square_1_quantile(LEVEL / math.comb(_PAPER_VARIANTS, 2))
        interaction = math.exp(chi_square_1_log_p(np.array(share * chi_square_1_quantile(full))))
        return cls(level / variants, full, interaction, round(_PAPER_LEFT_OUT * variants / _PAPER_VARIANTS))


def find_candidates(
    model: TraitModel, *, level: float, interaction_p: float | None, left_out: int | None, runtime: Runtime
) -> pl.DataFrame:
    """A row per term, with its variants' indices in the source. None leaves a cut-off to the data's size."""
    cohort, name = model.cohort, model.trait.name
    log_p = model.marginal_log_p(cohort, runtime)
    tested = np.flatnonzero(cohort.variant_mask)[~np.isnan(log_p)]
    if len(tested) < 2:
        raise InputError(f"Selection needs two variants that can be tested for {name}, and has {len(tested)}.")
    cohort = drop_variants(cohort, ~flagged(cohort, tested), f"no marginal fit for {name}, as when monomorphic")
    log_p = log_p[~np.isnan(log_p)]
    cuts = CutOffs.for_size(len(tested), level)
    marginal = tested[np.argsort(log_p, kind="stable")[: np.count_nonzero(log_p <= math.log(cuts.single))]]
    top = marginal[: cuts.left_out if left_out is None else left_out]
    interaction_p = interaction_p or cuts.interaction
    log.info(
        "%s: candidates need a marginal or conditional p <= %.3g (chi-square %.2f), a conditional pair's full model "
        "p <= %.3g, or an interaction p <= %.3g (chi-square %.2f). Conditional pairs leave out the top %s.",
        name,
        cuts.single,
        chi_square_1_quantile(cuts.single),
        cuts.full,
        interaction_p,
        chi_square_1_quantile(interaction_p),
        counted(len(top), "marginal variant"),
    )

    def scan(among: Cohort, rank_by: RankBy, threshold: float) -> Iterator[pl.DataFrame]:
        if among.variant_count > 1:
            yield from scan_pairs(
                among, model.trait, covariates=model.covariates, rank_by=rank_by, p_threshold=threshold, runtime=runtime
            )

    joint = scan(cohort.with_variants(~flagged(cohort, top)), "full", cuts.full)
    # The scan's threshold is on the nominal p, which a skewed trait makes too small.
    joint = (hits.filter(pl.col("P") <= cuts.full) for hits in joint)
    searches = [
        partial(_conditional, joint, chi_square_1_quantile(cuts.single)),
        partial(_products, scan(cohort, "interaction", interaction_p), interaction_p),
    ]
    singles = pl.DataFrame({"first": marginal}).with_columns(SOURCE=pl.lit("marginal"))
    found = runtime.each(lambda search: search(), searches)
    terms = pl.concat([pl.DataFrame(schema=_SCHEMA), singles, *found], how="diagonal_relaxed")
    terms = terms.with_columns(pl.col("second").fill_null(ALONE))
    return terms.unique(["first", "second"], keep="first", maintain_order=True)


def flagged(cohort: Cohort, indices: Integers) -> Mask:
    """From indices in the cohort's source to a flag for each of its variants."""
    mask = np.zeros(cohort.source.contigs.variant_count, bool)
    mask[indices] = True
    return mask


def _conditional(scan: Iterator[pl.DataFrame], cut_off: float) -> pl.DataFrame:
    """Both variants of the best pair for each variant whose conditional effect passes."""
    best = pl.DataFrame(schema={"first": pl.Int64, "given": pl.Int64, "ratio": pl.Float64})
    for hits in scan:
        sides = [hits.select(first=f"INDEX{a}", given=f"INDEX{b}", ratio=f"LLR_COND{a}") for a, b in ((1, 2), (2, 1))]
        if (passing := pl.concat(sides).filter(pl.col("ratio") >= cut_off)).height:
            ranked = pl.concat([best, passing]).sort(-pl.col("ratio"), "first", "given")
            best = ranked.unique("first", keep="first", maintain_order=True)
    partners = best.select(first="given", given="first").with_columns(NOTE=pl.lit("PARTNER"))
    return pl.concat([best.drop("ratio"), partners], how="diagonal").with_columns(SOURCE=pl.lit("conditional"))


def _products(scan: Iterator[pl.DataFrame], threshold: float) -> pl.DataFrame:
    """The threshold is on the nominal p, since the LASSO fits the raw trait. A note marks pairs that pass only that."""
    nominal_only = pl.when(pl.col("P") > threshold).then(pl.lit("NOMINAL_ONLY"))
    note = pl.concat_str("NOTE", nominal_only, separator=",", ignore_nulls=True).replace("", None)
    best, found = pl.DataFrame(schema=_PRODUCTS), 0
    for hits in scan:
        found += hits.height
        first, second = pl.min_horizontal("INDEX1", "INDEX2"), pl.max_horizontal("INDEX1", "INDEX2")
        pairs = hits.with_columns(first=first, second=second, scan_beta="BETA", NOTE=note).select(*_PRODUCTS)
        best = pl.concat([best, pairs]).sort(-pl.col("NEG_LOG10_P"), "first", "second").head(MAX_PRODUCTS)
    if found > MAX_PRODUCTS:
        log.warning("%s interact, and only the best %s are candidates.", counted(found, "pair"), f"{MAX_PRODUCTS:,}")
    return best.drop("NEG_LOG10_P").with_columns(SOURCE=pl.lit("interaction"))
