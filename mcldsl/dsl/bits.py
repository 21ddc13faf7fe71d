"""Words that take wide integers apart and put them together."""

from collections.abc import Iterable

from .graph import Type
from .site import error
from .values import Value, emit, integer, listed, scalar, trunc, whole, width, zext


def extract(x: Value, offset: int, bits: int) -> Value:
    """Bits [offset, offset + bits) of `x`, with zeros beyond its top."""
    end = whole(offset, "an offset", 0) + width(bits)
    return trunc(zext(x, max(integer(x).bit, end)) >> offset, bits)


def split(x: Value, bits: int) -> list[Value]:
    """The pieces of `x`, each of `bits` bits, the lowest first."""
    return [extract(x, offset, bits) for offset in range(0, integer(x).bit, width(bits))]


def concat(parts: Iterable[Value]) -> Value:
    """The integer made of `parts`, the lowest first."""
    parts = listed(parts, "the parts of a concat")
    if not parts:
        raise error("concat needs at least one part")
    bits = width(sum(scalar(part).bit for part in parts))
    return parts[0] if len(parts) == 1 else emit("concat", Type(bits), parts)


def mul_wide(x: Value, y: Value) -> Value:
    """The whole product of two unsigned integers of any widths."""
    bits = integer(x).bit + integer(y).bit
    wide = zext(x, bits)
    return wide * (wide if x is y else zext(y, bits))


def bswap(x: Value) -> Value:
    """`x` with its bytes in the opposite order."""
    if scalar(x).bit % 8:
        raise error(f"bswap needs whole bytes, not {x.type}")
    return x if x.bit == 8 else emit("bswap", x.type, (x,))
