"""Translates the instructions on general registers."""

from collections.abc import Callable, Sequence
from functools import cache

from mcldsl.verify.audit.report import Reason
from mcldsl.verify.audit.steps import (
    INVERTED_CARRY,
    RESULT_ONLY,
    WITHOUT_CARRY,
    Address,
    Comparison,
    Expr,
    Flow,
    Guard,
    Load,
    Reg,
    Step,
    Store,
    UnknownInstructionError,
)
from mcldsl.verify.audit.x86.operands import (
    ALL_FLAGS,
    FLAGS,
    LOW_BYTES,
    RAX,
    RBP,
    RCX,
    RDI,
    RDX,
    REGISTERS,
    RSI,
    RSP,
    TEMPORARY,
    Operand,
    sized,
)
from mcldsl.verify.audit.x86.tables import CONDITIONS, IMPLICIT, SCALAR, SHIFTS, Implicit, Scalar

Steps = tuple[Step, ...]
Operands = Sequence[Operand]

RULES = SCALAR | {
    prefix + suffix: Scalar(first, reads=flags, value=f"{prefix} {condition}")
    for suffix, (flags, condition) in CONDITIONS.items()
    for prefix, first in (("set", "w"), ("cmov", "rw"))
}
_CARRY_UPWARDS = {"mov", "add", "sub", "inc", "dec", "neg", "not", "and", "or", "xor", "shl", "mul"}


@cache
def flag_cells(initials: str) -> int:
    return sum(FLAGS[initial] for initial in initials)


def translate(mnemonic: str, operands: Operands) -> Steps | None:
    """None if this is no scalar instruction."""
    special = _SPECIAL.get(mnemonic)
    if special is not None and (mnemonic != "imul" or len(operands) == 1):
        return special(mnemonic, operands)
    rule = RULES.get(mnemonic)
    if rule is None:
        return _implicit(IMPLICIT[mnemonic]) if mnemonic in IMPLICIT and not operands else None
    first, last = operands[0], operands[-1]
    if rule.value in ("mov", "zext", "sext"):
        if last.address is not None and first.kind == "r":
            return (Load(last.address, first.lanes, last.size, rule.value == "sext"),)
        if first.address is not None and last.kind == "r":
            return (Store(first.address, last.lanes, first.size),)
    if mnemonic.startswith("bt") and first.kind == "m" and last.kind != "i":
        raise UnknownInstructionError  # the bit's number is part of the address
    if mnemonic == "imul" and len(operands) == 3:
        rule = rule._replace(first="w")
    elif mnemonic in SHIFTS and not _moves_bits(operands):
        rule = rule._replace(writes="", spoils=rule.writes + rule.spoils)
    flow = _flow(rule, operands)
    if mnemonic in ("shlx", "shrx", "sarx"):  # only the count's low byte is read
        flow.reads = operands[1].cells | sized(last.lanes[0], 1).cells
    if first.kind == "r" and first.size == 4:
        if mnemonic == "and" and isinstance(last.value, int) and 0 <= last.value < 256:
            _mask_low_byte(flow, sized(first.lanes[0], 1), last.value)
        elif rule.value in _CARRY_UPWARDS:
            _spare_low_bytes(flow)
    return _with_memory(operands, flow, "r" in rule.first, "w" in rule.first)


def _spare_low_bytes(flow: Flow) -> Flow:
    """LLVM works on 8 or 16 public bits with 32-bit instructions, whatever is in the rest of the register."""
    flow.narrower = tuple(
        (flow.reads & ~(upper * LOW_BYTES), flow.writes & lower * LOW_BYTES)
        for lower, upper in ((1, 6), (3, 4))
    )
    return flow


def _mask_low_byte(flow: Flow, byte: Reg, mask: int) -> None:
    flow.reads, flow.value = byte.cells, ("and", byte, mask)
    flow.comparison = Comparison(flow.value, 0, 32)


def _moves_bits(operands: Operands) -> bool:
    count = operands[-1].value if len(operands) > 1 else 1
    return isinstance(count, int) and 0 < count < 8 * operands[0].size


