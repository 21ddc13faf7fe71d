"""Products in (Z/q)[x]/(f), for a small q and a long f."""

from .library import ring_library
from .products import PLANS, product
from .ring import Quotient

__all__ = ["PLANS", "Quotient", "product", "ring_library"]
