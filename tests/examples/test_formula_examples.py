"""The formulas in examples/, against public vectors and an integer model."""

import random
import re
import runpy

import pytest

import mcldsl
from tests.support import needs


def example(name):
    return runpy.run_path(str(needs.ROOT / "examples" / f"{name}.py"))


@pytest.fixture(scope="module")
def g1():
    return example("point_addition")


@pytest.fixture(scope="module")
def multiples():
    """i G for i from 0 to 999, where the identity is (0, 0)."""
    data = needs.vectors("bls12_381_g1_uncompressed_multiples.dat").read_bytes()
    numbers = [int.from_bytes(data[at : at + 48], "big") for at in range(96, len(data), 48)]
    return [(0, 0), *zip(numbers[::2], numbers[1::2], strict=True)]


def affine(g1, points):
    return list(zip(*(column.tolist() for column in g1["to_affine"](points)), strict=True))


def test_addition_walks_through_the_multiples(g1, multiples):
    point = g1["IDENTITY"]
    for wanted in multiples:
        assert tuple(g1["to_affine"](point)) == wanted
        point = g1["point_add"](point, g1["GENERATOR"])


def test_addition_is_complete_on_arrays(g1, multiples):
    field, rng = g1["F"], random.Random(0)

    def projective(indices):
        rows = [
            (0, 1, 0) if i == 0 else (multiples[abs(i)][0], multiples[abs(i)][1] * (i // abs(i)), 1)
            for i in indices
        ]
        scales = field.array(rng.randrange(1, field.modulus) for _ in rows)
        return [field.array(column) * scales for column in zip(*rows, strict=True)]

    pairs = [
        (0, 0),
        (0, 5),
        (5, 0),
        (7, 7),
        (7, -7),
        *((rng.randrange(500), rng.randrange(500)) for _ in range(94)),
    ]
    sums = g1["point_add"](*map(projective, zip(*pairs, strict=True)))
    assert affine(g1, sums) == [multiples[i + j] for i, j in pairs]


def test_scalar_multiplication(g1, multiples):
    order = mcldsl.Field("bls12-381-r").modulus
    scalars = [*range(0, 1000, 111), order, order + 998]
    assert affine(g1, g1["point_mul"](g1["GENERATOR"], scalars)) == [multiples[k % order] for k in scalars]


def test_x25519():
    curve = example("x25519")
    text = needs.vectors("rfc7748_x25519.txt").read_text()
    scalars, points, wanted = (
        [bytes.fromhex(digits) for digits in re.findall(rf"{name} = (\w+)", text)]
        for name in ("INPUT_SCALAR", "INPUT_U", "OUTPUT_U")
    )
    assert len(wanted) == 3
    assert list(map(curve["x25519"], scalars, points)) == wanted
    assert curve["x25519_many"](scalars * 3, points * 3) == wanted * 3
    assert curve["x25519"](scalars[0], bytes(32)) == bytes(32)


def test_poseidon():
    poseidon = example("poseidon")
    field = poseidon["F"]
    p = field.modulus

    def permuted(state):
        for number, constants in enumerate(poseidon["ROUND_CONSTANTS"]):
            state = [x + c for x, c in zip(state, constants, strict=True)]
            state = [pow(x, 5, p) if j == 0 or not 4 <= number < 61 else x for j, x in enumerate(state)]
            state = [sum(map(int.__mul__, row, state)) % p for row in poseidon["MATRIX"]]
        return state

    def root(leaves):
        half = len(leaves) // 2
        return permuted([0, root(leaves[:half]), root(leaves[half:])])[0] if half else leaves[0]

    # The value that circomlib's Poseidon gives for (1, 2).
    assert poseidon["compress"](1, 2) == 0x115CC0F5E7D690413DF64C6B9662E9CF2A3617F2743245519E19607A4417189A
    assert poseidon["permute"]([p - 1] * 3) == permuted([p - 1] * 3)
    leaves = [p - 1 - 3**i for i in range(32)]
    assert poseidon["merkle_root"](field.array(leaves)) == root(leaves)


@pytest.mark.parametrize(
    ("name", "kernels", "target"),
    [
        ("x25519", ["ladder"], "x86_64"),
        ("poseidon", ["compress"], "riscv64"),
        ("point_addition", ["point_mul"], "aarch64"),
    ],
)
def test_they_export_and_pass_the_audit(tmp_path, name, kernels, target):
    script = example(name)
    script["F"].library("fp", [script[kernel] for kernel in kernels], ops="add").write(
        tmp_path, target=target
    )
    assert '"audit": "passed"' in (tmp_path / "fp.json").read_text()
