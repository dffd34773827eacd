"""Reads and writes files. NumPy and Arrow only, no JAX."""
