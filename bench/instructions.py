"""Count the instructions that a branch-free AArch64 or RISC-V function runs, from its archive."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from bench.building import Unavailable

# The relocations of calls and tail calls: JUMP26 and CALL26; CALL and CALL_PLT.
_CALLS = {"EM_AARCH64": (282, 283), "EM_RISCV": (18, 19)}


@dataclass(frozen=True)
class _Function:
    elf: ELFFile
    name: str
    section: int
    start: int
    size: int
    is_global: bool


def count(archive: bytes, symbol: str) -> int:
    """The instructions of a function, with those of a callee once for each call of it."""
    functions = [function for member in _members(archive) for function in _functions(member)]
    return _count(_global(symbol, functions), functions)


def _count(function: _Function, functions: list[_Function]) -> int:
    code = function.elf.get_section(function.section).data()[function.start : function.start + function.size]
    branches = list(_aarch64(code) if function.elf["e_machine"] == "EM_AARCH64" else _riscv(code))
    if any(branches):
        raise Unavailable(f"{function.name} branches or loops, so a static count is not what it runs")
    return len(branches) + sum(_count(callee, functions) for callee in _callees(function, functions))


def _aarch64(code: bytes) -> Iterator[bool]:
    """For each instruction, whether it is a conditional branch: b.cond, or cbz, cbnz, tbz or tbnz."""
    for top_byte in code[3::4]:
        yield top_byte == 0x54 or top_byte & 0x7C == 0x34


def _riscv(code: bytes) -> Iterator[bool]:
    """The same, for the BRANCH opcode and for c.beqz and c.bnez."""
    at = 0
    while at < len(code):
        compressed = code[at] & 3 != 3
        yield code[at] & 3 == 1 and code[at + 1] >= 0xC0 if compressed else code[at] & 0x7F == 0x63
        at += 2 if compressed else 4


def _callees(caller: _Function, functions: list[_Function]) -> Iterator[_Function]:
    for table in caller.elf.iter_sections():
        if not isinstance(table, RelocationSection) or table["sh_info"] != caller.section:
            continue
        for call in table.iter_relocations():
            inside = caller.start <= call["r_offset"] < caller.start + caller.size
            if not inside or call["r_info_type"] not in _CALLS[caller.elf["e_machine"]]:
                continue
            target = _symbols(caller.elf).get_symbol(call["r_info_sym"])
            place = (caller.elf, target["st_shndx"], target["st_value"] + call["r_addend"])
            here = [
                function
                for function in functions
                if (function.elf, function.section, function.start) == place
            ]
            yield here[0] if here else _global(target.name, functions)


def _global(name: str, functions: list[_Function]) -> _Function:
    for function in functions:
        if function.is_global and function.name == name:
            return function
    raise Unavailable(f"the archive has no function {name}")


def _symbols(elf: ELFFile) -> SymbolTableSection:
    table = elf.get_section_by_name(".symtab")
    assert isinstance(table, SymbolTableSection)
    return table


def _functions(member: bytes) -> Iterator[_Function]:
    elf = ELFFile(io.BytesIO(member))
    for symbol in _symbols(elf).iter_symbols():
        if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF":
            is_global = symbol["st_info"]["bind"] != "STB_LOCAL"
            yield _Function(
                elf, symbol.name, symbol["st_shndx"], symbol["st_value"], symbol["st_size"], is_global
            )


def _members(archive: bytes) -> Iterator[bytes]:
    """The ELF members of an `ar` file: each follows a 60-byte header and is padded to an even length."""
    at = len(b"!<arch>\n")
    while at < len(archive):
        size = int(archive[at + 48 : at + 58])
        member = archive[at + 60 : at + 60 + size]
        if member.startswith(b"\x7fELF"):
            yield member
        at += 60 + size + size % 2
