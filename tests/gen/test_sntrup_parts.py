"""The tools in gen/ntru_prime, on inputs that the KEMs never give them or give too seldom."""

import hashlib
import importlib
import random
import struct

import pytest

from mcldsl.dsl import Function, IntPtr, Library, Void, loadVec, storeN
from tests.support import paths
from tests.support.needs import ROOT
from tests.support.runners import Interpreter

BASELINE, HASWELL, _ = paths.X86


@pytest.fixture
def part(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "gen")
    return lambda name: importlib.import_module(f"ntru_prime.{name}")


@pytest.mark.parametrize("path", [paths.DISPATCH, BASELINE, HASWELL], ids=str)
def test_sha512_at_the_ends_of_blocks_and_of_vectors(part, path):
    lengths = [0, 1, 111, 112, 127, 128, 129, 495, 496, 1007, 1008, 2031, 2032]
    string = part("strings").Bytes
    with Library("hashes") as library:
        for n in lengths:
            digest, message = IntPtr(8), IntPtr(8)
            with Function(f"hash{n}", Void, digest, message):
                string(digest, 64).assign(part("sha512").sha512(string(message, n)))
    calls = [(f"hash{n}", [bytearray(64), bytearray(random.Random(n).randbytes(n))]) for n in lengths]
    path.runner(library).run(calls)
    assert [digest for _, (digest, _) in calls] == [hashlib.sha512(text).digest() for _, (_, text) in calls]


def network(part, rows, lanes):
    with Library("network") as library:
        items = IntPtr(32)
        with Function("sort", Void, items):
            part("sorting").sort_columns(items, rows, lanes)
    return HASWELL.runner(library)


def check_sorts(runner, rows, lanes, inputs):
    form = struct.Struct(f"<{rows * lanes}I")
    calls = [("sort", [bytearray(form.pack(*items))]) for items in inputs]
    runner.run(calls)
    for items, (_, (stored,)) in zip(inputs, calls, strict=True):
        result = form.unpack(stored)
        assert [item for lane in range(lanes) for item in result[lane::lanes]] == sorted(items)


@pytest.mark.parametrize(("rows", "lanes"), [(16, 1), (4, 4)])
@pytest.mark.sweep
def test_the_network_sorts_every_string_of_16_bits(part, rows, lanes):
    """So it sorts any 16 numbers."""
    inputs = [[bits >> i & 1 for i in range(16)] for bits in range(1 << 16)]
    check_sorts(network(part, rows, lanes), rows, lanes, inputs)


@pytest.mark.parametrize("lanes", [1, 4, 8, 16])
def test_the_network_sorts_whole_words(part, lanes):
    rng, rows = random.Random(lanes), 1024 // lanes
    inputs = [[rng.getrandbits(bits) << 32 - bits for _ in range(1024)] for bits in (1, 2, 10, 32) * 8]
    check_sorts(network(part, rows, lanes), rows, lanes, inputs)


@pytest.mark.parametrize(
    ("bits", "divisor", "bound"),
    [(16, 3, 4592), (32, 4591, 322 << 16), (32, 1531, 9157 << 8), (32, 16383, 1 << 30), (64, 6144, 1 << 64)],
)
def test_division_is_exact_up_to_its_bound(part, bits, divisor, bound):
    """A reciprocal that is too coarse fails first just below the last multiples of the divisor."""
    last = (bound - 1) // divisor * divisor
    values = [0, divisor - 1, divisor, last - divisor - 1, last - divisor, last - 1, last, bound - 1]
    with Library("division") as library:
        out, x = IntPtr(bits), IntPtr(bits)
        with Function("divide", Void, out, x):
            for i, result in enumerate(part("arithmetic").divide(loadVec(x, 8), divisor, bound)):
                storeN(result, out, 8 * i)
    code = {16: "H", 32: "I", 64: "Q"}[bits]
    results = bytearray(2 * bits)
    Interpreter(library).run([("divide", [results, bytearray(struct.pack(f"<8{code}", *values))])])
    assert struct.unpack(f"<16{code}", results) == (
        *(v // divisor for v in values),
        *(v % divisor for v in values),
    )
