"""The audit of a whole library, which `gen`, `build` and `write` run before they write anything."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import CheckError
from ..toolchain.interface import Interface
from .audit import Entry, Param, Report, audit

_MOST_SHOWN = 5


def audit_library(interface: Interface, objects: Sequence[bytes]) -> Report:
    entries = [
        Entry(function.name, tuple(Param(p.pointer, p.public) for p in function.parameters), function.vartime)
        for function in interface.functions
    ]
    return audit(objects, entries)


def require_clean(name: str, interface: Interface, objects: Sequence[bytes]) -> None:
    findings = audit_library(interface, objects).findings
    if findings:
        more = [f"and {len(findings) - _MOST_SHOWN} more"] * (len(findings) > _MOST_SHOWN)
        listed = "".join(f"\n  {line}" for line in [*findings[:_MOST_SHOWN], *more])
        raise CheckError(
            f"the machine code of {name} fails the constant-time audit, so nothing was written:{listed}\n"
            "Declare public inputs with public=True, or end the function's name in _vartime. "
            "--no-audit (audit=False in Python) writes it regardless."
        )
