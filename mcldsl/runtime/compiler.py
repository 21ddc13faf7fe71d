"""From a description of code to its addresses in this process, by way of the cache."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..progress import working
from ..toolchain import cache, llvm
from . import jit
from .backends import Backend

if TYPE_CHECKING:
    from ..dsl import Library

# Code is never unloaded, so a kernel that is traced or unpickled again must not be linked again.
_linked: dict[str, dict[str, int]] = {}


def load_library(
    key: object, backend: Backend, describe: Callable[[], Library], symbols: Iterable[str], title: str
) -> dict[str, int]:
    """The addresses of `symbols`. `describe` is called only if the cache has nothing under `repr(key)`."""

    def make() -> bytes:
        from ..lower.module import lower

        return llvm.compile_ir(lower(describe(), backend.machine).text, backend.machine)

    names = list(symbols)
    if (known := repr((key, backend.key, names))) not in _linked:
        _linked.setdefault(known, jit.link([remembered((key, backend.key), make, title)], names))
    return _linked[known]


def remembered(key: object, make: Callable[[], bytes], title: str) -> bytes:
    def watched() -> bytes:
        # The caller may be tracing a function of its own, which must not receive any of this.
        with working(f"compiling {title}"):
            return contextvars.Context().run(make)

    with jit.lock:
        return cache.cached(key, watched)
