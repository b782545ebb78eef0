"""Quality control: checks of variants and samples, and the filters that act on them."""

from genoscan.analyses.qc.cleaning import Checks, Cleaned, clean
from genoscan.analyses.qc.pruning import Pruning
from genoscan.analyses.qc.summary import Summary

__all__ = ["Checks", "Cleaned", "Pruning", "Summary", "clean"]