def _with_memory(operands: Operands, flow: Flow, reads_first: bool, writes_first: bool) -> Steps:
    """The flow, after the load and before the store of a memory operand."""
    first = operands[0]
    if first.address is not None:
        load = (Load(first.address, first.lanes, first.size),) if reads_first else ()
        return (*load, flow, Store(first.address, first.lanes, first.size)) if writes_first else (*load, flow)
    for operand in operands:
        if operand.address is not None:
            return Load(operand.address, operand.lanes, operand.size), flow
    return (flow,)


def _flow(rule: Scalar, operands: Operands) -> Flow:
    first = operands[0]
    sources = operands if "r" in rule.first else operands[1:]
    spoiled = flag_cells(rule.spoils)
    flow = Flow(flag_cells(rule.reads), flag_cells(rule.writes) | spoiled, spoiled)
    if rule.cancels and first is operands[1] and first.kind != "m":
        value: Expr | None = 0 if rule.value else None
    else:
        for source in sources:
            flow.reads |= source.cells
        value = _value(rule.value, sources) if rule.value else None
        if value is not None and rule.writes:
            flow.comparison = _comparison(rule, sources, value, 8 * first.size)
    if "w" in rule.first:
        flow.writes |= first.cells
        if value is not None and first.kind != "h":
            flow.value = value
            flow.dest = first.lanes[0] if first.kind == "r" else _TEMPORARIES[first.size]
    return flow


_TEMPORARIES = {size: Reg(TEMPORARY.cells, TEMPORARY.whole, 8 * size) for size in (1, 2, 4, 8)}
_WITH_CONSTANT = {"inc": ("add", 1), "dec": ("sub", 1), "not": ("xor", -1), "neg": ("mul", -1)}


def _value(name: str, sources: Operands) -> Expr:
    if name.startswith("set"):
        return "range", 0, 1
    x = sources[0].value
    if name == "mov":
        return x
    if name in _WITH_CONSTANT:
        return _WITH_CONSTANT[name][0], x, _WITH_CONSTANT[name][1]
    if name in ("zext", "sext"):
        return name, x, 8 * sources[0].size
    if name == "count":
        return "range", 0, 64
    if name.startswith("cmov"):
        return "select", name[5:], sources[1].value, x
    return name, x, sources[1].value if len(sources) > 1 else 1


def _comparison(rule: Scalar, sources: Operands, value: Expr, bits: int) -> Comparison | None:
    x, y = sources[0].value, sources[-1].value
    if rule.value == "sub":
        return Comparison(x, y, bits)
    if rule.value in ("inc", "dec"):
        return Comparison(x, -1 if rule.value == "inc" else 1, bits, WITHOUT_CARRY)
    if rule.value == "add" and isinstance(y, int) and y % (1 << bits - 1):
        return Comparison(x, -y, bits, INVERTED_CARRY)
    if rule.value in ("and", "or", "xor"):
        return Comparison(x if sources[0] is sources[1] and sources[0].kind == "r" else value, 0, bits)
    return Comparison(value, 0, bits, RESULT_ONLY) if rule.value != "count" and "Z" in rule.writes else None


def _implicit(rule: Implicit) -> Steps:
    reads, writes = (
        sum(FLAGS.get(name) or REGISTERS[name].cells for name in names.split()) for names in rule[:2]
    )
    if not rule.value:
        return (Flow(reads, writes),) if writes else ()
    value = _value(rule.value, [REGISTERS[rule.reads]])
    return (Flow(reads, writes, dest=REGISTERS[rule.writes].lanes[0], value=value),)


def _assignment(dest: Reg, reads: int, value: Expr) -> Flow:
    return Flow(reads, dest.cells, dest=dest, value=value)


def _lea(mnemonic: str, operands: Operands) -> Steps:
    dest, address = operands[0].lanes[0], operands[1].address
    assert address is not None
    value: Expr = address.offset
    for part in (address.base, address.index):
        if part is not None:
            value = "add", part, value
    flow = _assignment(dest, address.cells, value)
    return (_spare_low_bytes(flow) if dest.bits == 32 else flow,)


_TOP = Address(RSP.cells, RSP)
_DOWN, _UP = (_assignment(RSP, RSP.cells, ("add", RSP, change)) for change in (-8, 8))
POP_RETURN_ADDRESS = (Load(_TOP, (TEMPORARY,), 8), _UP)


