"""The DSL as a user meets it: its words, and its errors at the user's own line."""

import re
import threading

import numpy as np
import pytest

from mcldsl import CheckError, TraceError
from mcldsl import dsl as d
from mcldsl.dsl import Buffer, Function, Imm, Int, IntPtr, Label, Library, Void, interpret, ret
from tests.support import paths
from tests.support.operands import limbs, number
from tests.support.runners import Interpreter


def runners(library):
    return [Interpreter(library), *(path.runner(library) for path in (paths.DISPATCH, *paths.FOREIGN))]


def test_the_published_example():
    with Library("demo") as library:
        z, x, y, p = (IntPtr(64) for _ in range(4))
        with Function("demo_add", Void, z, x, y, p):
            total = d.zext(d.loadN(x, 4), 320) + d.zext(d.loadN(y, 4), 320)
            less = total - d.zext(d.loadN(p, 4), 320)
            borrow = d.trunc(less >> 256, 1)
            d.storeN(d.trunc(d.select(borrow, total, less), 256), z)
            ret(Void)
    m = 2**256 - 189
    for runner in runners(library):
        calls = [("demo_add", [limbs(v, 4) for v in (0, a, m - 2, m)]) for a in (1, 2, m - 1)]
        runner.run(calls)
        assert [number(args[0]) for _, args in calls] == [m - 1, 0, m - 3]
    built = paths.DISPATCH.build(library)
    declaration = "void demo_add(uint64_t *z, const uint64_t *x, const uint64_t *y, const uint64_t *p);"
    assert declaration in built.files["demo.h"].decode()
    assert "%borrow." in paths.FOREIGN[1].build(library).files["demo.ll"].decode()


def test_labels_loops_and_tables():
    with Library("flow") as library:
        n, out = d.Size(), IntPtr(32)
        squares = d.makeVar("squares", 32, [i * i for i in range(8)])
        with Function("flow_sum", Int(32), n, out):
            counter, again, done = d.alloca(64), Label(), Label()
            d.store(0, counter)
            d.putLabel(again)
            i = d.declassify(d.load(counter), "counter")
            d.store(i + 1, counter)
            with d.when(i < n):
                d.storeN(d.loadN(squares, 1, i), out, i)
            d.br(i + 1 < n, again, done)
            d.putLabel(done)

            def triangle(i, total):
                return d.loop(i + 1, lambda j, inner: inner + d.loadN(out, 1, j), total)

            ret(d.loop(n, triangle, Imm(0, 32)))
    for runner in runners(library):
        calls = [("flow_sum", [count, bytearray(4 * count)]) for count in (0, 1, 4)]
        assert runner.run(calls) == [0, 0, 0 + 1 + 5 + 14]


def test_narrow_arguments_and_many_of_them():
    with Library("many") as library:
        args = [Int(bits) for bits in (8, 16, 32, 64) * 3]
        with Function("many_sum", Int(32), *args):
            ret(d.trunc(sum(d.mul_wide(d.zext(a, 64), Imm(3 << 100, 128)) >> 100 for a in args), 32))
    values = [2 ** (arg.bit - (arg.bit == 64)) - 1 - i for i, arg in enumerate(args)]
    for runner in runners(library):
        assert runner.run([("many_sum", values)] * 2) == [3 * sum(values) % 2**32] * 2


def recursion(x, y, p):
    with Function("g", Void, private=True) as g:
        d.call(g)


def escapes_a_loop(x, y, p):
    inside = []
    d.loop(2, lambda i: inside.append(x + i))
    return inside[0] + 1


def not_on_every_path(x, y, p):
    with d.when(x < 5):
        made = x + 1
    d.store(made, p)


def one_label_in_two_loops(x, y, p):
    label = Label()
    with Function("g", Void, private=True):
        d.loop(2, lambda i: d.putLabel(label)), d.loop(2, lambda i: d.putLabel(label))


def recursion_in_an_alternative(x, y, p):
    g = d.Dispatch("g", Void, alternatives=[d.Alternative("only", lambda: d.call(g))], private=True)
    interpret(g)


def recursion_through_another(x, y, p):
    g = d.Dispatch("g", Void, alternatives=[d.Alternative("only", lambda: d.call(h))], private=True)
    h = d.Dispatch("h", Void, alternatives=[d.Alternative("only", lambda: d.call(g))], private=True)
    interpret(g)


