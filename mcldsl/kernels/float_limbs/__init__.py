"""Long products in doubles, one to a lane: every partial product is summed exactly, and carried once."""

from .arrays import PACK, on_each_unit, pack, packed_product, products, unpack
from .limbs import FloatLimbs

__all__ = ["PACK", "FloatLimbs", "on_each_unit", "pack", "packed_product", "products", "unpack"]
