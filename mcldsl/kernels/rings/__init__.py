"""Products in (Z/q)[x]/(f), for a small q and a long f."""

from .products import product
from .ring import Quotient

__all__ = ["Quotient", "product"]
