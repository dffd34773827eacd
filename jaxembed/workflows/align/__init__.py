"""Maps the vectors of several languages into one space."""
