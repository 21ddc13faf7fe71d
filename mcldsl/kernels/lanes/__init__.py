"""Arithmetic on arrays of elements: one after another, or one to a lane of a vector."""
