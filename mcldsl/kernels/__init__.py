"""The arithmetic, written in the public DSL. Kernels take and return values; `field` exports them."""

from .add import fp_add, fp_neg, fp_sub
from .backend import backend_function
from .montgomery import mont, mulUnit
from .tiles import long_mont

__all__ = ["backend_function", "fp_add", "fp_neg", "fp_sub", "long_mont", "mont", "mulUnit"]
