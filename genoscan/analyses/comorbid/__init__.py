"""Loci that diseases share, and loci that belong to one: the multivariate Mann-Whitney method (Wen 2012, chapter 3)."""

from genoscan.analyses.comorbid.analysis import ComorbidTables, find_shared_loci
from genoscan.analyses.comorbid.settings import Settings

__all__ = ["ComorbidTables", "Settings", "find_shared_loci"]
