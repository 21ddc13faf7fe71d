"""add, sub and neg, which are the same in either form."""

from ..add import fp_add, fp_neg, fp_sub
from ..contract import Operation, Variant, X, Y, Z

OPERATIONS = [
    Operation("add", (Z, X, Y), "z = x + y mod p", lambda f, x, y: x + y),
    Operation("sub", (Z, X, Y), "z = x - y mod p", lambda f, x, y: x - y),
    Operation("neg", (Z, X), "z = -x mod p", lambda f, x: -x),
]

VARIANTS = [
    Variant("add", "select", lambda f, x, y: fp_add(x, y, f.p, f.limb)),
    Variant("sub", "select", lambda f, x, y: fp_sub(x, y, f.p)),
    Variant("neg", "select", lambda f, x: fp_neg(x, f.p)),
]
