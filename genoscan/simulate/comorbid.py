"""Two correlated diseases, with loci that they share and loci of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from genoscan.data.cohort import Cohort
from genoscan.data.genotypes import unpack
from genoscan.data.samples import Samples
from genoscan.data.variants import Inheritance
from genoscan.errors import InputError
from genoscan.runtime.arrays import Floats
from genoscan.simulate.cohort import BLOCK, CohortDesign, SimulatedCohort

DISEASES = ("D1", "D2")
# What makes an existing variant fit to be planted.
_MIN_MAF, _MAX_MISSING, _MAX_CORRELATION = 0.2, 0.05, 0.3
# Apart from the streams of a simulated cohort with the same seed.
_CHOICE, _NOISE = 10, 11


@dataclass(frozen=True, kw_only=True)
class DiseaseDesign:
    """`unique` counts each disease's own loci. `effect` is a log odds ratio per ALT allele."""

    seed: int
    shared: int = 1
    unique: int = 1
    effect: float = 0.7
    prevalence: float = 0.25
    correlation: float = 0.3
    case_series: bool = False

    @property
    def roles(self) -> list[str]:
        return ["shared"] * self.shared + [name for name in DISEASES for _ in range(self.unique)]


def new_cohort(design: DiseaseDesign, **genotypes: Any) -> SimulatedCohort:
    """A cohort with a planted variant for each of the design's roles. `genotypes` are fields of `CohortDesign`."""
    if (needed := BLOCK * len(design.roles)) > genotypes["variants"]:
        raise InputError(f"These loci take {needed} variants. Raise --variants, or lower --shared or --unique.")
    return SimulatedCohort(CohortDesign(seed=design.seed, main_effects=len(design.roles), pairs=0, **genotypes))


def choose_loci(cohort: Cohort, design: DiseaseDesign) -> dict[str, Floats]:
    """The ALT counts, by ID, of common and well-called autosomal variants that are not in LD with one another."""
    loci: dict[str, Floats] = {}
    order = np.random.default_rng([design.seed, _CHOICE]).permutation(np.flatnonzero(cohort.variant_mask))
    for index in order[cohort.inheritance(order) == Inheritance.AUTOSOMAL, None]:
        if len(loci) == len(design.roles):
            break
        counts = unpack(cohort.read(index))[0, : len(cohort.samples)]
        if np.isnan(counts).mean() > _MAX_MISSING:
            continue
        counts[np.isnan(counts)] = np.nanmean(counts)
        if abs(counts.mean() / 2 - 0.5) > 0.5 - _MIN_MAF or not np.ptp(counts):
            continue
        name = cohort.variants(index)["ID"].item()
        linked = any(abs(np.corrcoef(counts, other)[0, 1]) > _MAX_CORRELATION for other in loci.values())
        if name != "." and name not in loci and not linked:
            loci[name] = counts
    if len(loci) < len(design.roles):
        raise InputError(
            f"Only {len(loci)} autosomal variants have an ID, a minor allele frequency of {_MIN_MAF}, few missing "
            f"calls and no LD with the others, but {len(design.roles)} are to be planted. Lower --shared or --unique."
        )
    return loci


def simulate_diseases(
    samples: Samples, loci: dict[str, Floats], design: DiseaseDesign, baseline: Floats | float = 0.0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The diseases, with controls 1 and cases 2, and the table of the planted loci."""
    random, size = np.random.default_rng([design.seed, _NOISE]), len(samples)
    first, other = random.standard_normal((2, size))
    normal = np.array([first, design.correlation * first + np.sqrt(1 - design.correlation**2) * other])
    # Logistic margins make the top of each disease's liabilities follow the logistic model.
    liabilities = special.log_ndtr(normal) - special.log_ndtr(-normal) + baseline
    for role, counts in zip(design.roles, loci.values(), strict=True):
        liabilities[[role in ("shared", name) for name in DISEASES]] += design.effect * counts
    ill = (-liabilities).argsort(axis=1).argsort(axis=1) < round(design.prevalence * size)
    status = 1.0 + ill
    if design.case_series:
        series = np.where(ill.all(axis=0), random.integers(2, size=size), ill[1])
        status[(np.arange(2)[:, None] != series) & ill.any(axis=0)] = np.nan
    columns = (
        pl.Series(name, row, nan_to_null=True).cast(pl.Int64) for name, row in zip(DISEASES, status, strict=True)
    )
    truth = pl.DataFrame(
        {"ID": list(loci), "ROLE": design.roles, "BETA": [design.effect] * len(loci)},
        schema={"ID": str, "ROLE": str, "BETA": float},
    )
    return samples.table.select("FID", "IID").with_columns(columns), truth
