"""Operands that reach rare carries, which uniform ones almost never do."""

from __future__ import annotations

import random

_RADICES = (64, 64, 52, 32, 62, 29)


def extreme(rng: random.Random, below: int) -> int:
    """One of the values at which a reduction or a carry changes its course."""
    power = 1 << rng.randrange(below.bit_length())
    top = 1 << (below - 1).bit_length() >> 1
    return (
        rng.choice((0, 1, 2, -1, -1, -2, below // 2, below // 2 + 1, top, top - 1, power, power - 1)) % below
    )


def carry_heavy(rng: random.Random, below: int) -> int:
    """An extreme, a uniform value, or words that are mostly all zeros or all ones."""
    style = rng.random()
    if style < 0.25:
        return extreme(rng, below)
    if style < 0.4:
        return rng.randrange(below)
    radix, value = rng.choice(_RADICES), 0
    ones = (1 << radix) - 1
    for position in range(0, below.bit_length(), radix):
        cut = rng.randrange(radix)
        word = rng.choice(
            (0, 0, 1, ones, ones, ones, ones - 1, ones >> cut, ones << cut, rng.getrandbits(radix))
        )
        value |= (word & ones) << position
    value %= 1 << below.bit_length()
    while value >= below:
        value ^= 1 << (value.bit_length() - 1)
    return below - 1 - value if style > 0.85 else value


def odd_modulus(rng: random.Random, bits: int) -> int:
    """A modulus for a function that takes one at run time, as often as not with no spare bit."""
    return carry_heavy(rng, 1 << bits) | rng.choice((3, 1 | 1 << (bits - 1)))
