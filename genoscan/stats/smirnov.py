"""The two-sample Kolmogorov-Smirnov test, for values with many ties."""

from typing import NamedTuple

import numpy as np
from scipy import special

from genoscan.kernels.smirnov import exact_tails
from genoscan.runtime.arrays import Floats, Integers


class SmirnovTests(NamedTuple):
    statistic: Floats
    log_p: Floats  # exact, given the ties
    log_p_nominal: Floats  # Kolmogorov's limit, which is far too cautious with ties


def smirnov_tests(sizes: Integers, cases: Integers) -> SmirnovTests:
    """Each row counts the same samples, and the cases among them, at each distinct value in rising order."""
    samples, all_cases = int(sizes[0].sum()), int(cases[0].sum())
    pairs = all_cases * (samples - all_cases)
    gaps = np.abs(cases.cumsum(axis=1) * samples - sizes.cumsum(axis=1) * all_cases).max(axis=1)
    log_p, log_factorials = np.empty(len(sizes)), special.gammaln(np.arange(1.0, samples + 2))
    exact_tails(np.ascontiguousarray(sizes), all_cases, gaps, log_factorials, np.empty((2, all_cases + 1)), log_p)
    scaled = gaps / np.sqrt(float(pairs) * samples)
    nominal = np.where(scaled < 5, np.log(special.kolmogorov(np.minimum(scaled, 5))), np.log(2) - 2 * scaled**2)
    return SmirnovTests(gaps / pairs, log_p, nominal)
