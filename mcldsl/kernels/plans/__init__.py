"""Multiplication plans: ways to multiply polynomials, which compose, over coefficients of any type."""

from .arithmetic import Arithmetic, Widening
from .counts import count, traced_counts
from .karatsuba import Karatsuba, ReducedRefined, Refined, levels
from .plan import Plan, Schoolbook, Split
from .toom import Toom

__all__ = [
    "Arithmetic", "Karatsuba", "Plan", "ReducedRefined", "Refined", "Schoolbook", "Split", "Toom", "Widening",
    "count", "levels", "traced_counts",
]  # fmt: skip
