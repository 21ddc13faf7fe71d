import random
import struct

import pytest

from mcldsl.dsl import (
    Function,
    IntPtr,
    Library,
    Void,
    assume,
    bitcast,
    cast,
    doubles,
    loadVec,
    loop,
    select,
    storeN,
    zext,
)
from mcldsl.errors import TraceError
from mcldsl.verify.audit import Entry, Param, audit
from tests.support import other_machines, paths
from tests.support.rounding import MODES, rounding
from tests.support.runners import InProcess, Interpreter

LANES = 8
SWEPT = [pytest.param(path, marks=pytest.mark.sweep) for path in paths.WITH_LLC]


def centred(x, q):
    return (x + q // 2) % q - q // 2


def through_memory(x, y):
    room = doubles.room(2 * LANES)
    doubles.store(x, room)
    doubles.store(doubles.constant(-3, LANES), room, LANES)
    a, b = (doubles.load(room, LANES, i * LANES, below=2**20 + 1, at_least=-(2**20)) for i in range(2))
    return doubles.shuffle(a, b, range(LANES)) * b + y


def through_three_lanes(x, y):
    parts = [
        doubles.split(doubles.shuffle(x, x, picks) * doubles.shuffle(y, y, picks), 9)[1]
        for picks in ([0, 1, 2], [3, 4, 5], [6, 7, 7])
    ]
    first, second = doubles.shuffle(*parts[:2], range(6)), doubles.shuffle(parts[2], 0, range(6))
    return doubles.shuffle(first, second, range(LANES))


def in_a_loop(x, y):
    return loop(
        3, lambda i, t: doubles.remainder(t * x + y, 4591), doubles.constant(-1, LANES), below=(-2295, 2296)
    )


# The most that an operand may be, the kernel, and its meaning.
CASES = {
    "fma": (2**25, lambda x, y: doubles.fma(x, y, x) - y * y + y, lambda x, y: x * y + x - y * y + y),
    "edge": (2**52, lambda x, y: x - y, lambda x, y: x - y),
    "negated": (2**51 - 1, lambda x, y: -x, lambda x, y: -x),
    "low": (2**51, lambda x, y: doubles.split(x, 23)[0], lambda x, y: x % 2**23),
    "high": (2**51, lambda x, y: doubles.split(x, 23)[1], lambda x, y: x >> 23),
    "mod3": (2**51, lambda x, y: doubles.remainder(x, 3), lambda x, y: centred(x, 3)),
    "mod4591": (2**51, lambda x, y: doubles.remainder(x, 4591), lambda x, y: centred(x, 4591)),
    "dilithium": (
        2**25,
        lambda x, y: doubles.remainder(x * y, 8380417),
        lambda x, y: centred(x * y, 8380417),
    ),
    "narrow": (2**14, lambda x, y: doubles.from_integer(doubles.to_integer(x, 16)), lambda x, y: x),
    "odd": (15, lambda x, y: doubles.from_integer(doubles.to_integer(x, 5)), lambda x, y: x),
    "fewer": (2**25, through_three_lanes, lambda x, y: x * y >> 9),
    "memory": (2**20, through_memory, lambda x, y: y - 3 * x),
    "chosen": (9, lambda x, y: select(doubles.to_integer(x) == 0, y, -7), lambda x, y: -7 if x else y),
    "looped": (2**20, in_a_loop, lambda x, y: centred(((y - x) * x + y) * x + y, 4591)),
}


@pytest.fixture(scope="module")
def library():
    with Library("d") as library:
        for name, (most, kernel, _) in CASES.items():
            z, x, y = (IntPtr(64) for _ in range(3))
            with Function(f"d_{name}", Void, z, x, y):
                operands = (doubles.from_integer(assume(loadVec(p, LANES), most + 1, -most)) for p in (x, y))
                storeN(doubles.to_integer(kernel(*operands)), z)
    return library


def check(runner):
    rng, calls, wanted = random.Random(4), [], []
    for name, (most, _, meaning) in CASES.items():
        edges = [v for v in (0, 1, 2295, 2296, 4591, 2**23 - 1, 2**23, most - 1, most) if v <= most]
        for _ in range(12):
            x, y = (
                [
                    rng.choice((1, -1)) * rng.choice([*edges, *(rng.randrange(most),) * 4])
                    for _ in range(LANES)
                ]
                for _ in range(2)
            )
            calls.append((f"d_{name}", [bytearray(struct.pack("<8q", *v)) for v in ([0] * LANES, x, y)]))
            wanted.append((name, tuple(map(meaning, x, y))))
    runner.run(calls)
    assert [(name[2:], struct.unpack("<8q", args[0])) for name, args in calls] == wanted


def test_interpreted(library):
    check(Interpreter(library))


@pytest.mark.parametrize("path", [paths.DISPATCH, *paths.X86[:2], *paths.FOREIGN, *SWEPT], ids=str)
def test_compiled_in_every_rounding_mode(library, path):
    built = path.build(library)
    runner = path.runner_of(built)
    for mode in MODES if isinstance(runner, InProcess) else MODES[:1]:
        with rounding(mode):
            check(runner)
    entries = [Entry(name, (Param(pointer=True, public=False),) * 3) for name in library.functions]
    assert not audit([built.object], entries).findings


def test_a_32_bit_cpu_needs_no_helper(library):
    check(next(machine for machine in other_machines.ALL if machine.name == "armv7").runner(library))


def test_memory_holds_what_c_calls_a_double():
    with Library("d") as library:
        z, x = doubles.Pointer(), doubles.Pointer()
        with Function("d_triple", Void, z, x):
            doubles.store(doubles.load(x, 2, below=100, at_least=-100) * 3, z)
    result = bytearray(16)
    paths.DISPATCH.runner(library).run([("d_triple", [result, bytearray(struct.pack("<2d", 5, -99))])])
    assert struct.unpack("<2d", result) == (15, -297)


@pytest.mark.parametrize(
    ("misuse", "reason"),
    [
        (lambda x, p, d: x * x, "not exact"),
        (lambda x, p, d: x * 2**26 + 1, "not exact"),
        (lambda x, p, d: x * 2**37 * 0, "not exact"),
        (lambda x, p, d: doubles.from_integer(loadVec(p, 2)), "not exact"),
        (lambda x, p, d: doubles.constant(2**53 + 1, 2), "exactly"),
        (lambda x, p, d: x + loadVec(p, 2), "mismatch"),
        (lambda x, p, d: x & 1, "for integers"),
        (lambda x, p, d: x >> 1, "for integers"),
        (lambda x, p, d: x == 1, "for integers"),
        (lambda x, p, d: zext(x, 128), "for integers"),
        (lambda x, p, d: bitcast(x, 32), "for integers"),
        (lambda x, p, d: cast(d, 8), "for integers"),
        (lambda x, p, d: storeN(x, p), "share memory"),
        (lambda x, p, d: loadVec(d, 2), "share memory"),
        (lambda x, p, d: doubles.to_integer(x, 16), "cannot prove"),
    ],
)
def test_what_could_be_inexact_is_refused(misuse, reason):
    p, d = IntPtr(64), doubles.Pointer()
    with pytest.raises(TraceError, match=reason), Function("f", Void, p, d):
        misuse(doubles.load(d, 2, below=2**27 + 1), p, d)
