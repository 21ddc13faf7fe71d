"""The moduli of the benchmark: the named primes, and primes of RSA sizes that have no shape to exploit."""

from hashlib import shake_128

from mcldsl.modulus import parse_modulus

# The distance from each seeded number to the next prime.
_GAPS = {2048: 32, 3072: 5611, 4096: 2453}


def modulus(label: str) -> int:
    """The value of a prime's name, or of `random-BITS`."""
    if not label.startswith("random-"):
        return parse_modulus(label).value
    bits = int(label.removeprefix("random-"))
    seeded = int.from_bytes(shake_128(label.encode()).digest(bits // 8), "big")
    return (seeded | 1 << (bits - 1)) + _GAPS[bits]
