"""What a forward search chooses among, and the folds that judge its choices."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoscan.data.cohort import Cohort
from genoscan.data.forward_model import Split, VariantSplit
from genoscan.data.genotypes import unpack
from genoscan.data.samples import Samples
from genoscan.data.traits import Covariate
from genoscan.errors import InputError
from genoscan.methods.forward_exposures import exposure_levels, exposure_splits, sides
from genoscan.methods.forward_predictors import CohortPredictors
from genoscan.runtime.arrays import Floats, Integers
from genoscan.runtime.log import counted


class Candidates:
    """The variants, then a predictor for each level of each exposure."""

    def __init__(self, cohort: Cohort, exposures: Sequence[Covariate], bins: int) -> None:
        self._cohort = cohort
        self._exposures = [(split, exposure) for exposure in exposures for split in exposure_splits(exposure, bins)]
        extra = [sides(exposure_levels(split, exposure), split.level) for split, exposure in self._exposures]
        self.predictors = CohortPredictors(cohort, np.array(extra))

    def loci(self, indices: Integers) -> Integers:
        """The same indices, except that an exposure's levels all have its first one's."""
        first, loci = self.predictors.first_extra, indices.copy()
        levels = np.array([split.level for split, _ in self._exposures], np.int64)
        loci[indices >= first] -= levels[indices[indices >= first] - first]
        return loci

    def describe(self, index: int, genotype: int) -> tuple[Split, Floats]:
        """The split, and each sample's level of its predictor."""
        if index >= self.predictors.first_extra:
            split, exposure = self._exposures[index - self.predictors.first_extra]
            return split, exposure_levels(split, exposure)
        indices = np.array([index])
        counts = unpack(self.predictors.read(indices))[0, : len(self._cohort.samples)]
        chrom, position, name, ref, alt = self._cohort.variants(indices).row(0)
        return VariantSplit(name, genotype, chrom, position, ref, alt, float(np.nanmean(counts)) / 2), counts


def shuffled_places(samples: Samples, seed: int) -> Integers:
    """Each sample's place in a random order. It follows the IDs, so the order of the file does not matter."""
    by_id = samples.table.select(pl.arg_sort_by("IID", "FID")).to_series().to_numpy()
    places = np.empty(len(samples), np.int64)
    places[by_id] = np.random.default_rng(seed).permutation(len(samples))
    return places


def sample_folds(samples: Samples, folds: int, seed: int) -> Integers:
    if len(samples) < 2 * folds:
        raise InputError(f"{counted(len(samples), 'sample')} are too few for {folds} folds. Lower --folds.")
    return shuffled_places(samples, seed) % folds
