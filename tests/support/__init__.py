"""Oracles, operands and runners that the tests share."""
