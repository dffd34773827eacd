"""Answers questions about words: neighbours, analogies, translations and documents."""
