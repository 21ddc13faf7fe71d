"""Static archives in the System V format, with a symbol index and no dates or owners."""

from __future__ import annotations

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


def _member(name: str, content: bytes) -> bytes:
    header = f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)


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
        if header[:16].strip() not in (b"/", b"//"):
            objects.append(archive[position : position + int(size)])
        position += int(size) + int(size) % 2
    return objects
