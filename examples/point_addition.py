"""Complete addition on BLS12-381's G1, y^2 = x^3 + 4, as one native function.

The formula is that of Renes, Costello and Batina for projective points (X : Y : Z) with a = 0. It has no
special case: it also doubles, and it takes the identity (0 : 1 : 0).

    python examples/point_addition.py [FOLDER]    with a folder, also write the C library there
"""

import sys
from typing import Any

import mcldsl

F = mcldsl.Field("bls12-381-p")
B = 4
IDENTITY = [0, 1, 0]
GENERATOR = [
    0x17F1D3A73197D7942695638C4FA9AC0FC3688C4F9774B905A14E3A3F171BAC586C55E83FF97A1AEFFB3AF00ADB22C6BB,
    0x08B3F481E3AAA0F1A09E30ED741D8AE4FCF5E095D5D00AF600DB18CB2C04B3EDD03CC744A2888AE40CAA232946C5E7E1,
    1,
]


@F.kernel(shape=(3, 3))
def point_add(p: Any, q: Any) -> Any:
    (x1, y1, z1), (x2, y2, z2) = p, q
    xx, yy, zz = x1 * x2, y1 * y2, z1 * z2
    xy = (x1 + y1) * (x2 + y2) - xx - yy
    yz = (y1 + z1) * (y2 + z2) - yy - zz
    xz = (x1 + z1) * (x2 + z2) - xx - zz
    plus, minus = yy + 3 * B * zz, yy - 3 * B * zz
    u, v = 3 * B * xz, 3 * xx
    return [xy * minus - yz * u, plus * minus + v * u, yz * plus + xy * v]


@F.kernel(shape=(3,), scalars={"k": 255})
def point_mul(p: Any, k: Any) -> Any:
    """k p for a secret k: double, add, and keep the sum only if the bit is set."""

    def step(i: Any, total: Any) -> Any:
        doubled = point_add(total, total)
        return F.select(k.bit(254 - i), point_add(doubled, p), doubled)

    return mcldsl.loop(255, step, IDENTITY)


@F.kernel(shape=(3,))
def to_affine(p: Any) -> Any:
    """(x, y), which is (0, 0) for the identity."""
    x, y, z = p
    return [x / z, y / z]


def main() -> None:
    x, y = to_affine(point_add(GENERATOR, GENERATOR))
    print(f"2 G = ({x:#x}, {y:#x})")
    xs, ys = to_affine(point_mul(GENERATOR, range(1, 65)))
    print(f"of 64 multiples of G, {(ys * ys == xs**3 + B).sum()} are on the curve")
    if sys.argv[1:]:
        print("wrote", F.library("g1", kernels=[point_add, point_mul, to_affine]).write(sys.argv[1]))


if __name__ == "__main__":
    main()
