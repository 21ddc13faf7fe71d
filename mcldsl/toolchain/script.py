"""Running a user's script to collect the libraries that it defines."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from ..dsl.library import Library, collecting
from ..errors import InputError, McldslError
from .manifest import digest


def libraries_in(script: str | os.PathLike[str]) -> list[Library]:
    """The script runs as a module that is not `__main__`, and can import the files beside it."""
    path = Path(script)
    try:
        source = path.read_bytes()
    except (OSError, ValueError) as failure:
        raise InputError(
            f"cannot read the script {str(path)!r}: {getattr(failure, 'strerror', failure)}"
        ) from None
    folder = str(path.resolve().parent)
    sys.path.insert(0, folder)
    here = _working_folder()
    try:
        with collecting() as libraries:
            runpy.run_path(str(path), run_name="mcldsl_script")
    except McldslError:
        raise
    except (Exception, SystemExit) as failure:
        raise InputError(_blame(path, failure)) from None
    finally:
        with suppress(ValueError):
            sys.path.remove(folder)
        with suppress(OSError):
            os.chdir(here)  # the caller's relative paths must keep their meaning
    if not libraries:
        raise InputError(
            f"{str(path)!r} defines no library: put its functions inside `with Library(name):`, "
            'outside any `if __name__ == "__main__":`'
        )
    for library in libraries:
        library.facts["script"] = {"name": path.name, "sha256": digest(source)}
    return libraries


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was removed
        return os.curdir


def _blame(path: Path, failure: BaseException) -> str:
    if isinstance(failure, SyntaxError):
        return f"{failure.filename or path}:{failure.lineno or 1}: SyntaxError: {failure.msg}"
    lines = [
        frame.lineno for frame in traceback.extract_tb(failure.__traceback__) if frame.filename == str(path)
    ]
    return f"{path}{f':{lines[-1]}' if lines else ''}: {type(failure).__name__}: {failure}"
