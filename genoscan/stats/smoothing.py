"""Smooth curves through a scatter of points."""

import numpy as np

from genoscan.runtime.arrays import Floats

_ROBUST_ROUNDS = 3
# Local lines are fitted this far apart, as a share of the range, and joined.
_STRIDE = 0.01
# Distances this near to either end of a weight function get that end's weight, as in Cleveland's program.
_EDGE = 0.001


def natural_spline_basis(values: Floats, knots: Floats) -> Floats:
    """(values, knots): cubic between the increasing knots, and straight outside them. The first column is constant."""
    if len(knots) == 1:
        return np.ones((len(values), 1))
    at, knots = ((each - knots[0]) / (knots[-1] - knots[0]) for each in (values, knots))
    cubes = np.maximum(at[:, None] - knots, 0) ** 3
    quadratic_tails = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([np.ones(len(at)), at, quadratic_tails[:, :-1] - quadratic_tails[:, -1:]])


def lowess(x: Floats, y: Floats, span: float) -> Floats:
    """Robust locally weighted lines (Cleveland 1979), each through the nearest `span` of the points."""
    order = np.argsort(x, kind="stable")
    xs, ys = x[order], y[order]
    anchors = _anchors(xs)
    near = max(2, int(span * len(xs) + 1e-7))
    starts = np.searchsorted(xs[:-near] + xs[near:], 2 * xs[anchors])
    radii = np.maximum(xs[anchors] - xs[starts], xs[starts + near - 1] - xs[anchors])
    trust = np.ones(len(xs))
    for _ in range(_ROBUST_ROUNDS + 1):
        heights = [_local_line(xs, ys, trust, anchor, radius) for anchor, radius in zip(anchors, radii, strict=True)]
        misses = np.abs(ys - np.interp(xs, xs[anchors], heights))
        limit = 6 * float(np.median(misses))
        if limit <= 1e-7 * misses.mean():
            break
        trust = _taper(misses / limit, 2)
    return np.asarray(np.interp(x, xs[anchors], heights))


def _anchors(xs: Floats) -> list[int]:
    """From each, the next is the furthest point within a stride, or failing that the next distinct one."""
    anchors = [0]
    while (last := xs[anchors[-1]]) < xs[-1]:
        beyond, after_stride = np.searchsorted(xs, [last, last + _STRIDE * (xs[-1] - xs[0])], side="right")
        anchors.append(int(max(beyond, after_stride - 1)))
    return anchors


def _taper(distances: Floats, power: int) -> Floats:
    """The bisquare or tricube weight."""
    return np.where(distances <= _EDGE, 1.0, np.where(distances <= 1 - _EDGE, (1 - distances**power) ** power, 0.0))


def _local_line(xs: Floats, ys: Floats, trust: Floats, anchor: int, radius: float) -> float:
    inside = slice(np.searchsorted(xs, xs[anchor] - radius), np.searchsorted(xs, xs[anchor] + radius, side="right"))
    offsets = xs[inside] - xs[anchor]
    weights = trust[inside] * _taper(np.abs(offsets) / (radius or 1.0), 3)
    if not weights.any():
        return float(ys[anchor])
    weights /= weights.sum()
    centre = weights @ offsets
    offsets -= centre
    spread = weights @ offsets**2
    # Points that are bunched together give no slope.
    if np.sqrt(spread) > _EDGE * (xs[-1] - xs[0]):
        weights *= 1 - centre * offsets / spread
    return float(weights @ ys[inside])
