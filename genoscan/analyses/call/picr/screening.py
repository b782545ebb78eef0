"""Scales each array by itself, and finds those that cannot be called."""

from dataclasses import dataclass

import numpy as np

from genoscan.analyses.call.picr.regression import fit, usual_affinities
from genoscan.data.snp_probes import PM_A, PM_B, AffinityModel, ProbeSource, SnpProbes
from genoscan.kernels.picr import MISFIT
from genoscan.runtime.arrays import Array

NO_SIGNAL = "half of the intensities are missing or not positive"
NO_CONTRAST = "a SNP's probes do not agree on its alleles"
OTHER_CHIP = "the probes' brightness does not follow the model"

_SAMPLED_SNPS, _FEWEST_SNPS = 2000, 50
_LEAST_AGREEMENT = 0.4
_WORST_MISFIT = 1.05


@dataclass(frozen=True)
class OneArray:
    """A work unit."""

    number: int
    size: int = 1


class Screen:
    """Judges arrays by an even sample of the SNPs."""

    def __init__(self, source: ProbeSource, probes: SnpProbes, model: AffinityModel | None = None) -> None:
        self._source, self._model = source, model
        self._probes, self._places = probes.take(probes.spread_sample(_SAMPLED_SNPS))
        snp, kind, rank = self._probes.describe()
        counts = self._probes.counts.astype(np.int64)[snp]
        self._of_a = np.flatnonzero((kind == PM_A) & (rank < counts[:, PM_B]))
        self._of_b = self._of_a + counts[self._of_a, PM_A]
        self._halves = (2 * snp + rank % 2)[self._of_a]

    def read(self, unit: OneArray) -> tuple[Array, str | None]:
        """An array's intensities over their median, and why it cannot be called, if so."""
        values = self._source.read(unit.number)
        sample = values[self._places]
        if 2 * np.count_nonzero(sample > 0) <= len(sample):
            return values, NO_SIGNAL
        values *= (scale := 1 / np.nanmedian(sample))
        if len(self._probes.ids) < _FEWEST_SNPS:
            return values, None
        if not self._alleles_agree(sample):
            return values, NO_CONTRAST
        return values, None if self._follows_model(sample * scale) else OTHER_CHIP

    def _alleles_agree(self, sample: Array) -> bool:
        """With DNA on the array, log(A / B) is much the same in either half of a SNP's pairs of probes."""
        with np.errstate(all="ignore"):
            ratios = np.nan_to_num(np.log(sample[self._of_a] / sample[self._of_b]), posinf=0, neginf=0)
        even, odd = np.bincount(self._halves, ratios, 2 * len(self._probes.ids)).reshape(-1, 2).T
        has_halves = (self._halves % 2).sum() >= _FEWEST_SNPS
        return bool(even @ odd > _LEAST_AGREEMENT * np.sqrt((even @ even) * (odd @ odd)) or not has_halves)

    def _follows_model(self, sample: Array) -> bool:
        """At any noise, its own chip's affinities fit an array better than the usual ones do, and another's worse."""
        if self._model is None:
            return True
        learnt, usual = (
            np.mean(fit(sample[None], self._probes, affinities, self._model.background)[..., MISFIT])
            for affinities in (self._model.affinities[self._places], usual_affinities(self._probes))
        )
        return not learnt > _WORST_MISFIT * usual
