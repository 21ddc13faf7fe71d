"""The transform by its definition, and inputs that push lazy reductions to their bounds."""

import random

import gmpy2

from .operands import awkward


def direct(p, xs, root, shift=1):
    n = len(xs)
    powers = [gmpy2.powmod(root, i, p) for i in range(n)]
    shifted = [x * gmpy2.powmod(shift, j, p) % p for j, x in enumerate(xs)]
    return [int(sum(x * powers[j * k % n] for j, x in enumerate(shifted)) % p) for k in range(n)]


def value_at(p, xs, point):
    value = gmpy2.mpz(0)
    for x in reversed(xs):
        value = (value * point + x) % p
    return int(value)


def some_root(p, n, seed=0):
    """Of order n, a power of two, and seldom the standard one."""
    rng = random.Random(f"{p} {n} {seed}")
    while gmpy2.legendre(g := rng.randrange(2, p), p) != -1:
        pass
    return pow(g, (p - 1) // n, p)


def awkward_array(p, n, seed=0):
    rng = random.Random(f"{p} {n} {seed}")
    return [awkward(rng, p) for _ in range(n)]


def fullest_prime(bits, twos=12):
    """The greatest prime below 2^bits that is 1 mod 2^twos."""
    return next(p for p in range((1 << bits) - (1 << twos) + 1, 0, -(1 << twos)) if gmpy2.is_prime(p))
