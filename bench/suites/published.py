"""The experiments of Mitsunari's "Implementing finite fields", at BLS12-381's 381 bits.

Addition: a select against a branch, both written in the DSL, on sums that always, never or randomly need
reducing. The records come in an order that never repeats, so a branch predictor cannot learn them.
Multiplication: wide-integer IR left to LLVM, with and without mulx, and our x86-64 paths, against blst.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from bench import native, ours, peers
from bench.building import SOURCES, Unavailable, digest, require_cpu
from bench.moduli import modulus
from bench.options import Options
from bench.rows import Figure, Rival, Row, compare
from bench.timing import Entry, race

P = modulus("bls12-381-p")
PATTERNS = {"always": (True,), "never": (False,), "random": (True, False)}

Source = Callable[[], tuple[Path, str]]  # builds an archive or object, and names a function in it


def pattern_operands(pattern: str) -> list[tuple[int, int]]:
    """Pairs whose sums pass p always, never, or in exactly half of the cases.

    An addition sees limbs in Montgomery form, so the pattern is laid on those and not on the values.
    """
    source, r_inverse = random.Random(0), pow(2, -384, P)

    def draw(low: int, high: int) -> int:
        return source.randrange(low, high) * r_inverse % P

    halves = {True: (P // 2 + 1, P), False: (0, P // 2)}
    outcomes = PATTERNS[pattern] * (64 // len(PATTERNS[pattern]))
    return [(draw(*halves[passes]), draw(*halves[passes])) for passes in outcomes]


def _dsl_add(kind: str) -> tuple[Path, str]:
    script = SOURCES / "recipes" / "adds.py"
    folder = ours.generate(
        "adds", "build", str(script), "--no-audit", inputs=digest([script])
    )  # one branches
    return folder / "libadds.a", f"adds_{kind}"


def _wide_ir(features: str, *needs: str) -> tuple[Path, str]:
    require_cpu(*needs)
    from bench.recipes import wide_mont  # LLVM is loaded only when a case needs it

    return wide_mont.compile_object(P, features), wide_mont.SYMBOL


def _pinned(cpu: str, *needs: str) -> tuple[Path, str]:
    require_cpu(*needs)
    return ours.one_operation("bls12-381-p", P, "mul", cpu) / "libfp.a", "fp_mul"


ADDS: dict[str, Source] = {kind: partial(_dsl_add, kind) for kind in ("select", "branch")}
PRODUCTS: dict[str, Source] = {
    "wide-ir": partial(_wide_ir, "", "sse2"),
    "wide-ir-mulx": partial(_wide_ir, "+bmi2", "bmi2"),
    "ours-x86-64": partial(_pinned, "x86-64", "sse2"),
    "ours-haswell": partial(_pinned, "haswell", "bmi2", "avx2"),
    "ours-broadwell": partial(_pinned, "broadwell", "bmi2", "avx2", "adx"),
}


def rows(options: Options) -> Iterator[Row]:
    for pattern in PATTERNS:
        if options.wants(f"add {pattern}"):
            figures = _race(ADDS, "add", "shuffled", pattern_operands(pattern), options)
            yield compare(f"add {pattern}", "throughput", figures, Rival.named("branch"), None)
    chosen = {name: source for name, source in PRODUCTS.items() if options.wants(f"mul {name}")}
    for loop in ("latency", "throughput") if chosen else ():
        figures = _race(chosen, "mul", loop, native.random_operands(P, "mul"), options)
        for figure in figures[: len(chosen)]:
            yield compare(
                f"mul {figure.name}", loop, [figure, *figures[len(chosen) :]], Rival.named("blst"), None
            )


def _race(
    sources: dict[str, Source],
    operation: str,
    loop: str,
    operands: Sequence[tuple[int, int]],
    options: Options,
) -> list[Figure]:
    def entry(name: str) -> Entry:
        try:
            function = ours.function(*sources[name]())
        except Unavailable as reason:
            return Figure(name, None, str(reason))
        codec = native.limb_codec(P, montgomery=True)
        return native.contender(native.Operation(name, operation, function, codec), loop, operands)

    assembly = peers.entries(P, operation, loop, operands, [peers.BLST, peers.MCL])
    return race([*map(entry, sources), *assembly], quick=options.quick)
