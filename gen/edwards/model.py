"""The curve in Python integers, for the constant tables and for `mcldsl verify` to run the code against."""

from . import BASE, CLAMP_KEEPS, CLAMP_SETS, SIGN_BIT, D, P

Affine = tuple[int, int]
_Projective = tuple[int, int, int]


def _sum(one: _Projective, other: _Projective) -> _Projective:
    """The addition law itself, with its denominators cleared."""
    (x1, y1, z1), (x2, y2, z2) = one, other
    z, xx, yy = z1 * z2 % P, x1 * x2 % P, y1 * y2 % P
    plus, minus = (z * z + D * xx * yy) % P, (z * z - D * xx * yy) % P
    return z * (x1 * y2 + y1 * x2) * minus % P, z * (yy - xx) * plus % P, plus * minus % P


def multiple(k: int, point: Affine) -> Affine:
    total = (0, 1, 1)
    for bit in reversed(range(k.bit_length())):
        total = _sum(total, total)
        if k >> bit & 1:
            total = _sum(total, (*point, 1))
    x, y, z = total
    inverse = pow(z, -1, P)
    return x * inverse % P, y * inverse % P


def _decoded(encoding: int) -> Affine | None:
    sign, y = divmod(encoding, 1 << SIGN_BIT)
    square = (1 - y * y) * pow(1 - D * y * y, -1, P) % P
    root = pow(square, (P + 1) // 4, P)
    x = root if root % 2 == sign else P - root
    return (x, y) if x < P and y < P and x * x % P == square else None


def _encoded_product(scalar: int, point: Affine) -> int:
    x, y = multiple(scalar & CLAMP_KEEPS | CLAMP_SETS, point)
    return y | x % 2 << SIGN_BIT


def scalarmult_base(scalar: int) -> int:
    return _encoded_product(scalar, BASE)


def scalarmult(scalar: int, encoding: int) -> tuple[int, int]:
    point = _decoded(encoding)
    return (0, 0) if point is None else (_encoded_product(scalar, point), 1)


def scalarmult_batch(scalars: list[int], encodings: list[int]) -> tuple[list[int], int]:
    results = list(map(scalarmult, scalars, encodings))
    return [product for product, _ in results], int(all(valid for _, valid in results))
