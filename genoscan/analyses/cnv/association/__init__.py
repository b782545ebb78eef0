"""Association between copy number and traits, which carries the uncertainty of the calls."""

from genoscan.analyses.cnv.association.calls import associate_calls
from genoscan.analyses.cnv.association.method import CnvMethod
from genoscan.analyses.cnv.association.scan import RegionResults, associate_posteriors, associate_signals

__all__ = ["CnvMethod", "RegionResults", "associate_calls", "associate_posteriors", "associate_signals"]
