"""Fast, exact scans for what single-SNP studies miss."""

__version__ = "0.2.0"
