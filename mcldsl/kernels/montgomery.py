"""Montgomery multiplication, for R = 2^(the operands' width) and ip = -1/p mod 2^limb."""

from mcldsl.dsl import Imm, Value, mul_wide, split, trunc, zext

from .add import as_value, reduce_once


def mulUnit(x: Value, y: Value) -> Value:
    """N limbs times one limb, in N + 1 limbs."""
    return mul_wide(x, y)


def mont(x: Value, y: Value, p: Value | int, ip: Value | int, limb: int = 64) -> Value:
    """x y / R mod p, for x < p."""
    p = as_value(p, x.bit)
    t = Imm(0, x.bit + 2 * limb)
    for yi in split(y, limb):
        t += zext(mulUnit(x, yi), t.bit)
        q = trunc(t, limb) * ip
        t = drop_limb(t, p, q)  # t < 2p
    return reduce_once(t, p, x.bit)


def drop_limb(t: Value, p: Value, q: Value) -> Value:
    """(t + q p) / 2^limb, for the one-limb q that makes the division exact."""
    return (t + zext(mulUnit(p, q), t.bit)) >> q.bit


def redc(t: Value, p: Value | int, ip: Value | int, bits: int, limb: int = 64) -> Value:
    """t / R mod p, for t < p R and R = 2^bits.

    Only the low half takes part in the rows, which keeps every carry chain short.
    """
    p = as_value(p, bits)
    low = zext(trunc(t, bits), bits + 2 * limb)
    for _ in range(bits // limb):
        low = drop_limb(low, p, trunc(low, limb) * ip)  # low <= p at the end
    high = trunc(zext(t, 2 * bits) >> bits, bits)
    return reduce_once(low + zext(high, low.bit), p, bits)