def python_error_in_an_alternative(x, y, p):
    with Library("late") as library:
        d.Dispatch("g", Void, Int(64), alternatives=[d.Alternative("only", lambda x: x // 2)])
    paths.DISPATCH.build(library)


def pointer_to_parts_of_bytes(x, y, p):
    with Library("parts") as library, Function("g", Void, IntPtr(52)):
        ret(Void)
    paths.DISPATCH.build(library)


def table_of_parts_of_bytes(x, y, p):
    table = d.makeVar("digits", 52, [1, 2])
    with Library("parts") as library, Function("g", Int(64), n := d.Size()):
        ret(d.zext(d.loadN(table, 1, n), 64))
    paths.DISPATCH.build(library)


MISTAKES = {
    "width mismatch: Int\\(64\\) and Int\\(32\\)": lambda x, y, p: x + y,
    "`if` cannot test it": lambda x, y, p: 1 if x == 3 else 2,
    "not a Python integer": lambda x, y, p: range(x),
    "does not fit in 32": lambda x, y, p: y + 2**32,
    "must be a Python integer, not 1.5": lambda x, y, p: x * 1.5,
    "shift count must be public": lambda x, y, p: x << y,
    "cannot shift Int\\(64\\) by 64": lambda x, y, p: x >> 64,
    "zext cannot take": lambda x, y, p: d.zext(x, 8),
    "trunc cannot take": lambda x, y, p: d.trunc(y, 64),
    "has one bit": lambda x, y, p: d.select(y, x, x),
    "unknown predicate": lambda x, y, p: d.icmp("lt", x, x),
    "expected a pointer": lambda x, y, p: d.load(x),
    "expected a traced integer": lambda x, y, p: p + 1,
    "storeN stores several": lambda x, y, p: d.store(y, p),
    "lies outside": lambda x, y, p: d.loadN(d.alloca(64, 2), 3),
    "which is constant": lambda x, y, p: d.store(x, d.makeVar("t", 64, [1])),
    "cannot prove": lambda x, y, p: d.narrow(x, 63),
    "is no argument of f": lambda x, y, p: x + Int(64),
    "must return its 2 values": lambda x, y, p: d.loop(2, lambda i, s: [x], [x, x]),
    "from inside a counted loop": lambda x, y, p: d.loop(2, lambda i: ret(Void)),
    "is never put": lambda x, y, p: d.br(Label()),
    "can never run": lambda x, y, p: (ret(Void), x + 1),
    "returns Void": lambda x, y, p: ret(x),
    "C has no type for Int\\(384\\)": lambda x, y, p: Function("g", Int(384)),
    "is no C identifier": lambda x, y, p: Function("a-b", Void),
    "is a keyword": lambda x, y, p: Function("class", Void),
    "is taken by the C library": lambda x, y, p: Int(64, name="errno"),
    "would hide a header": lambda x, y, p: Library("stdint"),
    "sequence of them, not 0": lambda x, y, p: d.loop(2, lambda i, s: s, 0),
    "is \\(at_least, below\\)": lambda x, y, p: d.loop(2, lambda i, s: s, [x], below=(5,)),
    "expected an Alternative": lambda x, y, p: d.Dispatch("g", Void, alternatives=[print]),
    "one string": lambda x, y, p: d.Dispatch("g", Void, alternatives=[d.Alternative("a", print, "avx2")]),
    "or None": lambda x, y, p: d.Dispatch("g", Void, alternatives=[d.Alternative("a", print, None)]),
    "alternatives must be a seq": lambda x, y, p: d.Dispatch("g", Void, alternatives=d.Alternative("a", id)),
    "a is called with 0 arg": lambda x, y, p: d.Dispatch("g", Void, alternatives=[d.Alternative("a", id)]),
    "step is called with 1 argument:": lambda x, y, p: d.loop(2, lambda i, s: s),
    "step must be a Python function": lambda x, y, p: d.loop(2, x),
    "parts of a concat must be a sequence": lambda x, y, p: d.concat(x),
    "picks of a shuffle must be a sequence": lambda x, y, p: d.shuffle(d.splat(x, 2), 0, 1),
    "values of a vector must be a sequence": lambda x, y, p: d.VecImm(1, 8),
    "a constant must be a Python integer, not None": lambda x, y, p: d.makeVar("t", 8, None),
    "a width must be a Python integer": lambda x, y, p: d.extract(x, 0, None),
    "must be a Python integer, not array": lambda x, y, p: x + np.arange(2),
    "at most 1024 lanes": lambda x, y, p: d.loadVec(d.cast(p, 8), 70000),
    "so not Vec\\(2, 131072\\)": lambda x, y, p: d.zext(d.splat(x, 2), 2**17),
    "doc must be a string": lambda x, y, p: Function("g", Void, doc=None),
    "as an argument's name": lambda x, y, p: Int(64, name=1),
    "65 bits does not fit in 64": lambda x, y, p: Buffer(64, 2**64),
    "a Function that has a body": lambda x, y, p: interpret(Function("g", Void)),
    "which leads back to h": recursion_through_another,
    "TypeError: unsupported operand": python_error_in_an_alternative,
    "whole bytes, not IntPtr": pointer_to_parts_of_bytes,
    "addresses whole bytes": table_of_parts_of_bytes,
    "was put before": one_label_in_two_loops,
    "a body of g calls g": recursion_in_an_alternative,
    "cannot call itself": recursion,
    "or in a loop of f": escapes_a_loop,
    "not made on every path": not_on_every_path,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_reported_at_the_users_line(message):
    x, y, p, mistake = Int(64), Int(32), IntPtr(64), MISTAKES[message]
    with pytest.raises(TraceError, match=message) as caught, Function("f", Void, x, y, p):
        mistake(x, y, p)
    line = int(re.match(re.escape(__file__) + r":(\d+): ", str(caught.value))[1])
    first = mistake.__code__.co_firstlineno
    assert first <= line <= first + (0 if mistake.__name__ == "<lambda>" else 3)


@pytest.mark.parametrize(
    ("args", "features", "message"),
    [
        ([Buffer(64)], (), "g takes 2 arguments, not 1"),
        ([5, [1, 2]], (), "operand1 of g must be a Buffer"),
        ([Buffer(64), [1, 2, 3]], (), "has 2 lanes, not 3"),
        ([Buffer(64), [1, 2.0]], (), "must be a Python integer"),
        ([Buffer(64), [1, 2]], "avx2", "features must be a sequence"),
    ],
)
def test_the_interpreter_checks_its_arguments(args, features, message):
    with Function("g", Void, IntPtr(64), d.Vec(2, 8), private=True) as g:
        ret(Void)
    with pytest.raises(TraceError, match=message):
        interpret(g, *args, features=features)


def test_numpy_integers_stand_for_pythons():
    bits = np.int64(64)
    with Function("f", Int(64), x := Int(64)) as f:
        pair = d.bitcast(d.loadVec(d.makeVar("t", np.int64(32), np.arange(4) - 1), 4), bits)
        ret(d.lane(pair + d.VecImm(np.array([-1, 0]), bits), 0) + x)
    assert interpret(f, np.int64(3)) == 2**32 + 1
    assert d.load(d.makeVar("single", 8, np.array(5))).constant == 5


def test_a_private_name_may_be_llvms():
    with Library("named") as library:
        with Function("llvm", Int(64), x := Int(64), private=True, inline=False) as helper:
            ret(x + 1)
        with Function("f", Int(64), x):
            ret(d.call(helper, x))
    assert paths.DISPATCH.runner(library).run([("f", [1])]) == [2]


def test_words_need_a_function():
    with pytest.raises(TraceError, match="inside `with Function"):
        Imm(1) + Imm(2)


def test_a_name_is_defined_once():
    with Library("twice"):
        with Function("twice_f", Void):
            pass
        with pytest.raises(TraceError, match="already defines twice_f"), Function("twice_f", Void):
            pass


def test_threads_trace_independently():
    both_inside, results = threading.Barrier(2), {}

    def trace(k):
        x = Int(64)
        with Library(f"lib{k}") as library, Function("f", Int(64), x):
            both_inside.wait()
            y = x * k
            both_inside.wait()
            ret(y)
        results[k] = interpret(library.functions["f"], 7)

    threads = [threading.Thread(target=trace, args=(k,)) for k in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {2: 14, 3: 21}


@pytest.mark.parametrize(
    ("buffer", "message"),
    [
        (Buffer(64, 10), "outside its assumed range"),
        (Buffer(32, 1), "lie outside"),
        (Buffer(64), "never written"),
    ],
)
def test_the_interpreter_checks_promises_and_memory(buffer, message):
    p = IntPtr(64)
    with Function("f", Int(64), p) as f:
        ret(d.assume(d.load(p), below=10))
    assert interpret(f, Buffer(64, 9)) == 9
    with pytest.raises(CheckError, match=message):
        interpret(f, buffer)
