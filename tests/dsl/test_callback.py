"""Callback arguments: their declarations, their calls on every target, and their misuse."""

import subprocess

import pytest

import mcldsl
from mcldsl.dsl import (
    Callback,
    Function,
    Int,
    IntPtr,
    Library,
    Size,
    Void,
    alloca,
    call,
    getelementptr,
    load,
    loadN,
    loop,
    makeVar,
    ret,
    zext,
)
from mcldsl.errors import InputError, TraceError
from tests.support import paths
from tests.support.needs import tool
from tests.support.runners import READ_TAPE, Interpreter, bytes_read, tape


def context():
    return IntPtr(8, ctype="void", name="ctx")


def source(ctype="source"):
    return Callback(ctype, context(), Size(name="n"), IntPtr(8, count="n", name="out"), doc="Fills */ out.")


def summing_library():
    with Library("sums") as library:
        draw, ctx, count = source(), context(), Size()
        with Function("sum", Int(64), draw, ctx, count):
            buffer = alloca(8, 3)

            def step(_, total):
                call(draw, ctx, 3, buffer)
                return total + zext(loadN(buffer, 3), 64)

            ret(loop(count, step, count))
    return library


@pytest.mark.parametrize("path", [None, paths.DISPATCH, *paths.FOREIGN, paths.WITH_LLC[0]], ids=str)
def test_a_callback_fills_a_buffer_on_each_pass(path):
    runner = path.runner(summing_library()) if path else Interpreter(summing_library())
    given = tape(bytes.fromhex("010203 ffffff 000080 aaaaaa"))
    assert runner.run([("sum", [READ_TAPE, given, 3])]) == [3 + 0x030201 + 0xFFFFFF + 0x800000]
    assert bytes_read(given) == 9


def test_c_cpp_and_cffi_know_the_type(tmp_path):
    mcldsl.write(summing_library(), tmp_path)
    header = (tmp_path / "sums.h").read_text()
    assert "typedef void source(void *ctx, size_t n, uint8_t *out);" in header
    assert "uint64_t sum(source *draw, void *ctx, size_t count);" in header
    for compiler, language in (("gcc", "c"), ("g++", "c++")):
        flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", f"-x{language}"]
        subprocess.run([tool(compiler), *flags, tmp_path / "sums.h"], check=True)
    lib = mcldsl.load(tmp_path)
    ones = lib.ffi.callback("source", lambda _, n, out: lib.ffi.memmove(out, b"\1\0\0", n))
    assert lib.sum(ones, lib.ffi.NULL, 5) == 10


def test_a_macro_may_have_the_name_of_a_length(tmp_path):
    library = summing_library()
    library.define("n", 4)
    mcldsl.write(library, tmp_path)
    assert "typedef void source(void *ctx, size_t n_, uint8_t *out);" in (tmp_path / "sums.h").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (lambda: [Int(32, name="x")], "64-bit integers"),
        (lambda: [5], "64-bit integers"),
        (lambda: [source()], "64-bit integers"),
        (lambda: [Size()], "a name of its own"),
        (lambda: [Size(name="n"), Size(name="n")], "a name of its own"),
        (lambda: [Size(name=f"n{i}") for i in range(7)], "at most 6"),
        (lambda: [Int(64, name="n"), IntPtr(8, count="n", name="out")], "no Size"),
        (lambda: [IntPtr(8, public=True, name="out")], "only if it is const"),
    ],
)
def test_a_bad_signature_is_refused(args, message):
    with pytest.raises(TraceError, match=message):
        Callback("handler", *args())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda draw, ctx: load(draw), "can only be called"),
        (lambda draw, ctx: getelementptr(draw, 1), "can only be called"),
        (lambda draw, ctx: call(draw, draw, 1, ctx), "can only be called"),
        (lambda draw, ctx: call(draw, ctx, 1), "takes 3 arguments"),
        (lambda draw, ctx: call(draw, ctx, 1, alloca(16)), "width mismatch"),
        (lambda draw, ctx: call(draw, ctx, 1, makeVar("table", 8, 0)), "is constant"),
        (lambda draw, ctx: call(ctx), "expected a Function"),
        (lambda draw, ctx: call(summing_library().functions["sum"], draw, ctx, 1), "only C can call it"),
    ],
)
def test_misuse_is_refused_at_the_users_line(body, message):
    draw, ctx = source(), context()
    with (
        pytest.raises(TraceError, match=rf"test_callback.py:\d+: .*{message}"),
        Function("f", Void, draw, ctx),
    ):
        body(draw, ctx)


@pytest.mark.parametrize("other", [lambda: source("first"), lambda: Callback("source", Size(name="n"))])
def test_a_type_name_has_one_meaning(other, tmp_path):
    with Library("clash") as library:
        for name, callback in (("first", source()), ("second", other())):
            with Function(name, Void, callback):
                pass
    with pytest.raises(InputError, match="already defines"):
        mcldsl.write(library, tmp_path)
