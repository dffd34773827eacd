"""Trains skip-gram vectors on a corpus."""
