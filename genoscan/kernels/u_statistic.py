"""The global U-statistic of many candidate splits at once."""

from typing import Any

from genoscan.kernels.forward import UNCALLED
from genoscan.kernels.jit import kernel
from genoscan.kernels.simd import call_llvm, emits, filled, load_line, operation, store, where
from genoscan.runtime.arrays import Floats

LANES = 8


@operation
def _root(_: Any, vector: Any) -> Any:
    return emits(vector, (vector,), lambda _, builder, value: call_llvm(builder, "llvm.sqrt", value.type, value))


@kernel
def score_splits(sizes: Floats, sums: Floats, cells: Floats, scores: Floats) -> None:
    """`sizes` and `sums` are (searches, groups, sides, candidates). `cells` is (2 groups, 3, LANES) of work space.

    With the groups in the order of their means, every difference counts as positive, so no sort is needed.
    """
    searches, groups, sides, candidates = sizes.shape
    for search in range(searches):
        for first in range(0, candidates, LANES):
            differences = weights = pairs = filled(load_line(cells, 0), 0.0)
            for cell in range(UNCALLED * groups):
                at = ((search * groups + cell // UNCALLED) * sides + cell % UNCALLED) * candidates + first
                size = load_line(sizes, at)
                inverse = where(size > 0.0, 1.0 / size, 0.0)
                mean = load_line(sums, at) * inverse
                here = 3 * LANES * cell
                store(cells, here, size)
                store(cells, here + LANES, inverse)
                store(cells, here + 2 * LANES, mean)
                for other in range(0, here, 3 * LANES):
                    root = _root(size + load_line(cells, other))
                    weight = root * inverse * load_line(cells, other + LANES)
                    gap = root * (mean - load_line(cells, other + 2 * LANES))
                    differences += where(weight > 0.0, where(gap > 0.0, gap, 0.0 - gap), 0.0)
                    pairs = where(weight > 0.0, pairs + 1.0, pairs)
                    weights += weight
            store(scores, search * candidates + first, differences / weights * pairs)
