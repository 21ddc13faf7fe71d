"""Modular addition and subtraction. The modulus is a Python int, or a value if it comes at run time."""

from mcldsl.dsl import Imm, Value, ensure, narrow, select, zext


def as_value(p: Value | int, bits: int) -> Value:
    return zext(p, bits) if isinstance(p, Value) else Imm(p, bits)


def reduce_once(t: Value, p: Value | int, bits: int) -> Value:
    """t mod p in `bits` bits, for t < 2p."""
    p = as_value(p, t.bit)
    return narrow(select(t < p, t, t - p), bits)


def reduce_fully(t: Value, p: int, bits: int) -> Value:
    """t mod p in `bits` bits, with as many subtractions as the range of t asks for."""
    while t.range.hi >= 2 * p:
        multiple = p << (t.range.hi // p).bit_length() - 1
        t = select(t < multiple, t, t - multiple)
    return reduce_once(t, p, bits)


def fp_add(x: Value, y: Value, p: Value | int, limb: int = 64) -> Value:
    """(x + y) mod p, for x, y < p. The extra limb costs nothing where the ranges show a spare bit."""
    wide = x.bit + limb
    return reduce_once(zext(x, wide) + zext(y, wide), p, x.bit)


def fp_add_masked(x: Value, y: Value, p: int, limb: int = 64) -> Value:
    """The same by subtracting p or 0, which never holds both the sum and the difference."""
    t = zext(x, x.bit + limb) + zext(y, x.bit + limb)
    return narrow(ensure(t - select(t < p, Imm(0, t.bit), p), below=p), x.bit)


def fp_sub(x: Value, y: Value, p: Value | int) -> Value:
    """(x - y) mod p, for x, y < p."""
    return x - y + select(x < y, as_value(p, x.bit), 0)


def fp_neg(x: Value, p: Value | int) -> Value:
    """-x mod p, for x < p. Zero stays zero, and does not become p."""
    return select(x == 0, x, as_value(p, x.bit) - x)
