"""Arithmetic on arrays of elements: one after another, or one to a lane of a vector."""

from .arrays import ELEMENTS, NARROW, Elements
from .choice import lane_count, lane_field
from .driver import Array, call_shared, in_blocks
from .field import Calls, LaneField, Lanes
from .paths import PATHS, Path, favoured_paths

__all__ = [
    "ELEMENTS", "NARROW", "PATHS", "Array", "Calls", "Elements", "LaneField", "Lanes", "Path", "call_shared",
    "favoured_paths", "in_blocks", "lane_count", "lane_field",
]  # fmt: skip
