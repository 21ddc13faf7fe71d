"""mul and sqr."""

from mcldsl.dsl import Imm, Value, mul_wide

from .. import pseudo_mersenne
from ..contract import Operation, Variant, X, Y, Z
from ..layout import Layout
from ..montgomery import mont, redc

OPERATIONS = [
    Operation("mul", (Z, X, Y), "z = x * y mod p", lambda f, x, y: x * y),
    Operation("sqr", (Z, X), "z = x * x mod p", lambda f, x: x * x),
]


def _interleaved(f: Layout, x: Value, y: Value) -> Value:
    return _in_form(f, mont(x, y, f.p, f.ip, f.limb))


def _separate(f: Layout, x: Value, y: Value) -> Value:
    return _in_form(f, redc(mul_wide(x, y), f.p, f.ip, f.width, f.limb))


def _in_form(f: Layout, t: Value) -> Value:
    """Plain form has no factor of R for a Montgomery product to remove, so a second one puts it back."""
    return t if f.montgomery else mont(t, Imm(pow(4, f.width, f.p), f.width), f.p, f.ip, f.limb)


def _folded(f: Layout, x: Value, y: Value) -> Value:
    return pseudo_mersenne.reduce(mul_wide(x, y), f.p, f.width, f.limb)


def _folds(f: Layout) -> bool:
    return not f.montgomery and ((1 << f.modulus.bits) - f.p).bit_length() <= f.modulus.bits // 2


VARIANTS = [
    Variant("mul", "interleaved", _interleaved, rank=1),
    Variant("mul", "separate", _separate),
    Variant("mul", "folded", _folded, applies=_folds, rank=2),
    Variant("sqr", "interleaved", lambda f, x: _interleaved(f, x, x)),
    Variant("sqr", "separate", lambda f, x: _separate(f, x, x), rank=1),
    Variant("sqr", "folded", lambda f, x: _folded(f, x, x), applies=_folds, rank=2),
]
