"""Products in (Z/q)[x]/(f), by each plan, each checked against the schoolbook on Python's integers.

The Toom-6 plan is held against the operations that it needs on single coefficients, with full lanes and with
no reduction, load, store or shuffle. A multiply or a multiply-add costs the time of one FMA at the peak rate,
which is measured in the same race. In the published bound an addition costs two of those, as on Haswell;
the row without a target has it cost one, as on a CPU with two adders.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from bench import native, ours
from bench.building import SOURCES, Unavailable, cached, digest, require_cpu, shared_object
from bench.options import Options
from bench.rows import FASTEST, Figure, Rival, Row, compare
from bench.timing import Contender, Entry, race
from mcldsl.api import write
from mcldsl.dsl import Library
from mcldsl.kernels.plans import Arithmetic, Refined, Toom, levels
from mcldsl.kernels.rings import PLANS, Quotient, product

NTRU_PRIME = Quotient(4591, "x^761 - x - 1")
RINGS = {
    "sntrup761": (NTRU_PRIME, 1),
    "sntrup761-mod-3": (Quotient(3, NTRU_PRIME.f), 1),
    "kyber": (Quotient(3329, "x^256 + 1"), None),
    "dilithium": (Quotient(8380417, "x^256 + 1"), None),
    "falcon-1024": (Quotient(12289, "x^1024 + 1"), None),
    "saber": (Quotient(8192, "x^256 + 1"), 5),
    "ntru-hrss701": (Quotient(8192, "x^701 - 1"), None),
}
PATHS = {"avx512": ("skylake-avx512", "avx512bw", 8), "avx2": ("haswell", "avx2", 4)}
TOOM_TARGET = 1.43
_FMAS_IN_A_PASS = 48


def rows(options: Options) -> Iterator[Row]:
    for path in PATHS:
        for name, (ring, _) in RINGS.items():
            if options.wants(label := f"{name} mul {path}"):
                plans = PLANS if ring is NTRU_PRIME else ("ntt", "karatsuba")
                figures = race([_entry(name, plan, path) for plan in plans], quick=options.quick)
                yield compare(label, "time", figures, FASTEST, 1.00)
        if options.wants(label := f"sntrup761 toom6 {path}"):
            toom, peak = race([_entry("sntrup761", "toom6", path), _peak(path)], quick=options.quick)
            for title, add, target in (
                ("published bound", 2, TOOM_TARGET),
                ("bound with two adders", 1, None),
            ):
                yield compare(label, title, [toom, _bound(title, peak, add)], Rival.named(title), target)


def _entry(name: str, plan: str, path: str) -> Entry:
    (ring, small), (cpu, feature, _) = RINGS[name], PATHS[path]

    def make(folder: Any) -> None:
        with Library("ring") as library:
            product(ring, "ring_mul", plan=plan, small=small, private=False)
        write(library, folder, cpu=cpu, audit=False)

    try:
        require_cpu(feature)
        source = digest((SOURCES.parent / "mcldsl").glob("**/*.py"))
        folder = cached(f"ours/ring-{name}-{plan}-{path}", (ring, small, source), make)
        return _contender(plan, ours.function(folder / "libring.a", "ring_mul"), ring, small)
    except Unavailable as reason:
        return Figure(plan, None, str(reason))


def _contender(plan: str, function: Any, ring: Quotient, small: int | None) -> Contender:
    """One record of loops.h, whose slots hold a, b and z."""
    rng, slot = random.Random(ring.q), -(-ring.n * ring.bits // 512) * native.CACHE_LINE
    a = [rng.randrange(ring.q) - ring.q // 2 for _ in range(ring.n)]
    b = [rng.randint(-small, small) for _ in a] if small else rng.sample(a, ring.n)
    memory, job = native.aligned(3 * slot), native.ffi.new("struct job *")
    job.op, job.records, job.slot, job.count = native.ffi.cast("void *", function), memory, slot, 1

    loops = native.ffi.dlopen(str(shared_object("loops", [SOURCES / "loops.c"])))

    def view(i: int, bits: int) -> Any:
        return np.frombuffer(native.ffi.buffer(memory), f"int{bits}", ring.n, i * slot)

    view(0, ring.bits)[:], view(1, 8 if small else ring.bits)[:] = a, b

    def run(calls: int) -> None:
        loops.loop_throughput(job, calls)

    def check() -> bool:
        run(1)
        return bool(view(2, ring.bits).tolist() == _schoolbook(a, b, ring))

    return Contender(plan, run, check, constant_time=True)


def _schoolbook(a: list[int], b: list[int], ring: Quotient) -> list[int]:
    c = np.convolve(np.array(a, object), np.array(b, object)).tolist()
    while len(c) > ring.n:
        top = c.pop()
        for e, factor in ring.terms:
            c[len(c) - ring.n + e] -= factor * top
    return [(value + ring.q // 2) % ring.q - ring.q // 2 for value in c]


def _peak(path: str) -> Entry:
    """The time of one lane of an FMA."""
    _, feature, lanes = PATHS[path]
    try:
        require_cpu(feature)
        library = shared_object("plans_loops", [SOURCES / "plans_loops.c"])
        loops = native.open_library(library, f"void loop_fma{lanes}(void *x, size_t passes);")
    except Unavailable as reason:
        return Figure("FMA", None, str(reason))
    run = partial(getattr(loops, f"loop_fma{lanes}"), native.ffi.new("double[]", list(range(1, 9))))
    return Contender("FMA", run, lambda: True, work=_FMAS_IN_A_PASS * lanes)


class _Counting(Arithmetic):
    """An addition is free where it takes a product that was made for it alone."""

    def __init__(self, modulus: int) -> None:
        super().__init__(modulus)
        self.counts: Counter[str] = Counter()

    def add(self, x: int, y: int) -> int:
        self.counts["adds"] += 1
        return 0

    sub = add

    def dot(self, pairs: Sequence[tuple[Any, Any]]) -> int:
        self.counts["multiplies"] += len(pairs)
        return 0

    def combine(self, terms: Sequence[tuple[int, Any]]) -> int:
        plain = sum(abs(factor) == 1 for factor, _ in terms)
        self.counts.update(multiplies=len(terms) - plain, adds=max(plain - 1, 0))
        return 0


@cache
def _operations() -> Counter[str]:
    counting = _Counting(NTRU_PRIME.q)
    Toom(6, levels(Refined, 5)).product([0] * 768, [0] * 768, counting)
    return counting.counts


def _bound(title: str, peak: Figure, add: int) -> Figure:
    if peak.value is None:
        return replace(peak, name=title)
    multiplies, adds = _operations()["multiplies"], _operations()["adds"]
    slots, note = multiplies + add * adds, f"{multiplies} multiplies and {adds} additions"
    return Figure(title, peak.value * slots, note, blocks=tuple(block * slots for block in peak.blocks))
