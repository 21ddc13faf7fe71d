"""Agree on a key with sntrup761, through the generated C library.

mcldsl build gen/sntrup761.py -o out
python examples/key_exchange.py out
"""

import os
import sys
from typing import Any

import mcldsl

lib = mcldsl.load(sys.argv[1] if len(sys.argv) > 1 else "out", name="sntrup761")
ffi = lib.ffi


def fill(_context: Any, n: int, out: Any) -> None:
    ffi.memmove(out, os.urandom(n), n)


# cffi would print an exception and carry on, and the library would then take stale bytes for random ones.
rng = ffi.callback("sntrup761_rng", fill, onerror=lambda *_: os.abort())


def keypair() -> tuple[bytes, bytes]:
    pk = ffi.new("uint8_t[SNTRUP761_PUBLIC_KEY_BYTES]")
    sk = ffi.new("uint8_t[SNTRUP761_SECRET_KEY_BYTES]")
    lib.sntrup761_keypair(pk, sk, rng, ffi.NULL)
    return bytes(pk), bytes(sk)


def encapsulate(pk: bytes) -> tuple[bytes, bytes]:
    if len(pk) != lib.SNTRUP761_PUBLIC_KEY_BYTES:  # C cannot check a length
        raise ValueError("the public key has the wrong length")
    ct, key = ffi.new("uint8_t[SNTRUP761_CIPHERTEXT_BYTES]"), ffi.new("uint8_t[SNTRUP761_KEY_BYTES]")
    lib.sntrup761_enc(ct, key, pk, rng, ffi.NULL)
    return bytes(ct), bytes(key)


def decapsulate(ct: bytes, sk: bytes) -> bytes:
    if (len(ct), len(sk)) != (lib.SNTRUP761_CIPHERTEXT_BYTES, lib.SNTRUP761_SECRET_KEY_BYTES):
        raise ValueError("the ciphertext or the secret key has the wrong length")
    key = ffi.new("uint8_t[SNTRUP761_KEY_BYTES]")
    lib.sntrup761_dec(key, ct, sk)
    return bytes(key)


if __name__ == "__main__":
    public_key, secret_key = keypair()
    ciphertext, sent = encapsulate(public_key)
    tampered = bytes([ciphertext[0] ^ 1]) + ciphertext[1:]
    print("path:    ", ffi.string(lib.sntrup761_backend()).decode())
    print("sent:    ", sent.hex())
    print("received:", decapsulate(ciphertext, secret_key).hex())
    print("tampered:", decapsulate(tampered, secret_key).hex())
