"""The exact null distribution of the two-sample Kolmogorov-Smirnov statistic, given the ties."""

import math

from genoscan.kernels.jit import inline, kernel
from genoscan.runtime.arrays import Floats, Integers


@inline
def _log_choose(log_factorials: Floats, size: int, chosen: int) -> float:
    return float(log_factorials[size] - log_factorials[chosen] - log_factorials[size - chosen])


@inline
def _log_add(first: float, second: float) -> float:
    larger, gap = max(first, second), abs(first - second)
    return larger + math.log1p(math.exp(-gap)) if gap < 40.0 else larger


@kernel
def exact_tails(
    sizes: Integers, cases: int, gaps: Integers, log_factorials: Floats, ways: Floats, log_p: Floats
) -> None:
    """Count the ways to deal the cases among each row's tied groups that reach its gap.

    After `seen` samples, of which `dealt` are cases, the gap is |dealt * samples - seen * cases|.
    `ways` is (2, cases + 1), for the logarithms of the numbers of deals that have not yet reached it.
    """
    samples = len(log_factorials) - 1
    for row in range(len(sizes)):
        ways[0, 0], reached = 0.0, -math.inf
        seen = low = high = 0
        for size in sizes[row]:
            seen += size
            new_low, new_high = cases + 1, -1
            for dealt in range(max(low, cases - samples + seen), min(high + size, cases) + 1):
                total = -math.inf
                for before in range(max(low, dealt - size), min(high, dealt) + 1):
                    total = _log_add(total, ways[0, before] + _log_choose(log_factorials, size, dealt - before))
                if abs(dealt * samples - seen * cases) >= gaps[row]:
                    reached = _log_add(reached, total + _log_choose(log_factorials, samples - seen, cases - dealt))
                else:
                    ways[1, dealt], new_low, new_high = total, min(new_low, dealt), dealt
            low, high = new_low, new_high
            for dealt in range(low, high + 1):
                ways[0, dealt] = ways[1, dealt]
        log_p[row] = min(reached - _log_choose(log_factorials, samples, cases), 0.0)
