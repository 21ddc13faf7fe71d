"""Whether running time depends on the operands, measured as dudect does, at BLS12-381's 381 bits.

Calls on zeros and calls on random operands are timed one by one, in random order. The figure is the largest
Welch's |t| between the two, over several cuts of the slow tail; above 10 is a leak. The branching add is the
positive control: its figure is 10 / |t|, so its target is met only if the measurement sees its leak.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import native, ours
from bench.building import SOURCES, Unavailable, digest, shared_object
from bench.moduli import modulus
from bench.options import Options
from bench.rows import Figure, Row

PRIME = "bls12-381-p"
LIMBS = 6
THRESHOLD = 10
CALLS = {"add": 400_000, "sub": 400_000, "mul": 400_000, "sqr": 400_000, "inv": 100_000, "sqrt": 20_000}
KEPT = (0.5, 0.75, 0.9, 0.99)
_DECLARATION = "void time_calls(void *, const char *, size_t, size_t, char *, uint64_t *);"


def rows(options: Options) -> Iterator[Row]:
    share = 4 if options.quick else 1
    if options.wants(label := "control branching add"):
        script = SOURCES / "recipes" / "adds.py"
        try:
            folder = ours.generate(
                "adds-unaudited", "build", str(script), "--no-audit", inputs=digest([script])
            )
            t = _leakage(folder / "libadds.a", "adds_branch", CALLS["add"] // share)
            figure = Figure("mcldsl", THRESHOLD / t, f"|t| = {t:.0f}")
        except Unavailable as reason:
            figure = Figure("mcldsl", None, str(reason))
        yield Row(label, "leak seen", figure, 1, f"({THRESHOLD} / |t|)")
    for operation, calls in CALLS.items():
        if options.wants(label := f"{PRIME} {operation}"):
            try:
                folder = ours.one_operation(PRIME, modulus(PRIME), operation, options.cpu)
                figure = Figure("mcldsl", _leakage(folder / "libfp.a", f"fp_{operation}", calls // share))
            except Unavailable as reason:
                figure = Figure("mcldsl", None, str(reason))
            yield Row(label, "leakage", figure, THRESHOLD, "|t|")


def _leakage(archive: Path, symbol: str, calls: int) -> float:
    timer = native.open_library(shared_object("leakage", [SOURCES / "leakage.c"]), _DECLARATION)
    source, ffi = np.random.default_rng(0), native.ffi
    is_random = source.random(calls) < 0.5
    records = source.integers(0, 1 << 64, (calls, 2, LIMBS), dtype=np.uint64)
    records[:, :, -1] %= np.uint64(modulus(PRIME) >> 64 * (LIMBS - 1))
    records[~is_random] = 0
    ticks = np.zeros(calls, dtype=np.uint64)
    function = ffi.cast("void *", ours.function(archive, symbol))
    room = native.aligned(3 * 8 * LIMBS)
    timer.time_calls(
        function, ffi.from_buffer(records), 8 * LIMBS, calls, room, ffi.from_buffer("uint64_t[]", ticks)
    )
    warm = slice(calls // 10, None)
    return welch(ticks[warm].astype(np.float64), is_random[warm])


def welch(times: NDArray[np.float64], is_random: NDArray[np.bool_]) -> float:
    def t(limit: float) -> float:
        # Clipping, unlike dropping, still tells the classes apart where a coarse clock gives few values.
        a, b = (np.minimum(times[chosen], limit) for chosen in (is_random, ~is_random))
        error = np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))
        return float(abs(a.mean() - b.mean()) / error) if error else 0

    return max(t(limit) for limit in np.quantile(times, KEPT))
