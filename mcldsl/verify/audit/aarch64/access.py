"""Translates loads and stores."""

import re

from mcldsl.verify.audit.aarch64.operands import ELEMENT_BYTES, TEMPORARY, Operand, modified, parse, split
from mcldsl.verify.audit.aarch64.tables import Access
from mcldsl.verify.audit.steps import Address, Expr, Flow, Load, Step, Store, UnknownInstructionError
from mcldsl.verify.audit.values import Linear

_ZERO = Flow(0, TEMPORARY.cells, dest=TEMPORARY, value=0)
_ARRANGEMENT = re.compile(r"\.\d*([bhsd])")


def translate(mnemonic: str, rule: Access, text: str, linked: Linear | None) -> tuple[Step, ...]:
    parts = split(text)
    at = next((index for index, part in enumerate(parts) if part[0] == "["), None)
    if at is None:
        raise UnknownInstructionError
    data = [parse(part) for part in parts[:at]]
    address = parse_address(parts[at], linked)
    if rule.mixes or data[0].kind == "e":
        size = data[0].size
        if mnemonic.endswith("r"):  # one element for each register
            size = sum(ELEMENT_BYTES[letter] for letter in _ARRANGEMENT.findall(parts[0]))
        steps = _mixed(rule, data[0], address, size)
    else:
        steps = _lanewise(rule, data, address)
    if parts[at].endswith("!"):
        steps.append(_advance(address, Operand("i", value=address.offset)))
    elif at + 1 < len(parts):
        steps.append(_advance(address, parse(parts[at + 1])))
    return tuple(steps)


def parse_address(text: str, linked: Linear | None) -> Address:
    base, *rest = (parse(part) for part in text.strip("[]!").split(", "))
    address = Address(base.cells, base.lanes[0], 0, linked)
    if rest and rest[0].kind == "i" and isinstance(rest[0].value, int):
        address.offset = rest[0].value
    elif rest:
        address.cells |= rest[0].cells
        address.index = modified(rest[0].value, rest[1]) if len(rest) > 1 else rest[0].value
    return address


def _lanewise(rule: Access, data: list[Operand], address: Address) -> list[Step]:
    width = rule.width or data[0].size // len(data[0].lanes)
    if rule.loads:
        lanes = tuple(lane for operand in data for lane in operand.lanes)
        zeroes = sum({operand.writes & ~operand.cells for operand in data if operand.kind == "v"})
        return [Load(address, lanes, width, rule.signed, zeroes)]
    lanes = tuple(
        lane for operand in data for lane in ((TEMPORARY,) if operand.kind == "z" else operand.lanes)
    )
    store = Store(address, lanes, width)
    return [_ZERO, store] if any(operand.kind == "z" for operand in data) else [store]


def _mixed(rule: Access, data: Operand, address: Address, size: int) -> list[Step]:
    if rule.loads:
        keeps = data.writes if data.kind == "e" and data.size < 8 * len(data.lanes) else 0
        return [Load(address, (TEMPORARY,), size), Flow(TEMPORARY.cells, data.writes, keeps)]
    return [Flow(data.cells, TEMPORARY.cells), Store(address, (TEMPORARY,), size)]


def _advance(address: Address, step: Operand) -> Flow:
    base = address.base
    assert base is not None
    value: Expr = "add", base, step.value
    return Flow(base.cells | step.cells, base.cells, dest=base, value=value)
