"""Cold starts of a small kernel, in processes of their own."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from genoscan.kernels.packed import swap_alleles
words = np.zeros((2, 1), np.uint64)
swap_alleles(words, np.array([1, 0], sys.argv[1]))
print(words[:, 0].astype(bool), sum(swap_alleles.stats.cache_hits.values()))
"""


def start(dtype, **environment):
    command = [sys.executable, "-c", PROGRAM, dtype]
    return subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def test_simultaneous_cold_starts_leave_a_sound_cache(tmp_path):
    types = ["bool", "int64", "float32"]
    for expected in ("[ True False] ", "[ True False] 1"):
        processes = [start(dtype, NUMBA_CACHE_DIR=str(tmp_path)) for dtype in 2 * types]
        assert all(process.communicate()[0].startswith(expected) for process in processes)


def test_runs_with_nowhere_to_cache():
    process = start("bool", NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="/dev/null/cache")
    assert process.communicate()[0].startswith("[ True False]")
