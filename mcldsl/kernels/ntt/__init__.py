"""The number-theoretic transform of an array of elements."""
