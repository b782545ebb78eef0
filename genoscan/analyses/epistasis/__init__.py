"""Gene-gene interaction."""

from genoscan.analyses.epistasis.scan import scan_pairs

__all__ = ["scan_pairs"]
