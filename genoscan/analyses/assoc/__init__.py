"""Single-variant association."""

from genoscan.analyses.assoc.clumping import Clumper, ClumpRule
from genoscan.analyses.assoc.inputs import genotype_covariates, quantile_normalised
from genoscan.analyses.assoc.models import Method
from genoscan.analyses.assoc.scan import associate

__all__ = ["ClumpRule", "Clumper", "Method", "associate", "genotype_covariates", "quantile_normalised"]
