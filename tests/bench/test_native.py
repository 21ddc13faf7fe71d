"""The native loops, their answer checks and the instruction counter, on small programs with known results."""

import subprocess

import pytest

from bench import building, instructions, native
from tests.support.needs import tool

P = 2**61 - 1
SOURCE = """
#include <stdint.h>
#define P ((1ull << 61) - 1)
#define OP(name, value) void name(uint64_t *z, uint64_t *x, uint64_t *y) { *z = value; }
OP(good, (*x + *y) % P)
OP(unreduced, (*x + *y) % P + P)
OP(wrong, (*x + *y + 1) % P)
OP(wrong_in_place, (*z = *y, (*x + *z) % P))
"""


@pytest.fixture(scope="module")
def adders(tmp_path_factory):
    tool("cc")
    folder = tmp_path_factory.mktemp("bench")
    (folder / "adders.c").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "OUTPUT", folder)
        library = building.shared_object("adders", [folder / "adders.c"])
        yield native.open_library(library, "void good(), unreduced(), wrong(), wrong_in_place();")


@pytest.mark.parametrize("loop", ["throughput", "latency", "shuffled"])
@pytest.mark.parametrize("name", ["good", "unreduced", "wrong", "wrong_in_place"])
def test_each_loop_passes_only_right_answers(adders, loop, name):
    codec = native.limb_codec(P, montgomery=True)
    operation = native.Operation(name, "add", getattr(adders, name), codec)
    contender = native.contender(operation, loop, native.random_operands(P, "add"))
    contender.run(1001)
    assert contender.check() == (name == "good" or (name == "wrong_in_place" and loop != "latency"))


def function(name, body, *, local=False):
    scope = "" if local else f".globl {name}\n"
    return (
        f'.section .text.{name},"ax"\n{scope}.type {name},@function\n{name}: {body}\n.size {name},.-{name}\n'
    )


@pytest.mark.parametrize(
    ("flags", "call", "call_length", "branches"),
    [
        (["-triple=aarch64"], "bl", 1, ["b.ne 1b", "cbz x0, 1b", "tbnz x0, 40, 1b"]),
        (["-triple=riscv64", "-mattr=+c"], "call", 2, ["bltu a0, a1, 1b", "c.bnez a0, 1b"]),
    ],
    ids=["aarch64", "riscv64"],
)
def test_instructions_are_counted_through_calls_and_never_through_loops(
    tmp_path, flags, call, call_length, branches
):
    members = {
        "a.o": function("near", "nop; nop; ret", local=True)
        + function("top", f"{call} near; {call} near; {call} far; ret"),
        "b.o": function("far", "nop; ret")
        + "".join(function(f"loop{i}", f"1: nop; {b}; ret") for i, b in enumerate(branches)),
    }
    for name, text in members.items():
        command = [tool("llvm-mc"), *flags, "-filetype=obj", "-o", name]
        subprocess.run(command, input=text, text=True, cwd=tmp_path, check=True)
    subprocess.run([tool("ar"), "rcS", "lib.a", *members], cwd=tmp_path, check=True)
    archive = (tmp_path / "lib.a").read_bytes()
    assert instructions.count(archive, "top") == 3 * call_length + 1 + 2 * 3 + 2
    for i in range(len(branches)):
        with pytest.raises(building.Unavailable, match="branches or loops"):
            instructions.count(archive, f"loop{i}")
    with pytest.raises(building.Unavailable, match="no function"):
        instructions.count(archive, "near")
