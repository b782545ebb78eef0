"""The first places of random permutations."""

import numpy as np

from genoscan.kernels.jit import kernel
from genoscan.runtime.arrays import Floats


@kernel
def deal(pool: Floats, draws: Floats) -> None:
    """Replace each row of uniform `draws` by values from `pool`, taken without replacement. It reorders `pool`."""
    for row in draws:
        for place in range(len(row)):
            other = np.uint64(place + int(row[place] * (len(pool) - place)))
            value = pool[other]
            pool[other] = pool[place]
            pool[place] = row[place] = value
