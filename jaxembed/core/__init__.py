"""Private JAX helpers that the public modules have in common. Pure: no words and no files."""
