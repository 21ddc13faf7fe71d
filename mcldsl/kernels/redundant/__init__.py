"""Arithmetic mod 2^k - c on limbs with spare bits, so that sums need no carries."""

from .field import Element, Redundant
from .units import Fused, Halves, Unit, Words

__all__ = ["Element", "Fused", "Halves", "Redundant", "Unit", "Words"]
