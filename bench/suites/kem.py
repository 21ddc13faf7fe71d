"""gen/sntrup761.py beside PQClean's AVX2 code, from the crate pqcrypto-ntruprime.

Both sides copy their random bytes from memory, so no system call is timed. Before a race, each side must
decapsulate what the other encapsulated for its key, and equal random bytes must give equal keys and
ciphertexts. Products are checked against NumPy's. The rows marked avx512 go through the run-time dispatch;
those marked avx2 are of a library built with `--cpu haswell`.
"""

import random
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import native, ours
from bench.building import SOURCES, Unavailable, digest, require_cpu, run, shared_object
from bench.options import Options
from bench.peers import builds
from bench.rows import Figure, Rival, Row, compare
from bench.timing import Contender, Entry, race

P, Q = 761, 4591
GEN = SOURCES.parent / "gen"
SCRIPT = str(GEN / "sntrup761.py")
PEER = "PQClean"
OPERATIONS = ("keypair", "enc", "dec", "mul_small")
TARGETS = {
    "avx512": {"keypair": 1.00, "enc": 1.00, "dec": 1.00, "mul_small": 0.90},
    "avx2": {"keypair": 1.00, "enc": 1.00, "dec": 1.00, "mul_small": 1.10},
}
BUILD_SECONDS = 120


@cache
def _loops() -> Any:
    loops = shared_object("kem-loops", [SOURCES / "kem.c"])
    return native.open_library(loops, (SOURCES / "kem.h").read_text())


class Side:
    """One implementation, with a key pair, a ciphertext and two polynomials that a seed decides."""

    def __init__(self, library: Path, seed: int = 0) -> None:
        functions = native.open_library(library, "".join(f"void sntrup761_{op}(void);" for op in OPERATIONS))
        self._loops = _loops()
        self._memory = native.aligned(native.ffi.sizeof("struct kem"))
        self.kem = kem = native.ffi.cast("struct kem *", self._memory)
        for operation in OPERATIONS:
            setattr(kem, operation, getattr(functions, f"sntrup761_{operation}"))
        draw = random.Random(seed)
        kem.pool = draw.randbytes(len(kem.pool))
        kem.f = [draw.randint(-(Q // 2), Q // 2) for _ in range(P)]
        kem.g = [draw.randint(-1, 1) for _ in range(P)]
        self.run("keypair", 1)
        self.run("enc", 1)

    def run(self, operation: str, n: int) -> None:
        getattr(self._loops, f"loop_{operation}")(self.kem, n)

    def strings(self) -> list[bytes]:
        return [bytes(string) for string in (self.kem.pk, self.kem.sk, self.kem.ct, self.kem.key)]


def rows(options: Options) -> Iterator[Row]:
    for path, targets in TARGETS.items():
        for operation, target in targets.items():
            if options.wants(label := f"sntrup761 {operation} {path}"):
                figures = race(_entries(path, operation), quick=options.quick)
                yield compare(label, "time", figures, Rival.named(PEER), target)
    if options.wants(label := "sntrup761 build"):
        yield Row(label, "time", _build_time(), BUILD_SECONDS, "s")


def _entries(path: str, operation: str) -> list[Entry]:
    try:
        libraries = {"mcldsl": _our_library(path), PEER: builds.pqclean()}
    except Unavailable as reason:
        return [Figure(name, None, str(reason)) for name in ("mcldsl", PEER)]

    def contender(name: str) -> Contender:
        side = Side(libraries[name])
        check = (
            partial(_multiplies, side) if operation == "mul_small" else partial(_agree, *libraries.values())
        )
        return Contender(name, partial(side.run, operation), check, constant_time=True)

    return list(map(contender, libraries))


def _our_library(path: str) -> Path:
    require_cpu({"avx512": "avx512bw", "avx2": "avx2"}[path])
    pin = ("--cpu", "haswell") if path == "avx2" else ()
    folder = ours.generate(f"sntrup761-{path}", "build", SCRIPT, *pin, inputs=digest(GEN.glob("**/*.py")))
    return shared_object(f"linked/sntrup761-{path}", [folder / "libsntrup761.a"])


def _agree(one: Path, other: Path) -> bool:
    return Side(one).strings() == Side(other).strings() and _delivers(one, other) and _delivers(other, one)


def _delivers(sending: Path, receiving: Path) -> bool:
    sender, receiver = Side(sending, seed=1), Side(receiving, seed=2)
    sender.kem.pk = receiver.kem.pk
    sender.run("enc", 1)
    receiver.kem.ct = sender.kem.ct
    receiver.run("dec", 1)
    return bytes(receiver.kem.key) == bytes(sender.kem.key)


def _multiplies(side: Side) -> bool:
    side.run("mul_small", 1)
    f, g, h = (np.array(list(array)[:P]) for array in (side.kem.f, side.kem.g, side.kem.h))
    whole: Any = np.convolve(f, g)
    folded = whole[:P] + np.append(whole[P:], 0) + np.append(0, whole[P:])
    return bool(np.array_equal(h, (folded + Q // 2) % Q - Q // 2))


def _build_time() -> Figure:
    """One whole process, with an empty cache and with the audit."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        try:
            run(
                *ours.COMMAND, "build", SCRIPT, "-o", folder, env={"MCLDSL_CACHE_DIR": folder}, yielding=False
            )
        except Unavailable as reason:
            return Figure("mcldsl", None, str(reason))
        return Figure("mcldsl", time.perf_counter() - start)
