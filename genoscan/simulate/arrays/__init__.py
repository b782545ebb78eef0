"""Affymetrix Mapping arrays, with batch effects, sex chromosomes and copy-number variants."""

from genoscan.simulate.arrays.design import ArrayDesign
from genoscan.simulate.arrays.study import RenderedBlock, SimulatedArrays

__all__ = ["ArrayDesign", "RenderedBlock", "SimulatedArrays"]
