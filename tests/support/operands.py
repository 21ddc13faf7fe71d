"""Operands that reach rare carries, which uniform ones almost never do."""

import random

import gmpy2

RADICES = (64, 52, 32, 62)


def runs_of_bits(rng, bits):
    """Long runs of 0 and 1 bits, which often change at the boundary of some radix."""
    value, position, radix = 0, 0, rng.choice(RADICES)
    while position < bits:
        length = rng.choice([radix - position % radix, radix, rng.randint(1, 2 * radix), 1])
        value |= rng.choice([0, (1 << length) - 1, (1 << length) - 1, rng.getrandbits(length)]) << position
        position += length
    return value & ((1 << bits) - 1)


def corners(p):
    top = 1 << (p.bit_length() - 1)
    return sorted(
        {v % p for v in (0, 1, 2, p - 1, p - 2, (p - 1) // 2, (p + 1) // 2, top, top - 1, 2**64 - 1)}
    )


def awkward(rng, p):
    """One integer below p."""
    kind = rng.randrange(6)
    if kind == 0:
        return rng.choice(corners(p))
    if kind == 1:
        return ((1 << rng.randrange(p.bit_length())) - rng.randrange(2)) % p
    if kind == 2:
        return rng.randrange(p)
    value = runs_of_bits(rng, rng.choice([p.bit_length(), rng.randint(1, p.bit_length())])) % p
    return p - 1 - value if kind == 3 else value


def operand(rng, p, factor=1):
    """An element whose value is awkward, or whose limbs are. They hold the value times `factor`."""
    return awkward(rng, p) * (pow(factor, -1, p) if rng.randrange(2) else 1) % p


def pairs(p, factor=1, count=60, seed=0):
    """Pairs of elements: the corners as limbs, awkward ones, and ones whose sum or product is awkward."""
    rng, inverse = random.Random(f"{p} {seed}"), pow(factor, -1, p)
    extremes = [v * inverse % p for v in (0, 1, p - 1, (p + 1) // 2)]
    found = [(x, y) for x in extremes for y in extremes]
    for _ in range(count):
        x, y = operand(rng, p, factor), operand(rng, p, factor)
        quotient = int(y * gmpy2.invert(x, p) % p) if gmpy2.gcd(x, p) == 1 else y
        found.append((x, rng.choice([y, y, x, (y - x) % p, (x - y) % p, quotient, quotient])))
    return found


def random_prime(bits, seed=0):
    rng = random.Random(f"{bits} {seed}")
    while True:
        candidate = rng.getrandbits(bits) | 1 << (bits - 1) | 1
        if gmpy2.is_prime(candidate):
            return candidate


def limbs(value, count):
    return bytearray(int(value).to_bytes(8 * count, "little"))


def number(array):
    return int.from_bytes(array, "little")
