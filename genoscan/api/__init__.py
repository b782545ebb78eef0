"""genoscan from Python: a function for each command, which takes arrays and returns polars tables."""

from genoscan.analyses.assoc import ClumpRule, Method, associate, genotype_covariates, quantile_normalised
from genoscan.analyses.call import Calling, train_model
from genoscan.analyses.cnv.association import CnvMethod, RegionResults
from genoscan.analyses.cnv.detect import CallRules, Detection, detect_cnvs
from genoscan.analyses.comorbid import ComorbidTables
from genoscan.analyses.comorbid import Settings as ComorbidSettings
from genoscan.analyses.deg import Moderation, summarise_pdnn, summarise_rma
from genoscan.analyses.epistasis import PairChoice, scan_pairs
from genoscan.analyses.epistasis.forward import ForwardTables, replicate_model
from genoscan.analyses.epistasis.forward import Settings as ForwardSettings
from genoscan.analyses.epistasis.select import Selection, TraitModel, Validator, select_terms
from genoscan.analyses.qc import Checks, Pruning
from genoscan.analyses.rarevar import SetMethod, SetResults, associate_sets
from genoscan.analyses.rarevar.tree import Tree, TreeSettings
from genoscan.api.array_analyses import Calls, call_genotypes, cnv_assoc, cnv_detect, deg
from genoscan.api.genotype_analyses import (
    QcResults,
    assoc,
    clump,
    comorbid,
    epistasis_forward,
    epistasis_scan,
    epistasis_select,
    qc,
    rarevar_test,
    rarevar_tree,
)
from genoscan.api.inputs import from_numpy, from_pandas_plink
from genoscan.api.readers import (
    read_bfile,
    read_call_model,
    read_cel,
    read_covariates,
    read_expression,
    read_genes,
    read_sets,
    read_signals,
    read_summary,
    read_trait,
    read_vcf,
)
from genoscan.data.cohort import Cohort
from genoscan.data.copy_classes import RegionPosteriors, RegionSignals
from genoscan.data.expression import ExpressionMatrix
from genoscan.data.genes import Genes
from genoscan.data.intensities import ArrayIntensities, Intensities
from genoscan.data.samples import Samples
from genoscan.data.signals import ArraySignals
from genoscan.data.traits import Covariate, Trait
from genoscan.data.variant_sets import VariantSet
from genoscan.errors import InputError
from genoscan.io.columns import Coding
from genoscan.methods.filters import Filters
from genoscan.runtime.executor import Runtime

__all__ = [
    "ArrayIntensities",
    "ArraySignals",
    "CallRules",
    "Calling",
    "Calls",
    "Checks",
    "ClumpRule",
    "CnvMethod",
    "Coding",
    "Cohort",
    "ComorbidSettings",
    "ComorbidTables",
    "Covariate",
    "Detection",
    "ExpressionMatrix",
    "Filters",
    "ForwardSettings",
    "ForwardTables",
    "Genes",
    "InputError",
    "Intensities",
    "Method",
    "Moderation",
    "PairChoice",
    "Pruning",
    "QcResults",
    "RegionPosteriors",
    "RegionResults",
    "RegionSignals",
    "Runtime",
    "Samples",
    "Selection",
    "SetMethod",
    "SetResults",
    "Trait",
    "TraitModel",
    "Tree",
    "TreeSettings",
    "Validator",
    "VariantSet",
    "assoc",
    "associate",
    "associate_sets",
    "call_genotypes",
    "clump",
    "cnv_assoc",
    "cnv_detect",
    "comorbid",
    "deg",
    "detect_cnvs",
    "epistasis_forward",
    "epistasis_scan",
    "epistasis_select",
    "from_numpy",
    "from_pandas_plink",
    "genotype_covariates",
    "qc",
    "quantile_normalised",
    "rarevar_test",
    "rarevar_tree",
    "read_bfile",
    "read_call_model",
    "read_cel",
    "read_covariates",
    "read_expression",
    "read_genes",
    "read_sets",
    "read_signals",
    "read_summary",
    "read_trait",
    "read_vcf",
    "replicate_model",
    "scan_pairs",
    "select_terms",
    "summarise_pdnn",
    "summarise_rma",
    "train_model",
]
