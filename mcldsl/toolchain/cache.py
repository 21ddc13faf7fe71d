"""Compiled objects on disk, under a key of everything that shapes them.

What is read from here is run, so it must come from a folder and a file that no other user can write, and
must match a digest of its key and its content. Whatever goes wrong with the cache costs only time.
"""

from __future__ import annotations

import functools
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MAGIC = b"mcldsl object 1\n"
_HEAD = len(_MAGIC) + hashlib.sha256().digest_size
_MAX_ENTRIES = 4096
_MAX_BYTES = 1 << 28  # of one entry
_PACKAGE = Path(__file__).resolve().parents[1]


def cached(key: object, make: Callable[[], bytes]) -> bytes:
    """`make()`, or what it gave before. `repr(key)` must say all but the package's source and the LLVM."""
    source = _first_fingerprint()
    if source is None:
        return make()
    name = hashlib.sha256(repr((source, _compiler(), key)).encode()).hexdigest()
    with suppress(OSError, ValueError), _opened() as descriptor:
        if (content := _read(descriptor, name)) is not None:
            return content
    content = make()
    # Modules are imported as they are needed, so an upgrade under a running process may have shaped this.
    if _fingerprint() == source:
        with suppress(OSError, ValueError), _opened(create=True) as descriptor:
            _write(descriptor, name, content)
            _prune(descriptor)
    return content


def folder() -> Path:
    """Each user has a folder of their own inside the cache, which may therefore be shared."""
    root = os.environ.get("MCLDSL_CACHE_DIR")
    if not root:
        import platformdirs

        root = platformdirs.user_cache_dir("mcldsl")
    return Path(os.path.expanduser(root), f"objects-{os.geteuid()}")


def _fingerprint() -> str | None:
    """A digest of the package's source, or None if that cannot be read."""
    digest, paths = hashlib.sha256(), []
    for directory, folders, files in os.walk(_PACKAGE):
        folders[:] = [name for name in folders if name not in ("__pycache__", "cli", "verify")]
        paths += [os.path.join(directory, name) for name in files if name.endswith(".py")]
    try:
        for path in sorted(paths):
            with open(path, "rb") as file:
                text = file.read()
            digest.update(b"%b %d\n%b" % (os.fsencode(path.removeprefix(str(_PACKAGE))), len(text), text))
    except OSError:
        return None
    return digest.hexdigest() if paths else None


_first_fingerprint = functools.cache(_fingerprint)


def _compiler() -> object:
    import llvmlite.binding

    return llvmlite.__version__, llvmlite.binding.llvm_version_info


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@contextmanager
def _opened(*, create: bool = False) -> Iterator[int]:
    """All access goes through one descriptor, so the folder that is checked is the folder that is used."""
    path = folder()
    if create:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if not _is_private(os.fstat(descriptor)):
            raise PermissionError(path)
        yield descriptor
    finally:
        os.close(descriptor)


def _head(name: str, content: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(name.encode() + content).digest()


def _read(directory: int, name: str) -> bytes | None:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a pipe must not hold up the open
    with open(name, "rb", opener=lambda path, _: os.open(path, flags, dir_fd=directory)) as file:
        status = os.fstat(file.fileno())
        if not (stat.S_ISREG(status.st_mode) and _is_private(status) and status.st_size <= _MAX_BYTES):
            return None
        head, content = file.read(_HEAD), file.read()
    return content if head == _head(name, content) else None


def _write(directory: int, name: str, content: bytes) -> None:
    """Racing writers each move a whole file into place. One torn by a crash fails its digest."""
    aside = f"{name}.{os.urandom(8).hex()}"
    try:
        with open(aside, "xb", opener=functools.partial(os.open, mode=0o600, dir_fd=directory)) as file:
            file.write(_head(name, content) + content)
        os.replace(aside, name, src_dir_fd=directory, dst_dir_fd=directory)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(aside, dir_fd=directory)


def _prune(directory: int) -> None:
    names = os.listdir(directory)
    if len(names) > _MAX_ENTRIES:
        names.sort(key=lambda name: os.lstat(name, dir_fd=directory).st_mtime_ns)
        for name in names[: len(names) // 4]:
            os.unlink(name, dir_fd=directory)
