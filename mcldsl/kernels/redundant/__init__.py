"""Arithmetic mod 2^k - c on limbs with spare bits, so that sums need no carries."""

from .field import Redundant
from .units import Fused, Halves, Words

__all__ = ["Fused", "Halves", "Redundant", "Words"]
