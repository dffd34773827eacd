"""Scores vectors on benchmarks."""
