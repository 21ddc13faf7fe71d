"""Streamlined NTRU Prime from its specification, on Python integers and in no constant time."""

import hashlib
import struct

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

P, Q, W = 761, 4591, 286


def centred(values, m):
    return [(int(value) + m // 2) % m - m // 2 for value in values]


def multiply(f, g, m):
    whole = np.convolve(np.array(f, np.int64), np.array(g, np.int64))
    low, high = whole[:P], whole[P:]
    low[:-1] += high
    low[1:] += high
    return centred(low, m)


def invert(f, m):
    """By Euclid's algorithm. None if there is no inverse."""

    def degree(a):
        return max(np.flatnonzero(a), default=-1)

    a, b = np.array([-1, -1, *[0] * (P - 2), 1]) % m, np.array([*f, 0]) % m
    u, v = np.zeros(P + 1, np.int64), np.array([1, *[0] * P])
    while (low := degree(b)) > 0:
        while (shift := degree(a) - low) >= 0:
            c = int(a[low + shift]) * pow(int(b[low]), -1, m)
            a, u = (a - c * np.roll(b, shift)) % m, (u - c * np.roll(v, shift)) % m
        a, b, u, v = b, a, v, u
    return centred(v[:P] * pow(int(b[0]), -1, m), m) if low == 0 else None


def words(noise):
    return struct.unpack(f"<{P}I", noise)


def small_from(noise):
    return [(word % 2**30 * 3 >> 30) - 1 for word in words(noise)]


def short_from(noise):
    tagged = [word & ~1 if i < W else word & ~3 | 1 for i, word in enumerate(words(noise))]
    return [word % 4 - 1 for word in sorted(tagged)]


def noise_for_small(g):
    return struct.pack(f"<{P}I", *((2 * c + 3) * 2**30 // 6 for c in g))


def noise_for_short(f):
    return struct.pack(f"<{P}I", *(i << 2 | f[i] + 1 for i in sorted(range(P), key=lambda i: f[i] == 0)))


def pack(f):
    return sum(c + 1 << 2 * i for i, c in enumerate(f)).to_bytes(191, "little")


def unpack(packed):
    return [(packed[i // 4] >> 2 * (i % 4) & 3) - 1 for i in range(P)]


def encode(digits, radices):
    out, limit = bytearray(), 2 if len(radices) == 1 else 2**14
    if len(radices) == 1:
        pairs = [(digits[0], radices[0])]
    else:
        starts = range(0, len(radices) - 1, 2)
        pairs = [(digits[i] + radices[i] * digits[i + 1], radices[i] * radices[i + 1]) for i in starts]
    rest = []
    for digit, radix in pairs:
        while radix >= limit:
            out.append(digit % 256)
            digit, radix = digit // 256, (radix + 255) // 256
        rest.append((digit, radix))
    if len(radices) == 1:
        return bytes(out)
    rest += [(digits[-1], radices[-1])] * (len(radices) % 2)
    return bytes(out) + encode(*zip(*rest, strict=True))


def decode(data, radices):
    if len(radices) == 1:
        return [int.from_bytes(data, "little") % radices[0]]
    bottoms, upper = [], []
    for i in range(0, len(radices) - 1, 2):
        radix, size = radices[i] * radices[i + 1], 0
        while radix >= 2**14:
            radix, size = (radix + 255) // 256, size + 1
        bottoms.append(data[:size])
        upper.append(radix)
        data = data[size:]
    tops = decode(data, upper + radices[2 * len(upper) :])
    digits = []
    for i, bottom in enumerate(bottoms):
        high, low = divmod(int.from_bytes(bottom, "little") + tops[i] * 256 ** len(bottom), radices[2 * i])
        digits += [low, high % radices[2 * i + 1]]
    return digits + tops[len(bottoms) :]


def public_polynomial(f, g):
    return multiply(invert([3 * c for c in f], Q), g, Q)


def rounded_digits(h, r):
    product = multiply(h, r, Q)
    return [(c - near + Q // 2) // 3 for c, near in zip(product, centred(product, 3), strict=True)]


def decrypt(digits, sk):
    """r, whatever its weight."""
    c = [3 * (3 * digit - Q // 2) for digit in digits]
    return multiply(centred(multiply(c, unpack(sk[:191]), Q), 3), unpack(sk[191:382]), 3)


def weight(f):
    return sum(c % 2 for c in f)


class Sntrup761:
    name, sizes = "sntrup761", (1158, 1763, 1039)

    @staticmethod
    def hash(purpose, data):
        return hashlib.sha512(bytes([purpose]) + data).digest()[:32]

    def keypair(self, f, g, rho):
        pk = encode([c + Q // 2 for c in public_polynomial(f, g)], [Q] * P)
        return pk, pack(f) + pack(invert(g, 3)) + pk + rho + self.hash(4, pk)

    def enc(self, pk, r, confirmed=None):
        """The ciphertext of r, with the confirmation of `confirmed` if that is given, and the key."""
        h = [digit - Q // 2 for digit in decode(pk, [Q] * P)]
        r_hash = self.hash(3, pack(confirmed or r))
        ct = encode(rounded_digits(h, r), [1531] * P) + self.hash(2, r_hash + self.hash(4, pk))
        return ct, self.hash(1, r_hash + ct)

    def dec(self, ct, sk):
        r = decrypt(decode(ct[:-32], [1531] * P), sk)
        again, key = self.enc(sk[382:1540], r if weight(r) == W else [1] * W + [0] * (P - W))
        return key if again == ct else self.rejection(ct, sk)

    def rejection(self, ct, sk):
        return self.hash(0, self.hash(3, sk[1540:1731]) + ct)


class Sntrup4591761:
    name, sizes = "sntrup4591761", (1218, 1600, 1047)

    @staticmethod
    def encode(digits, radix, group, size):
        groups = (digits[i : i + group] for i in range(0, P, group))
        numbers = (sum(digit * radix**i for i, digit in enumerate(each)) for each in groups)
        return b"".join(number.to_bytes(size, "little") for number in numbers)

    def keypair(self, f, g, rho):
        pk = self.encode([c + Q // 2 for c in public_polynomial(f, g)], 6144, 5, 8)[:1218]
        return pk, pack(f) + pack(invert(g, 3)) + pk

    def enc(self, pk, r, confirmed=None):
        h = []
        for i in range(P):
            digit = int.from_bytes(pk[i // 5 * 8 :][:8], "little") // 6144 ** (i % 5)
            h.append((digit if i % 5 == 4 or i == P - 1 else digit % 6144) - Q // 2)
        digest = hashlib.sha512(pack(confirmed or r)).digest()
        return digest[:32] + self.encode(rounded_digits(h, r), 1536, 3, 4)[:1015], digest[32:]

    def rejection(self, ct, sk):
        return bytes(32)


class NistGenerator:
    """The AES-256 CTR DRBG from which NIST's known answers draw their bytes."""

    def __init__(self, seed):
        self.key, self.counter = bytes(32), 0
        self._draw(0, seed)

    def __call__(self, n):
        return self._draw(n, bytes(48))

    def _draw(self, n, mixed):
        start = ((self.counter + 1) % 2**128).to_bytes(16, "big")
        stream = Cipher(algorithms.AES(self.key), modes.CTR(start)).encryptor()
        output = stream.update(bytes(-(-n // 16) * 16))[:n]
        state = stream.update(mixed)
        self.key, self.counter = state[:32], int.from_bytes(state[32:], "big")
        return output
