"""X25519 (RFC 7748): the whole Montgomery ladder and its last division, as one constant-time function.

python examples/x25519.py [FOLDER]    with a folder, also write the C library there
"""

import secrets
import sys
from collections.abc import Sequence
from typing import Any

import mcldsl

F = mcldsl.Field("2^255-19")
A24 = 121665
BASE_POINT = (9).to_bytes(32, "little")


@F.kernel(scalars={"k": 255})
def ladder(k: Any, u: Any) -> Any:
    """The u-coordinate of k times the point. The points (x2 : z2) and (x3 : z3) always differ by it."""

    def step(i: Any, state: Any) -> Any:
        low, high, swapped = state
        bit = k.bit(254 - i)
        (x2, z2), (x3, z3) = F.select(swapped ^ bit, (high, low), (low, high))
        a, b = x2 + z2, x2 - z2
        aa, bb = a**2, b**2
        e = aa - bb
        da, cb = (x3 - z3) * a, (x3 + z3) * b
        return (aa * bb, e * (aa + A24 * e)), ((da + cb) ** 2, u * (da - cb) ** 2), bit

    low, high, swapped = mcldsl.loop(255, step, ((1, 0), (u, 1), False))
    x, z = F.select(swapped, high, low)
    return x / z


def _clamped(scalar: bytes) -> int:
    return _decoded(scalar) & ~7 | 1 << 254


def _decoded(data: bytes) -> int:
    if len(data) != 32:
        raise ValueError(f"X25519 takes 32 bytes, not {len(data)}")
    return int.from_bytes(data, "little") % 2**255


def x25519(scalar: bytes, point: bytes = BASE_POINT) -> bytes:
    shared: bytes = ladder(_clamped(scalar), _decoded(point)).to_bytes("little")
    return shared


def x25519_many(scalars: Sequence[bytes], points: Sequence[bytes]) -> list[bytes]:
    """The same kernel on arrays, which runs on the vector units and on every core."""
    results = ladder([_clamped(scalar) for scalar in scalars], F.array(map(_decoded, points)))
    return [result.to_bytes("little") for result in results]


def main() -> None:
    alice, bob = secrets.token_bytes(32), secrets.token_bytes(32)
    for shared in x25519_many([alice, bob], [x25519(bob), x25519(alice)]):
        print("shared secret:", shared.hex())
    if sys.argv[1:]:
        print("wrote", F.library("curve25519", kernels=[ladder]).write(sys.argv[1]))


if __name__ == "__main__":
    main()
