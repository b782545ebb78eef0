"""Differential expression."""

from genoscan.analyses.deg.design import Question
from genoscan.analyses.deg.moderation import Moderation, differential_expression
from genoscan.analyses.deg.pdnn import PdnnSummary, summarise_pdnn
from genoscan.analyses.deg.rma import summarise_rma

__all__ = ["Moderation", "PdnnSummary", "Question", "differential_expression", "summarise_pdnn", "summarise_rma"]
