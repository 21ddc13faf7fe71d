"""The members of an archive as the linker will join them: sections, functions and relocations.

Four fixed records are all that this needs of ELF. Importing and running pyelftools for them took a sixth of
the audit's time on a typical library.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcldsl.errors import InputError
from mcldsl.verify.audit.report import UnsupportedObjectError
from mcldsl.verify.audit.values import Region

_FILE_HEADER = struct.Struct("<4xBB10xHH20xQ12xH2x")
_SECTION_HEADER = struct.Struct("<4xIQ8xQQII16x")
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")

_ELFCLASS64, _ELFDATA2LSB, _ET_REL = 2, 1, 1
_SHT_SYMTAB, _SHT_RELA, _SHT_NOBITS, _SHT_REL = 2, 4, 8, 9
_SHF_WRITE, _SHF_ALLOC, _SHF_EXECINSTR = 1, 2, 4
_STT_FUNC, _STT_GNU_IFUNC, _STB_LOCAL = 2, 10, 0
_ARCHITECTURES = {62: "x86_64", 183: "aarch64", 243: "riscv64"}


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


class _Header(NamedTuple):
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int

    def content(self, data: bytes) -> bytes:
        return b"" if self.type == _SHT_NOBITS else _part(data, self.offset, self.size)


class _Symbol(NamedTuple):
    name: str
    place: Place | None
    is_local: bool


class Image:
    def __init__(self, objects: Sequence[bytes]) -> None:
        if not objects:
            raise InputError("there is no object to audit")
        self.architecture = ""
        self._globals: dict[str, Place] = {}
        try:
            for symbols, tables in [self._read(data) for data in objects]:
                self._link(symbols, tables)
        except (struct.error, IndexError) as error:
            raise InputError(f"an object to audit is damaged: {error}") from error

    def function(self, name: str) -> FunctionSymbol:
        place = self._globals.get(name)
        if place is None or place.offset not in place.section.functions:
            raise InputError(f"the objects to audit export no function {name!r}")
        return place.section.functions[place.offset]

    def _link(self, symbols: list[_Symbol], tables: list[tuple[Section, bytes]]) -> None:
        places = [symbol.place if symbol.is_local else self._globals.get(symbol.name) for symbol in symbols]
        for section, table in tables:
            for offset, kind, index, addend in _RELOCATION.iter_unpack(table):
                section.relocations.append(Relocation(offset, kind, places[index], addend))
            section.relocations.sort(key=lambda relocation: relocation.offset)
            section.region.data = None  # the linker will change it

    def _read(self, data: bytes) -> tuple[list[_Symbol], list[tuple[Section, bytes]]]:
        headers = self._headers(data)
        sections: dict[int, Section] = {}
        for index, header in enumerate(headers):
            if header.flags & _SHF_ALLOC:
                body, fixed = header.content(data), not header.flags & _SHF_WRITE
                executable = fixed and bool(header.flags & _SHF_EXECINSTR)
                sections[index] = Section(body, executable, Region(True, body if fixed else None))
        symbols, tables = [], []
        for header in headers:
            if header.type == _SHT_SYMTAB:
                symbols = self._symbols(header.content(data), headers[header.link].content(data), sections)
            elif header.type == _SHT_RELA and header.info in sections:
                tables.append((sections[header.info], header.content(data)))
            elif header.type == _SHT_REL:
                raise _not_covered("relocations without addends")
        return symbols, tables

    def _headers(self, data: bytes) -> list[_Header]:
        if not data.startswith(b"\x7fELF"):
            raise _not_covered("this object format")
        word_size, byte_order, kind, machine, table, count = _FILE_HEADER.unpack_from(data)
        if (word_size, byte_order, kind) != (_ELFCLASS64, _ELFDATA2LSB, _ET_REL) or not count:
            raise _not_covered("this kind of ELF file")
        if machine not in _ARCHITECTURES:
            raise _not_covered(f"the architecture with ELF number {machine}")
        if self.architecture not in ("", _ARCHITECTURES[machine]):
            raise InputError(f"the objects to audit mix {self.architecture} and {_ARCHITECTURES[machine]}")
        self.architecture = _ARCHITECTURES[machine]
        records = _SECTION_HEADER.iter_unpack(_part(data, table, count * _SECTION_HEADER.size))
        return [_Header(*record) for record in records]

    def _symbols(self, table: bytes, names: bytes, sections: dict[int, Section]) -> list[_Symbol]:
        symbols = []
        for name_at, info, index, value, size in _SYMBOL.iter_unpack(table):
            name = names[name_at : names.find(0, name_at)].decode(errors="replace")
            is_local, kind = info >> 4 == _STB_LOCAL, info & 15
            place = Place(sections[index], value) if index in sections and kind != _STT_GNU_IFUNC else None
            symbols.append(_Symbol(name, place, is_local))
            if place is None:
                continue
            if not is_local and self._globals.setdefault(name, place) is not place:
                raise InputError(f"the objects to audit define {name!r} twice")
            if kind == _STT_FUNC and place.section.executable:
                place.section.functions.setdefault(value, FunctionSymbol(name, place.section, value, size))
        return symbols


def _part(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise IndexError("it ends too soon")
    return data[offset : offset + size]


def _not_covered(what: str) -> UnsupportedObjectError:
    return UnsupportedObjectError(
        f"the audit does not cover {what}: it reads 64-bit little-endian relocatable ELF "
        "for x86-64, AArch64 and RISC-V"
    )
