"""From a description of code to its addresses in this process, by way of the cache."""

from __future__ import annotations

import contextvars
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from ..toolchain import cache, llvm
from . import jit
from .backends import Backend

if TYPE_CHECKING:
    from ..dsl import Library

_PATIENCE = 1.0  # seconds before a terminal is told what is going on


def load_library(
    key: object, backend: Backend, describe: Callable[[], Library], symbols: Iterable[str], title: str
) -> dict[str, int]:
    """The addresses of `symbols`. `describe` is called only if the cache has nothing under `repr(key)`."""

    def make() -> bytes:
        from ..lower.module import lower

        return llvm.compile_ir(lower(describe(), backend.machine).text, backend.machine)

    return jit.link([remembered((key, backend.key), make, title)], symbols)


def remembered(key: object, make: Callable[[], bytes], title: str) -> bytes:
    def watched() -> bytes:
        # The caller may be tracing a function of its own, which must not receive any of this.
        with _progress(title):
            return contextvars.Context().run(make)

    with jit.lock:
        return cache.cached(key, watched)


@contextmanager
def _progress(title: str) -> Iterator[None]:
    done = threading.Event()

    def show() -> None:
        if not done.wait(_PATIENCE):
            from rich.console import Console
            from rich.text import Text

            with Console(stderr=True).status(Text(f"mcldsl: compiling {title}")):
                done.wait()

    watcher = threading.Thread(target=show, name="mcldsl-progress", daemon=True)
    with suppress(AttributeError, ValueError, RuntimeError):  # no stderr, a closed one, or no more threads
        if sys.stderr.isatty():
            watcher.start()
    try:
        yield
    finally:
        done.set()
        if watcher.is_alive():
            watcher.join()
