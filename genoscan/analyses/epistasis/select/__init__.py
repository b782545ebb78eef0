"""Two-stage selection (Wu et al. 2009): screen variants and pairs, choose among them by LASSO, and validate."""

from genoscan.analyses.epistasis.select.model import TraitModel
from genoscan.analyses.epistasis.select.selection import Selection, select_terms
from genoscan.analyses.epistasis.select.validation import Validation, Validator

__all__ = ["Selection", "TraitModel", "Validation", "Validator", "select_terms"]
