"""Gene-gene interaction."""

from genoscan.analyses.epistasis.scan import PairChoice, PairScan, scan_pairs

__all__ = ["PairChoice", "PairScan", "scan_pairs"]