def fetch_target(operand: Operand) -> Steps:
    if operand.size != 8:
        raise UnknownInstructionError
    if operand.address is not None:
        return (Load(operand.address, (TEMPORARY,), 8),)
    return (Flow(operand.lanes[0].cells, TEMPORARY.cells, dest=TEMPORARY, value=operand.lanes[0]),)


def _push_or_pop(mnemonic: str, operands: Operands) -> Steps:
    (operand,) = operands
    if operand.size not in (0, 8) or operand.cells == RSP.cells:
        raise UnknownInstructionError
    if mnemonic == "pop":
        if operand.kind != "r":
            raise UnknownInstructionError
        return Load(_TOP, operand.lanes, 8), _UP
    if operand.kind == "r":
        return _DOWN, Store(_TOP, operand.lanes, 8)
    fetch = (
        Load(operand.address, (TEMPORARY,), 8)
        if operand.address
        else _assignment(TEMPORARY, 0, operand.value)
    )
    return fetch, _DOWN, Store(_TOP, (TEMPORARY,), 8)


def _leave(mnemonic: str, operands: Operands) -> Steps:
    return _assignment(RSP, RBP.cells, RBP), Load(_TOP, (RBP,), 8), _UP


def _exchange(mnemonic: str, operands: Operands) -> Steps:
    first, second = operands
    if second.kind != "r" or first.kind == "h":
        raise UnknownInstructionError
    other = second.lanes[0]
    restore = _assignment(other, TEMPORARY.cells, TEMPORARY)
    if first.address is not None:
        return (
            Load(first.address, first.lanes, first.size),
            Store(first.address, (other,), first.size),
            restore,
        )
    save = _assignment(TEMPORARY, first.cells, first.value)
    return save, _assignment(first.lanes[0], other.cells, other), restore


def _mulx(mnemonic: str, operands: Operands) -> Steps:
    high, low, source = operands
    reads = RDX.cells | source.cells
    flow = Flow(reads, high.cells | low.cells, dest=high.lanes[0], value=("mulhi", RDX, source.value))
    return _with_memory(operands, flow, False, False)


def _multiply_or_divide(mnemonic: str, operands: Operands) -> Steps:
    (source,) = operands
    low, high = sized(RAX, source.size), sized(RDX, source.size)
    pair = sized(RAX, 2).cells if source.size == 1 else low.cells | high.cells
    divides = mnemonic.endswith("div")
    flow = Flow(source.cells | (pair if divides else low.cells), pair | ALL_FLAGS, ALL_FLAGS)
    if mnemonic == "mul" and source.size > 1:
        flow.dest, flow.value = high, ("mulhi", low, source.value)
    if not divides:
        flow.keeps = flag_cells("PZS")
    steps = _with_memory(operands, flow, True, False)
    return (*steps[:-1], Guard(flow.reads, Reason.DIVISION), flow) if divides else steps


def _repeated(mnemonic: str, operands: Operands) -> Steps:
    """rep movs and rep stos, upwards as the ABI has it."""
    size = operands[0].size
    if operands[0].address != Address(RDI.cells, RDI):
        raise UnknownInstructionError
    steps: list[Step] = [Guard(RCX.cells, Reason.COUNT)]
    pointers, source = [RDI], sized(RAX, size)
    if "movs" in mnemonic:
        pointers, source = [RDI, RSI], TEMPORARY
        steps.append(Load(Address(RSI.cells, RSI), (source,), size, count=RCX))
    steps.append(Store(Address(RDI.cells, RDI), (source,), size, count=RCX))
    steps += [_assignment(p, p.cells | RCX.cells, ("add", p, ("mul", RCX, size))) for p in pointers]
    return (*steps, _assignment(RCX, 0, 0))


_SPECIAL: dict[str, Callable[[str, Operands], Steps]] = {
    "lea": _lea,
    "push": _push_or_pop,
    "pop": _push_or_pop,
    "leave": _leave,
    "xchg": _exchange,
    "mulx": _mulx,
    **dict.fromkeys(("mul", "imul", "div", "idiv"), _multiply_or_divide),
    **{f"rep {name}{size}": _repeated for name in ("movs", "stos") for size in "bwdq"},
}
