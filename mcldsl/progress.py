"""Telling a terminal what is going on, once it has taken long enough to wonder."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PATIENCE = 1.0  # seconds


@contextmanager
def working(title: str) -> Iterator[None]:
    """Show `title` and the time so far on standard error, if it is a terminal."""
    done, start = threading.Event(), time.monotonic()

    def show() -> None:
        if done.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.text import Text

        def line() -> Text:
            return Text(f"mcldsl: {title} ({time.monotonic() - start:.0f} s)")

        with Console(stderr=True).status(line()) as status:
            while not done.wait(_PATIENCE):
                status.update(line())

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
