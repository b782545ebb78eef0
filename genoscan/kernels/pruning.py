"""PLINK 2's greedy pruning of sliding windows."""

from genoscan.kernels.correlation import ALT, CALLED, HOMOZYGOUS, pair_r2
from genoscan.kernels.jit import helper, kernel
from genoscan.kernels.simd import popcount
from genoscan.runtime.arrays import Floats, Integers, Mask, Words

# Rounding must not decide a tie.
_MARGIN = 1 + 2.0**-44


@kernel
def count_bits(planes: Words, sums: Integers) -> None:
    for variant in range(planes.shape[0]):
        for plane in range(planes.shape[1]):
            total = 0
            for index in range(planes.shape[2]):
                total += popcount(planes[variant, plane, index])
            sums[variant, plane] = total


@helper
def _may_exceed(planes: Words, sums: Integers, samples: int, a: int, b: int, threshold: float) -> bool:
    """False where a bound, which takes two population counts instead of seven, puts r2 below the threshold."""
    both = opposite = 0
    for index in range(planes.shape[2]):
        homozygous = planes[a, HOMOZYGOUS, index] & planes[b, HOMOZYGOUS, index]
        both += popcount(homozygous)
        opposite += popcount(homozygous & (planes[a, ALT, index] ^ planes[b, ALT, index]))
    # Each call that one variant misses moves the other's sum and sum of squares by at most one.
    missing_a, missing_b = samples - sums[a, CALLED], samples - sums[b, CALLED]
    fewest = max(samples - missing_a - missing_b, 1)
    sum_a, sum_b = float(2 * sums[a, ALT] - sums[a, HOMOZYGOUS]), float(2 * sums[b, ALT] - sums[b, HOMOZYGOUS])
    most_a, most_b = abs(sum_a) + missing_b, abs(sum_b) + missing_a
    centre = sum_a * sum_b / samples
    covariance = abs(both - 2 * opposite - centre) + most_a * most_b / fewest - abs(centre)
    spread_a = max(sums[a, HOMOZYGOUS] - missing_b - most_a * most_a / fewest, 0.0)
    spread_b = max(sums[b, HOMOZYGOUS] - missing_a - most_b * most_b / fewest, 0.0)
    return bool(covariance * covariance >= 0.999 * threshold * spread_a * spread_b)


@kernel
def prune_windows(
    planes: Words,
    sums: Integers,
    samples: int,
    major: Floats,
    windows: Integers,
    threshold: float,
    checked: Integers,
    kept: Mask,
) -> None:
    """Of each pair with a higher r2, drop the variant whose `major` allele is the more frequent, or else the later.

    `sums[variant, plane]` counts the bits of `planes`. `checked` is how many followers each variant has been past.
    """
    for window in range(windows.shape[0]):
        stop, changed = windows[window, 1], True
        while changed:
            changed = False
            for a in range(windows[window, 0], stop):
                while kept[a] and a + checked[a] + 1 < stop:
                    checked[a] += 1
                    b = a + checked[a]
                    close = kept[b] and _may_exceed(planes, sums, samples, a, b, threshold)
                    if close and pair_r2(planes, a, planes, b) > threshold * _MARGIN:
                        kept[a if major[a] > major[b] * _MARGIN else b] = False
                        changed = True
                        break
