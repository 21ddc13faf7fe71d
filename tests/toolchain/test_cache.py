import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcldsl.toolchain import cache


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    """A cache of its own, for a package whose source the test can edit."""
    source = tmp_path / "package" / "kernels" / "add.py"
    source.parent.mkdir(parents=True)
    source.write_text("first")
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path / "package")
    monkeypatch.setattr(cache, "_first_fingerprint", cache._fingerprint)
    monkeypatch.setenv("MCLDSL_CACHE_DIR", str(tmp_path / "not" / "yet"))
    return source


def fetch(content, key="key"):
    return cache.cached(key, lambda: content)


def entry():
    assert fetch(b"old") == b"old"
    (path,) = cache.folder().iterdir()
    return path


def test_an_entry_is_made_once_for_each_key():
    assert [fetch(b"old"), fetch(b"new"), fetch(b"new", "other")] == [b"old", b"old", b"new"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [cache.folder(), *cache.folder().iterdir()])


def test_new_source_or_a_new_llvm_misses(package, monkeypatch):
    entry()
    package.write_text("other")
    assert fetch(b"new") == b"new"
    monkeypatch.setattr("llvmlite.binding.llvm_version_info", (99, 0, 0))
    assert fetch(b"newer") == b"newer"


def test_nothing_is_stored_if_the_source_changes_meanwhile_or_is_not_there(package):
    cache.cached("key", lambda: bytes(package.write_text("other")))
    package.unlink()
    assert fetch(b"new") == b"new"
    assert not cache.folder().exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[:-1] + b"x",
        lambda data: data.replace(b"object 1", b"object 2"),
    ],
)
def test_a_damaged_entry_is_made_again(damage):
    path = entry()
    path.write_bytes(damage(path.read_bytes()))
    assert [fetch(b"new"), fetch(b"newer")] == [b"new", b"new"]


def test_an_entry_for_another_key_is_not_used():
    path = entry()
    fetch(b"foreign", "other")
    (other,) = set(cache.folder().iterdir()) - {path}
    other.replace(path)
    assert fetch(b"new") == b"new"


@pytest.mark.parametrize("bit", [0o020, 0o002])
@pytest.mark.parametrize("which", ["file", "folder"])
def test_what_others_can_write_is_not_trusted(which, bit):
    path = entry() if which == "file" else entry().parent
    path.chmod(path.stat().st_mode | bit)
    assert fetch(b"new") == b"new"


def test_what_another_user_owns_is_not_trusted(monkeypatch):
    theirs = entry().parent
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    theirs.rename(cache.folder())
    assert fetch(b"new") == b"new"


@pytest.mark.parametrize("kind", ["link", "pipe", "folder"])
def test_only_a_regular_file_is_read(tmp_path, kind):
    path = entry()
    moved = shutil.move(path, tmp_path / "moved")
    {"link": lambda: path.symlink_to(moved), "pipe": lambda: os.mkfifo(path), "folder": path.mkdir}[kind]()
    assert fetch(b"new") == b"new"
    assert list(cache.folder().iterdir()) == [path]


def test_a_cache_that_cannot_be_written_costs_only_time(package, monkeypatch):
    def read_only(*arguments, **options):
        raise OSError(30, "Read-only file system")

    path = entry()
    monkeypatch.setattr(os, "replace", read_only)
    assert [fetch(b"new"), fetch(b"new", "other")] == [b"old", b"new"]
    assert list(cache.folder().iterdir()) == [path]
    monkeypatch.setenv("MCLDSL_CACHE_DIR", str(package))
    assert fetch(b"new") == b"new"


def test_a_failure_to_make_is_not_hidden():
    with pytest.raises(FileNotFoundError):
        cache.cached("key", cache.folder().read_bytes)


def test_racing_writers_leave_whole_entries():
    contents = [bytes([i]) * 100_000 for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for key in range(5):
            assert {*pool.map(fetch, contents, [key] * 8), fetch(b"late", key)} <= set(contents)
    assert len(list(cache.folder().iterdir())) == 5


def test_the_oldest_entries_go_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(cache, "_MAX_ENTRIES", 4)
    oldest = entry()
    os.utime(oldest, (0, 0))
    for key in range(4):
        fetch(b"", key)
    assert len(list(cache.folder().iterdir())) == 4 and not oldest.exists()
