"""Callbacks and declassified values excuse what they declare, and nothing else."""

from dataclasses import replace

import pytest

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
    declassify,
    load,
    loadN,
    ret,
    store,
    when,
)
from mcldsl.toolchain.build import build
from mcldsl.verify.audit import Argument, Entry, Param, audit
from mcldsl.verify.gate import audit_library
from tests.support import paths
from tests.support.audit import TARGETS, assemble, function
from tests.support.runners import Interpreter

every_target = pytest.mark.parametrize("target", TARGETS)


def reasons(report):
    return {finding.reason.name for finding in report.findings}


def built_from(target, body):
    with Library("trust") as library:
        draw = Callback("source", Size(name="n"), IntPtr(8, count="n", name="out"))
        z, x = IntPtr(64), Int(64)
        with Function("f", Void, draw, z, x):
            body(draw, z, x)
    return build(library, target=target)


def branch_on(value, z):
    with when(value == 0):
        store(1, z)


def on_declassified(draw, z, x):
    branch_on(declassify(x & 1, "parity"), z)


def on_the_original_too(draw, z, x):
    branch_on(declassify(x, "copy"), z)
    branch_on(x, z)


def on_a_mixture(draw, z, x):
    branch_on(declassify(x & 1, "parity") + load(z), z)


def drawn(draw, z, x):
    buffer = alloca(8, 8)
    call(draw, 8, buffer)
    store(loadN(buffer, 8), z)


def on_a_byte_drawn(draw, z, x):
    buffer = alloca(8, 16)
    store(0, buffer)
    call(draw, 1, buffer)
    branch_on(load(buffer), z)


def with_a_secret_length(draw, z, x):
    call(draw, x & 7, alloca(8, 8))


@every_target
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (on_declassified, set()),
        (on_the_original_too, {"BRANCH"}),
        (on_a_mixture, {"BRANCH"}),
        (drawn, set()),
        (on_a_byte_drawn, {"BRANCH"}),
        (with_a_secret_length, {"PUBLIC_ARGUMENT"}),
    ],
)
def test_verdicts(target, body, expected):
    built = built_from(target, body)
    assert reasons(audit_library(built.manifest.interface, [built.object])) == expected


@every_target
@pytest.mark.parametrize("names", [(), ("other",)])
def test_the_manifest_must_name_what_is_declassified(target, names):
    built = built_from(target, on_declassified)
    interface = built.manifest.interface
    assert interface.functions[0].declassified == ("parity",)
    assert "Reveals:  parity" in built.files["trust.h"].decode()
    silent = replace(interface, functions=(replace(interface.functions[0], declassified=names),))
    assert reasons(audit_library(silent, [built.object])) == {"DECLASSIFIED"}


@every_target
def test_the_manifest_must_declare_the_callback(target):
    built = built_from(target, drawn)
    assert reasons(audit_library(replace(built.manifest.interface, callbacks=()), [built.object])) == {
        "INDIRECT"
    }


def test_a_callee_s_names_count_for_its_callers_and_wide_values_pass_unchanged():
    with Library("wide") as library:
        x = IntPtr(8)
        with Function("helper", Int(1), x, private=True, inline=False) as helper:
            ret(declassify(loadN(x, 9), "nine_bytes") == 2**71 + 5)
        z = IntPtr(64)
        with Function("f", Void, z, x), when(call(helper, x)):
            store(7, z)
    built = paths.DISPATCH.build(library)
    assert built.manifest.interface.functions[0].declassified == ("nine_bytes",)
    for runner in (Interpreter(library), paths.DISPATCH.runner_of(built)):
        calls = [("f", [bytearray(8), bytearray(n.to_bytes(9, "little"))]) for n in (2**71 + 5, 5)]
        runner.run(calls)
        assert [args[0][0] for _, args in calls] == [7, 0]


# f(callback, other pointer, public number), where the callback fills the 8 bytes at its one argument
FRAME = "push rbx; sub rsp, 32; mov rax, rdi; mov rdi, rsp; {}; 1: add rsp, 32; pop rbx; ret"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("call rax", set()),
        ("mov [rsp+16], rax; call qword ptr [rsp+16]", set()),
        ("call rsi", {"INDIRECT"}),
        ("call rdx", {"INDIRECT"}),
        ("add rax, 4; call rax", {"INDIRECT"}),
        ("call qword ptr [rax]", {"INDIRECT"}),
        ("mov [rsp], rax; call rax; mov rdi, rsp; call qword ptr [rsp]", {"INDIRECT"}),
        ("call rax; mov rdi, rsp; call rax", {"INDIRECT"}),
        ("mov rdi, [rsi]; call rax", {"ADDRESS"}),
        ("mov rbx, rdx; call rax; test rbx, rbx; jz 1f; nop", set()),
        ("call rax; test rdx, rdx; jz 1f; nop", {"BRANCH"}),
        ("test rdx, rdx; call rax; jz 1f; nop", {"BRANCH"}),
        ("mov [rsp+8], rdx; call rax; cmp byte ptr [rsp+8], 0; jz 1f; nop", set()),
        ("mov [rsp+7], rdx; call rax; cmp byte ptr [rsp+7], 0; jz 1f; nop", {"BRANCH"}),
    ],
)
def test_what_a_callback_may_change(body, expected):
    callback = Param(True, False, (Argument(True, False, size=8),))
    entry = Entry("f", (callback, Param(True, False), Param(False, True)))
    assert reasons(audit([assemble(function(FRAME.format(body)), "x86_64")], [entry])) == expected
