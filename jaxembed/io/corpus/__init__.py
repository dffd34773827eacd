"""Reads corpora and documents, from files or from memory, and splits them into words."""
