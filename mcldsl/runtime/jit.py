"""Loading object code into this process. It is the same object code that C links."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import ToolchainError
from ..toolchain.llvm import binding

_lock = threading.Lock()
_numbers = itertools.count()
_loaded: list[
    Any
] = []  # never unloaded: an address may be held anywhere, also by a thread that is in the code


@functools.cache
def _engine() -> Any:
    return binding().create_lljit_compiler(use_jit_link=True)


def link(
    objects: Iterable[bytes], symbols: Iterable[str], imports: Mapping[str, int] | None = None
) -> dict[str, int]:
    """The addresses of `symbols`. The objects can refer to nothing outside but `imports`."""
    names = list(symbols)
    with _lock:
        builder = binding().JITLibraryBuilder()
        for content in objects:
            builder.add_object_img(content)
        for name, address in (imports or {}).items():
            builder.import_symbol(name, address)
        for name in names:
            builder.export_symbol(name)
        try:
            library = builder.link(_engine(), f"mcldsl{next(_numbers)}")
        except RuntimeError as failure:
            raise ToolchainError(f"cannot load the object code: {failure}") from None
        _loaded.append(library)
        return {name: int(library[name]) for name in names}
