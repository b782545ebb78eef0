"""Genetics that several analyses share."""
