"""Plots and the HTML page, made from result files."""
