"""Programs that random ones seldom meet, each with its right value."""

import random

import pytest

from mcldsl import InputError, dsl
from mcldsl.dsl import Function, Imm, Int, IntPtr, Library, Void, ret
from mcldsl.verify.gate import audit_library
from tests.support import other_machines, paths
from tests.support.operands import limbs, number
from tests.support.runners import Interpreter

ARMV7 = next(machine for machine in other_machines.ALL if machine.name == "armv7")


def runners(library, where=(paths.DISPATCH, *paths.FOREIGN, ARMV7)):
    return [Interpreter(library), *(path.runner(library) for path in where)]


def test_narrow_of_a_small_difference_of_shifted_values():
    """The three bits come from one word of the sum, but the zeros above them come from two."""
    with Library("corner") as library:
        x, y = IntPtr(64), Int(64)
        with Function("f", Int(64), x, y):
            difference = ((dsl.loadN(x, 2) + 1) >> 60) - dsl.zext(y, 128)
            ret(dsl.zext(dsl.narrow(dsl.assume(difference, below=8), 3), 64))
    for runner in runners(library):
        assert runner.run([("f", [limbs(0x1235 << 60, 2), 0x1230])]) == [5]


@pytest.mark.parametrize(("shift", "expected"), [(dsl.shl, 7), (dsl.lshr, 7), (dsl.ashr, 5 + 2**64 - 1)])
def test_an_inlined_shift_count_may_reach_the_width(shift, expected):
    value, count, x = Int(64), Int(64, public=True), Int(64)
    with Function("shifted", Int(64), value, count, private=True, inline=True) as shifted:
        result = shift(value, count)
        ret(dsl.select(dsl.trunc(result, 1), Imm(5), Imm(7)) + result)
    with Library("corner") as library:
        for name, amount in (("width", 64), ("most", -1)):
            with Function(name, Int(64), x):
                ret(dsl.call(shifted, x, amount))
    for runner in runners(library, [paths.DISPATCH]):
        assert runner.run([("width", [2**63 + 1]), ("most", [2**63 + 1])]) == [expected % 2**64] * 2


@pytest.mark.parametrize("path", [paths.DISPATCH, *paths.FOREIGN, *other_machines.ALL], ids=str)
def test_a_short_signed_result_is_negative_in_c(path):
    with Library("corner") as library:
        for bits in (8, 16):
            x = Int(bits)
            with Function(f"negate{bits}", Int(bits, ctype=f"int{bits}_t"), x):
                ret(-x)
    assert path.runner(library).run([("negate8", [55]), ("negate16", [555])]) == [-55, -555]


def test_a_square_that_avoids_mulx_on_a_cpu_with_adx():
    def square(z, x):
        value = dsl.loadN(x, 4)
        dsl.storeN(dsl.mul_wide(value, value), z)

    with Library("corner") as library:
        body = dsl.Alternative("plain", square, avoids={"mulx"})
        dsl.Dispatch("square", Void, IntPtr(64), IntPtr(64), alternatives=[body])
    values = [random.Random(i).getrandbits(256) for i in range(20)]
    calls = [("square", [bytearray(64), limbs(value, 4)]) for value in values]
    paths.X86[2].runner(library).run(calls)
    assert [number(args[0]) for _, args in calls] == [value**2 for value in values]


def test_an_alloca_whose_size_would_wrap_is_refused():
    with Library("corner") as library, Function("f", Void):
        dsl.store(1, dsl.alloca(64, 2**29))
    with pytest.raises(InputError, match="4294967296 bytes does not fit on a stack"):
        paths.DISPATCH.build(library)


def calls_with_a_vector(inner, outer):
    with Library("corner") as library:
        body = dsl.Alternative("plain", lambda x: x + 1, avoids=inner)
        helper = dsl.Dispatch("helper", dsl.Vec(8, 64), dsl.Vec(8, 64), alternatives=[body], private=True)
        body = dsl.Alternative(
            "plain", lambda z: dsl.storeN(dsl.call(helper, dsl.loadVec(z, 8)), z), avoids=outer
        )
        dsl.Dispatch("f", Void, IntPtr(64), alternatives=[body])
    return library


def test_a_caller_that_avoids_a_vector_unit_still_passes_vectors():
    z = bytearray(b"\7" * 64)
    paths.X86[1].runner(calls_with_a_vector((), {"avx2"})).run([("f", [z])])
    assert z == (b"\10" + b"\7" * 7) * 8


def test_a_constant_vector_that_is_passed_on_the_stack():
    """The caller makes no vector, but must align its frame for one."""
    with Library("corner") as library:
        v, x = dsl.Vec(64, 64), Int(64)
        with Function("last", Int(64), v, private=True, inline=False) as last:
            ret(dsl.lane(v, 63))
        with Function("f", Int(64), x):
            ret(dsl.call(last, dsl.VecImm(range(64), 64)) + x)
    assert paths.X86[1].runner(library).run([("f", [100])]) == [163]


def test_a_function_that_takes_a_vector_cannot_avoid_its_registers():
    with pytest.raises(InputError, match="helper passes vectors in its caller's registers"):
        paths.X86[1].build(calls_with_a_vector({"avx2"}, ()))


def test_to_avoid_a_vector_unit_is_to_avoid_those_built_on_it():
    built = paths.Path("ifma", "x86_64", "icelake-server").build(calls_with_a_vector((), {"avx2"}))
    assert "+avx" not in built.files["corner.ll"].decode()


@pytest.mark.parametrize("path", [paths.DISPATCH, paths.WITH_LLC[0]], ids=str)
def test_more_constants_and_stack_words_than_registers_after_an_inner_loop(path):
    """LLVM hoists what it can from the last block of such a loop."""
    constant = random.Random(0).getrandbits(1280)
    with Library("corner") as library:
        z, n = IntPtr(64), dsl.Size()
        with Function("f", Void, z, n):
            room = dsl.alloca(64, 20)

            def step(_):
                dsl.loop(20, lambda j: dsl.storeN(dsl.loadN(z, 1, j), room, j))
                dsl.storeN(dsl.loadN(room, 20) + constant, z)

            dsl.loop(n, step)
    total = limbs(5, 20)
    path.runner(library).run([("f", [total, 3])])
    assert number(total) == (5 + 3 * constant) % 2**1280


def test_a_private_function_that_is_chosen_at_run_time_may_return_in_memory():
    with Library("corner") as library:
        a, b, z = Int(256), Int(256), IntPtr(64)
        with Function("product", Int(512), a, b, private=True, inline=False) as product:
            ret(dsl.mul_wide(a, b))
        with Function("f", Void, z):
            dsl.storeN(dsl.call(product, dsl.loadN(z, 4), dsl.loadN(z, 4, 4)), z)
    built = paths.DISPATCH.build(library)
    assert audit_library(built.manifest.interface, [built.object]).findings == ()
    calls = [("f", [limbs(3**160 << 256 | 5**110, 8)]) for _ in range(2)]
    paths.DISPATCH.runner_of(built).run(calls)
    assert [number(args[0]) for _, args in calls] == [3**160 * 5**110] * 2
