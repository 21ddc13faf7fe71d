"""The members of an archive as the linker will join them: sections, functions and relocations."""

from __future__ import annotations

import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from mcldsl.errors import InputError
from mcldsl.verify.audit.report import UnsupportedObjectError
from mcldsl.verify.audit.values import Region

# pyelftools takes tens of microseconds for each entry of these two tables, which can have many thousands.
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_STT_FUNC, _STT_GNU_IFUNC, _STB_LOCAL = 2, 10, 0
_SHN_LORESERVE = 0xFF00
_COVERED = "it covers 64-bit little-endian relocatable ELF for x86-64, AArch64 and RISC-V"


@dataclass(eq=False)
class Section:
    data: bytes
    executable: bool
    region: Region
    relocations: list[Relocation] = field(default_factory=list)
    functions: dict[int, FunctionSymbol] = field(default_factory=dict)


class Place(NamedTuple):
    section: Section
    offset: int


class Relocation(NamedTuple):
    """`target` is None for a symbol that the archive does not define."""

    offset: int
    type: int
    target: Place | None
    addend: int


class FunctionSymbol(NamedTuple):
    name: str
    section: Section
    start: int
    size: int


class _Symbol(NamedTuple):
    name: str
    place: Place | None
    is_local: bool


class Image:
    """`machine` is the ELF name of the architecture."""

    def __init__(self, objects: Sequence[bytes]) -> None:
        if not objects:
            raise InputError("there is no object to audit")
        self.machine = ""
        self._globals: dict[str, Place] = {}
        try:
            members = [self._read(data) for data in objects]
            for symbols, tables in members:
                places = [s.place if s.is_local else self._globals.get(s.name) for s in symbols]
                for section, table in tables:
                    for offset, kind, index, addend in _RELOCATION.iter_unpack(table):
                        section.relocations.append(Relocation(offset, kind, places[index], addend))
                    section.relocations.sort(key=lambda relocation: relocation.offset)
                    section.region.data = None  # the linker will change it
        except (ELFError, struct.error, LookupError, ValueError, OverflowError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"an object to audit is damaged: {error}") from error

    def function(self, name: str) -> FunctionSymbol:
        place = self._globals.get(name)
        if place is None or place.offset not in place.section.functions:
            raise InputError(f"the objects to audit export no function {name!r}")
        return place.section.functions[place.offset]

    def _read(self, data: bytes) -> tuple[list[_Symbol], list[tuple[Section, bytes]]]:
        headers = self._section_headers(data)

        def content(header: Any) -> bytes:
            size = 0 if header.sh_type == "SHT_NOBITS" else header.sh_size
            if header.sh_offset + size > len(data):
                raise ValueError("a section runs past its end")
            return data[header.sh_offset : header.sh_offset + size]

        sections: dict[int, Section] = {}
        for index, header in enumerate(headers):
            if header.sh_flags & SH_FLAGS.SHF_ALLOC:
                fixed = not header.sh_flags & SH_FLAGS.SHF_WRITE
                body = content(header)
                executable = fixed and bool(header.sh_flags & SH_FLAGS.SHF_EXECINSTR)
                sections[index] = Section(body, executable, Region(True, body if fixed else None))
        symbols, tables = [], []
        for header in headers:
            if header.sh_type == "SHT_SYMTAB":
                symbols = self._symbols(content(header), content(headers[header.sh_link]), sections)
            elif header.sh_type == "SHT_RELA" and header.sh_info in sections:
                tables.append((sections[header.sh_info], content(header)))
            elif header.sh_type in ("SHT_REL", "SHT_SYMTAB_SHNDX"):
                raise UnsupportedObjectError(f"the audit does not cover objects with {header.sh_type}")
        return symbols, tables

    def _section_headers(self, data: bytes) -> list[Any]:
        if not data.startswith(b"\x7fELF"):
            raise UnsupportedObjectError(f"the audit does not cover this object format: {_COVERED}")
        elf: Any = ELFFile(io.BytesIO(data))
        if elf.elfclass != 64 or not elf.little_endian or elf["e_type"] != "ET_REL":
            raise UnsupportedObjectError(f"the audit does not cover this kind of ELF file: {_COVERED}")
        machine = str(elf["e_machine"])
        if machine not in ("EM_X86_64", "EM_AARCH64", "EM_RISCV"):
            raise UnsupportedObjectError(f"the audit does not cover the architecture {machine}: {_COVERED}")
        if self.machine not in ("", machine):
            raise InputError(f"the objects to audit mix {self.machine} and {machine}")
        self.machine = machine
        offsets = (elf["e_shoff"] + index * elf["e_shentsize"] for index in range(elf.num_sections()))
        return [struct_parse(elf.structs.Elf_Shdr, elf.stream, at) for at in offsets]

    def _symbols(self, table: bytes, names: bytes, sections: dict[int, Section]) -> list[_Symbol]:
        symbols = []
        for name_at, info, _, index, value, size in _SYMBOL.iter_unpack(table):
            name = names[name_at : names.index(0, name_at)].decode(errors="replace")
            binding, kind = info >> 4, info & 15
            defined = index in sections and index < _SHN_LORESERVE and kind != _STT_GNU_IFUNC
            place = Place(sections[index], value) if defined else None
            symbols.append(_Symbol(name, place, binding == _STB_LOCAL))
            if place is None:
                continue
            if binding != _STB_LOCAL:
                if name in self._globals:
                    raise InputError(f"the objects to audit define {name!r} twice")
                self._globals[name] = place
            if kind == _STT_FUNC and place.section.executable:
                place.section.functions.setdefault(value, FunctionSymbol(name, place.section, value, size))
        return symbols
