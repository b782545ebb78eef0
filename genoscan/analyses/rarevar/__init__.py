"""Tests of sets of rare variants, and trees over them."""

from genoscan.analyses.rarevar.method import SetMethod
from genoscan.analyses.rarevar.scan import associate_sets
from genoscan.analyses.rarevar.tables import SetResults

__all__ = ["SetMethod", "SetResults", "associate_sets"]
