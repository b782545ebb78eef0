"""The exact distribution of a sum of independent yes-or-no events with whole weights."""

from genoscan.kernels.jit import kernel
from genoscan.runtime.arrays import Floats, Integers

_NEGLIGIBLE = 1e-280


@kernel
def convolve_events(steps: Integers, chances: Floats, masses: Floats) -> None:
    """Fill `masses`, which are 0, with the chance of each sum. Event i adds `steps[i]` > 0 with `chances[i]`."""
    masses[0] = 1.0
    low = high = 0
    for event in range(len(steps)):
        for total in range(high, low - 1, -1):
            masses[total + steps[event]] += masses[total] * chances[event]
            masses[total] *= 1.0 - chances[event]
        high += steps[event]
        # Only the sums within reach of a double are followed, so the work stays linear in many rare events.
        while masses[high] < _NEGLIGIBLE:
            masses[high] = 0.0
            high -= 1
        while masses[low] < _NEGLIGIBLE:
            masses[low] = 0.0
            low += 1
