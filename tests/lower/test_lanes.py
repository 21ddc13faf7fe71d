"""Lane vectors, compiled for each unit, against Python's integers."""

import random
import re
import struct

import pytest

from mcldsl.dsl import Function, IntPtr, Library, Void, call, loadVec, madd52hi, madd52lo, select, storeN
from mcldsl.lower.module import lower
from mcldsl.toolchain import llvm
from mcldsl.toolchain.targets import MACHINES, pinned
from tests.support.paths import DISPATCH, FOREIGN, WITH_LLC, X86

FORMATS = {16: "H", 32: "I", 64: "Q"}
LOW = 2**52 - 1

# Each as it is traced, and as it is on integers.
CASES = {
    "reduced": (lambda x, y: select(x < y, x, x - y), lambda x, y: x if x < y else x - y),
    "least": (lambda x, y: select(x < y, x, y), min),
    "greatest": (lambda x, y: select(x < y, y, x), max),
    "unreduced": (lambda x, y: select(x < y, x - y, x), lambda x, y: x - y if x < y else x),
    "by_constants": (lambda x, y: select(x < 9, x, x - 8), lambda x, y: x if x < 9 else x - 8),
    "chosen": (lambda x, y: select(x == y, x + 1, y), lambda x, y: x + 1 if x == y else y),
    "halves": (lambda x, y: (x & 0xFFFF) * (y >> x.bit // 2), None),
    "fused": (
        lambda x, y: madd52hi(madd52lo(x, x, y), x, y),
        lambda x, y: x + sum(divmod((x & LOW) * (y & LOW), LOW + 1)),
    ),
}


def library_of(shapes):
    with Library("t") as library:
        for name, bits, lanes in shapes:
            z, x, y = (IntPtr(bits) for _ in range(3))
            with Function(f"t_{name}_{bits}_{lanes}", Void, z, x, y):
                storeN(CASES[name][0](loadVec(x, lanes), loadVec(y, lanes)), z)
    return library


@pytest.mark.parametrize("path", [DISPATCH, *X86[:2], *FOREIGN, WITH_LLC[0]], ids=str)
def test_selects_and_products(path):
    sizes = [(16, 8), (32, 8), (64, 8)]
    shapes = [(name, *size) for name in CASES for size in sizes if name != "fused" or size[0] == 64]
    rng, calls, wanted = random.Random(0), [], []
    for name, bits, lanes in shapes * 6:
        top, form = 2**bits - 1, f"<{lanes}{FORMATS[bits]}"
        pool = [0, 1, 8, 9, top, top // 2, top // 2 + 1, rng.getrandbits(bits), rng.getrandbits(bits)]
        xs, ys = (rng.choices(pool, k=lanes) for _ in range(2))
        model = CASES[name][1] or (lambda x, y, bits=bits: (x & 0xFFFF) * (y >> bits // 2))
        calls.append((f"t_{name}_{bits}_{lanes}", [bytearray(struct.pack(form, *v)) for v in (xs, xs, ys)]))
        wanted.append(struct.pack(form, *(model(x, y) & top for x, y in zip(xs, ys, strict=True))))
    path.runner(library_of(shapes)).run(calls)
    assert [name for (name, args), right in zip(calls, wanted, strict=True) if args[0] != right] == []


def test_a_secret_never_masks_a_load():
    with Library("t") as library:
        z, x, y = (IntPtr(64) for _ in range(3))
        with Function("t_choose", Void, z, x, y):
            storeN(select(loadVec(z, 8) == 0, loadVec(x, 8), loadVec(y, 8)), z)
    machine = pinned(MACHINES["x86_64"], frozenset({"avx512", "avx2"}))
    listing = llvm.compile_ir(lower(library, machine).text, machine, assembly=True).decode()
    assert "zmm" in listing
    assert not re.search(r"\(%r.*\{%k", listing)


@pytest.mark.parametrize(("inherits", "versions"), [(True, 1), (False, 3)])
def test_a_function_that_inherits_features_is_not_cloned(inherits, versions):
    with Library("t") as library:
        helper = Function("t_helper", Void, z := IntPtr(64), private=True, inline=False)
        helper.inherits_features = inherits
        with helper:
            storeN(loadVec(z, 8) + 1, z)
        with Function("t_entry", Void, x := IntPtr(64)):
            call(helper, x)
    assert lower(library, MACHINES["x86_64"]).text.count("add <8 x i64>") == versions
