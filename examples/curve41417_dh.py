"""Diffie-Hellman on Curve41417.

mcldsl build gen/curve41417.py -o out && python examples/curve41417_dh.py out
"""

import secrets
import sys

import mcldsl

curve = mcldsl.load(sys.argv[1] if len(sys.argv) > 1 else "out", name="curve41417")
SIZE = curve.CURVE41417_BYTES
NEUTRAL = (1).to_bytes(SIZE, "little")


def make_keys() -> tuple[bytes, bytes]:
    secret_key, public_key = secrets.token_bytes(SIZE), curve.ffi.new("uint8_t[]", SIZE)
    curve.curve41417_scalarmult_base(public_key, secret_key)
    return secret_key, bytes(public_key)


def agree(secret_key: bytes, their_key: bytes) -> bytes:
    """The shared point. A real protocol hashes it with both public keys, and authenticates them."""
    if len(secret_key) != SIZE or len(their_key) != SIZE:  # C reads this many bytes, whatever it is given
        raise ValueError(f"a key has {SIZE} bytes")
    shared = curve.ffi.new("uint8_t[]", SIZE)
    if not curve.curve41417_scalarmult(shared, secret_key, their_key):
        raise ValueError("a key that is no point is refused")
    if secrets.compare_digest(bytes(shared), NEUTRAL):
        raise ValueError("a key of small order is refused")
    return bytes(shared)


alice_secret, alice_public = make_keys()
bob_secret, bob_public = make_keys()
print("Alice shares", agree(alice_secret, bob_public).hex())
print("  Bob shares", agree(bob_secret, alice_public).hex())

try:
    agree(alice_secret, bytes(SIZE))  # y = 0, of order four
except ValueError as refusal:
    print(refusal)
