"""Long products in floating-point limbs. Every figure is for one product.

One product is in each lane. `blocked`, `delayed` and `naive` are the published steps,
on operands that are already limbs; `words` includes the conversions, as GMP's mpn_mul_n needs none. The FMA
peak is the time that the n^2 multiply-adds of the n limbs that hold an operand would take, at the issue rate
measured in the same race.
"""

import ctypes
import random
import struct
import tempfile
from collections.abc import Iterator
from functools import cache
from typing import Any

from bench import native, ours
from bench.building import SOURCES, Unavailable, require_cpu, shared_object
from bench.native import ffi
from bench.options import Options
from bench.peers import builds
from bench.recipes import float_steps
from bench.rows import Figure, Rival, Row, compare
from bench.timing import Contender, Entry, race
from mcldsl.api import write
from mcldsl.kernels.float_limbs import FloatLimbs
from mcldsl.toolchain.cpus import host_features

PEAK, GMP = "FMA peak", "GMP"
FLOAT_BITS = (500, 1000, 2000, 5000)
TARGET_BITS, TARGET_SHARE = 2000, 0.60
_MULTIPLY_ADDS_IN_A_PASS = 48
_LOOPS = """
void loop_product(void *op, void *z, void *x, void *y, size_t n, size_t calls);
void loop_each(void *op, void *z, void *x, void *y, size_t words, size_t count, size_t calls);
void loop_fma4(void *x, size_t passes);
void loop_fma8(void *x, size_t passes);
"""


def rows(options: Options) -> Iterator[Row]:
    units = [(name, lanes) for name, lanes in (("avx512", 8), ("avx2", 4)) if name in host_features()]
    for unit, lanes in units or [("pairs", 2)]:
        for bits in FLOAT_BITS:
            if options.wants(label := f"{bits} float {unit}"):
                figures = race(
                    _float_entries(bits, lanes, frozenset([unit]) & host_features()), quick=options.quick
                )
                target = 1 / TARGET_SHARE if bits == TARGET_BITS else None
                yield compare(label, "throughput", figures, Rival.named(PEAK), target)


@cache
def _loops() -> Any:
    return native.open_library(shared_object("plans_loops", [SOURCES / "plans_loops.c"]), _LOOPS)


def _memory(content: bytes) -> Any:
    memory = native.aligned(len(content))
    ffi.memmove(memory, content, len(content))
    return memory


def _float_entries(bits: int, lanes: int, needs: frozenset[str]) -> list[Entry]:
    rng = random.Random(bits)
    xs, ys = ([rng.getrandbits(bits) for _ in range(lanes)] for _ in range(2))
    with tempfile.TemporaryDirectory() as scratch:
        archive = write(float_steps.library(bits, lanes, needs), f"{scratch}/steps-{bits}-{lanes}")
        entry = {name: ours.function(archive, f"steps_{name}") for name in (*float_steps.STEPS, "words")}
    steps = [
        _on_limbs(name, entry[name], FloatLimbs.of(bits, lanes, block=block), xs, ys)
        for name, (_, block) in float_steps.STEPS.items()
    ]
    return [*steps, _on_words("words", entry["words"], bits, xs, ys), _gmp(bits, xs, ys), _peak(bits, lanes)]


def _on_limbs(name: str, entry: object, f: FloatLimbs, xs: list[int], ys: list[int]) -> Contender:
    def limbs(values: list[int], count: int) -> bytes:
        digits = [value >> f.width * j & (1 << f.width) - 1 for j in range(count) for value in values]
        return struct.pack(f"{len(digits)}d", *digits)

    wanted = limbs([a * b for a, b in zip(xs, ys, strict=True)], 2 * f.size)
    z, x, y = map(_memory, (bytes(len(wanted)), limbs(xs, f.size), limbs(ys, f.size)))

    def run(calls: int) -> None:
        _loops().loop_product(ffi.cast("void *", entry), z, x, y, 0, calls)

    def check() -> bool:
        run(1)
        return bool(ffi.buffer(z, len(wanted))[:] == wanted)

    return Contender(name, run, check, work=len(xs), note=f"{f.size} limbs of {f.width} bits")


def _on_words(name: str, entry: object, bits: int, xs: list[int], ys: list[int]) -> Contender:
    words = -(-bits // 64)

    def stored(values: list[int], count: int) -> bytes:
        return b"".join(value.to_bytes(8 * count, "little") for value in values)

    wanted = stored([a * b for a, b in zip(xs, ys, strict=True)], 2 * words)
    z, x, y = map(_memory, (bytes(len(wanted)), stored(xs, words), stored(ys, words)))

    def run(calls: int) -> None:
        if name == GMP:
            _loops().loop_each(ffi.cast("void *", entry), z, x, y, words, len(xs), calls)
        else:
            _loops().loop_product(ffi.cast("void *", entry), z, x, y, len(xs), calls)

    def check() -> bool:
        run(1)
        return bool(ffi.buffer(z, len(wanted))[:] == wanted)

    return Contender(name, run, check, work=len(xs))


def _gmp(bits: int, xs: list[int], ys: list[int]) -> Entry:
    try:
        peer = ctypes.CDLL(str(builds.gmp()))
    except Unavailable as reason:
        return Figure(GMP, None, str(reason))
    peer.gmp_mul_n.restype = ctypes.c_void_p
    return _on_words(GMP, peer.gmp_mul_n(), bits, xs, ys)


def _peak(bits: int, lanes: int) -> Entry:
    try:
        require_cpu("fma")
    except Unavailable as reason:
        return Figure(PEAK, None, str(reason))
    operand, limbs = _memory(struct.pack("8d", *range(1, 9))), -(-bits // FloatLimbs.of(bits, lanes).width)

    def run(calls: int) -> None:
        getattr(_loops(), f"loop_fma{lanes}")(operand, calls * limbs**2)

    return Contender(
        PEAK, run, lambda: True, work=_MULTIPLY_ADDS_IN_A_PASS * lanes, note="a rate, with no answer"
    )
