"""The copies of the whole of X and of Y, whose levels mean little until they are set beside other samples'."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from genoscan.analyses.cnv.detect.preparation import Prepared
from genoscan.data.cnv_model import CnvModel
from genoscan.data.samples import FEMALE, MALE, UNKNOWN_SEX

# The fewest samples whose median an unusual one cannot move.
_LEAST_SAMPLES = 3
# The sexes' levels tell them apart only if they differ by this much.
_LEAST_X_GAP, _LEAST_Y_GAP = 0.25, 0.75
# A Y that is this far below the males' is absent, and one within the second distance is as theirs.
_ABSENT_Y, _PRESENT_Y = 1.5, 0.4
_LEAST_RISE = 0.12
# A level must go this share of the way to that of the next copy number.
_MOST_OF_A_STEP = 2 / 3


@dataclass(frozen=True)
class Karyotype:
    """`sex` is the given one, or else the `apparent_sex`."""

    sex: int
    apparent_sex: int
    x: int
    y: int


@dataclass(frozen=True)
class SexLevels:
    """The usual median LRR of X and of Y in each sex, NaN where too few samples show it."""

    x: dict[int, float]
    y: dict[int, float]

    @classmethod
    def of(cls, samples: Sequence[tuple[int, dict[str, float]]]) -> "SexLevels":
        """From each sample's sex and measures."""

        def usual(name: str, sex: int) -> float:
            levels = [measures[name] for own, measures in samples if own == sex and not np.isnan(measures[name])]
            return float(np.median(levels)) if len(levels) >= _LEAST_SAMPLES else np.nan

        return cls(*({sex: usual(name, sex) for sex in (MALE, FEMALE)} for name in ("X_LRR", "Y_LRR")))

    def karyotype(self, sample: Prepared, given_sex: int, model: CnvModel) -> Karyotype:
        x, has_y = self._x_by_alleles(sample), self._has_y(sample.measures["Y_LRR"])
        apparent = UNKNOWN_SEX
        if x:
            apparent = MALE if (x == 1 if has_y is None else has_y) else FEMALE
        if not (sex := given_sex or apparent):
            return Karyotype(sex, apparent, 2, 0)
        x = x or _copies(sample.measures["X_LRR"] - self.x[sex], 1 if sex == MALE else 2, model)
        y = 0 if has_y is False else max(_copies(sample.measures["Y_LRR"] - self.y[MALE], 1, model), 1)
        return Karyotype(sex, apparent, x, y)

    def _x_by_alleles(self, sample: Prepared) -> int:
        """0 where there are too few B allele frequencies to tell."""
        level, gap = sample.measures["X_LRR"], self.x[FEMALE] - self.x[MALE]
        if sample.sex_by_x == MALE:
            # Two copies of one X have no heterozygotes either.
            return 2 if gap > _LEAST_X_GAP and level - self.x[MALE] > _MOST_OF_A_STEP * gap else 1
        if sample.sex_by_x == FEMALE:
            # Losing an X in half of the cells also gives thirds, but lowers the level.
            return 3 if sample.x_has_thirds and level - np.nan_to_num(self.x[FEMALE]) > _LEAST_RISE else 2
        return 0

    def _has_y(self, level: float) -> bool | None:
        fall, gap = np.nan_to_num(self.y[MALE]) - level, self.y[MALE] - self.y[FEMALE]
        if not gap > _LEAST_Y_GAP:
            return False if fall > _ABSENT_Y else None
        return (
            False if fall > min(_ABSENT_Y, _MOST_OF_A_STEP * gap) else True if fall < min(_PRESENT_Y, gap / 4) else None
        )


def _copies(rise: float, normal: int, model: CnvModel) -> int:
    """By a chromosome's rise above its usual level."""
    below, level, above = model.lrr_mean[normal - 1 : normal + 2]
    return normal + (rise > _MOST_OF_A_STEP * (above - level)) - (rise < _MOST_OF_A_STEP * (below - level))
