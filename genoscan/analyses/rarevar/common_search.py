"""The forward search over a set's carrier flag and its common variants.

People with the same common genotypes form a class, whose flagged members form another. The flag differs in every
copy of the trait, but over the classes it is one fixed predictor, and only their sizes change.
"""

import numpy as np

from genoscan.analyses.rarevar.carriers import Carriers, Sparse
from genoscan.data.cohort import VariantBlock
from genoscan.data.genotypes import pack_codes
from genoscan.kernels.aggregation import squares_between, tally_classes
from genoscan.kernels.forward import CODES
from genoscan.methods.forward_groups import Cells
from genoscan.methods.forward_search import forward_search
from genoscan.runtime.arrays import Array, Floats, Integers, Mask, Words
from genoscan.stats.partial_null import Copies, NullResiduals

_STEPS = 3
# The flag's number as a predictor. The common variants follow it.
FLAG = 0
_BLOCK = 256
_NO_CALL = 3
_PACKED = np.array([*CODES, 1], np.uint8)


class SquaresBetween:
    """Over the trait's variance, this is the square of the largest z of any contrast of the groups' means."""

    def of_splits(self, cells: Cells) -> Floats:
        searches, _, _, candidates = cells.sizes.shape
        scores = np.zeros((searches, candidates))
        squares_between(cells.sizes, cells.sums, np.empty((2, candidates)), scores)
        return scores


class CommonSearch:
    """It needs the trait in its `samples`: the `carriers` of rare variants, then all else outside the largest class."""

    def __init__(self, null: NullResiduals, rare: Sparse, carriers: Integers, common: Carriers) -> None:
        self._null, self._rare = null, rare
        classes, codes = _classes(common, len(null.values))
        sizes = np.bincount(classes)
        self._largest = sizes.argmax()
        others = classes != self._largest
        others[carriers] = False
        self.samples = np.concatenate([carriers, np.flatnonzero(others)])
        divided, flagged = np.unique(classes[carriers], return_inverse=True)
        self._classes = np.tile(classes[self.samples].astype(np.uint32), (3, 1))
        self._classes[1, : len(carriers)] = len(sizes) + flagged
        self._sizes = np.concatenate([sizes, np.zeros_like(divided)])
        self.classes = len(self._sizes)
        self._codes = np.vstack([np.arange(self.classes) >= len(sizes), np.hstack([codes, codes[:, divided]])])
        indices = np.arange(len(self._codes))
        self.blocks = [VariantBlock(indices[at : at + _BLOCK]) for at in indices[::_BLOCK]]
        self._calls = pack_codes(_PACKED[self._codes])

    def read(self, indices: Integers) -> Words:
        return self._calls[indices]

    def tally(self, copies: Copies, chosen: Mask) -> tuple[Integers, Floats]:
        """Each class's size and its sum of the standardised trait, given each copy's `chosen` rare variants."""
        sizes = np.tile(self._sizes, (len(chosen), 1))
        sums = np.zeros(sizes.shape)
        tally_classes(self._rare.starts, self._rare.samples, copies.values, chosen, self._classes, sizes, sums)
        sums -= self._null.mean * sizes
        sums[:, self._largest] -= sums.sum(axis=1)
        return sizes, sums / copies.deviations[:, None]

    def __call__(self, sizes: Integers, sums: Floats) -> tuple[Floats, Integers]:
        """Each step's z and predictor, (copies, steps)."""
        paths = forward_search(self, sums / np.maximum(sizes, 1), SquaresBetween(), steps=_STEPS, sizes=sizes)
        return np.sqrt(np.fmax(paths.scores[:, 0], 0)), paths.predictors[:, 0]

    def slope(self, copies: Copies, chosen: Mask, predictor: int) -> float:
        """It has the sign of the minor allele's effect in the first copy."""
        sizes, sums = self.tally(copies, chosen)
        called = self._codes[predictor] != _NO_CALL
        counts = self._codes[predictor, called]
        return float((counts - np.average(counts, weights=sizes[0, called])) @ sums[0, called])


def _classes(common: Carriers, people: int) -> tuple[Integers, Array]:
    """Each person's class, and the (variants, classes) minor-allele counts."""
    # Sums of random 64-bit numbers tell the genotypes apart, without an array of every call.
    salts, keys = np.random.PCG64(0).random_raw((len(common), 4)), np.zeros(people, np.uint64)
    for row, salt in enumerate(salts):
        keys += salt.take(_calls(common, row, people))
    _, examples, classes = np.unique(keys, return_index=True, return_inverse=True)
    return classes, np.array([_calls(common, row, people)[examples] for row in range(len(common))])


def _calls(common: Carriers, row: int, people: int) -> Array:
    """Dosages are rounded."""
    calls = np.zeros(people, np.uint8)
    carried, missing = (slice(*part.starts[row : row + 2]) for part in (common.carried, common.missing))
    calls[common.carried.samples[carried]] = common.carried.values[carried] + 0.5
    calls[common.missing.samples[missing]] = _NO_CALL
    return calls
