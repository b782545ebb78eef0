"""Stored copy numbers spelled out for every marker and sample."""

import numpy as np

from genoscan.data.copy_numbers import STATES, normal_copies


def _normal(stored):
    return normal_copies(stored.markers["CHROM"], stored.samples["SEX"].to_numpy())


def dense_calls(stored):
    """Shaped (markers, samples)."""
    copies, records = _normal(stored), stored.departures
    copies[records["marker"], records["sample"]] = records["copies"]
    return copies


def dense_posteriors(stored):
    """Shaped (markers, samples, 5)."""
    dense, records = np.eye(STATES)[_normal(stored)], stored.departures
    dense[records["marker"], records["sample"]] = records["posteriors"] / records["posteriors"].sum(axis=1)[:, None]
    return dense
