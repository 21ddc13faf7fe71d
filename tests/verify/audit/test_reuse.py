"""What the audit reuses to save time must neither hide a leak nor raise a false alarm."""

import gc

import pytest

from mcldsl.errors import InputError
from mcldsl.verify.audit import audit
from mcldsl.verify.audit.analysis import Run
from mcldsl.verify.audit.values import FRAME, Facts, Padding, Shape, Symbol
from tests.support.audit import assemble, entry, function, verdict

# Stores rsi at rdi, rdx times, 8 bytes apart.
FILL = function("1: mov [rdi], rsi; add rdi, 8; dec rdx; jnz 1b; ret", "g")
COPY = function("mov rax, [rsi]; mov [rdi], rax; ret", "g")
TEST = function("test rdi, rdi; jz 1f; nop; 1: ret", "g")
TEST_POINTEE = function("cmp qword ptr [rdi], 0; jz 1f; nop; 1: ret", "g")
CONSTANT = ".section .rodata\nconstant: .quad 5\n"


def check(expected, body, callee, letters):
    """The body finds its first two parameters in rbx and rbp, and has 64 bytes at rsp."""
    code = f"push rbx; push rbp; sub rsp, 72; mov rbx, rdi; mov rbp, rsi; {body}; "
    source = function(code + "9: add rsp, 72; pop rbp; pop rbx; ret") + callee + CONSTANT
    found, details = verdict(assemble(source, "x86_64"), "f", letters)
    assert found == expected, details


def branch_on(offset):
    return f"cmp qword ptr [rsp + {offset}], 0; jz 9f; nop"


@pytest.mark.parametrize("first", ["mov edx, 2", "mov edx, ebp; and edx, 3; inc edx", "mov edx, 6"])
@pytest.mark.parametrize(("count", "expected"), [(1, "clean"), (3, "clean"), (4, "BRANCH"), (6, "BRANCH")])
def test_a_second_call_writes_as_far_as_its_own_count(first, count, expected):
    fill = "mov rdi, rsp; mov rsi, rbx; call g"
    check(
        expected,
        f"{first}; {fill}; mov [rsp + 24], rbp; mov edx, {count}; {fill}; {branch_on(24)}",
        FILL,
        "sp",
    )


@pytest.mark.parametrize(
    ("callee", "letters"), [(TEST, "ps"), (TEST_POINTEE, "PS")], ids=["value", "pointee"]
)
@pytest.mark.parametrize(("second", "expected"), [("rbx", "clean"), ("rbp", "BRANCH")])
def test_a_call_with_public_data_does_not_clear_one_with_a_secret(callee, letters, second, expected):
    check(expected, f"mov rdi, rbx; call g; mov rdi, {second}; call g", callee, letters)


@pytest.mark.parametrize(("source", "expected"), [("[rip + constant]", "clean"), ("[rbx]", "BRANCH")])
def test_a_copy_of_a_constant_is_public(source, expected):
    check(expected, f"mov rdi, rsp; lea rsi, {source}; call g; {branch_on(0)}", COPY, "S")


@pytest.mark.parametrize(("stride", "expected"), [(8, "clean"), (16, "clean"), (24, "BRANCH")])
def test_a_loop_may_have_another_stride_the_next_time(stride, expected):
    spread = function("mov eax, 3; 1: mov [rdi], rsi; add rdi, rdx; dec eax; jnz 1b; ret", "g")
    call = "mov rdi, rsp; mov rsi, rbx; call g"
    body = f"mov [rsp + 48], rbp; mov edx, 8; {call}; mov edx, {stride}; {call}; {branch_on(48)}"
    check(expected, body, spread, "sp")


@pytest.mark.parametrize(("second", "expected"), [("rbp", "clean"), ("rbx", "BRANCH")])
def test_stack_arguments_that_show_one_by_one(monkeypatch, second, expected):
    """Until g is known to read them they count as secret, which is no reason to analyse h for secrets."""
    runs, summarise = [], Run.summarise
    monkeypatch.setattr(
        Run, "summarise", lambda *args: runs.append(args[1].function.name) or summarise(*args)
    )
    callees = function(
        "push rax; mov rdi, [rsp + 16]; call h; mov rdi, [rsp + 24]; call h; pop rax; ret", "g"
    )
    callees += function("test rdi, rdi; jz 1f; nop; 1: ret", "h")
    check(expected, f"mov [rsp], rbp; mov [rsp + 8], {second}; call g", callees, "sp")
    assert expected != "clean" or runs.count("h") == 1


def test_remembered_bounds_follow_their_symbols():
    facts, index = Facts(), Symbol(Shape(0, 3))
    assert facts.bounds(index.value.shifted(5)) == (5, 8)
    with facts.supposing(index, 9) as wider:
        assert wider.upper(index.value) == 9
    assert facts.upper(index.value) == 3

    padding = Padding(FRAME.value, 64)
    aligned = FRAME.value.plus(padding.value, -1)
    assert facts.spans(aligned) == [(FRAME, -63, 0)]
    padding.realigns_stack = True
    assert facts.spans(aligned) == [(FRAME, 0, 0)]


@pytest.mark.parametrize("enabled", [False, True])
def test_the_garbage_collector_is_left_as_it_was(enabled):
    obj = assemble(function("ret"), "x86_64")
    (gc.enable if enabled else gc.disable)()
    try:
        audit([obj], [entry("f", "")])
        with pytest.raises(InputError):
            audit([obj], [entry("g", "")])
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
