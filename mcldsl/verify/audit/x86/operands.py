"""The cells of x86-64's registers, and its operands as capstone prints them."""

import re
from dataclasses import dataclass
from functools import lru_cache

from mcldsl.verify.audit.steps import Address, Expr, Reg, UnknownInstructionError, cell, cells_of
from mcldsl.verify.audit.values import Linear

# A general or a mask register has three cells: its first byte, its second, and the rest.
GENERAL = tuple(Reg(7 << 3 * number, 7 << 3 * number) for number in range(16))
RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI = GENERAL[:8]
LOW_BYTES = sum(1 << 3 * number for number in range(16))
FLAGS = {name: 1 << 48 + index for index, name in enumerate("CPZSO")}
ALL_FLAGS = sum(FLAGS.values())
TEMPORARY = cell(53)  # carries a memory operand between the steps of one instruction
MASKS = tuple(tuple(cell(54 + 3 * number + part) for part in range(3)) for number in range(8))
VECTORS = tuple(tuple(cell(78 + 8 * number + lane) for lane in range(8)) for number in range(32))
ALL_CELLS = (VECTORS[-1][-1].cells << 1) - 1


@dataclass(slots=True)
class Operand:
    """`kind` is r (general), h (ah to dh), v (vector), k (mask), m (memory) or i (immediate).

    `cells` are what reading it reads, and `value` what that gives. `size` is in bytes.
    """

    kind: str
    size: int = 0
    cells: int = 0
    value: Expr = 0
    lanes: tuple[Reg, ...] = ()
    address: Address | None = None
    vector_index: bool = False


def low_cells(cells: int, size: int) -> int:
    """Those of a general or a mask register's cells that hold its first bytes."""
    first = cells & -cells
    return first if size == 1 else 3 * first if size == 2 else cells


def sized(register: Reg, size: int) -> Reg:
    return Reg(low_cells(register.whole, size), register.whole, 8 * size)


def _registers() -> dict[str, Operand]:
    names = [(f"r{n}x", f"e{n}x", f"{n}x", f"{n}l") for n in "acdb"]
    names += [(f"r{n}", f"e{n}", n, f"{n}l") for n in ("sp", "bp", "si", "di")]
    names += [(f"r{n}", f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)]
    operands = {}
    for register, spellings in zip(GENERAL, names, strict=True):
        for name, size in zip(spellings, (8, 4, 2, 1), strict=True):
            part = sized(register, size)
            operands[name] = Operand("r", size, part.cells, part, (part,))
    for number, letter in enumerate("acdb"):
        operands[f"{letter}h"] = Operand("h", 1, 2 << 3 * number, ("range", 0, 255))
    for number, parts in enumerate(MASKS):
        operands[f"k{number}"] = Operand("k", 8, cells_of(*parts), lanes=parts)
    for number, lanes in enumerate(VECTORS):
        for letter, count in (("x", 2), ("y", 4), ("z", 8)):
            part_lanes = lanes[:count]
            operands[f"{letter}mm{number}"] = Operand(
                "v", 8 * count, cells_of(*part_lanes), lanes[0], part_lanes
            )
    return operands


REGISTERS = _registers()
_SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32, "zmmword": 64, None: 0}
_MEMORY = re.compile(
    r"(?:(\w+) ptr )?\[(?:([a-z]\w+)(?: \+ |(?= - |\])))?(?:([a-z]\w+)(?:\*(\d))?)?"
    r"(?: \+ )?( - |-)?(\d\w*)?\](?:\{1to\d+\})?"
)


@lru_cache(maxsize=1 << 14)
def parse(text: str, linked: Linear | None = None) -> Operand:
    if text in REGISTERS:
        return REGISTERS[text]
    match = _MEMORY.fullmatch(text)
    if match is None or match[1] not in _SIZES:
        try:
            return Operand("i", value=int(text, 0))
        except ValueError:
            raise UnknownInstructionError from None
    size, base_name, index_name, scale, minus, displacement = match.groups()
    offset = int(displacement or "0", 0) * (-1 if minus else 1)
    if base_name == "rip" and linked is not None:
        address, vector_index = Address(0, None, offset, linked), False
    else:
        address, vector_index = _address(base_name, index_name, int(scale or 1), offset)
    return Operand("m", _SIZES[size], TEMPORARY.cells, TEMPORARY, (TEMPORARY,), address, vector_index)


def _address(base_name: str | None, index_name: str | None, scale: int, offset: int) -> tuple[Address, bool]:
    address, vector_index = Address(0, None, offset), False
    for name, factor in ((base_name, 1), (index_name, scale)):
        if name is None:
            continue
        register = REGISTERS.get(name)
        if register is not None and register.kind == "v":
            address.index, vector_index = ("range", 0, (1 << 64) - 1), True
        elif register is None or register.kind != "r" or register.size != 8:
            raise UnknownInstructionError
        elif address.base is None and factor == 1:
            address.base = register.lanes[0]
        else:
            address.index = register.value if factor == 1 else ("mul", register.value, factor)
        address.cells |= register.cells
    return address, vector_index
