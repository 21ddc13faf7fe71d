"""Operands for products in (Z/q)[x]/(f), and the answers by the schoolbook on Python's integers."""

import random

import numpy as np


def centred(values, q):
    return [(value + q // 2) % q - q // 2 for value in values]


def schoolbook(a, b, q, f):
    """a b, centred. `f` maps exponents to coefficients."""
    n = max(f)
    exact = np.int64 if len(a) * max(map(abs, a)) * max(map(abs, b)) < 2**63 else object
    return remainder(np.convolve(np.array(a, exact), np.array(b, exact)).tolist(), q, f)[:n]


def remainder(c, q, f):
    n, c = max(f), list(c)
    while len(c) > n:
        top = c.pop() % q
        for e, factor in f.items():
            if e < n:
                c[len(c) - n + e] -= factor * top
    return centred(c + [0] * (n - len(c)), q)


def extremes(n, least, most, rng):
    """Coefficients at the ends of a range, in the patterns that make sums and transforms grow most."""
    patterns = [[most] * n, [least] * n]
    patterns += [[(most, least)[i // run % 2] for i in range(n)] for run in (1, max(n // 6, 2))]
    return [*patterns, rng.choices((least, most), k=n), [rng.randint(least, most) for _ in range(n)]]


def operand_pairs(q, n, bits, small=None):
    """Extreme residues, and the extremes of the whole word."""
    rng = random.Random(f"{q} {n}")
    residues, words = (-(q // 2), (q - 1) // 2), (-(1 << bits - 1), (1 << bits - 1) - 1)
    left = extremes(n, *residues, rng) + extremes(n, *words, rng)[::2]
    right = extremes(n, *((-small, small) if small else residues), rng)
    right += extremes(n, *((-small, small) if small else words), rng)[1::2]
    return [*zip(left, right, strict=True), (left[0], right[1])]


def packed(values, bits):
    return bytearray(np.array(values, f"<i{bits // 8}").tobytes())


def unpacked(array, bits):
    return np.frombuffer(array, f"<i{bits // 8}").tolist()
