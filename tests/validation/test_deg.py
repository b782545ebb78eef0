"""Stage two on 3 against 3 arrays: false discoveries, and changed genes missed."""

import numpy as np
import pytest

from tests.expression_support import b_minus_a

GENES, STUDIES, CHANGED = 10_000, 30, 0.1


def simulate(random, error_spread, biology_freedom):
    """The test sees each measurement variance as estimated from 16 probes, not the true one."""
    errors = 0.04 * np.exp(random.normal(0, error_spread, (GENES, 1)) + random.normal(0, 0.3, (GENES, 6)))
    biology = 0.02 * biology_freedom / random.chisquare(biology_freedom, (GENES, 1))
    changed = random.random(GENES) < CHANGED
    values = random.uniform(4, 12, (GENES, 1)) + np.sqrt(errors + biology) * random.normal(size=(GENES, 6))
    values[changed, 3:] += random.normal(0, 1, (changed.sum(), 1))
    return values, errors * random.chisquare(15, errors.shape) / 15, changed


@pytest.mark.parametrize(("error_spread", "biology_freedom"), [(0, 4), (1, 4), (1, 20), (1.5, 4), (1.5, 20)])
def test_false_discoveries_and_misses(error_spread, biology_freedom):
    random, rates = np.random.default_rng(7), {}
    for _ in range(STUDIES):
        values, variances, changed = simulate(random, error_spread, biology_freedom)
        tests = {"limma": {}, "default": {"variances": variances}, "rho": {"variances": variances, "rho": 0.1}}
        for name, options in tests.items():
            hits = b_minus_a(values, "AAABBB", **options)["P_ADJ"].to_numpy() < 0.05
            rates.setdefault(name, []).append(((hits & ~changed).sum() / max(hits.sum(), 1), 1 - hits[changed].mean()))
    means = {name: np.mean(each, axis=0) for name, each in rates.items()}
    figures = "; ".join(f"{name} FDR {false:.3f}, missed {missed:.3f}" for name, (false, missed) in means.items())
    print(f"SD of log error variance {error_spread}, biological df {biology_freedom}: {figures}")
    assert max(means["default"][0], means["rho"][0]) <= 0.06
    assert means["default"][1] < means["limma"][1] + (-0.02 if error_spread else 0.01)
