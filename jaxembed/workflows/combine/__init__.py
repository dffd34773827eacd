"""Combines several tables of vectors into a meta-embedding."""
