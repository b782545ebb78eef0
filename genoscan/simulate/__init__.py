"""Simulated data with known answers."""
