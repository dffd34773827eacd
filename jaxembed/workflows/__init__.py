"""Runs the pure functions on users' words and files: loops, compilation and saving."""
