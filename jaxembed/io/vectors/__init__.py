"""Reads and writes vector files, with a module for each format."""
