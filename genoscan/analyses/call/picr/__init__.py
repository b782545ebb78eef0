"""PICR: allelic copy numbers from the probes of Affymetrix SNP arrays (Wen 2012, chapter 2)."""

from genoscan.analyses.call.picr.copy_numbers import estimate_copy_numbers
from genoscan.analyses.call.picr.layout import ArrangedProbes, arrange_probes, match_model
from genoscan.analyses.call.picr.training import train_affinities

__all__ = ["ArrangedProbes", "arrange_probes", "estimate_copy_numbers", "match_model", "train_affinities"]
