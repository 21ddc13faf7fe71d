"""Loading object code into this process. It is the same object code that C links."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..errors import ToolchainError
from ..toolchain.llvm import binding, uninterrupted

# Held while compiling or linking. A fork waits for it, so that no child inherits LLVM in mid-call.
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

_numbers = itertools.count()
# Never unloaded: an address may be held anywhere, also by a thread that is in the code.
_loaded: list[Any] = []


@contextmanager
def in_llvm() -> Iterator[None]:
    with lock, uninterrupted():
        yield


@functools.cache
def _engine() -> Any:
    engine = binding().create_lljit_compiler(use_jit_link=True)
    # Objects with native slots are still being freed while the interpreter shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, _loaded)))
    return engine


def link(
    objects: Iterable[bytes], symbols: Iterable[str], imports: Mapping[str, int] | None = None
) -> dict[str, int]:
    """The addresses of `symbols`. The objects can refer to nothing outside but `imports`."""
    names = list(symbols)
    with in_llvm():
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
