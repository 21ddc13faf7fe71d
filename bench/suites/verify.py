"""What the checks cost on each target, for the whole library of BLS12-381's 381-bit p.

The audit is also timed for its r, whose transforms have the most loops and calls.
Each figure is the processor time of a whole command and its children, best of three.
"""

import resource
import tempfile
from collections.abc import Iterator
from dataclasses import replace

from bench import ours
from bench.building import Unavailable, run
from bench.options import Options
from bench.rows import Figure, Rival, Row, compare

TARGETS = ("x86_64", "aarch64", "riscv64")


def rows(options: Options) -> Iterator[Row]:
    repeats = 1 if options.quick else 3
    for target in TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            output = ("--target", target, "-o", folder)
            for modulus in ("bls12-381-p", "bls12-381-r"):
                if options.wants(label := f"audit {target} {modulus}"):
                    pair = [
                        _seconds("mcldsl", repeats, "gen", modulus, *output),
                        _seconds("--no-audit", repeats, "gen", modulus, *output, "--no-audit"),
                    ]
                    row = compare(label, "gen", pair, Rival.named("--no-audit"), 4 / 3)
                    yield replace(row, unit="s")
            if options.wants(label := f"verify {target}"):
                _seconds("mcldsl", 1, "gen", "bls12-381-p", *output)
                yield Row(label, "time", _seconds("mcldsl", repeats, "verify", folder), 30, "s")


def _seconds(name: str, repeats: int, *arguments: str) -> Figure:
    def so_far() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once() -> float:
        before = so_far()
        run(*ours.COMMAND, *arguments, yielding=False)
        return so_far() - before

    try:
        return Figure(name, min(once() for _ in range(repeats)))
    except Unavailable as reason:
        return Figure(name, None, str(reason))
