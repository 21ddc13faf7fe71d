"""Generated code inside a Python process."""
