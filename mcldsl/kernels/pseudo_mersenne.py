"""Reduction mod p = 2^k - c, by folding the high part down: 2^k = c."""

from mcldsl.dsl import Value, trunc, zext

from .add import reduce_once


def fold(t: Value, at: int, p: int) -> Value:
    """A smaller number congruent to t: its low `at` bits, plus the rest times 2^at mod p."""
    return zext(trunc(t, at), t.bit) + (t >> at) * pow(2, at, p)


def reduce(t: Value, p: int, bits: int, limb: int = 64) -> Value:
    """t mod p in `bits` bits, for any t. The ranges say how many folds it takes."""
    if t.range.hi >> bits and pow(2, bits, p) >> limb == 0:
        t = fold(t, bits, p)  # at a limb boundary, so that nothing is shifted
    while t.range.hi >= 2 * p:
        t = fold(t, p.bit_length(), p)
    return reduce_once(t, p, bits)
