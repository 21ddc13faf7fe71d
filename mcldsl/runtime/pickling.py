"""The functions that pickles name. Users store pickles, so these keep their names and their home.

A pickle holds the modulus and canonical big-endian bytes: nothing of the form, the tuning or the CPU.
"""

from __future__ import annotations

from typing import Any

VERSION = 1


def check_version(version: object) -> None:
    if version != VERSION:
        raise ValueError(f"this pickle has format version {version!r:.20}, and this mcldsl reads {VERSION}")


def ring(version: int, modulus: int, is_field: bool) -> Any:
    from .field import Field, Ring

    check_version(version)
    return (Field if is_field else Ring)(modulus)


def extension(version: int, base: Any, nonresidue: int) -> Any:
    check_version(version)
    return base.extension(2, nonresidue=nonresidue)


def element(version: int, field: Any, data: bytes) -> Any:
    check_version(version)
    return field.from_bytes(data)


def array(version: int, field: Any, data: bytes) -> Any:
    check_version(version)
    return field.array_from_bytes(data)
