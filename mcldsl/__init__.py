"""A generator of fast, constant-time modular arithmetic."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import CheckError, InputError, McldslError, ModulusError, ToolchainError, TraceError
from .version import __version__

if TYPE_CHECKING:
    from .api import write
    from .runtime.array import Array
    from .runtime.element import Element
    from .runtime.extension import Extension, ExtensionElement
    from .runtime.field import Field, Ring
    from .runtime.formula import loop
    from .runtime.loading import load

__all__ = [
    "Array",
    "CheckError",
    "Element",
    "Extension",
    "ExtensionElement",
    "Field",
    "InputError",
    "McldslError",
    "ModulusError",
    "Ring",
    "ToolchainError",
    "TraceError",
    "__version__",
    "load",
    "loop",
    "write",
]

# Each is imported on first use, so that a program pays only for what it needs.
_HOMES = {
    "Array": "runtime.array",
    "Element": "runtime.element",
    "Extension": "runtime.extension",
    "ExtensionElement": "runtime.extension",
    "Field": "runtime.field",
    "Ring": "runtime.field",
    "load": "runtime.loading",
    "loop": "runtime.formula",
    "write": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
