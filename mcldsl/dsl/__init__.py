"""The words in which kernels are written. Tracing them makes a typed graph; nothing here knows a CPU."""

from . import doubles
from .bits import bswap, concat, extract, mul_wide, split
from .callback import Callback
from .claims import assume, declassify, ensure, narrow
from .control import Label, br, loop, putLabel, when
from .function import Dispatch, Function, Void, call, ret
from .graph import Alternative
from .interpreter import Buffer, interpret
from .lanes import Vec, VecImm, bitcast, lane, loadVec, madd52hi, madd52lo, shuffle, splat
from .library import Library
from .memory import IntPtr, alloca, cast, getelementptr, load, loadN, makeVar, store, storeN
from .values import (
    Imm,
    Int,
    Size,
    Value,
    add,
    and_,
    ashr,
    icmp,
    lshr,
    mul,
    or_,
    select,
    sext,
    shl,
    sub,
    trunc,
    xor,
    zext,
)

__all__ = [
    "Alternative", "Buffer", "Callback", "Dispatch", "Function", "Imm", "Int", "IntPtr", "Label", "Library",
    "Size", "Value", "Vec", "VecImm", "Void", "add", "alloca", "and_", "ashr", "assume", "bitcast", "br",
    "bswap", "call", "cast", "concat", "declassify", "doubles", "ensure", "extract", "getelementptr",
    "icmp", "interpret", "lane", "load", "loadN", "loadVec", "loop", "lshr", "madd52hi", "madd52lo",
    "makeVar", "mul", "mul_wide", "narrow", "or_", "putLabel", "ret", "select", "sext", "shl", "shuffle",
    "splat", "split", "store", "storeN", "sub", "trunc", "when", "xor", "zext",
]  # fmt: skip
