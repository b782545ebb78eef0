"""From a path of states to calls."""

from dataclasses import dataclass

import numpy as np

from genoscan.runtime.arrays import Array, Floats

_MAX_GAP_MARKERS = 25
_MAX_GAP_SHARE_OF_BASES = 0.5
# A gap longer than this, and this clearly normal, is no accident of noise.
_REAL_GAP_MARKERS, _REAL_GAP_EVIDENCE = 10, 20.0
# `stop` is past the last marker.
SEGMENT = np.dtype(
    [(name, np.int64) for name in ("first", "stop", "CN", "NORMAL_CN", "N_MARKERS")]
    + [(name, np.float64) for name in ("CONFIDENCE", "POSTERIOR", "MEAN_LRR")]
)


@dataclass(frozen=True, kw_only=True)
class CallRules:
    """Like calls are joined if the markers between them are at most the share `join_gap` of the whole."""

    min_markers: int = 3
    min_confidence: float = 10.0
    join_gap: float = 0.2


def find_segments(
    path: Array, normal: int, lrr: Array, distances: Floats, emissions: Floats, posteriors: Floats, rules: CallRules
) -> Array:
    """SEGMENT records. A call starts and ends at markers that have a value, and counts only such markers."""
    segments = []
    for first, stop in _joined(_runs(path, normal, lrr, distances), path, distances, emissions, normal, rules.join_gap):
        values, copies = lrr[first:stop], path[first]
        if (count := np.count_nonzero(~np.isnan(values))) < rules.min_markers:
            continue
        confidence = np.log(emissions[first:stop, copies] / emissions[first:stop, normal]).sum()
        if confidence >= rules.min_confidence:
            posterior, level = posteriors[first:stop, copies].mean(), np.nanmean(values, dtype=np.float64)
            segments.append((first, stop, copies, normal, count, confidence, posterior, level))
    return np.array(segments, SEGMENT)


def _runs(path: Array, normal: int, lrr: Array, distances: Floats) -> list[tuple[int, int]]:
    markers = np.flatnonzero(path != normal)
    starts = (np.diff(markers, prepend=-2) > 1) | (path[markers] != path[markers - 1]) | np.isinf(distances[markers])
    known = ~np.isnan(lrr[markers])
    runs, markers = np.cumsum(starts)[known], markers[known]
    firsts, lasts = markers[np.diff(runs, prepend=-1) != 0], markers[np.diff(runs, append=-1) != 0]
    return list(zip(firsts.tolist(), (lasts + 1).tolist(), strict=True))


def _joined(
    runs: list[tuple[int, int]], path: Array, distances: Floats, emissions: Floats, normal: int, share: float
) -> list[tuple[int, int]]:
    joined: list[tuple[int, int, float]] = []
    for first, stop in runs:
        bases = float(distances[first + 1 : stop].sum())
        # A joined call is longer, and may now reach the one before.
        while share and joined and path[joined[-1][0]] == path[first]:
            earlier, end, earlier_bases = joined[-1]
            if first - end > min(share * (stop - earlier), _MAX_GAP_MARKERS):
                break
            evidence = np.log(emissions[end:first, normal] / emissions[end:first, path[first]]).sum()
            if first - end > _REAL_GAP_MARKERS and evidence >= _REAL_GAP_EVIDENCE:
                break
            gap = float(distances[end : first + 1].sum())
            if np.isinf(gap) or gap > _MAX_GAP_SHARE_OF_BASES * (earlier_bases + gap + bases):
                break
            first, bases = earlier, earlier_bases + gap + bases
            joined.pop()
        joined.append((first, stop, bases))
    return [(first, stop) for first, stop, _ in joined]
