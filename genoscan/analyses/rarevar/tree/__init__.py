"""TARV: a tree over genes' ranked rare variants, common variants and covariates."""

from genoscan.analyses.rarevar.tree.growth import TreeTrait, grow_tree
from genoscan.analyses.rarevar.tree.settings import TreeSettings
from genoscan.analyses.rarevar.tree.tables import Tree

__all__ = ["Tree", "TreeSettings", "TreeTrait", "grow_tree"]
