"""A call to the caller's own code, of which the audit knows only the declaration and the ABI."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mcldsl.verify.audit.memory import Memory
from mcldsl.verify.audit.report import Argument, Reason
from mcldsl.verify.audit.state import State
from mcldsl.verify.audit.steps import Machine, cells_of
from mcldsl.verify.audit.values import FAR, Span


def clobbered(machine: Machine) -> int:
    """The cells that a C function need not restore."""
    return machine.cells & ~cells_of(*machine.saved, machine.stack_pointer)


def call_back(
    machine: Machine, memory: Memory, state: State, arguments: Sequence[Argument], stack: int
) -> set[Reason]:
    """Leaves secrets wherever the callback may write, and says what is wrong with its arguments."""
    faults: set[Reason] = set()
    written: list[Span] = []
    for register, argument in zip(machine.arguments, arguments, strict=False):
        if state.secret & register.cells:
            if argument.pointer or argument.public:
                faults.add(Reason.ADDRESS if argument.pointer else Reason.PUBLIC_ARGUMENT)
        elif argument.pointer:
            spans = list(_reach(machine, state, state.facts.spans(state.read(register)), argument))
            if memory.read(state, spans) and argument.public:
                faults.add(Reason.PUBLIC_ARGUMENT)
            written += [] if argument.const else spans
    memory.write(state, written, True)
    state.forget_below(stack)
    state.secret |= clobbered(machine)
    state.known &= ~clobbered(machine)
    return faults


def _reach(machine: Machine, state: State, starts: list[Span], argument: Argument) -> Iterator[Span]:
    size = FAR if argument.size is None else argument.size
    if argument.length is not None:
        register = machine.arguments[argument.length]
        length = None if state.secret & register.cells else state.read(register)
        bounded = length is not None and not length.is_pointer and state.facts.lower(length) >= 0
        size *= max(state.facts.upper(length), 1) if length is not None and bounded else FAR
    for region, lo, hi in starts:
        yield Span(region, lo, min(hi + size - 1, FAR))
