"""Copy-number calls by a hidden Markov model (Li 2012, chapter 3)."""

from genoscan.analyses.cnv.detect.scan import Detection, detect_cnvs
from genoscan.analyses.cnv.detect.segments import CallRules

__all__ = ["CallRules", "Detection", "detect_cnvs"]
