"""Reads lists of words: dictionaries, similarity ratings and analogy questions."""
