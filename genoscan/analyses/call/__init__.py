"""Genotypes from array signals: PICR and MA-SNP."""

from genoscan.analyses.call.calling import CalledBlock, Calling
from genoscan.analyses.call.training import train_model

__all__ = ["CalledBlock", "Calling", "train_model"]
