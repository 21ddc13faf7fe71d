"""A generator of fast, constant-time modular arithmetic."""
