"""Differential expression."""

from genoscan.analyses.deg.design import Question
from genoscan.analyses.deg.moderation import Moderation, differential_expression

__all__ = ["Moderation", "Question", "differential_expression"]
