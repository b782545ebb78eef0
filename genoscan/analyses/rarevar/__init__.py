"""Tests of sets of rare variants, and trees over them."""
