"""Elements to and from bytes, in both orders."""

import random

import pytest

from tests.support import paths
from tests.support.field_oracle import check
from tests.support.fields import every_variant, factor_of, layout_of
from tests.support.operands import corners, limbs, number

CASES = [
    (251, "auto", paths.X86[0]),
    ("2^64+13", "auto", paths.FOREIGN[1]),
    ("p521-p", "auto", paths.X86[2]),
    ("bls12-381-p", "auto", paths.FOREIGN[0]),
]


@pytest.mark.parametrize(("modulus", "form", "path"), CASES, ids=str)
def test_only_canonical_bytes_are_taken(modulus, form, path):
    layout = layout_of(modulus, form)
    p, size = layout.p, (layout.p.bit_length() + 7) // 8
    library, names = every_variant(layout, ["from_bytes", "from_bytes_le", "to_bytes", "to_bytes_le"])
    runner, numbers = path.runner(library), [*corners(p), p, p + 1, 256**size - 1]
    for suffix, order in (("", "big"), ("_le", "little")):
        kept = [x if x < p else 0 for x in numbers]
        for name in names[f"from_bytes{suffix}"]:
            calls = [(name, [limbs(1, layout.limbs), bytearray(x.to_bytes(size, order))]) for x in numbers]
            assert runner.run(calls) == [int(x < p) for x in numbers]
            assert [number(args[0]) for _, args in calls] == [x * factor_of(layout) % p for x in kept]
        for name in names[f"to_bytes{suffix}"]:
            calls = [(name, [bytearray(size), limbs(x * factor_of(layout) % p, layout.limbs)]) for x in kept]
            runner.run(calls)
            assert [int.from_bytes(args[0], order) for _, args in calls] == kept


@pytest.mark.parametrize(("modulus", "form", "path"), CASES, ids=str)
def test_every_length_is_reduced(modulus, form, path):
    rng = random.Random(0)
    cases = [(data,) for n in [*range(140), 10_001] for data in (b"\xff" * n, rng.randbytes(n))]
    check(layout_of(modulus, form), path, ["reduce_bytes", "reduce_bytes_le"], cases=lambda _: cases)
