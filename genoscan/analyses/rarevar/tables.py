"""The two tables of a batch of tested sets."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoscan.analyses.rarevar.carriers import Carriers
from genoscan.analyses.rarevar.method import WITH_COMMON_VARIANTS, SetMethod
from genoscan.analyses.rarevar.outcome import Outcome
from genoscan.data.cohort import Cohort
from genoscan.data.variant_sets import VariantSet
from genoscan.methods.p_values import p_value_columns
from genoscan.runtime.arrays import Array, Floats, Integers, Mask

_ROLES = pl.Series(["rare", "pooled", "common"])


@dataclass(frozen=True)
class SetResults:
    tests: pl.DataFrame
    variants: pl.DataFrame


@dataclass(frozen=True)
class Members:
    """The variants that entered a set's tests, as rows of the batch's carriers. The rest describes the rare ones."""

    rare: Integers
    common: Integers
    weights: Floats
    pooled: Mask


NO_MEMBERS = Members(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0, bool))


@dataclass(frozen=True)
class TestedSet:
    source: VariantSet
    max_maf: float
    outcomes: list[Outcome]
    members: Members = NO_MEMBERS


def as_tables(
    tested: list[TestedSet], carriers: Carriers, cohort: Cohort, method: SetMethod, samples: int, family: int
) -> SetResults:
    """`family` is the number of sets that Bonferroni's correction counts."""
    several = len(method.max_mafs) > 1
    masks = [f"{one.source.mask}.{one.max_maf:g}" if several else one.source.mask for one in tested]
    names = pl.DataFrame({"SET": [one.source.name for one in tested], "MASK": masks})
    sites = cohort.variants(carriers.variants)
    tests = _tests(tested, names, carriers, sites, method, samples, family)
    return SetResults(tests, _variants(tested, names, carriers, sites, method))


def _tests(
    tested: list[TestedSet],
    names: pl.DataFrame,
    carriers: Carriers,
    sites: pl.DataFrame,
    method: SetMethod,
    samples: int,
    family: int,
) -> pl.DataFrame:
    outcomes = [outcome for one in tested for outcome in one.outcomes]
    owner = np.repeat(np.arange(len(tested)), len(method.tests))
    members = [one.members for one in tested]
    sizes = [
        len(one.rare) + len(one.common) * (test in WITH_COMMON_VARIANTS) for one in members for test in method.tests
    ]
    numbers = [(one.statistic, one.log_p, one.log_p_nominal, one.beta, one.error, one.rho) for one in outcomes]
    statistic, log_p, nominal, beta, error, rho = np.array(numbers).T
    first, last = (
        pl.Series([one.rare[end] if len(one.rare) else None for one in members], dtype=pl.Int64) for end in (0, -1)
    )
    notes = [one.note or ("ONE_VARIANT" if size == 1 else None) for one, size in zip(outcomes, sizes, strict=True)]
    columns = {
        "TEST": list(method.tests) * len(tested),
        "N_VARIANTS": sizes,
        "OBS_CT": np.full(len(outcomes), samples),
        "STAT": statistic,
        **p_value_columns(log_p, nominal, family),
        "BETA": beta,
        "SE": error,
        "DF": pl.Series([one.freedom for one in outcomes], dtype=pl.Int64),
        "RHO": rho,
        "DIRECTION": pl.Series([one.direction for one in outcomes], dtype=pl.String),
        "N_PERM": pl.Series([one.permutations for one in outcomes], dtype=pl.Int64),
        "MAX_MAF": np.array([one.max_maf for one in tested])[owner],
        "MAC": np.array([carriers.count[one.rare].sum() for one in members])[owner],
        "CHROM": sites["CHROM"].gather(first).gather(owner),
        "START": sites["POS"].gather(first).gather(owner),
        "END": sites["POS"].gather(last).gather(owner),
        "NOTE": pl.Series(notes, dtype=pl.String),
    }
    return names[owner].hstack(pl.DataFrame(columns, nan_to_null=True))


def _variants(
    tested: list[TestedSet], names: pl.DataFrame, carriers: Carriers, sites: pl.DataFrame, method: SetMethod
) -> pl.DataFrame:
    members = [one.members for one in tested]
    sizes = [len(one.rare) + len(one.common) for one in members]

    def joined(parts: list[Array], common_value: float) -> Array:
        rest = [np.full(len(one.common), common_value) for one in members]
        return np.concatenate([part for pair in zip(parts, rest, strict=True) for part in pair])

    rows = np.concatenate([part for one in members for part in (one.rare, one.common)])
    columns = {
        "MINOR": sites["REF"].zip_with(pl.Series(carriers.flipped), sites["ALT"]).gather(rows),
        "MAF": carriers.frequency[rows],
        "MAC": carriers.count[rows],
        "WEIGHT": joined([one.weights for one in members], np.nan),
        "ROLE": _ROLES.gather(joined([one.pooled for one in members], 2).astype(np.int64)),
    }
    if "aggu" in method.tests:
        chosen = [one.outcomes[method.tests.index("aggu")].chosen for one in tested]
        flags = [np.zeros(size, bool) if own is None else own for own, size in zip(chosen, sizes, strict=True)]
        columns["CHOSEN"] = np.concatenate(flags).astype(np.int8)
    owner = np.repeat(np.arange(len(tested)), sizes)
    return names[owner].hstack(sites[rows]).hstack(pl.DataFrame(columns, nan_to_null=True))
