"""Data in the computer's main memory: words, tables and corpora. NumPy only, no JAX."""
