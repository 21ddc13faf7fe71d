"""Static archives with a symbol index, and no dates or owners: BSD's format for macOS, or else System V's."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Sequence

from ..errors import InputError

_MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60


def write_archive(member: str, content: bytes, symbols: Sequence[str]) -> bytes:
    """An archive of one object, which defines `symbols`."""
    names = b"".join(symbol.encode() + b"\0" for symbol in symbols)
    names += b"\0" * (len(names) % 2)
    long_names = _member("//", f"{member}/\n".encode()) if len(member) > 15 else b""
    offset = len(_MAGIC) + _HEADER_SIZE + 4 * (1 + len(symbols)) + len(names) + len(long_names)
    index = struct.pack(f">{1 + len(symbols)}I", len(symbols), *[offset] * len(symbols)) + names
    return _MAGIC + _member("/", index) + long_names + _member("/0" if long_names else f"{member}/", content)


def write_bsd_archive(member: str, content: bytes, symbols: Sequence[str]) -> bytes:
    """The same for Apple's linker, which wants each object aligned to 8 bytes and a C name after `_`."""

    def entry(name: str, data: bytes) -> bytes:
        text = name.encode() + b"\0" * (1 + (-_HEADER_SIZE - len(name) - 1) % 8)
        return _member(f"#1/{len(text)}", text + data + b"\0" * (-len(data) % 8))

    names = [f"_{symbol}\0".encode() for symbol in symbols]
    starts, strings = [0, *itertools.accumulate(map(len, names))][:-1], b"".join(names)
    strings += b"\0" * (-len(strings) % 8)

    def index(offset: int) -> bytes:
        table = b"".join(struct.pack("<II", start, offset) for start in starts)
        return entry("__.SYMDEF", b"".join(struct.pack("<I", len(part)) + part for part in (table, strings)))

    return _MAGIC + index(len(_MAGIC) + len(index(0))) + entry(member, content)


def _member(name: str, content: bytes) -> bytes:
    header = f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)


def looks_like_ours(start: bytes) -> bool:
    """Whether a file begins as these archives do. Other archivers give the index a date, or another mode."""
    return bool(re.match(_MAGIC + rb".{16}0 +0 +0 +644 ", start))


def read_archive(archive: bytes) -> list[bytes]:
    """The objects in an archive."""
    if not archive.startswith(_MAGIC):
        raise InputError("this is not a static archive")
    objects, position = [], len(_MAGIC)
    while position < len(archive):
        header = archive[position : position + _HEADER_SIZE]
        size = header[48:58].strip()
        position += _HEADER_SIZE
        if not (header.endswith(b"`\n") and size.isdigit() and position + int(size) <= len(archive)):
            raise InputError("the archive is damaged or cut short")
        name, content = header[:16].strip(), archive[position : position + int(size)]
        if name.startswith(b"#1/") and name[3:].isdigit():
            name, content = content[: int(name[3:])].rstrip(b"\0"), content[int(name[3:]) :]
        if name not in (b"/", b"//", b"__.SYMDEF"):
            objects.append(content)
        position += int(size) + int(size) % 2
    return objects
